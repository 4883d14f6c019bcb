#include "rewrites/lift.h"

#include <algorithm>

#include "cost/lowering.h"
#include "ir/axes/notation.h"
#include "ir/notes.h"
#include "ir/quantization.h"
#include "ir/split.h"

namespace tautomer::internal {
namespace {

class Lifter {
 public:
  Lifter(const Graph& graph, Rewriter& rewriter)
      : graph_(graph), rewriter_(rewriter), language_(rewriter.language()), lifted_{graph} {}

  Lifted Run() && {
    lifted_.values.resize(graph_.values().size());
    const std::vector<FoldLimit> limits = FoldLimitsOf(graph_);
    for (uint32_t i = 0; i < graph_.values().size(); ++i) {
      const Value& value = graph_.values()[i];
      if (value.producer) {
        const Node& node = graph_.nodes()[*value.producer];
        if (node.operands.empty())
          language_.Restrict(language_.Intern(CallOf(graph_, node)).op, limits[i]);
        continue;
      }
      const OpId leaf = language_.AddUnique({.role = value.data ? Role::kConstant : Role::kInput,
                                             .call = {.results = {value.type}},
                                             .index = i,
                                             .data = value.data,
                                             .limit = limits[i]});
      lifted_.values[i] = rewriter_.AddNode(leaf, {}, {.lifted = true});
    }
    for (uint32_t i = 0; i < graph_.nodes().size(); ++i) LiftNode(i);
    return std::move(lifted_);
  }

 private:
  void LiftNode(uint32_t index) {
    const Node& node = graph_.nodes()[index];
    Call call = CallOf(graph_, node);
    Classes operands;
    for (ValueId operand : node.operands) operands.push_back(lifted_.values[Index(operand)]);
    const bool marked = LoweringOf(graph_, rewriter_.model().backend()) != nullptr;
    const bool unique = (marked && node.notes.Has(kPinned)) || GivesUncopiableOutput(node);
    const bool pinned = node.effect || unique || IsPinned(node, call);
    if (marked && node.notes.Has(kOnCodes)) call.attributes.Set(kOnCodes, true);
    if (!pinned && node.op == "split" && LiftSplit(index, call, operands[0])) return;

    call = WithAxisSignature(std::move(call), rewriter_.model().backend());
    Written written = pinned ? language_.InternOpaque(call) : language_.Intern(call);
    if (node.effect || unique) {
      written.op = language_.AddUnique({node.effect ? Role::kEffect : Role::kOpaque, call});
    }
    const Provenance from = {index, written.call, /*lifted=*/true};
    const ClassId id = rewriter_.AddNode(written.op, operands, from);
    if (node.effect) lifted_.effects.push_back(id);
    for (uint32_t i = 0; i < node.results.size(); ++i) {
      lifted_.values[Index(node.results[i])] =
          node.results.size() == 1
              ? id
              : rewriter_.AddNode(language_.Projection(i, call.results[i]), {id}, from);
    }
  }

  // split(x) = slice(x), slice(x), ...
  bool LiftSplit(uint32_t index, const Call& split, ClassId operand) {
    std::vector<Written> slices;
    for (int64_t part = 0; part < std::ssize(split.results); ++part) {
      slices.push_back(language_.Intern(SliceOfSplit(split, part)));
      if (language_[slices.back().op].role != Role::kCall) return false;
    }
    for (size_t i = 0; i < slices.size(); ++i) {
      lifted_.values[Index(graph_.nodes()[index].results[i])] =
          rewriter_.AddNode(slices[i].op, {operand}, {index, slices[i].call, /*lifted=*/true});
    }
    return true;
  }

  bool IsPinned(const Node& node, const Call& call) const {
    const auto binds = [&](ValueId operand) {
      const Node* producer = graph_.producer(operand);
      return producer != nullptr && HasTrait(producer->op, kBindsReader);
    };
    return std::ranges::any_of(node.operands, binds) || HasOtherRankThanItsKernels(call) ||
           WrapsAround(call);
  }

  // Limits beyond the type make a quantize anything but monotone.
  static bool WrapsAround(const Call& call) {
    if (!HasTrait(call.op, kWritesCodes)) return false;
    const Range used = CodeRange(call);
    return call.attributes.GetInt("quant_min", used.min) != used.min ||
           call.attributes.GetInt("quant_max", used.max) != used.max;
  }

  // Were it to merge with another node, its output would have to be written as a copy.
  bool GivesUncopiableOutput(const Node& node) const {
    return std::ranges::any_of(node.results, [&](ValueId result) {
      return graph_.type(result).dtype == DType::kUnknown &&
             std::ranges::count(graph_.outputs(), result) != 0;
    });
  }

  // A kernel for images is not handed something else under an image's shape.
  bool HasOtherRankThanItsKernels(const Call& call) const {
    const CostModel& model = rewriter_.model();
    const auto refuses = [&](const Kernel& kernel) {
      return !model.InStage(kernel) || !kernel.forbidden.empty() ||
             (!kernel.ranks.empty() &&
              std::ranges::count(kernel.ranks, call.operands[0].rank()) == 0);
    };
    return HasTrait(call.op, kChannelsFirst) && model.Lists(call.op) &&
           std::ranges::all_of(model.KernelsFor(call.op), refuses);
  }

  const Graph& graph_;
  Rewriter& rewriter_;
  Language& language_;
  Lifted lifted_;
};

}  // namespace

Call WithAxisSignature(Call call, const Backend& backend) {
  const auto found = backend.signatures.find(call.op);
  if (found != backend.signatures.end() && !call.attributes.Has(kAxisSignature)) {
    call.attributes.Set(kAxisSignature, found->second);
  }
  return call;
}

std::vector<ClassId> Lifted::Roots() const {
  std::vector<ClassId> roots = effects;
  for (ValueId output : graph.outputs()) roots.push_back(values[Index(output)]);
  return roots;
}

Lifted Lift(const Graph& graph, Rewriter& rewriter) { return Lifter(graph, rewriter).Run(); }

}  // namespace tautomer::internal
