// The command line of optimize-egraph. docs/cli.md is its manual.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <map>
#include <new>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "cli/extract.h"
#include "cli/optimize_command.h"
#include "cli/terminal.h"
#include "cost/nearest.h"

namespace tautomer::cli {
namespace {

constexpr char kExamples[] = R"(Examples:
  optimize-egraph model.pt2 -o out.pt2 --backend xnnpack --verify
  optimize-egraph model.onnx -o out.onnx --backend my.toml --report report.json
  optimize-egraph model.pt2 --explain             print what would be gained, and why
  optimize-egraph model.pt2 --html report.html    show both graphs side by side
  optimize-egraph model.pt2 -o - --no-optimize    print the graph as text
  optimize-egraph extract egraph.json             find the cheapest DAG of any e-graph

Exit status: 0 done, 1 failed, 2 bad command line, 3 --verify found a difference.)";

std::string CheckSeconds(const std::string& text) {
  double seconds = 0;
  const bool valid = absl::SimpleAtod(text, &seconds) && seconds >= 0;
  return valid ? "" : "needs a number of seconds, 0 or more, got " + text;
}

std::string CheckFileName(const std::string& text) {
  return text.empty() ? "needs a file name" : "";
}

// "name:1,3,224,224", where the name may hold colons too.
void AddInputShape(const std::string& text, std::map<std::string, Ints>& shapes) {
  const size_t colon = text.rfind(':');
  bool valid = colon != std::string::npos && colon > 0;
  Ints sizes;
  if (valid && colon + 1 < text.size()) {
    for (absl::string_view size : absl::StrSplit(absl::string_view(text).substr(colon + 1), ',')) {
      valid &= absl::SimpleAtoi(size, &sizes.emplace_back()) && sizes.back() >= 0;
    }
  }
  if (!valid)
    throw CLI::ValidationError("--input-shape",
                               "needs a name and sizes, as in x:1,3,224,224, got " + text);
  if (!shapes.emplace(text.substr(0, colon), std::move(sizes)).second) {
    throw CLI::ValidationError("--input-shape", "names " + text.substr(0, colon) + " twice");
  }
}

std::pair<std::string, int64_t> ParseSize(const std::string& text) {
  const size_t sign = text.rfind('=');
  int64_t size = 0;
  if (sign == std::string::npos || !absl::SimpleAtoi(text.substr(sign + 1), &size) || size < 1) {
    throw CLI::ValidationError("--size",
                               "needs a name and a size, as in tokens.1=128, got " + text);
  }
  return {text.substr(0, sign), size};
}

void AddBoundaryFlag(CLI::App& app, const char* flag, std::map<std::string, std::string>& requests,
                     const char* help) {
  const auto add = [flag, &requests](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t sign = text.rfind('=');
      if (sign == std::string::npos)
        throw CLI::ValidationError(flag, "needs a name and words, as in x=nhwc,int8, got " + text);
      std::string& words = requests[text.substr(0, sign)];
      absl::StrAppend(&words, words.empty() ? "" : ",", text.substr(sign + 1));
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, add, help)
      ->type_name("NAME=WORDS")
      ->allow_extra_args(false);
}

void AddOptimizeFlags(CLI::App& app, OptimizeFlags& flags) {
  Options& options = flags.options;
  app.add_option("input", flags.input, "The model: a .pt2, .onnx or .tg file")->type_name("FILE");
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    return app.add_option(name, path, help)->type_name("FILE")->check(CheckFileName);
  };
  add_file("-o,--output", flags.output,
           "Write the result, in the input's format or as .tg; - prints .tg");
  CLI::Option* optimizing[] = {
      app.add_option("-b,--backend", flags.backend, "A built-in profile or a .toml file")
          ->type_name("NAME")
          ->capture_default_str(),
      app.add_flag("--explain", flags.explain,
                   "Say where the time goes, and what holds each overhead node in place"),
      add_file("--report", flags.report, "Write a JSON report; - prints it"),
      add_file("--html", flags.html, "Write a page with the costs, the reasons and both graphs"),
      add_file("--dot-egraph", flags.dot_egraph, "Write the e-graph for Graphviz"),
      app.add_flag("--verify", flags.verify,
                   "Run both graphs on seeded inputs, and write nothing if they differ"),
      app.add_option("--rules", flags.rule_files,
                     "Also apply the rules of this file; may be repeated")
          ->type_name("FILE")
          ->allow_extra_args(false)
          ->check(CheckFileName),
      app.add_option_function<std::vector<std::string>>(
             "--size",
             [&](const std::vector<std::string>& texts) {
               for (const std::string& text : texts) flags.sizes.push_back(ParseSize(text));
             },
             "Price a dynamic size at this value, as in tokens.1=128; may be repeated")
          ->type_name("NAME=N")
          ->allow_extra_args(false),
      app.add_flag("--exact", options.exact, "Apply no rule that rounds floats in another way"),
      app.add_flag("--allow-lossy", options.allow_lossy,
                   "Also apply rewrites that change the results slightly"),
      app.add_option_function<double>(
             "--time-limit", [&](double seconds) { options.time_limit = absl::Seconds(seconds); },
             "Stop searching after this long, and keep the best graph so far")
          ->type_name("SECONDS")
          ->check(CheckSeconds),
      app.add_option("--max-layouts", options.max_layouts, "Layouts to explore per value and round")
          ->type_name("N")
          ->capture_default_str()
          ->check(CLI::Range(1, 1 << 20).description("")),
      app.add_option("--max-enodes", options.max_enodes,
                     "The size at which an e-graph stops growing")
          ->type_name("N")
          ->capture_default_str()
          ->check(CLI::Range(1, 1 << 30).description("")),
  };
  app.add_option_function<std::vector<std::string>>(
         "--input-shape",
         [&](const std::vector<std::string>& texts) {
           for (const std::string& text : texts) AddInputShape(text, flags.reading.input_shapes);
         },
         "Fix the sizes of an ONNX input, as in x:1,3,224,224; may be repeated")
      ->type_name("NAME:SIZES")
      ->allow_extra_args(false);
  AddBoundaryFlag(app, "--input-as", flags.reading.inputs_as,
                  "Take an input channels-last or as codes, as in x=nhwc,int8; may be repeated");
  AddBoundaryFlag(app, "--output-as", flags.reading.outputs_as,
                  "The same for an output, by its name or position");
  add_file("--dot", flags.dot, "Write the resulting graph for Graphviz");
  CLI::Option* convert = app.add_flag("--no-optimize", flags.convert_only, "Only read and write");
  for (CLI::Option* option : optimizing) convert->excludes(option);
  app.add_flag("-q,--quiet", flags.quiet, "Print only errors and warnings");
}

CLI::App* AddExtractCommand(CLI::App& app, ExtractFlags& flags) {
  using enum egraph::Extractor;
  const std::map<std::string, egraph::Extractor> extractors = {
      {"exact", kExact}, {"greedy", kGreedyDag}, {"tree", kTree}};
  CLI::App* command = app.add_subcommand("extract", "Find the cheapest DAG of an e-graph in JSON");
  command->footer("Prints JSON with cost, lower_bound, proven and choices (class id to node id).");
  command->add_option("egraph", flags.input, "As egg and egglog write it; - reads standard input")
      ->type_name("FILE")
      ->required()
      ->check(CheckFileName);
  command
      ->add_option("--time-limit", flags.time_limit,
                   "Search this long, not a fixed number of steps")
      ->type_name("SECONDS")
      ->check(CheckSeconds);
  command
      ->add_option("--root", flags.roots,
                   "Extract this class, not the file's roots; may be repeated")
      ->type_name("CLASS")
      ->allow_extra_args(false);
  command
      ->add_option_function<std::string>(
          "--extractor",
          [&flags, extractors](const std::string& name) { flags.extractor = extractors.at(name); },
          "The default is exact")
      ->type_name("NAME")
      ->check(CLI::IsMember(extractors));
  for (CLI::Option* option : app.get_options()) command->excludes(option);
  return command;
}

// What to add to the message for arguments that are left over.
std::string Suggestion(const CLI::App& app) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  for (const std::string& extra : app.remaining()) {
    const std::string typed = extra.substr(0, extra.find('='));
    const std::string nearest = internal::Nearest(typed, flags);
    if (typed.starts_with("--") && internal::EditDistance(typed, nearest) <= 2) {
      return "; did you mean " + nearest + "?";
    }
  }
  return "; see --help";
}

ExitCode ListBackends() {
  for (const std::string& name : Profile::BuiltInNames()) {
    const absl::StatusOr<Profile> profile = Profile::Load(name);
    if (!profile.ok()) return Fail(profile.status().message());
    std::cout << absl::StrFormat("%-12s %s\n", name, profile->description());
  }
  return ExitCode::kDone;
}

ExitCode Main(int argc, char** argv) {
  CLI::App app("Rewrites a tensor graph into the cheapest equivalent one for a back end.",
               "optimize-egraph");
  app.footer(kExamples);
  OptimizeFlags flags;
  AddOptimizeFlags(app, flags);
  ExtractFlags extract_flags;
  const CLI::App* extract = AddExtractCommand(app, extract_flags);
  bool list = false;
  app.add_flag("--list-backends", list, "List the built-in profiles and exit");
  app.set_version_flag("--version", "optimize-egraph " TAUTOMER_VERSION);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitCode::kDone;
  } catch (const CLI::ExtrasError& error) {
    return Fail(error.what() + Suggestion(app), ExitCode::kUsage);
  } catch (const CLI::ParseError& error) {
    return Fail(std::string(error.what()) + "; see --help", ExitCode::kUsage);
  }
  if (extract->parsed()) return RunExtractCommand(extract_flags);
  if (list) return ListBackends();
  if (flags.input.empty()) return Fail("no input file; see --help", ExitCode::kUsage);
  return RunOptimizeCommand(flags);
}

}  // namespace
}  // namespace tautomer::cli

int main(int argc, char** argv) {
  namespace cli = tautomer::cli;
  // A limit on file size then fails the write, which cleans up, and does not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  cli::ExitCode code = cli::ExitCode::kFailed;
  try {
    code = cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    cli::Fail("out of memory");
  }
  if (!std::cout.flush()) code = cli::Fail("cannot write to standard output");
  return static_cast<int>(code);
}
