#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "formats/aten/aten.h"
#include "formats/aten/behavior.h"
#include "formats/pt2/boundary.h"
#include "formats/pt2/package.h"
#include "formats/pt2/payload.h"
#include "formats/pt2/pt2.h"
#include "ir/notes.h"
#include "ir/status.h"

namespace tautomer::internal::pt2 {
namespace {

class ProgramReader {
 public:
  explicit ProgramReader(Package& package) : package_(package) {}

  absl::StatusOr<aten::Program> Read() && {
    absl::Status status;
    try {
      status = ReadAll();
    } catch (const Json::exception& error) {
      status = Invalid("malformed: ", Explain(error));
    }
    RETURN_IF_ERROR(At(place_, status));
    return std::move(program_);
  }

 private:
  static const Json::array_t& ListAt(const Json& object, const char* key) {
    return object.at(key).get_ref<const Json::array_t&>();
  }

  absl::Status ReadAll() {
    place_ = package_.model_path;
    const Json verifiers = package_.model.value("verifiers", Json::array());
    const bool functional =
        std::ranges::count(verifiers.get_ref<const Json::array_t&>(), Json("ATEN")) != 0;
    program_.dialect = functional ? aten::Dialect::kCore : aten::Dialect::kAten;

    const Json& signature = package_.module().at("signature");
    const Json::array_t& inputs = ListAt(package_.graph(), "inputs");
    const Json::array_t& nodes = ListAt(package_.graph(), "nodes");
    const Json::array_t& specs = ListAt(signature, "input_specs");
    for (const Json& output : ListAt(package_.graph(), "outputs"))
      program_.outputs.push_back(DecodeArgument(output));
    if (specs.size() != inputs.size() ||
        ListAt(signature, "output_specs").size() != program_.outputs.size()) {
      return Invalid("the signature does not list the graph's inputs and outputs");
    }
    FindMutatedFiles(ListAt(signature, "output_specs"));
    for (size_t i = 0; i < inputs.size(); ++i) RETURN_IF_ERROR(ReadInput(inputs[i], specs[i]));
    program_.nodes.reserve(nodes.size());
    for (const Json& node : nodes) RETURN_IF_ERROR(ReadNode(node));
    return absl::OkStatus();
  }

  // The description of a parameter, buffer or constant, and its file's path below the root.
  std::pair<const Json*, std::string> FindPayload(const std::string& name) const {
    for (const Package::Store& store : package_.stores) {
      const auto found = store.config.find(name);
      if (found != store.config.end())
        return {&*found, store.folder + found->at("path_name").get<std::string>()};
    }
    return {};
  }

  void FindMutatedFiles(const Json::array_t& output_specs) {
    for (const Json& spec : output_specs) {
      program_.mutates_arguments |= spec.contains("user_input_mutation");
      for (const std::string kind : {"buffer", "parameter"}) {
        const auto mutation = spec.find(kind + "_mutation");
        if (mutation != spec.end())
          mutated_files_.insert(FindPayload(mutation->at(kind + "_name")).second);
      }
    }
  }

  absl::StatusOr<aten::Value> ReadValue(const std::string& name) {
    const Json& graph = package_.graph();
    aten::Value value{.kind = aten::Value::Kind::kOther};
    const auto has = [&](const char* table) {
      return graph.contains(table) && graph.at(table).contains(name);
    };
    if (has("tensor_values")) {
      value = DecodeTensor(graph.at("tensor_values").at(name), package_.devices);
    } else if (has("sym_int_values")) {
      value.kind = aten::Value::Kind::kSymInt;
      value.sizes = {DecodeSize(graph.at("sym_int_values").at(name))};
    } else if (!has("sym_bool_values") && !has("sym_float_values") && !has("custom_obj_values")) {
      return Invalid("the type of `", name, "` is not recorded");
    }
    value.name = name;
    return value;
  }

  absl::Status ReadInput(const Json& argument, const Json& spec) {
    // One without a name is a literal, which the graph has built in.
    const std::vector<std::string> names = NamesIn(argument);
    if (names.empty()) return absl::OkStatus();
    place_ = absl::StrCat("input `", names[0], "`");
    aten::Input& input = program_.inputs.emplace_back();
    ASSIGN_OR_RETURN(input.value, ReadValue(names[0]));
    const std::string state = StateName(spec);
    if (state.empty()) return absl::OkStatus();
    input.role = spec.contains("buffer") ? aten::Input::Role::kBuffer : aten::Input::Role::kWeight;

    const auto [payload, file] = FindPayload(state);
    if (payload == nullptr)
      return Invalid("the archive has no weight or constant named `", state, "`");
    const Archive::Entry* entry = package_.archive->Find(package_.root + file);
    if (entry == nullptr) return Invalid("the archive lacks ", file);
    input.storage = file;
    // An empty file stands for a fake tensor.
    if (payload->at("use_pickle") || entry->size == 0 || input.value.dtype == DType::kUnknown)
      return absl::OkStatus();
    const aten::Value stored = DecodeTensor(payload->at("tensor_meta"), package_.devices);
    if (stored.dtype != input.value.dtype || stored.sizes != input.value.sizes) {
      return Invalid("the stored tensor `", state,
                     "` has another type or shape than the graph expects");
    }
    ASSIGN_OR_RETURN(input.data, MakeLoader(package_.archive, *entry, stored));
    if (mutated_files_.contains(file)) input.data = nullptr;
    return absl::OkStatus();
  }

  aten::Node ReadCall(const Json& json) const {
    aten::Node node{.target = DecodeTarget(json.at("target"))};
    for (const Json& input : ListAt(json, "inputs")) {
      const Json& argument = input.at("arg");
      const auto kind = input.find("kind");
      node.arguments.push_back(
          {input.at("name"), DecodeArgument(argument), kind != input.end() && *kind == kByKeyword});
      if (argument.contains("as_graph") && node.effects != aten::Effects::kMutates) {
        node.effects = MayMutate(argument.at("as_graph").at("graph")) ? aten::Effects::kMutates
                                                                      : aten::Effects::kOrdered;
      }
    }
    return node;
  }

  bool MayMutate(const Json& graph) const {
    return std::ranges::any_of(ListAt(graph, "nodes"), [&](const Json& node) {
      const aten::Behavior behavior = BehaviorOf(ReadCall(node), program_.dialect);
      return behavior.mutates != aten::Behavior::Operands::kNone || behavior.reads_memory;
    });
  }

  absl::Status ReadNode(const Json& json) {
    place_ = absl::StrCat("node ", program_.nodes.size());
    const std::vector<std::string> results = NamesIn(json.at("outputs"));
    const bool named = json.contains("name") && json.at("name").is_string();
    const std::string name = named             ? json.at("name").get<std::string>()
                             : results.empty() ? ""
                                               : results[0];
    if (!name.empty()) place_ = absl::StrCat("node `", name, "`");
    aten::Node& node = program_.nodes.emplace_back(ReadCall(json));
    node.name = name;
    node.module = ModuleOf(json);
    if (IsPartOfLinear(json)) node.notes.Set(kPartOfLinear, true);
    for (const std::string& result : results) {
      ASSIGN_OR_RETURN(node.results.emplace_back(), ReadValue(result));
    }
    return absl::OkStatus();
  }

  Package& package_;
  aten::Program program_;
  absl::flat_hash_set<std::string> mutated_files_;
  // What is being read, for errors.
  std::string place_;
};

// A bounded size is priced at the middle of its range on a logarithmic scale, unless its example is
// larger. A program that updates a cache mostly runs a step at a time, and keeps its examples.
void SetTypicalSizes(const Package& package, Graph& graph) {
  const auto ranges = package.model.find("range_constraints");
  const auto writes_buffer = [](const Json& spec) { return spec.contains("buffer_mutation"); };
  if (ranges == package.model.end() ||
      std::ranges::any_of(package.module().at("signature").at("output_specs"), writes_buffer)) {
    return;
  }
  for (const Symbol& symbol : graph.symbols()) {
    const auto bound = [&](const char* name) {
      const bool given = ranges->contains(symbol.name) && ranges->at(symbol.name).contains(name) &&
                         ranges->at(symbol.name).at(name).is_number();
      return given ? std::max(ranges->at(symbol.name).at(name).get<double>(), 1.0) : 0;
    };
    const double middle = std::sqrt(bound("min_val") * bound("max_val"));
    if (middle > static_cast<double>(symbol.example) && middle < 0x1p24) {
      graph.SetTypicalSize(symbol.name, static_cast<int64_t>(middle)).IgnoreError();
    }
  }
}

absl::StatusOr<Graph> GraphOf(const std::shared_ptr<Package>& package, const ReadOptions& options) {
  ASSIGN_OR_RETURN(aten::Program program, ProgramReader(*package).Read());
  ASSIGN_OR_RETURN(Graph graph,
                   aten::Import(std::move(program),
                                {.axis_signatures = options.axis_signatures, .context = package}));
  SetTypicalSizes(*package, graph);
  return graph;
}

}  // namespace

absl::StatusOr<Graph> Read(const std::string& path, const ReadOptions& options) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Package> package, OpenPackage(path));
  ASSIGN_OR_RETURN(Graph graph, GraphOf(package, options));
  ASSIGN_OR_RETURN(const auto changes, PlanBoundary(graph, options.inputs_as, options.outputs_as));
  if (changes.empty()) return graph;
  for (const BoundaryChange& change : changes) RETURN_IF_ERROR(ChangeBoundary(change, *package));
  return GraphOf(package, options);
}

}  // namespace tautomer::internal::pt2
