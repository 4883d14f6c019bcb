#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "formats/report/display.h"
#include "ir/file.h"

namespace tautomer::cli {

ExitCode Fail(absl::string_view message, ExitCode code) {
  std::cerr << "optimize-egraph: " << internal::Printable(message) << '\n';
  return code;
}

void Warn(absl::string_view message) { Fail(absl::StrCat("warning: ", message)); }

ProgressLine::ProgressLine(bool enabled) {
  if (!enabled || isatty(STDERR_FILENO) == 0) return;
  // The thread inherits this, which leaves all interrupts to the main thread.
  const internal::DeferInterrupts defer;
  thread_ = std::thread([this] { Draw(); });
}

ProgressLine::~ProgressLine() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    finished_ = true;
  }
  finishing_.notify_one();
  thread_.join();
}

void ProgressLine::SetStep(const char* step) {
  const std::lock_guard lock(mutex_);
  step_ = step;
}

void ProgressLine::Draw() {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  size_t width = 0;
  for (std::chrono::seconds elapsed(1);
       !finishing_.wait_until(lock, start + elapsed, [this] { return finished_; }); ++elapsed) {
    std::string line = absl::StrCat(step_, "... ", elapsed.count(), " s");
    width = std::max(width, line.size());
    line.resize(width, ' ');
    std::cerr << '\r' << line;
  }
  if (width > 0) std::cerr << '\r' << std::string(width, ' ') << '\r';
}

}  // namespace tautomer::cli
