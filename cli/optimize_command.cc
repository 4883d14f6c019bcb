#include "cli/optimize_command.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "cli/summary.h"
#include "formats/report/display.h"
#include "ir/file.h"
#include "ir/status.h"
#include "tautomer/explain.h"
#include "tautomer/io.h"
#include "tautomer/report_json.h"
#include "tautomer/text.h"
#include "tautomer/verify.h"

namespace tautomer::cli {
namespace {

using internal::Invalid;

constexpr char kStandardOutput[] = "-";

struct CommandResult {
  Graph input;
  Graph graph;
  std::optional<Report> report;
  std::optional<Verification> verification;
  std::optional<Census> census;

  // Only a lossy rewrite excuses a difference, and then only one in the values.
  bool Refuted() const {
    return verification && !verification->difference.empty() &&
           (report->lossy.empty() || std::isinf(verification->max_error));
  }
};

// A text that a flag asks for, beside the model.
struct SideFile {
  const char* flag;
  std::string OptimizeFlags::* path;
  std::string (*render)(const OptimizeFlags& flags, const CommandResult& result);
};

constexpr SideFile kSideFiles[] = {
    {"--report", &OptimizeFlags::report,
     [](const OptimizeFlags&, const CommandResult& result) {
       return ToJson(*result.report, result.verification ? &*result.verification : nullptr,
                     result.census ? &*result.census : nullptr);
     }},
    {"--html", &OptimizeFlags::html,
     [](const OptimizeFlags& flags, const CommandResult& result) {
       return ToHtml(result.input, result.graph, *result.report,
                     std::filesystem::path(flags.input).filename().string());
     }},
    {"--dot", &OptimizeFlags::dot,
     [](const OptimizeFlags&, const CommandResult& result) { return ToDot(result.graph); }},
    {"--dot-egraph", &OptimizeFlags::dot_egraph,
     [](const OptimizeFlags&, const CommandResult& result) {
       return ToDot(result.report->egraph);
     }},
};

bool NamesFile(const std::string& destination) {
  return !destination.empty() && destination != kStandardOutput;
}

bool SameFile(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto resolve = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return a == b || (!resolve(a).empty() && resolve(a) == resolve(b));
}

absl::Status CheckFolder(const std::string& path) {
  if (!NamesFile(path)) return absl::OkStatus();
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  if (!folder.empty() && !std::filesystem::is_directory(folder, ignored)) {
    return Invalid(path, ": cannot write: there is no folder ", folder.string());
  }
  if (std::filesystem::is_directory(path, ignored)) {
    return Invalid(path, ": cannot write: it is a folder");
  }
  return absl::OkStatus();
}

// Catches before the work what would otherwise fail, or destroy a file, after it.
absl::Status CheckDestinations(const OptimizeFlags& flags) {
  std::vector<std::string> taken = {flags.input, flags.output, flags.backend};
  taken.insert(taken.end(), flags.rule_files.begin(), flags.rule_files.end());
  for (const SideFile& file : kSideFiles) {
    const std::string& path = flags.*file.path;
    if (path.empty()) continue;
    const auto same = [&](const std::string& other) {
      return !other.empty() && SameFile(path, other);
    };
    if (std::ranges::any_of(taken, same)) {
      return Invalid(path, ": ", file.flag, " needs a file of its own");
    }
    RETURN_IF_ERROR(CheckFolder(path));
    taken.push_back(path);
  }
  return CheckFolder(flags.output);
}

absl::StatusOr<CommandResult> ReadAndOptimize(const OptimizeFlags& flags, ProgressLine& progress) {
  const absl::Time start = absl::Now();
  Options options = flags.options;
  ASSIGN_OR_RETURN(options.profile, Profile::Load(flags.backend));
  for (const std::string& path : flags.rule_files) {
    ASSIGN_OR_RETURN(RuleFile file, RuleFile::Load(path));
    options.rule_files.push_back(std::move(file));
  }
  RETURN_IF_ERROR(CheckDestinations(flags));
  progress.SetStep("reading");
  ReadOptions reading = flags.reading;
  reading.axis_signatures = options.profile.axis_signatures();
  reading.exact = options.exact;
  ASSIGN_OR_RETURN(Graph graph, ReadGraph(flags.input, reading));
  if (NamesFile(flags.output)) RETURN_IF_ERROR(CheckConversion(flags.input, flags.output));
  if (flags.convert_only) return CommandResult{.graph = std::move(graph)};

  for (const auto& [name, size] : flags.sizes) {
    RETURN_IF_ERROR(internal::At(flags.input, graph.SetTypicalSize(name, size)));
  }
  progress.SetStep("optimizing");
  // Writing takes about as long as reading did.
  const absl::Duration files = 2 * (absl::Now() - start);
  options.time_limit = std::max(options.time_limit - files, absl::ZeroDuration());
  options.keep_egraph = !flags.dot_egraph.empty();
  absl::StatusOr<Optimized> optimized = Optimize(graph, options);
  RETURN_IF_ERROR(internal::At(flags.input, optimized.status()));
  CommandResult result{std::move(graph), std::move(optimized->graph), std::move(optimized->report)};
  result.census = TakeCensus(result.graph);
  if (flags.verify) {
    progress.SetStep("verifying");
    ASSIGN_OR_RETURN(result.verification,
                     Verify(result.input, result.graph,
                            {.axis_signatures = options.profile.axis_signatures(),
                             .rounded = result.report->rounded}));
  }
  return result;
}

// The model goes last, so that any failure leaves it as it was. Returns what is to be printed.
absl::StatusOr<std::string> WriteResults(const OptimizeFlags& flags, const CommandResult& result) {
  std::string printed;
  for (const SideFile& file : kSideFiles) {
    const std::string& path = flags.*file.path;
    if (path == kStandardOutput) printed = file.render(flags, result);
    if (NamesFile(path)) RETURN_IF_ERROR(internal::WriteFile(path, file.render(flags, result)));
  }
  if (NamesFile(flags.output)) RETURN_IF_ERROR(WriteGraph(result.graph, flags.output));
  if (flags.output == kStandardOutput) return PrintGraph(result.graph);
  return printed;
}

void PrintSummary(std::ostream& stream, const OptimizeFlags& flags, const CommandResult& result) {
  if (flags.explain) stream << Explain(*result.report) << (flags.quiet ? "" : "\n");
  if (flags.quiet) {
    if (result.verification && result.verification->trials == 0) {
      Warn(absl::StrCat("not verified: ", result.verification->unchecked.front()));
    }
    return;
  }
  if (result.report) stream << Summarize(*result.report, result.census);
  if (result.report && !(flags.reading.inputs_as.empty() && flags.reading.outputs_as.empty()))
    stream << SummarizePorts(*result.report);
  if (result.verification) stream << Summarize(*result.verification);
  if (NamesFile(flags.output)) stream << "Wrote " << internal::Printable(flags.output) << ".\n";
  if (flags.output.empty()) stream << "No model was written; name a file with -o.\n";
}

}  // namespace

ExitCode RunOptimizeCommand(const OptimizeFlags& flags) {
  absl::StatusOr<CommandResult> result;
  absl::StatusOr<std::string> printed;
  {
    ProgressLine progress(!flags.quiet);
    result = ReadAndOptimize(flags, progress);
    progress.SetStep("writing");
    if (result.ok() && !result->Refuted()) printed = WriteResults(flags, *result);
  }
  if (!result.ok()) return Fail(result.status().message());
  if (result->Refuted()) {
    return Fail(absl::StrCat(flags.input, ": the optimized graph differs, so nothing was written: ",
                             result->verification->difference),
                ExitCode::kDifferent);
  }
  if (!printed.ok()) return Fail(printed.status().message());
  std::cout << *printed;
  PrintSummary(printed->empty() ? std::cout : std::cerr, flags, *result);
  return ExitCode::kDone;
}

}  // namespace tautomer::cli
