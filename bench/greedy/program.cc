#include "greedy/program.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cost/work.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::greedy {

Program::Program(const Graph& graph, const internal::Backend& backend)
    : graph_(graph), model_(backend, graph) {
  std::vector<Id> ids(graph.values().size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const Value& value = graph.values()[i];
    if (value.producer) continue;
    ids[i] = Add({value.data ? kConstant : kInput, {}, {}, {value.type}}, {});
    ops_.back().data = value.data;
    ops_.back().value = &value;
  }
  for (ValueId input : graph.inputs()) inputs_.push_back(ids[Index(input)]);
  for (const Node& node : graph.nodes()) {
    std::vector<Id> operands;
    operands.reserve(node.operands.size());
    for (ValueId operand : node.operands) operands.push_back(ids[Index(operand)]);
    const auto id = static_cast<Id>(ops_.size());
    ops_.push_back({internal::CallOf(graph, node), std::move(operands), nullptr, &node});
    if (node.effect) roots_.push_back(id);
    for (int64_t i = 0; i < std::ssize(node.results); ++i) {
      const ValueId result = node.results[i];
      if (node.results.size() > 1) {
        ops_.push_back({{kResult, {{"index", i}}, {}, {graph.type(result)}}, {id}});
      }
      ids[Index(result)] = static_cast<Id>(ops_.size() - 1);
      ops_.back().value = &graph.value(result);
    }
  }
  for (ValueId output : graph.outputs()) roots_.push_back(ids[Index(output)]);
  for (Id root : roots_) Acquire(root);
}

// An operator holds its operands only while it is used itself, so dead code counts for nothing.
void Program::Acquire(Id id) {
  for (std::vector<Id> stack = {id}; !stack.empty();) {
    Op& op = ops_[stack.back()];
    stack.pop_back();
    if (op.uses++ == 0) stack.insert(stack.end(), op.operands.begin(), op.operands.end());
  }
}

void Program::Release(Id id) {
  for (std::vector<Id> stack = {id}; !stack.empty();) {
    Op& op = ops_[stack.back()];
    stack.pop_back();
    if (--op.uses == 0) stack.insert(stack.end(), op.operands.begin(), op.operands.end());
  }
}

std::vector<Id> Program::Live() const {
  std::vector<Id> order;
  std::vector<bool> seen(ops_.size());
  // Each operator, with how many of its operands have been entered.
  std::vector<std::pair<Id, size_t>> path;
  const auto enter = [&](Id id) {
    if (!seen[id]) path.emplace_back(id, 0);
    seen[id] = true;
  };
  for (Id root : roots_) {
    for (enter(root); !path.empty();) {
      auto& [id, entered] = path.back();
      if (entered < ops_[id].operands.size()) {
        enter(ops_[id].operands[entered++]);
      } else {
        order.push_back(id);
        path.pop_back();
      }
    }
  }
  return order;
}

Id Program::Add(Call call, std::vector<Id> operands) {
  call.operands.clear();
  for (Id operand : operands) call.operands.push_back(ops_[operand].type());
  ops_.push_back({std::move(call), std::move(operands)});
  return static_cast<Id>(ops_.size() - 1);
}

Id Program::AddConstant(Type type, TensorLoader data) {
  const Id id = Add({kConstant, {}, {}, {std::move(type)}}, {});
  ops_[id].data = std::make_shared<const TensorLoader>(std::move(data));
  return id;
}

Id Program::View(Id id, Shape shape) {
  const Type& type = ops_[id].type();
  if (type.shape == shape) return id;
  return Add({"view", {}, {}, {internal::WithShape(type, std::move(shape))}}, {id});
}

Id Program::Permute(Id id, const Ints& dims) {
  const Type& type = ops_[id].type();
  Shape shape;
  for (int64_t dim : dims) shape.push_back(type.shape[dim]);
  return Add({"permute", {{"dims", dims}}, {}, {internal::WithShape(type, shape)}}, {id});
}

void Program::Set(Id id, Call call, std::vector<Id> operands) {
  Op& op = ops_[id];
  op.call = std::move(call);
  std::swap(op.operands, operands);
  if (op.uses == 0) return;
  for (Id operand : op.operands) Acquire(operand);
  for (Id operand : operands) Release(operand);
}

void Program::Sweep(absl::FunctionRef<std::optional<Id>(Id)> rewrite) {
  std::vector<std::optional<Id>> replacements(ops_.size());
  const auto redirect = [&](Id& use) {
    if (use < replacements.size()) use = replacements[use].value_or(use);
  };
  for (Id id : Live()) {
    Op& op = ops_[id];
    for (Id& operand : op.operands) redirect(operand);
    if (op.effect() || op.operands.empty() || op.call.results.size() != 1) continue;
    replacements[id] = rewrite(id);
    if (!replacements[id]) continue;
    // The uses move now, so that the next rewrite sees them. Each reader follows in its turn.
    const int uses = op.uses;
    for (int i = 0; i < uses; ++i) Acquire(*replacements[id]);
    for (int i = 0; i < uses; ++i) Release(id);
  }
  for (Id& root : roots_) redirect(root);
}

bool Program::HasKernel(const Call& call, const Op& like) const {
  internal::OperandOrigins constants;
  for (size_t i = 0; i < like.operands.size(); ++i) {
    if (ops_[like.operands[i]].Is(kConstant)) constants.AddConstant(i);
  }
  const internal::Assignment on =
      model_.Assign({call, internal::WorkOf(call, graph_.symbols()), constants});
  return on.kernel != nullptr && on.device == 0;
}

absl::StatusOr<Graph> Program::ToGraph() const {
  Graph graph;
  graph.set_stage(graph_.stage());
  for (const Symbol& symbol : graph_.symbols()) RETURN_IF_ERROR(graph.AddSymbol(symbol).status());
  std::vector<std::vector<ValueId>> values(ops_.size());
  for (Id id : inputs_) {
    ASSIGN_OR_RETURN(values[id].emplace_back(),
                     graph.AddInput(ops_[id].value->name, ops_[id].type()));
  }
  for (Id id : Live()) {
    const Op& op = ops_[id];
    if (op.Is(kConstant)) {
      ASSIGN_OR_RETURN(values[id].emplace_back(), graph.AddConstant("", op.type(), op.data));
    } else if (op.Is(kResult)) {
      values[id] = {values[op.operands[0]][op.call.attributes.GetInt("index")]};
    } else if (!op.Is(kInput)) {
      Node node{.op = op.call.op, .attributes = op.call.attributes, .effect = op.effect()};
      if (op.node != nullptr) node.origin = op.node->origin;
      for (Id operand : op.operands) node.operands.push_back(values[operand][0]);
      std::vector<Value> results;
      results.reserve(op.call.results.size());
      for (const Type& type : op.call.results) results.push_back({"", type});
      ASSIGN_OR_RETURN(values[id], graph.AddNode(std::move(node), std::move(results)));
    }
  }
  // An output that had a buffer of its own keeps one.
  absl::flat_hash_set<ValueId> taken;
  const size_t first = roots_.size() - graph_.outputs().size();
  for (size_t i = 0; i < graph_.outputs().size(); ++i) {
    ValueId value = values[roots_[first + i]][0];
    const bool shared = !graph.value(value).producer || !taken.insert(value).second;
    if (shared && ops_[roots_[first + i]].value != &graph_.value(graph_.outputs()[i])) {
      ASSIGN_OR_RETURN(value, graph.Add("clone", {value}));
    }
    RETURN_IF_ERROR(graph.AddOutput(value));
  }
  return graph;
}

}  // namespace tautomer::greedy
