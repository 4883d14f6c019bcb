#include "formats/onnx/onnx.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "formats/onnx/export/export.h"
#include "formats/onnx/file/file.h"
#include "formats/onnx/import/import.h"
#include "formats/onnx/source.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

absl::StatusOr<Graph> WithSource(Model model) {
  ASSIGN_OR_RETURN(Imported imported, Import(model));
  if (imported.frozen) {
    model.rewritable = false;
    return WithSource(std::move(model));
  }
  imported.graph.set_source(std::make_shared<ModelSource>(std::move(model), imported));
  return std::move(imported.graph);
}

// The graph's own source, or a new model around it if it came from elsewhere.
absl::StatusOr<std::shared_ptr<const ModelSource>> SourceOf(const Graph& graph) {
  if (auto source = std::dynamic_pointer_cast<const ModelSource>(graph.source())) return source;
  ASSIGN_OR_RETURN(Model model, ModelAround(graph));
  return std::make_shared<ModelSource>(std::move(model), Imported());
}

// Which changes the inputs and outputs can take shows only in the graph, so they take two passes.
absl::StatusOr<Graph> Load(absl::FunctionRef<absl::StatusOr<Model>(const Declarations&)> load,
                           const ReadOptions& options) {
  Declarations wanted = {options.input_shapes};
  const auto once = [&]() -> absl::StatusOr<Graph> {
    ASSIGN_OR_RETURN(Model model, load(wanted));
    model.exact = options.exact;
    return WithSource(std::move(model));
  };
  ASSIGN_OR_RETURN(Graph graph, once());
  ASSIGN_OR_RETURN(wanted.changes, PlanBoundary(graph, options.inputs_as, options.outputs_as));
  if (wanted.changes.empty()) return graph;
  return once();
}

}  // namespace

absl::StatusOr<Graph> Read(const std::string& path, const ReadOptions& options) {
  return Load(std::bind_front(ReadModel, path), options);
}

absl::StatusOr<Graph> Parse(absl::string_view bytes, const ReadOptions& options) {
  return Load(std::bind_front(ParseModel, bytes), options);
}

absl::Status Write(const Graph& graph, const std::string& path) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const ModelSource> source, SourceOf(graph));
  ASSIGN_OR_RETURN(const std::optional<Revision> revision, Export(graph, *source));
  return WriteModel(source->model(), revision, path);
}

absl::StatusOr<std::string> Serialize(const Graph& graph) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const ModelSource> source, SourceOf(graph));
  ASSIGN_OR_RETURN(const std::optional<Revision> revision, Export(graph, *source));
  return SerializeModel(source->model(), revision);
}

std::optional<Census> TakeCensus(const Graph& graph) {
  const auto source = std::dynamic_pointer_cast<const ModelSource>(graph.source());
  if (source == nullptr) return std::nullopt;
  const absl::StatusOr<std::optional<Revision>> revision = Export(graph, *source);
  if (!revision.ok()) return std::nullopt;
  const Model& model = source->model();
  Census census = {model.stored.all, CountWritten(model, *revision),
                   model.inlined.all - model.inlined.constants};
  for (const auto& [kind, count] : source->opaque())
    census.opaque.push_back({kind.first, count, kind.second});
  std::ranges::stable_sort(census.opaque, std::greater(), &OpaqueNodes::count);
  return census;
}

}  // namespace tautomer::internal::onnx
