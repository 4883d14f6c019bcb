#include "formats/onnx/import/held.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace tautomer::internal::onnx {
namespace {

// The main graph's nodes, by the values that they compute and read.
class Wiring {
 public:
  explicit Wiring(const Model& model) {
    for (int64_t index : model.main().nodes) {
      const Operation& node = model.nodes[index];
      for (const std::string& name : node.inputs) readers_[name].push_back(&node);
      if (node.op_type == "Constant") continue;
      for (const std::string& name : node.outputs) producers_.emplace(name, &node);
    }
    producers_.erase("");
  }

  // Null for an input or a constant.
  const Operation* Producer(const std::string& name) const {
    const auto found = producers_.find(name);
    return found == producers_.end() ? nullptr : found->second;
  }
  absl::Span<const Operation* const> Readers(const std::string& name) const {
    const auto found = readers_.find(name);
    return found == readers_.end() ? absl::Span<const Operation* const>() : found->second;
  }
  const Operation* Parent(const Operation* node, absl::string_view op_type) const {
    for (size_t i = 0; node != nullptr && i < node->inputs.size(); ++i) {
      const Operation* parent = Producer(node->inputs[i]);
      if (parent != nullptr && parent->op_type == op_type) return parent;
    }
    return nullptr;
  }

 private:
  absl::flat_hash_map<absl::string_view, const Operation*> producers_;
  absl::flat_hash_map<absl::string_view, std::vector<const Operation*>> readers_;
};

bool IsShape(const Operation* node) { return node->op_type == "Shape"; }

bool MasksByShape(const Wiring& wiring, const Operation& softmax) {
  const Operation* where = wiring.Parent(&softmax, "Where");
  if (where == nullptr) where = wiring.Parent(wiring.Parent(&softmax, "Add"), "Where");
  return where != nullptr && std::ranges::any_of(where->inputs, [&](const std::string& name) {
           return std::ranges::any_of(wiring.Readers(name), IsShape);
         });
}

// The last node from `softmax` on, before the sum with the residual.
const Operation* EndOfAttention(const Wiring& wiring, const Operation* node) {
  constexpr int kLongestPath = 8;
  const auto is_computed = [&](const std::string& name) {
    return wiring.Producer(name) != nullptr;
  };
  for (int length = 0; length < kLongestPath && !node->outputs.empty(); ++length) {
    const absl::Span<const Operation* const> readers = wiring.Readers(node->outputs[0]);
    const auto* next = std::ranges::find_if_not(readers, IsShape);
    if (next == readers.end() ||
        ((*next)->op_type == "Add" && std::ranges::all_of((*next)->inputs, is_computed))) {
      break;
    }
    node = *next;
  }
  return node;
}

bool EndsLayerNorm(const Wiring& wiring, const Operation* node) {
  return node->op_type == "LayerNormalization" ||
         (node->op_type == "Add" &&
          wiring.Parent(wiring.Parent(wiring.Parent(node, "Mul"), "Div"), "Sqrt") != nullptr);
}

bool ComesFrom(const Draft& draft, ValueId value, absl::string_view op) {
  const Node* producer = draft.producer(value);
  return producer != nullptr && producer->op == op;
}

// As slices, the parts of int8 codes would each get a dequantize of the whole from ONNX Runtime.
bool IsFusedWithProducer(const Site& site) {
  const Draft& draft = site.draft();
  if (site.op_type() == "Split") {
    return ComesFrom(draft, site[0], "dequantize") &&
           draft[draft.producer(site[0])->operands[0]].dtype == DType::kInt8;
  }
  if (site.op_type() == "Cast") return ComesFrom(draft, site[0], "onnx.MatMulInteger");
  return site.op_type() == "Mul" && std::ranges::any_of(site.Present(), [&](ValueId value) {
           return ComesFrom(draft, value, "onnx.Cast") &&
                  ComesFrom(draft, draft.producer(value)->operands[0], "onnx.MatMulInteger");
         });
}

// As with an embedding table that also gives the logits. A runtime transposes it when it loads.
bool TransposesTiedWeight(const Site& site) {
  if (site.op_type() != "Transpose" || site.fact(0).data == nullptr ||
      Product(site.shape()).factor() <= kMaxTableElements) {
    return false;
  }
  return std::ranges::any_of(site.model().nodes, [&](const Operation& node) {
    return node.op_type != "Transpose" &&
           std::ranges::count(node.inputs, site.node().inputs[0]) != 0;
  });
}

bool IsComputedHalf(const Fact& fact) {
  return fact.dtype == DType::kFloat16 && fact.data == nullptr;
}

bool ComputesWithHalves(const Site& site, const Fact& result) {
  if (result.data != nullptr || IsShape(&site.node()) || site.op_type() == "Size") return false;
  return IsComputedHalf(result) || ReadsHalves(site);
}

}  // namespace

bool ReadsHalves(const Site& site) {
  return std::ranges::any_of(site.Present(),
                             [&](ValueId id) { return IsComputedHalf(site.draft()[id]); });
}

std::vector<bool> ShapeBoundAttention(const Model& model) {
  std::vector<bool> held(model.nodes.size());
  // The fusions know no later opset, and with fixed sizes the runtime folds the chains first.
  constexpr int64_t kNewestFusedOpset = 13;
  const auto is_fixed = [](const Declaration& input) {
    const auto known = [](const Declaration::Extent& extent) { return extent.size.has_value(); };
    return input.shape && std::ranges::all_of(*input.shape, known);
  };
  if (model.opset > kNewestFusedOpset || std::ranges::all_of(model.main().inputs, is_fixed) ||
      std::ranges::count(model.nodes, "Where", &Operation::op_type) == 0) {
    return held;
  }
  const Wiring wiring(model);
  std::vector<const Operation*> pending;
  for (int64_t index : model.main().nodes) {
    const Operation& node = model.nodes[index];
    if (node.op_type == "Softmax" && MasksByShape(wiring, node))
      pending.push_back(EndOfAttention(wiring, &node));
  }
  while (!pending.empty()) {
    const Operation* node = pending.back();
    pending.pop_back();
    if (node == nullptr || held[node - model.nodes.data()] || EndsLayerNorm(wiring, node)) continue;
    held[node - model.nodes.data()] = true;
    for (const std::string& name : node->inputs) pending.push_back(wiring.Producer(name));
    // The keys and values also go out, for the next run.
    for (const std::string& name : node->outputs) {
      std::ranges::copy_if(wiring.Readers(name), std::back_inserter(pending),
                           [](const Operation* reader) {
                             return reader->op_type == "Transpose" ||
                                    reader->op_type == "Unsqueeze" || reader->op_type == "Concat";
                           });
    }
  }
  return held;
}

const char* ReasonToHold(const Site& site, const Fact& result, bool in_attention) {
  // The runtime folds what is constant before it fuses.
  const auto is_constant = [&](ValueId id) { return site.draft()[id].data != nullptr; };
  const bool folds = result.data != nullptr && std::ranges::all_of(site.Present(), is_constant);
  if ((in_attention && !folds) || IsFusedWithProducer(site)) {
    return "ONNX Runtime fuses it only as it is";
  }
  if (ComputesWithHalves(site, result)) return "moving it would change where f16 values round";
  return TransposesTiedWeight(site) ? "folding it would store a weight twice" : nullptr;
}

}  // namespace tautomer::internal::onnx
