#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "formats/aten/aten.h"
#include "formats/aten/names.h"
#include "formats/aten/spelling.h"
#include "formats/pt2/package.h"
#include "formats/pt2/payload.h"
#include "formats/pt2/pt2.h"
#include "ir/notes.h"
#include "ir/status.h"

namespace tautomer::internal::pt2 {
namespace {

// The text of a JSON list or object, built without a tree.
class JsonText {
 public:
  void Add(const std::string& item) { absl::StrAppend(&items_, items_.empty() ? "" : ",", item); }
  void Add(const std::string& key, const std::string& value) {
    Add(absl::StrCat(Json(key).dump(), ":", value));
  }

  std::string AsList() const { return absl::StrCat("[", items_, "]"); }
  std::string AsObject() const { return absl::StrCat("{", items_, "}"); }

 private:
  std::string items_;
};

// The text of `object` with some of its members replaced or added.
std::string Amended(const Json& object, const std::map<std::string, std::string>& members) {
  JsonText text;
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (!members.contains(key)) text.Add(key, value.dump());
  }
  for (const auto& [key, value] : members) text.Add(key, value);
  return text.AsObject();
}

class PackageWriter {
 public:
  PackageWriter(const Package& package, const aten::Program& program)
      : package_(package), graph_(package.graph()), program_(program) {}

  std::vector<NewEntry> Entries() && {
    for (const Package::Store& store : package_.stores) {
      for (const auto& [name, payload] : store.config.items()) state_names_.Claim(name);
    }
    const std::string model = WriteModel();
    std::map<std::string, std::string> texts = {{package_.model_path, model}};
    if (!package_.keeps_examples) {
      const std::string stem = std::filesystem::path(package_.model_path).stem();
      texts[absl::StrCat("data/sample_inputs/", stem, ".pt")] = "";
    }
    std::set<std::string> unused_files;
    for (const Package::Store& store : package_.stores)
      texts[store.config_path] = WriteConfig(store, unused_files);

    // PyTorch wants exactly one folder at the top.
    const std::string folder = std::filesystem::path(package_.root).parent_path().filename();
    const std::string root = (folder.empty() ? "archive" : folder) + "/";
    std::vector<NewEntry> entries;
    for (const Archive::Entry& entry : package_.archive->entries()) {
      if (!absl::StartsWith(entry.name, package_.root)) continue;
      const std::string name = entry.name.substr(package_.root.size());
      if (const auto text = texts.find(name); text != texts.end()) {
        const auto bytes = std::make_shared<const std::string>(std::move(text->second));
        entries.push_back(
            {root + name, bytes->size(), [bytes] { return StreamOf(*bytes, bytes); }});
      } else if (package_.has_other_models || !unused_files.contains(name)) {
        entries.push_back({root + name, entry.size, [&entry, archive = package_.archive] {
                             return archive->Stream(entry);
                           }});
      }
    }
    for (const NewConstant& constant : new_constants_) {
      entries.push_back(
          EntryOfConstant(root + Constants().folder + constant.file, *constant.input));
    }
    return entries;
  }

 private:
  struct NewConstant {
    const aten::Input* input;
    std::string state_name;
    std::string file;
  };

  const Package::Store& Constants() const { return package_.stores[1]; }

  Json Encode(const aten::Argument& argument) const {
    return EncodeArgument(argument, [&](const std::string& name) { return sizes_.contains(name); });
  }

  // Enters `value` in its table. `like` names the value that it stands for, if any.
  void Declare(const aten::Value& value, const std::string& like) {
    declared_.insert(value.name);
    if (value.kind == aten::Value::Kind::kSymInt) {
      sizes_.insert(value.name);
      tables_["sym_int_values"].Add(value.name, EncodeSize(value.sizes.at(0)).dump());
    } else if (value.dtype != DType::kUnknown) {
      const auto before = graph_.at("tensor_values").find(like);
      const bool requires_grad =
          before != graph_.at("tensor_values").end() && before->value("requires_grad", false);
      tables_["tensor_values"].Add(value.name,
                                   EncodeTensor(value, package_.devices, requires_grad).dump());
    } else {
      for (auto& [key, table] : tables_) {
        if (graph_.contains(key) && graph_.at(key).contains(like)) {
          table.Add(
              value.name,
              WithValues(graph_.at(key).at(like), {aten::Argument::Named(value.name)}).dump());
        }
      }
    }
  }

  void AddNewConstants(JsonText& inputs, JsonText& specs) {
    int number = 0;
    for (const aten::Input& input : program_.inputs) {
      if (input.origin >= 0) continue;
      const std::string& name = input.value.name;
      NewConstant& constant = new_constants_.emplace_back(
          NewConstant{&input, state_names_.Claim(name) ? name : state_names_.Fresh(name)});
      do {
        constant.file = absl::StrCat("tensor_", number++);
      } while (package_.archive->Find(package_.root + Constants().folder + constant.file) !=
               nullptr);
      Declare(input.value, "");
      inputs.Add(Encode(aten::Argument::Named(name)).dump());
      specs.Add(Json{{"tensor_constant",
                      {{"arg", {{"name", name}}}, {"tensor_constant_name", constant.state_name}}}}
                    .dump());
    }
  }

  void WriteInputs(JsonText& inputs, JsonText& specs) {
    for (const aten::Input& input : program_.inputs) {
      if (input.origin >= 0) Declare(input.value, input.value.name);
    }
    const Json& given = package_.module().at("signature").at("input_specs");
    const auto is_users = [](const Json& spec) {
      return spec.contains("user_input") || spec.contains("constant_input");
    };
    const size_t first_of_user = std::find_if(given.begin(), given.end(), is_users) - given.begin();
    for (size_t i = 0; i <= given.size(); ++i) {
      if (i == first_of_user) AddNewConstants(inputs, specs);
      if (i == given.size()) break;
      const Json& argument = graph_.at("inputs").at(i);
      const std::vector<std::string> names = NamesIn(argument);
      if (!names.empty() && !declared_.contains(names[0])) {
        dropped_state_.insert(StateName(given[i]));
        continue;
      }
      kept_state_.push_back(StateName(given[i]));
      inputs.Add(argument.dump());
      specs.Add(given[i].dump());
    }
  }

  Json WriteResults(const aten::Node& node, const Json* same) {
    const std::vector<std::string> before =
        same != nullptr ? NamesIn(same->at("outputs")) : std::vector<std::string>();
    std::vector<aten::Argument> results;
    for (const aten::Value& result : node.results) {
      Declare(result, before.size() == node.results.size() ? before[results.size()] : result.name);
      results.push_back(aten::Argument::Named(result.name));
    }
    if (same != nullptr && before.size() == results.size())
      return WithValues(same->at("outputs"), results);
    if (absl::StartsWith(node.target, "aten.split"))
      results = {aten::Argument::List(std::move(results))};
    Json outputs = Json::array();
    for (const aten::Argument& result : results) outputs.push_back(Encode(result));
    return outputs;
  }

  std::string WriteNode(const aten::Node& node) {
    const Json* origin = node.origin < 0 ? nullptr : &graph_.at("nodes").at(node.origin);
    const bool same = origin != nullptr && DecodeTarget(origin->at("target")) == node.target;
    JsonText arguments;
    for (const auto& [name, argument, keyword] : node.arguments) {
      arguments.Add(absl::StrCat(R"({"name":)", Json(name).dump(), R"(,"arg":)",
                                 Encode(argument).dump(), R"(,"kind":)",
                                 keyword ? kByKeyword : kByPosition, "}"));
    }
    std::map<std::string, std::string> members = {
        {"inputs", arguments.AsList()},
        {"outputs", WriteResults(node, same ? origin : nullptr).dump()},
        {"name", Json(node.name).dump()}};
    Json metadata = origin != nullptr ? origin->at("metadata") : Json::object();
    if (origin != nullptr && node.notes.Has(kNoPartOfLinear) && IsPartOfLinear(*origin)) {
      const std::string sources = metadata.value("source_fn_stack", "");
      metadata["source_fn_stack"] =
          absl::StrCat(sources, sources.empty() ? "" : ";", "product,torch.ops.aten.mm.default");
    }
    members["metadata"] = metadata.dump();
    if (same) return Amended(*origin, members);
    members["target"] = Json(EncodeTarget(node.target)).dump();
    return Amended(Json::object(), members);
  }

  // A submodule's signature goes if a value that it names has.
  Json WriteCallGraph() const {
    Json calls = package_.module().at("module_call_graph");
    for (Json& call : calls) {
      const auto is_declared = [&](const std::string& name) {
        return name.empty() || declared_.contains(name);
      };
      if (!call.at("fqn").get<std::string>().empty() &&
          !std::ranges::all_of(NamesIn(call["signature"]), is_declared)) {
        call["signature"] = nullptr;
      }
    }
    return calls;
  }

  std::string WriteModel() {
    const Json& signature = package_.module().at("signature");
    JsonText inputs;
    JsonText input_specs;
    WriteInputs(inputs, input_specs);
    JsonText nodes;
    for (const aten::Node& node : program_.nodes) nodes.Add(WriteNode(node));
    JsonText outputs;
    JsonText output_specs;
    for (size_t i = 0; i < program_.outputs.size(); ++i) {
      std::vector<aten::Argument> values;
      ForEachValue(program_.outputs[i],
                   [&](const aten::Argument& value) { values.push_back(value); });
      outputs.Add(Encode(program_.outputs[i]).dump());
      Json spec = WithValues(signature.at("output_specs").at(i), values);
      if (spec.contains("user_output")) spec["user_output"]["arg"] = Encode(program_.outputs[i]);
      output_specs.Add(spec.dump());
    }

    std::map<std::string, std::string> graph = {
        {"inputs", inputs.AsList()}, {"nodes", nodes.AsList()}, {"outputs", outputs.AsList()}};
    for (const auto& [key, table] : tables_) graph[key] = table.AsObject();
    const std::string module =
        Amended(package_.module(),
                {{"graph", Amended(graph_, graph)},
                 {"signature", Amended(signature, {{"input_specs", input_specs.AsList()},
                                                   {"output_specs", output_specs.AsList()}})},
                 {"module_call_graph", WriteCallGraph().dump()}});
    return Amended(package_.model, {{"graph_module", module}});
  }

  // In the signature's order, which is that of a state_dict.
  std::string WriteConfig(const Package::Store& store, std::set<std::string>& unused_files) const {
    std::vector<std::string> names = kept_state_;
    for (const auto& [name, payload] : store.config.items()) {
      if (dropped_state_.contains(name)) {
        unused_files.insert(store.folder + payload.at("path_name").get<std::string>());
      } else {
        names.push_back(name);
      }
    }
    JsonText config;
    absl::flat_hash_set<std::string> written;
    for (const std::string& name : names) {
      if (!store.config.contains(name) || !written.insert(name).second) continue;
      config.Add(name, store.config.at(name).dump());
      unused_files.erase(store.folder + store.config.at(name).at("path_name").get<std::string>());
    }
    for (size_t i = 0; &store == &Constants() && i < new_constants_.size(); ++i) {
      const NewConstant& constant = new_constants_[i];
      const Json payload = {
          {"path_name", constant.file},
          {"is_param", false},
          {"use_pickle", false},
          {"tensor_meta", EncodeTensor(constant.input->value, package_.devices, false)}};
      config.Add(constant.state_name, payload.dump());
    }
    return absl::StrCat(R"({"config":)", config.AsObject(), "}");
  }

  const Package& package_;
  const Json& graph_;
  const aten::Program& program_;
  std::map<std::string, JsonText> tables_ = {{"tensor_values", {}},
                                             {"sym_int_values", {}},
                                             {"sym_bool_values", {}},
                                             {"sym_float_values", {}},
                                             {"custom_obj_values", {}}};
  absl::flat_hash_set<std::string> declared_;
  absl::flat_hash_set<std::string> sizes_;
  aten::Names state_names_;
  std::vector<std::string> kept_state_;
  absl::flat_hash_set<std::string> dropped_state_;
  std::vector<NewConstant> new_constants_;
};

}  // namespace

absl::Status Write(const Graph& graph, const std::string& path) {
  const auto* package = static_cast<const Package*>(aten::ContextOf(graph));
  if (package == nullptr)
    return Invalid("only a graph that was read from a .pt2 can be written as one");
  ASSIGN_OR_RETURN(const aten::Program program, aten::Export(graph));
  std::vector<NewEntry> entries;
  try {
    entries = PackageWriter(*package, program).Entries();
  } catch (const Json::exception& error) {
    return Invalid("the program that was read is malformed: ", Explain(error));
  }
  return WriteArchive(path, entries);
}

}  // namespace tautomer::internal::pt2
