#include "formats/onnx/export/values.h"

#include <algorithm>

#include "formats/onnx/export/kernels.h"
#include "ir/fold.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

// A constant up to this size is stored again for each shape that it is read in.
constexpr int64_t kLargestCopiedConstant = 4096;

}  // namespace

Values::Values(const Graph& graph, const ModelSource& source, absl::Span<const Pin> pins,
               Listing& listing)
    : graph_(graph),
      source_(source),
      listing_(listing),
      names_(graph.values().size()),
      written_(graph.values().size()) {
  for (size_t i = 0; i < graph.values().size(); ++i) {
    const auto id = static_cast<ValueId>(i);
    const Node* node = graph.producer(id);
    roots_.push_back(node != nullptr && HasForm(node->op, Form::kView) ? Root(node->operands[0])
                                                                       : id);
  }
  for (ValueId input : graph.inputs()) {
    names_[Index(input)] = Record(input, graph.type(input).shape, graph.value(input).name);
  }
  ChooseNames(pins);
}

void Values::ChooseNames(absl::Span<const Pin> pins) {
  absl::flat_hash_set<absl::string_view> given(defined_.begin(), defined_.end());
  for (const Pin& pin : pins) {
    // A copy needs no node if the original can bear its name.
    const ValueId root = Root(pin.value);
    const bool alike = graph_.type(root).shape == graph_.type(pin.value).shape;
    std::string& name = names_[Index(alike ? root : pin.value)];
    if (name.empty() && given.insert(pin.name).second) name = pin.name;
  }
  for (size_t i = 0; i < names_.size(); ++i) {
    const std::string& own = graph_.values()[i].name;
    if (names_[i].empty() && listing_.names().Take(own)) names_[i] = own;
  }
}

std::string Values::NameFor(ValueId value, const Shape& shape) {
  for (ValueId candidate : {Root(value), value}) {
    const std::string& name = names_[Index(candidate)];
    if (graph_.type(candidate).shape == shape && !name.empty() && !defined_.contains(name)) {
      return name;
    }
  }
  return listing_.names().Fresh(graph_.value(value).name);
}

std::string Values::Record(ValueId value, const Shape& shape, std::string name) {
  written_[Index(Root(value))].emplace_back(shape, name);
  defined_.insert(name);
  const Type type = WithShape(graph_.type(value), shape);
  listing_.See(name, type);
  if (source_.Had(name, type)) listing_.revision().unchanged.insert(name);
  return name;
}

std::string Values::Define(ValueId result, const Shape& shape) {
  return Record(result, shape, NameFor(result, shape));
}

std::string Values::AddConstant(ValueId value, const Shape& shape) {
  const Value& constant = graph_.value(Root(value));
  auto data = shape == constant.type.shape ? constant.data : ReshapedLoader(constant.data, shape);
  const std::string name = Define(value, shape);
  listing_.revision().constants.push_back({name, WithShape(constant.type, shape), std::move(data)});
  return name;
}

std::string Values::Read(ValueId value, const Shape& shape) {
  const auto& written = written_[Index(Root(value))];
  const auto found = std::ranges::find(written, shape, &std::pair<Shape, std::string>::first);
  if (found != written.end()) return found->second;
  if (graph_.value(Root(value)).data != nullptr &&
      (written.empty() || IsPacked(graph_.type(value).dtype) ||
       Product(shape).factor() <= kLargestCopiedConstant)) {
    return AddConstant(value, shape);
  }
  const std::string name = NameFor(value, shape);
  const Node* view = value == Root(value) ? nullptr : graph_.producer(value);
  listing_.View(written.front().second, WithShape(graph_.type(value), written.front().first), shape,
                name, view == nullptr ? -1 : view->origin);
  return Record(value, shape, name);
}

void Values::Provide(const Pin& pin) {
  if (defined_.contains(pin.name)) return;
  const std::string name = Read(pin.value);
  if (!defined_.insert(pin.name).second) return;
  listing_.View(name, graph_.type(pin.value), graph_.type(pin.value).shape, pin.name, -1);
}

}  // namespace tautomer::internal::onnx
