#include "ir/copier.h"

#include <utility>

#include "ir/status.h"

namespace tautomer::internal {

GraphCopier::GraphCopier(const Graph& old) : old_(old) {
  new_.set_stage(old.stage());
  for (const Symbol& symbol : old.symbols()) status_.Update(new_.AddSymbol(symbol).status());
}

ValueId GraphCopier::Checked(const absl::StatusOr<ValueId>& value) {
  status_.Update(value.status());
  return value.value_or(ValueId());
}

ValueId GraphCopier::Read(ValueId old) {
  const auto [entry, fresh] = values_.try_emplace(old);
  if (fresh) {
    const Value& value = old_.value(old);
    entry->second = Checked(value.data ? new_.AddConstant(value.name, value.type, value.data)
                                       : new_.AddInput(value.name, value.type));
  }
  return entry->second;
}

std::vector<ValueId> GraphCopier::Append(Node node, std::vector<Value> results) {
  std::vector<ValueId> stand_ins(results.size());
  for (Value& result : results) {
    if (new_.FindValue(result.name)) result.name = FreshName(result.name);
  }
  absl::StatusOr<std::vector<ValueId>> added = new_.AddNode(std::move(node), std::move(results));
  status_.Update(added.status());
  return std::move(added).value_or(std::move(stand_ins));
}

void GraphCopier::Copy(Node old_node, std::vector<ValueId> operands) {
  const std::vector<ValueId> old_results = old_node.results;
  std::vector<Value> results;
  for (ValueId result : old_results) {
    Value& value = results.emplace_back(old_.value(result));
    if (renamed_.contains(result)) value.name = FreshName(value.name);
  }
  old_node.operands = std::move(operands);
  const std::vector<ValueId> copies = Append(std::move(old_node), std::move(results));
  for (size_t i = 0; i < copies.size(); ++i) values_[old_results[i]] = copies[i];
}

void GraphCopier::Copy(const Node& old_node) {
  std::vector<ValueId> operands;
  for (ValueId operand : old_node.operands) operands.push_back(Read(operand));
  Copy(old_node, std::move(operands));
}

ValueId GraphCopier::Add(Node node, const Type& type, const std::string& name) {
  return Append(std::move(node), {{name, type}}).front();
}

ValueId GraphCopier::AddConstant(const Type& type, std::shared_ptr<const TensorLoader> data,
                                 const std::string& name) {
  return Checked(new_.AddConstant(FreshName(name), type, std::move(data)));
}

std::string GraphCopier::FreshName(const std::string& stem) {
  std::string name = stem;
  while (old_.FindValue(name) || new_.FindValue(name))
    name = absl::StrCat(stem, "_", ++fresh_names_);
  return name;
}

absl::StatusOr<Graph> GraphCopier::Finish(absl::Span<const ValueId> outputs,
                                          std::shared_ptr<const Source> source) && {
  RETURN_IF_ERROR(status_);
  for (ValueId output : outputs) RETURN_IF_ERROR(new_.AddOutput(output));
  new_.set_source(std::move(source));
  return std::move(new_);
}

absl::StatusOr<Graph> GraphCopier::Finish() && {
  std::vector<ValueId> outputs;
  for (ValueId output : old_.outputs()) outputs.push_back(Read(output));
  return std::move(*this).Finish(outputs, old_.source());
}

}  // namespace tautomer::internal
