// How optimize-egraph talks to its user and to the shell.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "absl/strings/string_view.h"

namespace tautomer::cli {

enum class ExitCode : uint8_t { kDone, kFailed, kUsage, kDifferent };

// Each prints one line to standard error.
ExitCode Fail(absl::string_view message, ExitCode code = ExitCode::kFailed);
void Warn(absl::string_view message);

// Shows the current step and the time taken, once that is over a second and if standard error is a
// terminal. The line is erased at the end.
class ProgressLine {
 public:
  explicit ProgressLine(bool enabled);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void SetStep(const char* step);

 private:
  void Draw();

  std::mutex mutex_;
  std::condition_variable finishing_;
  bool finished_ = false;
  const char* step_ = "starting";
  std::thread thread_;
};

}  // namespace tautomer::cli
