#include "ir/boundary.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ir/axes/move.h"
#include "ir/copier.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

constexpr std::pair<absl::string_view, DType> kCodeWords[] = {
    {"int8", DType::kInt8}, {"uint8", DType::kUint8}, {"int16", DType::kInt16}};

std::optional<Codes> CodesOf(const Graph& graph, const Node* node, absl::string_view op) {
  if (node == nullptr || node->op != op || node->operands.size() != 1) return std::nullopt;
  const Call call = CallOf(graph, *node);
  const bool quantizes = op == "quantize";
  const DType dtype = (quantizes ? call.result() : call.operands[0]).dtype;
  return Codes{dtype, GridOf(call), quantizes ? CodeRange(call) : RangeOf(dtype)};
}

absl::Status AddWord(const Graph& graph, ValueId value, const std::string& word,
                     BoundaryChange& change) {
  const Type& type = graph.type(value);
  if (word == "nhwc") {
    if (type.rank() < 3) return Invalid("nhwc needs at least 3 axes, and it has ", type.rank());
    change.order.resize(type.rank());
    std::iota(change.order.begin(), change.order.end(), 0);
    std::rotate(change.order.begin() + 1, change.order.begin() + 2, change.order.end());
    return absl::OkStatus();
  }
  const auto* wanted =
      std::ranges::find(kCodeWords, word, &std::pair<absl::string_view, DType>::first);
  if (wanted == std::end(kCodeWords)) {
    return Invalid("unknown word `", word, "`; the words are nhwc, int8, uint8 and int16");
  }
  change.codes = change.is_input ? CodesOfReaders(graph, value, "quantize")
                                 : CodesOfMaker(graph, value, "dequantize");
  if (!change.codes || type.dtype != DType::kFloat32) {
    return Invalid("it is no f32 tensor that the model ",
                   change.is_input ? "first quantizes" : "last dequantizes", " with one scale");
  }
  if (change.codes->dtype == wanted->second) return absl::OkStatus();
  return Invalid("the model's codes are ", ToString(change.codes->dtype), ", not ", word);
}

absl::StatusOr<BoundaryChange> PlanChange(const Graph& graph, bool is_input,
                                          const std::string& name, const std::string& words) {
  const absl::Span<const ValueId> values = is_input ? graph.inputs() : graph.outputs();
  std::vector<absl::string_view> names;
  for (ValueId value : values) names.push_back(graph.value(value).name);
  size_t position = std::ranges::find(names, name) - names.begin();
  if (position == names.size() &&
      (is_input || !absl::SimpleAtoi(name, &position) || position >= names.size())) {
    return Invalid("there is none; the names are ", absl::StrJoin(names, ", "));
  }
  const ValueId value = values[position];
  if (std::ranges::count(graph.outputs(), value) != (is_input ? 0 : 1) ||
      (!is_input && graph.producer(value) == nullptr)) {
    return Invalid("the model returns it without computing it, or returns it twice");
  }
  BoundaryChange change{is_input, position, std::string(names[position])};
  for (absl::string_view word : absl::StrSplit(words, ',')) {
    const std::string plain = absl::AsciiStrToLower(absl::StripAsciiWhitespace(word));
    RETURN_IF_ERROR(AddWord(graph, value, plain, change));
  }
  return change;
}

Type WithAxesIn(Type type, const Ints& order) {
  const Shape shape = type.shape;
  for (size_t axis = 0; axis < order.size(); ++axis) type.shape[axis] = shape[order[axis]];
  return type;
}

Attributes ParametersOf(const Codes& codes) {
  return {{"scale", codes.grid.scale}, {"zero_point", codes.grid.zero_point}};
}

}  // namespace

Ints BoundaryChange::InverseOrder() const {
  const AxisOrder inverse = SortedBy(order.size(), [&](size_t axis) { return order[axis]; });
  return {inverse.begin(), inverse.end()};
}

std::optional<Codes> CodesOfReaders(const Graph& graph, ValueId value, absl::string_view op) {
  std::optional<Codes> all;
  for (const Node& node : graph.nodes()) {
    if (std::ranges::count(node.operands, value) == 0) continue;
    const std::optional<Codes> codes = CodesOf(graph, &node, op);
    if (!codes || (all && (all->dtype != codes->dtype || all->grid != codes->grid)))
      return std::nullopt;
    all = codes;
  }
  return all;
}

std::optional<Codes> CodesOfMaker(const Graph& graph, ValueId value, absl::string_view op) {
  return CodesOf(graph, graph.producer(value), op);
}

absl::StatusOr<std::vector<BoundaryChange>> PlanBoundary(
    const Graph& graph, const std::map<std::string, std::string>& inputs,
    const std::map<std::string, std::string>& outputs) {
  std::vector<BoundaryChange> changes;
  for (const bool is_input : {true, false}) {
    for (const auto& [name, words] : is_input ? inputs : outputs) {
      absl::StatusOr<BoundaryChange> change = PlanChange(graph, is_input, name, words);
      if (change.ok() && std::ranges::count(changes, change->name, &BoundaryChange::name) != 0)
        change = Invalid("it is named twice");
      RETURN_IF_ERROR(At(absl::StrCat("cannot change the ", is_input ? "input" : "output", " `",
                                      name, "` to ", words),
                         change.status()));
      changes.push_back(*std::move(change));
    }
  }
  return changes;
}

absl::StatusOr<Graph> WithBoundary(const Graph& graph, absl::Span<const BoundaryChange> changes) {
  GraphCopier copier(graph);
  const auto change_of = [&](ValueId value) {
    return std::ranges::find(changes, graph.value(value).name, &BoundaryChange::name);
  };
  for (ValueId input : graph.inputs()) {
    const auto change = change_of(input);
    if (change == changes.end()) {
      copier.Read(input);
      continue;
    }
    const Type floats = WithAxesIn(graph.type(input), change->order);
    Type given = floats;
    if (change->codes) given.dtype = change->codes->dtype;
    ValueId value = copier.AddInput(change->name, given);
    if (change->codes)
      value =
          copier.Add({"dequantize", {value}, ParametersOf(*change->codes)}, floats, change->name);
    if (!change->order.empty()) {
      value = copier.Add({"permute", {value}, {{"dims", change->InverseOrder()}}},
                         graph.type(input), change->name);
    }
    copier.Replace(input, value);
  }
  for (const Node& node : graph.nodes()) {
    for (ValueId result : node.results) {
      if (change_of(result) != changes.end()) copier.Rename(result);
    }
    copier.Copy(node);
  }
  std::vector<ValueId> outputs;
  for (ValueId output : graph.outputs()) {
    ValueId& value = outputs.emplace_back(copier.Read(output));
    const auto change = change_of(output);
    if (change == changes.end()) continue;
    Type type = WithAxesIn(graph.type(output), change->order);
    if (!change->order.empty()) {
      value = copier.Add({"permute", {value}, {{"dims", change->order}}}, type,
                         change->codes ? copier.FreshName(change->name) : change->name);
    }
    if (!change->codes) continue;
    type.dtype = change->codes->dtype;
    value = copier.Add({"quantize", {value}, ParametersOf(*change->codes)}, type, change->name);
  }
  return std::move(copier).Finish(outputs, nullptr);
}

}  // namespace tautomer::internal
