#include "formats/onnx/file/functions.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "formats/onnx/names.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// Fields that our schema predates.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

// Of calls and bodies in each other. Protobuf reads messages to a depth of 100.
constexpr int kMaxNesting = 24;

using NodeList = google::protobuf::RepeatedPtrField<pb::NodeProto>;
using NameVisitor = absl::FunctionRef<void(std::string&)>;
// The domain, the name and the overload.
using FunctionKey = std::tuple<std::string, std::string, std::vector<std::string>>;

std::vector<std::string> UnknownStrings(const google::protobuf::UnknownFieldSet& fields,
                                        int number) {
  std::vector<std::string> strings;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED &&
        !field.length_delimited().empty()) {
      strings.emplace_back(field.length_delimited());
    }
  }
  return strings;
}

FunctionKey KeyOf(const pb::NodeProto& call) {
  return {call.domain(), call.op_type(), UnknownStrings(call.unknown_fields(), kNodeOverloadField)};
}

FunctionKey KeyOf(const pb::FunctionProto& function) {
  return {function.domain(), function.name(),
          UnknownStrings(function.unknown_fields(), kFunctionOverloadField)};
}

std::vector<pb::GraphProto*> GraphsOf(pb::NodeProto& node) {
  std::vector<pb::GraphProto*> graphs;
  for (pb::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) graphs.push_back(attribute.mutable_g());
    for (pb::GraphProto& graph : *attribute.mutable_graphs()) graphs.push_back(&graph);
  }
  return graphs;
}

// Visits each node after those of its subgraphs.
void ForEachNode(NodeList& nodes, absl::FunctionRef<void(pb::NodeProto&)> visit) {
  for (pb::NodeProto& node : nodes) {
    for (pb::GraphProto* graph : GraphsOf(node)) ForEachNode(*graph->mutable_node(), visit);
    visit(node);
  }
}

void ForEachDeclaredName(pb::GraphProto& graph, NameVisitor visit) {
  for (auto* list : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (pb::ValueInfoProto& info : *list) visit(*info.mutable_name());
  }
  for (pb::TensorProto& tensor : *graph.mutable_initializer()) visit(*tensor.mutable_name());
  for (auto& tensor : *graph.mutable_sparse_initializer())
    visit(*tensor.mutable_values()->mutable_name());
}

void ForEachName(NodeList& nodes, NameVisitor visit) {
  ForEachNode(nodes, [&](pb::NodeProto& node) {
    std::ranges::for_each(*node.mutable_input(), visit);
    std::ranges::for_each(*node.mutable_output(), visit);
    for (pb::GraphProto* graph : GraphsOf(node)) ForEachDeclaredName(*graph, visit);
  });
}

// Gives the attributes that refer to those of the function the values of `call`.
void BindAttributes(const pb::NodeProto& call, const pb::FunctionProto& function, NodeList& nodes) {
  std::map<std::string, pb::AttributeProto> given;
  for (const pb::AttributeProto& attribute : call.attribute())
    given.emplace(attribute.name(), attribute);
  for (const std::string& bytes :
       UnknownStrings(function.unknown_fields(), kFunctionDefaultsField)) {
    if (pb::AttributeProto fallback; fallback.ParseFromString(bytes))
      given.emplace(fallback.name(), fallback);
  }
  ForEachNode(nodes, [&](pb::NodeProto& node) {
    for (int i = node.attribute_size(); i-- > 0;) {
      pb::AttributeProto& attribute = *node.mutable_attribute(i);
      if (attribute.ref_attr_name().empty()) continue;
      if (const auto found = given.find(attribute.ref_attr_name()); found != given.end()) {
        const std::string name = attribute.name();
        (attribute = found->second).set_name(name);
      } else {
        node.mutable_attribute()->DeleteSubrange(i, 1);
      }
    }
  });
}

class Inliner {
 public:
  explicit Inliner(pb::ModelProto& model) : model_(model) {
    for (const pb::FunctionProto& function : model.functions())
      functions_.emplace(KeyOf(function), &function);
    const auto take = [&](std::string& name) { names_.Take(name); };
    ForEachDeclaredName(*model.mutable_graph(), take);
    ForEachName(*model.mutable_graph()->mutable_node(), take);
  }

  absl::Status Run() {
    RETURN_IF_ERROR(InlineIn(*model_.mutable_graph()->mutable_node(), 0));
    // What is still called stays, with all that it may call in turn.
    bool any_call = false;
    const auto note = [&](const pb::NodeProto& node) {
      any_call |= functions_.contains(KeyOf(node));
    };
    ForEachNode(*model_.mutable_graph()->mutable_node(), note);
    if (!any_call && expanded_ > 0) model_.clear_functions();
    return absl::OkStatus();
  }

 private:
  // Also gives the model the opsets that only the function has.
  bool Admit(const pb::NodeProto& call, const pb::FunctionProto& function) {
    std::set<std::string> formals(function.input().begin(), function.input().end());
    formals.insert(function.output().begin(), function.output().end());
    if (IsStandard(function.domain()) || function.domain() == kRuntimeDomain ||
        std::ssize(formals) != function.input_size() + function.output_size() ||
        call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
      return false;
    }
    std::vector<const pb::OperatorSetIdProto*> missing;
    for (const pb::OperatorSetIdProto& opset : function.opset_import()) {
      const auto own = std::ranges::find_if(model_.opset_import(), [&](const auto& other) {
        return other.domain() == opset.domain() ||
               (IsStandard(other.domain()) && IsStandard(opset.domain()));
      });
      if (own == model_.opset_import().end()) {
        missing.push_back(&opset);
      } else if (own->version() != opset.version()) {
        return false;
      }
    }
    for (const pb::OperatorSetIdProto* opset : missing) *model_.add_opset_import() = *opset;
    return true;
  }

  NodeList Expand(const pb::NodeProto& call, const pb::FunctionProto& function) {
    std::map<std::string, std::string> renamed = {{"", ""}};
    for (int i = 0; i < function.input_size(); ++i) {
      renamed.emplace(function.input(i), i < call.input_size() ? call.input(i) : "");
    }
    for (int i = 0; i < call.output_size(); ++i) {
      if (!call.output(i).empty()) renamed.emplace(function.output(i), call.output(i));
    }
    const std::string prefix = (call.name().empty() ? function.name() : call.name()) + "/";
    NodeList nodes = function.node();
    ForEachName(nodes, [&](std::string& name) {
      const auto [entry, is_new] = renamed.try_emplace(name);
      if (is_new) entry->second = names_.Fresh(prefix + name);
      name = entry->second;
    });
    ForEachNode(nodes, [&](pb::NodeProto& node) {
      if (!node.name().empty()) node.set_name(names_.Fresh(prefix + node.name()));
      ++expanded_;
    });
    BindAttributes(call, function, nodes);
    ++expanded_;
    return nodes;
  }

  absl::Status InlineIn(NodeList& nodes, int depth) {
    if (depth > kMaxNesting || expanded_ > kMaxGraphSize) {
      return Invalid("its functions call each other more than ", kMaxNesting,
                     " deep, or come to more than ", kMaxGraphSize, " nodes");
    }
    NodeList flat;
    for (pb::NodeProto& node : nodes) {
      const auto called = functions_.find(KeyOf(node));
      if (called != functions_.end() && Admit(node, *called->second)) {
        NodeList body = Expand(node, *called->second);
        RETURN_IF_ERROR(InlineIn(body, depth + 1));
        for (pb::NodeProto& inner : body) flat.Add(std::move(inner));
        continue;
      }
      for (pb::GraphProto* graph : GraphsOf(node))
        RETURN_IF_ERROR(InlineIn(*graph->mutable_node(), depth + 1));
      flat.Add(std::move(node));
    }
    nodes.Swap(&flat);
    return absl::OkStatus();
  }

  pb::ModelProto& model_;
  std::map<FunctionKey, const pb::FunctionProto*> functions_;
  Names names_;
  size_t expanded_ = 0;
};

}  // namespace

absl::Status InlineFunctions(pb::ModelProto& model) {
  return model.functions().empty() ? absl::OkStatus() : Inliner(model).Run();
}

NodeCounts CountNodes(pb::ModelProto& model) {
  NodeCounts counts;
  const auto count = [&](const pb::NodeProto& node) {
    ++counts.all;
    counts.constants += node.op_type() == "Constant" ? 1 : 0;
  };
  ForEachNode(*model.mutable_graph()->mutable_node(), count);
  for (pb::FunctionProto& function : *model.mutable_functions())
    ForEachNode(*function.mutable_node(), count);
  return counts;
}

}  // namespace tautomer::internal::onnx
