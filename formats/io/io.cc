#include "tautomer/io.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "formats/io/foreign.h"
#include "formats/onnx/onnx.h"
#include "formats/pt2/pt2.h"
#include "ir/boundary.h"
#include "ir/file.h"
#include "ir/limits.h"
#include "ir/status.h"
#include "tautomer/text.h"

namespace tautomer {
namespace {

using internal::Invalid;

absl::StatusOr<Graph> ReadTg(const std::string& path, const ReadOptions& options) {
  ASSIGN_OR_RETURN(const std::string bytes, internal::ReadWholeFile(path, internal::kMaxTgBytes));
  ASSIGN_OR_RETURN(Graph graph, ParseGraph(bytes, path));
  ASSIGN_OR_RETURN(const auto changes,
                   internal::PlanBoundary(graph, options.inputs_as, options.outputs_as));
  if (changes.empty()) return graph;
  return internal::WithBoundary(graph, changes);
}

absl::StatusOr<Graph> ReadOnnx(const std::string& path, const ReadOptions& options) {
  return internal::onnx::Read(path, options);
}

absl::Status WriteTg(const Graph& graph, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, PrintGraph(graph));
  return internal::WriteFile(path, text);
}

struct FileFormat {
  absl::string_view extension;
  absl::StatusOr<Graph> (*read)(const std::string& path, const ReadOptions& options);
  // Goes through WriteFile or ReplaceFile.
  absl::Status (*write)(const Graph& graph, const std::string& path);
};

constexpr FileFormat kFileFormats[] = {
    {".pt2", internal::pt2::Read, internal::pt2::Write},
    {".onnx", ReadOnnx, internal::onnx::Write},
    {".tg", ReadTg, WriteTg},
};

absl::StatusOr<const FileFormat*> FormatOf(const std::string& path) {
  std::vector<absl::string_view> known;
  for (const FileFormat& format : kFileFormats) {
    if (absl::EndsWithIgnoreCase(path, format.extension)) return &format;
    known.push_back(format.extension);
  }
  return Invalid(path, ": the extension must be one of ", absl::StrJoin(known, ", "));
}

absl::Status NamingFile(const std::string& path, const absl::Status& status) {
  return absl::StartsWith(status.message(), path + ":") ? status : internal::At(path, status);
}

}  // namespace

absl::StatusOr<Graph> ReadGraph(const std::string& path, const ReadOptions& options) {
  const absl::StatusOr<const FileFormat*> format = FormatOf(path);
  // A pipe can be read only once, so it is not looked at first.
  if (std::error_code ignored; !std::filesystem::is_fifo(path, ignored)) {
    ASSIGN_OR_RETURN(const std::string head, internal::ReadFile(path, internal::kFileHeadBytes));
    const std::optional<std::string> foreign =
        internal::DescribeForeignFile(head, format.ok() ? (*format)->extension : "other");
    if (foreign) return Invalid(path, ": ", *foreign);
  }
  RETURN_IF_ERROR(format.status());
  if (!options.input_shapes.empty() && (*format)->extension != ".onnx") {
    return Invalid(
        path,
        ": only the inputs of an ONNX model can be given shapes; export this one with fixed sizes");
  }
  absl::StatusOr<Graph> graph = (*format)->read(path, options);
  RETURN_IF_ERROR(NamingFile(path, graph.status()));
  return graph;
}

absl::Status WriteGraph(const Graph& graph, const std::string& path) {
  ASSIGN_OR_RETURN(const FileFormat* format, FormatOf(path));
  return NamingFile(path, format->write(graph, path));
}

absl::Status CheckConversion(const std::string& input_path, const std::string& output_path) {
  ASSIGN_OR_RETURN(const FileFormat* input, FormatOf(input_path));
  ASSIGN_OR_RETURN(const FileFormat* output, FormatOf(output_path));
  if (output == input || output->extension == ".tg") return absl::OkStatus();
  return Invalid(output_path, ": a graph read from ", input->extension, " cannot be written as ",
                 output->extension, "; write it in its own format or as .tg");
}

std::optional<Census> TakeCensus(const Graph& graph) { return internal::onnx::TakeCensus(graph); }

}  // namespace tautomer
