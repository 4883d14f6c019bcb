#include "cli/extract.h"

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "ir/file.h"
#include "tautomer/egraph/json.h"

namespace tautomer::cli {
namespace {

using egraph::SerializedEGraph;

constexpr uint64_t kMaxEGraphBytes = uint64_t{1} << 30;

egraph::ExtractOptions ExtractOptionsOf(const ExtractFlags& flags) {
  egraph::ExtractOptions options{.extractor = flags.extractor};
  if (flags.time_limit) {
    options.deadline = absl::Now() + absl::Seconds(*flags.time_limit);
    options.search_steps = std::numeric_limits<uint64_t>::max();
  }
  return options;
}

absl::Status ReplaceRoots(const std::vector<std::string>& names, SerializedEGraph& file) {
  file.problem.ClearRoots();
  for (const std::string& name : names) {
    const auto found = std::ranges::find(file.class_names, name);
    if (found == file.class_names.end()) {
      return absl::NotFoundError(absl::StrCat("--root: there is no class \"", name, "\""));
    }
    file.problem.AddRoot(static_cast<egraph::ClassId>(found - file.class_names.begin()));
  }
  return absl::OkStatus();
}

}  // namespace

ExitCode RunExtractCommand(const ExtractFlags& flags) {
  const egraph::ExtractOptions options = ExtractOptionsOf(flags);
  const std::string path = flags.input == "-" ? "/dev/stdin" : flags.input;
  const auto fail = [&](const absl::Status& status) {
    return Fail(absl::StrCat(path, ": ", status.message()));
  };

  const absl::StatusOr<std::string> text = internal::ReadWholeFile(path, kMaxEGraphBytes);
  if (!text.ok()) return Fail(text.status().message());
  absl::StatusOr<SerializedEGraph> file = SerializedEGraph::FromJson(*text);
  if (!file.ok()) return fail(file.status());
  if (!flags.roots.empty()) {
    if (const absl::Status status = ReplaceRoots(flags.roots, *file); !status.ok())
      return fail(status);
  } else if (file->problem.roots().empty()) {
    Warn(absl::StrCat(path,
                      ": no \"root_eclasses\", so nothing is extracted; name some with --root"));
  }

  const absl::StatusOr<egraph::Extraction> extraction = file->Extract(options);
  if (!extraction.ok()) return fail(extraction.status());
  std::cout << file->ToJson(*extraction);
  return ExitCode::kDone;
}

}  // namespace tautomer::cli
