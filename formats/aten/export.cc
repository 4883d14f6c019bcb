#include <algorithm>
#include <utility>

#include "formats/aten/aten.h"
#include "formats/aten/names.h"
#include "formats/aten/plan.h"
#include "formats/aten/size_writer.h"
#include "formats/aten/source.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::aten {
namespace {

class Exporter {
 public:
  Exporter(const AtenSource& source, Plan plan)
      : source_(source),
        original_(source.program),
        plan_(std::move(plan)),
        sizes_(source, names_, program_.nodes),
        value_names_(plan_.values.size()),
        kept_(source.values.size()) {}

  absl::StatusOr<Program> Run(const Graph& graph) && {
    program_.dialect = original_.dialect;
    for (const OriginalValue& value : source_.values) names_.Claim(value.value->name);
    for (const Node& node : original_.nodes) names_.Claim(node.name);
    NameValues(graph);
    AddInputs(graph);
    for (const Plan::Step& step : plan_.steps) RETURN_IF_ERROR(AddNode(step));
    size_t next = 0;
    for (const Argument& output : original_.outputs) {
      program_.outputs.push_back(ReplaceValues(output, [&](const Argument& value) {
        return source_.ValueNamed(value.text).is_size ? sizes_.Replay(value.text)
                                                      : ArgumentFor(plan_.outputs[next++]);
      }));
    }
    return std::move(program_);
  }

 private:
  Argument ArgumentFor(ValueId id) const { return Argument::Named(value_names_[Index(id)]); }

  // Gives `id` the name of a value of the source, if both are still free.
  void KeepName(ValueId id, uint32_t original) {
    if (kept_[original] || !value_names_[Index(id)].empty()) return;
    kept_[original] = true;
    value_names_[Index(id)] = source_.values[original].value->name;
  }

  void NameValues(const Graph& graph) {
    for (uint32_t id = 0; id < graph.values().size(); ++id) {
      if (const std::optional<uint32_t> input = source_.InputOf(graph.values()[id]))
        KeepName(ValueId{id}, *input);
    }
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      if (source_.values[source_.outputs[i]].producer)
        KeepName(plan_.outputs[i], source_.outputs[i]);
    }
    for (const Plan::Step& step : plan_.steps) {
      for (ValueId id : step.node.results) {
        const auto found = source_.ids.find(plan_.values[Index(id)].name);
        if (found != source_.ids.end() && source_.values[found->second].producer &&
            !source_.values[found->second].is_size) {
          KeepName(id, found->second);
        }
        if (value_names_[Index(id)].empty())
          value_names_[Index(id)] = names_.Fresh(step.node.op.substr(0, step.node.op.rfind('.')));
      }
    }
    for (std::string& name : value_names_) {
      if (name.empty()) name = names_.Fresh("c_folded");
    }
  }

  Value MakeValue(std::string name, const Type& type, const Layout& layout) const {
    Value value{std::move(name), Value::Kind::kTensor, type.dtype};
    for (const Dim& dim : type.shape) value.sizes.push_back(source_.sizes.ToSize(dim));
    for (const Dim& dim : layout.strides) value.strides.push_back(source_.sizes.ToSize(dim));
    value.storage_offset = source_.sizes.ToSize(layout.offset);
    value.encoding = type.encoding;
    return value;
  }

  Value MakeValue(ValueId id) const {
    return MakeValue(value_names_[Index(id)], plan_.values[Index(id)].type,
                     plan_.layouts[Index(id)]);
  }

  // A constant that the program never read stays, as a part of its state.
  void AddInputs(const Graph& graph) {
    std::vector<bool> wanted(plan_.values.size());
    for (const Plan::Step& step : plan_.steps) {
      for (ValueId id : step.node.operands) wanted[Index(id)] = true;
    }
    for (ValueId id : plan_.outputs) wanted[Index(id)] = true;
    for (ValueId id : graph.inputs()) wanted[Index(id)] = true;

    std::vector<bool> stays(original_.inputs.size(), true);
    const auto mark_read = [&](const Argument& value) {
      const uint32_t id = source_.ids.at(value.text);
      if (id < stays.size() && original_.inputs[id].data != nullptr) stays[id] = false;
    };
    for (const Node& node : original_.nodes) ForEachValue(node, mark_read);
    std::vector<Input> added;
    for (uint32_t id = 0; id < graph.values().size(); ++id) {
      const tautomer::Value& value = graph.values()[id];
      if (value.producer || !wanted[id]) continue;
      if (const std::optional<uint32_t> input = source_.InputOf(value)) {
        stays[*input] = true;
      } else {
        added.push_back({MakeValue(ValueId{id}), Input::Role::kWeight, value.data});
      }
    }
    for (size_t id = 0; id < stays.size(); ++id) {
      if (stays[id])
        program_.inputs.emplace_back(original_.inputs[id]).origin = static_cast<int64_t>(id);
    }
    const auto is_variable = [](const Input& input) { return input.data == nullptr; };
    program_.inputs.insert(std::ranges::find_if(program_.inputs, is_variable), added.begin(),
                           added.end());
  }

  absl::Status AddNode(const Plan::Step& step) {
    const OriginalNode* origin = source_.OriginOf(step.node);
    Node node{.origin = origin == nullptr ? -1 : step.node.origin};
    sizes_.set_origin(node.origin);
    if (step.copied) {
      Copy(step.node, *origin, node);
    } else {
      RETURN_IF_ERROR(Respell(step.node, node));
    }
    node.notes = step.node.notes;
    node.notes.Erase(kDimOrderNote);
    node.name = NameNode(node, step);
    program_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  // A node with one tensor as its result has that tensor's name.
  std::string NameNode(const Node& node, const Plan::Step& step) {
    const Node* origin = node.origin < 0 ? nullptr : &original_.nodes[node.origin];
    const bool had_own_name = origin != nullptr && !source_.ids.contains(origin->name);
    const bool is_list = step.node.op == "split" || (step.copied && had_own_name);
    if (node.results.size() == 1 && !is_list) return node.results[0].name;
    if (had_own_name && !origin->name.empty() && node_names_.Claim(origin->name))
      return origin->name;
    return names_.Fresh(step.node.op.substr(0, step.node.op.rfind('.')));
  }

  void Copy(const tautomer::Node& from, const OriginalNode& origin, Node& node) {
    const Node& original = original_.nodes[from.origin];
    absl::flat_hash_map<const Argument*, ValueId> operands;
    for (size_t i = 0; i < origin.operands.size(); ++i)
      operands.emplace(origin.operands[i], from.operands[i]);
    const auto replace = [&](const Argument& value) {
      const auto found = operands.find(&value);
      return found == operands.end() ? sizes_.Replay(value.text) : ArgumentFor(found->second);
    };
    node.target = origin.target;
    node.effects = original.effects;
    for (const auto& [name, argument, keyword] : original.arguments) {
      node.arguments.push_back({name, ReplaceValues(argument, replace), keyword});
    }
    const Call call = plan_.CallOf(from);
    node.unchanged = origin.target == original.target && call.operands == origin.call.operands &&
                     call.results == origin.call.results;
    node.results = original.results;
    for (size_t i = 0; i < node.results.size(); ++i) {
      const uint32_t id = origin.first_result + i;
      if (i >= from.results.size()) {
        if (kept_[id]) node.results[i].name = names_.Fresh("unused");
        kept_[id] = true;
      } else if (call.results[i].dtype == DType::kUnknown) {
        node.results[i].name = value_names_[Index(from.results[i])];
      } else {
        node.results[i] = MakeValue(from.results[i]);
      }
    }
  }

  absl::Status Respell(const tautomer::Node& from, Node& node) {
    const Call call = plan_.CallOf(from);
    const std::optional<Respelt> respelt = source_.Spell(call, from.spelling);
    if (!respelt) {
      return Invalid("`", value_names_[Index(from.results[0])],
                     "`: ATen has no spelling for this call of ", from.op);
    }
    const Overload& spelling = *respelt->spelling;
    const auto operand = [&](size_t i) { return ArgumentFor(from.operands[i]); };
    const auto size = [&](const Dim& dim) { return sizes_.Compute(dim); };
    node.target = spelling.TargetIn(original_.dialect);
    node.arguments = WriteCall(spelling, respelt->call, {operand, size});
    if (from.op == "clone") SetDimOrder(from.notes.GetInts(kDimOrderNote), node.arguments.back());
    if (from.op == "view" && call.operands[0] == call.result()) {
      // It is there to keep two nodes apart, and a runtime may drop one that names every size.
      std::vector<Argument>& sizes = node.arguments.back().argument.items;
      if (!sizes.empty() && IsStatic(call.result().shape)) sizes[0] = Argument::Int(-1);
    } else if (from.op == "view" && original_.dialect == Dialect::kAten) {
      // Unlike a view, a reshape also works on an input that has other strides than the example.
      node.target = "aten.reshape.default";
      node.arguments.back().name = "shape";
    }

    for (ValueId id : from.results) node.results.push_back(MakeValue(id));
    if (spelling.conversion.extra_results == nullptr) return absl::OkStatus();
    for (const Type& type : spelling.conversion.extra_results(call)) {
      const bool alike = type.shape == call.result().shape;
      node.results.push_back(
          MakeValue(names_.Fresh("unused"), type,
                    alike ? plan_.layouts[Index(from.results[0])] : ContiguousLayout(type.shape)));
    }
    return absl::OkStatus();
  }

  static void SetDimOrder(absl::Span<const int64_t> order, NamedArgument& argument) {
    if (std::ranges::is_sorted(order)) return;
    if (argument.name == "dim_order") {
      for (size_t i = 0; i < order.size(); ++i) argument.argument.items[i].integer = order[i];
    } else {
      argument.argument = Argument::Of(order.size() == 4 ? MemoryFormat::kChannelsLast
                                                         : MemoryFormat::kChannelsLast3d);
    }
  }

  const AtenSource& source_;
  const Program& original_;
  const Plan plan_;
  Program program_;
  Names names_;
  Names node_names_;
  SizeWriter sizes_;
  std::vector<std::string> value_names_;
  // By value of the source: whether its name is in use.
  std::vector<bool> kept_;
};

}  // namespace

absl::StatusOr<Program> Export(const Graph& graph) {
  const AtenSource* source = SourceOf(graph);
  if (source == nullptr)
    return Invalid("only a graph that was read from PyTorch can be written back to it");
  ASSIGN_OR_RETURN(Plan plan, PlanStrides(graph, *source));
  return Exporter(*source, std::move(plan)).Run(graph);
}

}  // namespace tautomer::internal::aten
