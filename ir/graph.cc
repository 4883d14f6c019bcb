#include "tautomer/graph.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "ir/call.h"
#include "ir/infer.h"
#include "ir/limits.h"
#include "ir/shape.h"
#include "ir/source.h"
#include "ir/status.h"

namespace tautomer {
namespace {

using internal::Invalid;

absl::Status CheckSize(size_t size, absl::string_view things) {
  if (size <= internal::kMaxGraphSize) return absl::OkStatus();
  return Invalid("a graph has at most ", internal::kMaxGraphSize, " ", things);
}

}  // namespace

absl::Status Graph::SetTypicalSize(absl::string_view name, int64_t size) {
  constexpr int64_t kLargest = int64_t{1} << 24;
  if (size < 1 || size > kLargest) {
    return internal::Invalid("the size `", name, "` must be from 1 to ", kLargest, ", not ", size);
  }
  std::vector<std::string> names;
  for (ValueId input : inputs_) {
    const Shape& shape = type(input).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].symbols().size() != 1) continue;
      Symbol& symbol = symbols_[static_cast<size_t>(shape[axis].symbols()[0])];
      const std::string place = absl::StrCat(value(input).name, ".", axis);
      names.push_back(absl::StrCat(place, " (", symbol.name, ")"));
      if (name != place && name != symbol.name) continue;
      symbol.typical = name == place ? std::max<int64_t>(size / shape[axis].factor(), 1) : size;
      if (source_) source_->DeriveTypicalSizes(absl::MakeSpan(symbols_));
      return absl::OkStatus();
    }
  }
  return absl::NotFoundError(absl::StrCat(
      "the model has no dynamic size `", name, "`; ",
      names.empty() ? "all its inputs are static" : "it has " + absl::StrJoin(names, ", ")));
}

absl::StatusOr<Dim> Graph::AddSymbol(Symbol symbol) {
  if (symbols_.size() == internal::kMaxGraphSymbols) {
    return Invalid("a graph has at most ", symbols_.size(), " symbolic sizes");
  }
  if (symbol.name.empty()) symbol.name = absl::StrCat("s", symbols_.size());
  if (std::ranges::count(symbols_, symbol.name, &Symbol::name) != 0) {
    return Invalid("the symbol `", symbol.name, "` is defined twice");
  }
  if (symbol.example < 1) return Invalid("the symbol `", symbol.name, "` needs a positive example");
  symbols_.push_back(std::move(symbol));
  return Dim(static_cast<SymbolId>(symbols_.size() - 1));
}

absl::StatusOr<ValueId> Graph::AddInput(std::string name, Type type) {
  Value value{std::move(name), std::move(type)};
  RETURN_IF_ERROR(CheckValue(value));
  return inputs_.emplace_back(Append(std::move(value)));
}

absl::StatusOr<ValueId> Graph::AddConstant(std::string name, Tensor tensor) {
  Type type = tensor.type();
  return AddConstant(
      std::move(name), std::move(type),
      std::make_shared<TensorLoader>([tensor = std::move(tensor)] { return tensor; }));
}

absl::StatusOr<ValueId> Graph::AddConstant(std::string name, Type type,
                                           std::shared_ptr<const TensorLoader> data) {
  Value value{std::move(name), std::move(type), std::nullopt, std::move(data)};
  RETURN_IF_ERROR(CheckValue(value));
  if (value.data == nullptr || !*value.data || value.type.dtype == DType::kUnknown ||
      !internal::IsStatic(value.type.shape)) {
    return Invalid("the constant `", value.name,
                   "` needs data, an element type and a static shape");
  }
  return Append(std::move(value));
}

absl::StatusOr<ValueId> Graph::Add(std::string op, std::vector<ValueId> operands,
                                   Attributes attributes, std::optional<Type> type) {
  Node node{std::move(op), std::move(operands), std::move(attributes)};
  const auto known = [&](ValueId id) { return Index(id) < values_.size(); };
  if (!type && std::ranges::all_of(node.operands, known)) {
    ASSIGN_OR_RETURN(std::vector<Type> types, InferResults(internal::CallOf(*this, node)));
    type = std::move(types.front());
  }
  ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                   AddNode(std::move(node), {Value{"", type.value_or(Type())}}));
  return results.front();
}

absl::StatusOr<std::vector<ValueId>> Graph::AddNode(Node node, std::vector<Value> results) {
  if (node.op.empty()) return Invalid("a node needs an operator");
  RETURN_IF_ERROR(CheckSize(nodes_.size() + 1, "nodes"));
  RETURN_IF_ERROR(CheckSize(values_.size() + results.size(), "values"));
  for (ValueId operand : node.operands) {
    if (Index(operand) >= values_.size())
      return Invalid(node.op, " reads a value of another graph");
  }
  node.results.clear();
  internal::Call call = internal::CallOf(*this, node);
  absl::flat_hash_set<absl::string_view> names;
  for (const Value& result : results) {
    RETURN_IF_ERROR(CheckValue(result));
    if (results.size() > 1 && !result.name.empty() && !names.insert(result.name).second) {
      return Invalid("the name `", result.name, "` is defined twice");
    }
    call.results.push_back(result.type);
  }
  RETURN_IF_ERROR(CheckCall(call));
  for (Value& result : results) {
    result.producer = nodes_.size();
    result.data = nullptr;
    node.results.push_back(Append(std::move(result)));
  }
  return nodes_.emplace_back(std::move(node)).results;
}

absl::Status Graph::AddOutput(ValueId value) {
  if (Index(value) >= values_.size()) return Invalid("an output is a value of another graph");
  outputs_.push_back(value);
  return absl::OkStatus();
}

const Node* Graph::producer(ValueId id) const {
  const std::optional<uint32_t> index = value(id).producer;
  return index ? &nodes_[*index] : nullptr;
}

std::optional<ValueId> Graph::FindValue(absl::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

absl::Status Graph::CheckValue(const Value& value) const {
  RETURN_IF_ERROR(CheckSize(values_.size() + 1, "values"));
  if (by_name_.contains(value.name)) return Invalid("the name `", value.name, "` is defined twice");
  if (value.type.rank() > internal::kMaxRank) {
    return Invalid("`", value.name, "` has rank ", value.type.rank(), "; the limit is ",
                   internal::kMaxRank);
  }
  // Empty axes count as 1, so that no product of some of the extents can overflow either.
  double elements = 1;
  size_t symbol_count = 0;
  for (const Dim& dim : value.type.shape) {
    if (dim.factor() < 0) return Invalid("`", value.name, "` has a negative extent");
    elements *= static_cast<double>(std::max<int64_t>(dim.factor(), 1));
    for (SymbolId symbol : dim.symbols()) {
      const auto index = static_cast<size_t>(symbol);
      if (index >= symbols_.size()) return Invalid("`", value.name, "` uses an undefined symbol");
      elements *= static_cast<double>(symbols_[index].example);
      ++symbol_count;
    }
  }
  if (elements > static_cast<double>(internal::kMaxElements)) {
    return Invalid("`", value.name, "` has more than ", internal::kMaxElements, " elements");
  }
  if (symbol_count > Dim::kMaxSymbols) {
    return absl::UnimplementedError(
        absl::StrCat("`", value.name, "` has more than ", Dim::kMaxSymbols, " symbolic factors"));
  }
  return absl::OkStatus();
}

ValueId Graph::Append(Value value) {
  const auto id = static_cast<ValueId>(values_.size());
  for (size_t number = values_.size(); value.name.empty() || by_name_.contains(value.name);) {
    value.name = absl::StrCat("v", number++);
  }
  by_name_.emplace(value.name, id);
  values_.push_back(std::move(value));
  return id;
}

}  // namespace tautomer
