#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "formats/aten/aliasing.h"
#include "formats/aten/aten.h"
#include "formats/aten/composites.h"
#include "formats/aten/plan.h"
#include "formats/aten/source.h"
#include "formats/aten/survey.h"
#include "ir/axes/notation.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/notes.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::aten {
namespace {

// Ends the spelling of a view that is given symbolic sizes. It is written again with -1 for one.
constexpr char kWithSizeArguments[] = "(symbolic)";

bool HasChannelsLast(const AtenSource& source) {
  for (const Node& node : source.program.nodes) {
    const Argument* format = FindArgument(node, "memory_format");
    if (format != nullptr && format->kind == Argument::Kind::kMemoryFormat &&
        (format->integer == static_cast<int64_t>(MemoryFormat::kChannelsLast) ||
         format->integer == static_cast<int64_t>(MemoryFormat::kChannelsLast3d))) {
      return true;
    }
  }
  return std::ranges::any_of(source.values, [&](const OriginalValue& value) {
    return (!value.producer || !source.strided()) && value.type.rank() >= 4 &&
           !IsContiguous(value.type.shape, value.layout);
  });
}

// "aten.relu.default" for "aten.relu_.default".
std::string FunctionalTarget(std::string target) {
  const size_t dot = target.rfind("_.");
  return dot == std::string::npos ? "" : target.erase(dot, 1);
}

// Whether a call that fails its check cannot be PyTorch's. That takes 0-d tensors for vectors, and
// windows and parameters in more shapes than the operator table does.
bool IsCorrupt(const Call& call, const absl::Status& check) {
  if (check.ok() || absl::IsUnimplemented(check)) return false;
  const Form form = FindOperator(call.op)->form;
  if (form == Form::kView || form == Form::kPointwise) return true;
  if (std::ranges::count(call.operands, 0, &Type::rank) != 0) return false;
  const bool has_parameters = call.operands.size() > (form == Form::kMatmul ? 2 : 1);
  return form == Form::kCat || (form != Form::kWindow && !has_parameters) ||
         InferResults(call).ok();
}

void ApplySignature(const ImportOptions& options, Node& node) {
  if (FindSpelling(node.target) != nullptr || node.attributes.Has(kAxisSignature)) return;
  for (const absl::string_view name : {absl::StripSuffix(node.target, ".default"), {node.target}}) {
    const auto found = options.axis_signatures.find(std::string(name));
    if (found != options.axis_signatures.end()) node.attributes.Set(kAxisSignature, found->second);
  }
}

class Importer {
 public:
  explicit Importer(AtenSource& source)
      : source_(source),
        program_(source.program),
        rules_(source.sizes.symbols()),
        graph_ids_(source.values.size()),
        used_(source.values.size()) {}

  absl::StatusOr<Graph> Run() && {
    const Aliasing aliasing = FindAliasing();
    for (size_t id = 0; id < source_.values.size(); ++id)
      source_.values[id].unstable = aliasing.unstable[id];
    for (const Symbol& symbol : source_.sizes.symbols().first(source_.symbol_count)) {
      RETURN_IF_ERROR(graph_.AddSymbol(symbol).status());
    }
    for (uint32_t id = 0; id < program_.inputs.size(); ++id) {
      const Input& input = program_.inputs[id];
      const Type& type = source_.values[id].type;
      const bool constant = input.data != nullptr && !aliasing.unstable[id] &&
                            !source_.IsOverwritten(id) && type.dtype != DType::kUnknown &&
                            IsStatic(type.shape);
      ASSIGN_OR_RETURN(graph_ids_[id], constant
                                           ? graph_.AddConstant(input.value.name, type, input.data)
                                           : graph_.AddInput(input.value.name, type));
    }
    for (uint32_t index = 0; index < program_.nodes.size(); ++index) {
      const Node& node = program_.nodes[index];
      if (IsAboutTypes(node, source_)) continue;
      RETURN_IF_ERROR(At(absl::StrCat("node `", node.name, "` (", node.target, ")"),
                         AddNode(index, aliasing.frozen[index])));
    }
    for (uint32_t id : source_.outputs) RETURN_IF_ERROR(graph_.AddOutput(graph_ids_[id]));
    return std::move(graph_);
  }

 private:
  const OriginalValue& ValueOf(const Argument& argument) const {
    return source_.ValueNamed(argument.text);
  }

  // The arguments that are values of the graph.
  std::vector<const Argument*> OperandsOf(const Node& node) const {
    std::vector<const Argument*> operands;
    ForEachValue(node, [&](const Argument& value) {
      if (!ValueOf(value).is_size) operands.push_back(&value);
    });
    return operands;
  }

  Aliasing FindAliasing() {
    for (size_t id = 0; id < program_.inputs.size(); ++id) {
      OriginalValue& input = source_.values[id];
      input.loose = source_.strided() && program_.inputs[id].role == Input::Role::kArgument &&
                    (!IsReadable(input.type) || Count(input.type) != 1);
    }
    std::vector<Access> accesses;
    uint32_t next = program_.inputs.size();
    for (const Node& node : program_.nodes) {
      Access& access = accesses.emplace_back();
      if (!IsAboutTypes(node, source_)) access = AccessOf(node);
      source_.nodes.push_back({.target = node.target,
                               .behavior = access.behavior,
                               .ignores_strides = access.ignores_strides,
                               .first_result = next});
      for (size_t i = 0; i < node.results.size(); ++i) {
        source_.values[next].loose = !access.ignores_strides && !access.loose.empty();
        access.results.push_back(next++);
      }
      for (uint32_t id : access.reads) used_[id] = true;
      if (node.target == "aten.view.default" && !access.loose.empty() &&
          access.results.size() == 1) {
        const Type& viewed = source_.values[access.results[0]].type;
        if (IsReadable(viewed)) source_.values[access.loose[0]].views.push_back(viewed);
      }
    }
    for (uint32_t id : source_.outputs) used_[id] = true;
    return AnalyzeAliasing(accesses, program_.inputs, source_.outputs, source_.values.size());
  }

  Access AccessOf(const Node& node) const {
    Access access{BehaviorOf(node, program_.dialect)};
    for (const NamedArgument& argument : node.arguments) {
      ForEachValue(argument.argument, [&](const Argument& value) {
        if (ValueOf(value).value->kind != Value::Kind::kSymInt)
          access.reads.push_back(source_.ids.at(value.text));
      });
      if (&argument == node.arguments.data()) access.leading = access.reads.size();
    }
    if (ChainsOf(node, source_)) access.behavior.reads_memory = false;
    access.has_functional_form = HasFunctionalForm(node, access);
    access.ignores_strides = IgnoresStrides(node);
    const bool in_place = access.behavior.mutates == Behavior::Operands::kFirst;
    for (size_t i = 0; i < (in_place ? access.leading : access.reads.size()); ++i) {
      if (source_.values[access.reads[i]].loose) access.loose.push_back(access.reads[i]);
    }
    return access;
  }

  // The functional form must give the same type, and a tensor that is laid out alike.
  bool HasFunctionalForm(const Node& node, const Access& access) const {
    const Overload* spelling = FindSpelling(FunctionalTarget(node.target));
    if (spelling == nullptr || access.leading != 1 || node.results.size() != 1) return false;
    if (FindArgument(node, "train") != nullptr || HasTrait(spelling->op, kPredicate)) return false;
    if (!HasForm(spelling->op, Form::kPointwise) && !spelling->Has(Overload::kAliases))
      return false;
    const OriginalValue& self = source_.values[access.reads[0]];
    const auto has_type = [&](uint32_t id) {
      return source_.values[id].type.dtype == self.type.dtype;
    };
    const bool converts = spelling->op == "cast" || spelling->op == "masked_fill";
    return IsReadable(self.type) && (converts || std::ranges::all_of(access.reads, has_type)) &&
           rules_.IsDense(self.type.shape, self.layout);
  }

  absl::Status AddNode(uint32_t index, bool frozen) {
    const Node& node = program_.nodes[index];
    OriginalNode& original = source_.nodes[index];
    const bool functional = original.behavior.mutates != Behavior::Operands::kNone &&
                            FindSpelling(FunctionalTarget(node.target)) != nullptr &&
                            !OperandsOf(node).empty() && !ValueOf(*OperandsOf(node)[0]).unstable;
    if (functional) {
      original.target = FunctionalTarget(node.target);
      original.behavior =
          BehaviorOf({.target = original.target, .results = node.results}, program_.dialect);
    }
    if (!frozen && !node.opaque && node.effects != Effects::kOrdered && IsLaidOutPlainly(node)) {
      if (const auto chains = ChainsOf(node, source_)) return AddChains(index, *chains);
      if (std::optional<Reading> reading = Read(node, original)) {
        absl::Status check = CheckCall(reading->call);
        if (IsCorrupt(reading->call, check)) return check;
        if (check.ok() && source_.Spell(reading->call, original.target)) {
          original.copyable = !functional && reading->operands.size() == OperandsOf(node).size();
          return Add(index, *std::move(reading), false);
        }
      }
    }
    for (size_t i = 0; functional && i < node.results.size(); ++i) {
      source_.values[original.first_result + i].layout.certain = false;
    }
    return Add(index, ReadOpaque(node, original),
               frozen || original.behavior.effect || HasSizeFromData(node));
  }

  bool HasSizeArgument(const Node& node) const {
    bool found = false;
    ForEachValue(node, [&](const Argument& value) { found |= ValueOf(value).is_size; });
    return found;
  }

  // Such a size has a symbol that later nodes' records name, so the node cannot stand for another.
  bool HasSizeFromData(const Node& node) const {
    const auto is_computable = [&](const Size& size) { return source_.sizes.IsComputable(size); };
    return std::ranges::any_of(node.results, [&](const Value& result) {
      return !std::ranges::all_of(result.sizes, is_computable);
    });
  }

  // In the edge dialect, a tensor's dim order binds the kernels that read and write it.
  bool IsLaidOutPlainly(const Node& node) const {
    if (source_.strided()) return true;
    const auto is_plain = [](const OriginalValue& value) {
      return IsContiguous(value.type.shape, value.layout);
    };
    return std::ranges::all_of(
               OperandsOf(node),
               [&](const Argument* operand) { return is_plain(ValueOf(*operand)); }) &&
           std::ranges::all_of(node.results, [&](const Value& result) {
             return is_plain(source_.ValueNamed(result.name));
           });
  }

  std::optional<Reading> Read(const Node& node, const OriginalNode& original) const {
    const Overload* spelling = FindSpelling(original.target);
    if (spelling == nullptr || node.results.empty()) return std::nullopt;
    std::vector<Type> results;
    for (size_t i = 0; i < node.results.size(); ++i) {
      const uint32_t id = original.first_result + i;
      if (i == 0 || spelling->op == "split") {
        results.push_back(source_.values[id].type);
      } else if (used_[id]) {
        return std::nullopt;
      }
    }
    if (!std::ranges::all_of(results, IsReadable)) return std::nullopt;
    const auto type_of = [&](absl::string_view name) {
      const Type& type = source_.ValueNamed(name).type;
      return IsReadable(type) ? &type : nullptr;
    };
    std::optional<Reading> reading = ReadCall(*spelling, node, std::move(results), type_of);
    if (!reading) return std::nullopt;

    Call& call = reading->call;
    const bool copies = HasForm(call.op, Form::kView) || call.op == "cast" || call.op == "expand";
    if (copies && call.operands[0].encoding != call.result().encoding) return std::nullopt;
    // A new `full` or a constant could not say on which device it is.
    if (call.operands.empty() && call.result().encoding != 0) return std::nullopt;
    if (HasTrait(call.op, kPredicate) && call.result().dtype != DType::kBool) return std::nullopt;
    if (call.op == "cast" && call.operands[0].dtype == call.result().dtype) call.op = "clone";
    if (call.op == "clone" && spelling->Has(Overload::kAliases)) {
      const Argument* copy = FindArgument(node, "copy");
      if ((copy == nullptr || copy->integer == 0) && call.operands[0] == call.result() &&
          SameStrides(call.result().shape, ValueOf(*reading->operands[0]).layout,
                      source_.values[original.first_result].layout)) {
        call.op = "view";
      }
    }
    return reading;
  }

  std::string Describe(const Argument& argument) const {
    const auto describe = [&](std::string* out, const Argument& item) { *out += Describe(item); };
    switch (argument.kind) {
      case Argument::Kind::kNone:
        return "None";
      case Argument::Kind::kBool:
        return argument.integer != 0 ? "True" : "False";
      case Argument::Kind::kFloat:
        return absl::StrFormat("%#.17g", argument.real);
      case Argument::Kind::kString:
        return absl::StrCat("'", argument.text, "'");
      case Argument::Kind::kDType:
        return std::string(ToString(static_cast<DType>(argument.integer)));
      case Argument::Kind::kValue:
        return ValueOf(argument).is_size ? argument.text : "_";
      case Argument::Kind::kList:
        return absl::StrCat("[", absl::StrJoin(argument.items, ", ", describe), "]");
      case Argument::Kind::kForeign:
        return absl::StrCat(argument.text, absl::StrJoin(argument.items, ", ", describe));
      default:
        return absl::StrCat(argument.integer);
    }
  }

  // For x[:, ..., :, i, j, ...] with several tensors of indices side by side: the axis of the
  // first.
  std::optional<int64_t> FirstIndexedAxis(const Node& node) const {
    const Argument* list = FindArgument(node, "indices");
    if (node.target != "aten.index.Tensor" || list == nullptr || node.opaque ||
        !IsLaidOutPlainly(node)) {
      return std::nullopt;
    }
    const auto is_index = [&](const Argument& item) {
      return item.kind == Argument::Kind::kValue && ValueOf(item).type.dtype == DType::kInt64;
    };
    const auto first = std::ranges::find_if(list->items, is_index);
    const auto count = std::find_if_not(first, list->items.end(), is_index) - first;
    if (count < 2 || count + 1 != std::ssize(OperandsOf(node))) return std::nullopt;
    return first - list->items.begin();
  }

  // The attributes say all that the arguments do, so that only equal calls are merged.
  Reading ReadOpaque(const Node& node, const OriginalNode& original) const {
    Reading reading{{original.target}, OperandsOf(node)};
    Call& call = reading.call;
    for (const Argument* operand : reading.operands)
      call.operands.push_back(ValueOf(*operand).type);
    for (const Value& result : node.results)
      call.results.push_back(source_.ValueNamed(result.name).type);
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      const auto& [name, argument, keyword] = node.arguments[i];
      const bool named = !name.empty() && !call.attributes.Has(name);
      call.attributes.Set(named ? name : absl::StrCat("argument", i),
                          ToAttribute(argument).value_or(Describe(argument)));
    }
    if (const OperatorInfo* info = FindOperator(DynamicQuantization(node.target));
        info != nullptr && !call.operands.empty() &&
        std::ssize(call.operands) <= info->max_operands) {
      call.op = std::string(info->name);
      call.attributes.Set("target", node.target);
    }
    if (FindOperator(call.op) != nullptr && !call.attributes.Has("target"))
      call.op = absl::StrCat("unknown.", call.op);
    if (const std::optional<int64_t> axis = FirstIndexedAxis(node)) {
      call.op = "take_nd";
      call.attributes = {{"axis", *axis}};
    }
    const auto has_axes = [](const Type& type) { return IsReadable(type) && type.rank() > 0; };
    if (original.behavior.strides == Behavior::Strides::kPointwise && !node.opaque &&
        !call.operands.empty() && call.results.size() == 1 && has_axes(call.result()) &&
        std::ranges::all_of(call.operands, has_axes) && IsLaidOutPlainly(node)) {
      const std::vector<absl::string_view> operands(call.operands.size(), "()");
      call.attributes.Set(kAxisSignature, absl::StrCat(absl::StrJoin(operands, ","), "->()"));
    }
    return reading;
  }

  absl::Status Add(uint32_t index, Reading reading, bool effect) {
    const Node& node = program_.nodes[index];
    OriginalNode& original = source_.nodes[index];
    original.call = std::move(reading.call);
    original.operands = std::move(reading.operands);
    for (const auto& [name, value] : node.attributes) original.call.attributes.Set(name, value);

    tautomer::Node added{.op = original.call.op,
                         .attributes = original.call.attributes,
                         .effect = effect,
                         .origin = index,
                         .spelling = original.target,
                         .notes = node.notes};
    const Overload* known = FindSpelling(original.target);
    if (known != nullptr && FindOperator(added.op) == nullptr)
      added.notes.Set(kStandsFor, known->op);
    if (added.op == "view" && HasSizeArgument(node)) added.spelling += kWithSizeArguments;
    for (const Argument* operand : original.operands)
      added.operands.push_back(graph_ids_[source_.ids.at(operand->text)]);
    std::vector<tautomer::Value> results;
    for (const Type& type : original.call.results)
      results.push_back({node.results[results.size()].name, type});
    ASSIGN_OR_RETURN(const std::vector<ValueId> ids,
                     graph_.AddNode(std::move(added), std::move(results)));
    std::ranges::copy(ids, graph_ids_.begin() + original.first_result);
    return absl::OkStatus();
  }

  absl::Status AddChains(uint32_t index, absl::Span<const Chain> chains) {
    const Node& node = program_.nodes[index];
    uint32_t result = source_.nodes[index].first_result;
    for (const Chain& chain : chains) {
      const OriginalValue& original = source_.values[result];
      ValueId value = graph_ids_[source_.ids.at(FindArgument(node, "self")->text)];
      for (const Link& link : chain) {
        std::string name = original.value->name;
        while (&link != &chain.back() && (source_.ids.contains(name) || graph_.FindValue(name))) {
          absl::StrAppend(&name, "_", link.op);
        }
        tautomer::Node added{link.op, {value}, link.attributes};
        added.origin = index;
        if (link.index) {
          const Tensor position = FromInts({DType::kInt64, {1}}, {*link.index});
          ASSIGN_OR_RETURN(added.operands.emplace_back(), graph_.AddConstant("", position));
        }
        for (const auto& [key, extra] : node.attributes) added.attributes.Set(key, extra);
        const tautomer::Value given{std::move(name), WithShape(original.type, link.shape)};
        ASSIGN_OR_RETURN(const std::vector<ValueId> ids, graph_.AddNode(std::move(added), {given}));
        value = ids[0];
      }
      graph_ids_[result++] = value;
    }
    return absl::OkStatus();
  }

  AtenSource& source_;
  const Program& program_;
  const StrideRules rules_;
  Graph graph_;
  // By value of the program.
  std::vector<ValueId> graph_ids_;
  std::vector<bool> used_;
};

}  // namespace

absl::StatusOr<Graph> Import(Program program, ImportOptions options) {
  auto source = std::make_shared<AtenSource>();
  source->program = std::move(program);
  source->options = std::move(options);
  for (Node& node : source->program.nodes) ApplySignature(source->options, node);
  RETURN_IF_ERROR(Survey(*source));
  source->channels_last = HasChannelsLast(*source);
  ASSIGN_OR_RETURN(Graph graph, Importer(*source).Run());
  graph.set_source(source);
  ASSIGN_OR_RETURN(const Plan plan, PlanStrides(graph, *source));
  source->distinct_outputs = plan.distinct_outputs;
  return GraphOfPlan(plan, std::move(graph), *source);
}

}  // namespace tautomer::internal::aten
