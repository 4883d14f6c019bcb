#include <utility>

#include "absl/strings/str_join.h"
#include "ir/limits.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/text/literals.h"
#include "ir/text/scanner.h"
#include "tautomer/text.h"

namespace tautomer::internal {
namespace {

// Refuses, before any data is loaded, what would be too large to read back.
absl::Status CheckPrintedSize(const Graph& graph) {
  constexpr double kBase64Growth = 4.0 / 3;
  double bytes = 0;
  for (const Value& value : graph.values()) {
    if (value.data == nullptr) continue;
    bytes += static_cast<double>(Count(value.type).factor() * ByteWidth(value.type.dtype));
  }
  if (bytes * kBase64Growth < kMaxTgBytes) return absl::OkStatus();
  return Invalid("the constants make the text larger than the limit of ", kMaxTgBytes >> 20,
                 " MiB");
}

class GraphPrinter {
 public:
  explicit GraphPrinter(const Graph& graph) : graph_(graph) {}

  absl::StatusOr<std::string> Print() && {
    absl::StrAppend(&text_, "tg ", kTextVersion, "\n");
    if (graph_.stage() == Stage::kInsideBackend) text_ += "stage inside_backend\n";
    for (const Symbol& symbol : graph_.symbols()) {
      symbols_.push_back({PrintName(symbol.name)});
      absl::StrAppend(&text_, "symbol ", symbols_.back().name, " = ", symbol.example, "\n");
    }
    // In the order of the values, so that each gets its id back.
    for (const Value& value : graph_.values()) {
      if (value.producer) {
        PrintNodesBelow(*value.producer + 1);
      } else if (value.data == nullptr) {
        absl::StrAppend(&text_, "input ", Declare(value), "\n");
      } else {
        const absl::StatusOr<Tensor> data = (*value.data)();
        RETURN_IF_ERROR(At(absl::StrCat("the constant `", value.name, "`"), data.status()));
        absl::StrAppend(&text_, "const ", Declare(value), " = ", PrintData(*data), "\n");
      }
    }
    PrintNodesBelow(graph_.nodes().size());
    absl::StrAppend(&text_, graph_.outputs().empty() ? "output" : "output ",
                    absl::StrJoin(Names(graph_.outputs()), ", "), "\n");
    return std::move(text_);
  }

 private:
  std::string Declare(const Value& value) const {
    const Type& type = value.type;
    std::string text = absl::StrCat(PrintName(value.name), ": ", ToString(type.dtype));
    if (type.dtype != DType::kUnknown || type.rank() > 0) text += Describe(type.shape, symbols_);
    if (type.encoding != 0) absl::StrAppend(&text, "@", type.encoding);
    return text;
  }

  std::vector<std::string> Names(absl::Span<const ValueId> values) const {
    std::vector<std::string> names;
    for (ValueId value : values) names.push_back(PrintName(graph_.value(value).name));
    return names;
  }

  void PrintArguments(std::vector<std::string> arguments, const Attributes& attributes) {
    for (const auto& [name, value] : attributes) {
      arguments.push_back(absl::StrCat(PrintName(name), "=", PrintAttribute(value)));
    }
    absl::StrAppend(&text_, "(", absl::StrJoin(arguments, ", "), ")");
  }

  void PrintNodesBelow(size_t end) {
    for (; printed_nodes_ < end; ++printed_nodes_) {
      const Node& node = graph_.nodes()[printed_nodes_];
      for (ValueId result : node.results) {
        absl::StrAppend(&text_, Declare(graph_.value(result)),
                        result == node.results.back() ? " = " : ", ");
      }
      text_ += PrintName(node.op);
      PrintArguments(Names(node.operands), node.attributes);
      if (node.effect) text_ += " effect";
      if (!node.spelling.empty()) absl::StrAppend(&text_, " spelling ", PrintName(node.spelling));
      if (node.origin != -1) absl::StrAppend(&text_, " origin ", node.origin);
      if (!node.notes.empty()) {
        text_ += " notes";
        PrintArguments({}, node.notes);
      }
      text_ += '\n';
    }
  }

  const Graph& graph_;
  // The graph's symbols under their printed names.
  std::vector<Symbol> symbols_;
  size_t printed_nodes_ = 0;
  std::string text_;
};

}  // namespace
}  // namespace tautomer::internal

namespace tautomer {

absl::StatusOr<std::string> PrintGraph(const Graph& graph) {
  RETURN_IF_ERROR(internal::CheckPrintedSize(graph));
  return internal::GraphPrinter(graph).Print();
}

}  // namespace tautomer
