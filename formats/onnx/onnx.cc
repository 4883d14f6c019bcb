#include "formats/onnx/onnx.h"

#include <memory>
#include <utility>

#include "formats/onnx/export/export.h"
#include "formats/onnx/file/file.h"
#include "formats/onnx/import/idioms.h"
#include "formats/onnx/import/import.h"
#include "formats/onnx/source.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

absl::StatusOr<Graph> WithSource(Model model) {
  if (HasShapeBoundAttention(model)) model.rewritable = false;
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

}  // namespace

absl::StatusOr<Graph> Read(const std::string& path) {
  ASSIGN_OR_RETURN(Model model, ReadModel(path));
  return WithSource(std::move(model));
}

absl::StatusOr<Graph> Parse(absl::string_view bytes) {
  ASSIGN_OR_RETURN(Model model, ParseModel(bytes));
  return WithSource(std::move(model));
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

}  // namespace tautomer::internal::onnx
