#include "property/random_graph.h"

#include <utility>

#include "property/steps.h"

namespace tautomer::testing {
namespace {

ValueId SimpleStep(Draft& draft, ValueId x) {
  return draft.OneOf(
      {PermuteStep, PermuteStep, PermuteStep, ViewStep,    ViewStep,   ViewStep,       ShuffleStep,
       ExpandStep,  SliceStep,   SliceStep,   CatStep,     CatStep,    CutAndJoinStep, PadStep,
       IndexStep,   ConvertStep, ConvertStep, UnaryStep,   UnaryStep,  ClampStep,      ClampStep,
       BinaryStep,  BinaryStep,  BinaryStep,  ChannelStep, ReduceStep, AxisStep,       MatmulStep,
       MatmulStep,  WindowStep,  WindowStep,  OpaqueStep})(draft, x);
}

ValueId SimpleSteps(Draft& draft, ValueId x) {
  for (int count = draft.OneOf({0, 1, 1, 1, 1, 2, 2, 3}); count > 0; --count)
    x = SimpleStep(draft, x);
  return x;
}

// dequantize, some steps, quantize; or the other way round.
ValueId BetweenConversions(Draft& draft, ValueId x) {
  if (draft.is_float(x) && draft.Chance(70)) x = ConvertStep(draft, x);
  x = SimpleSteps(draft, ConvertStep(draft, x));
  if (draft.Chance(15)) x = ClampStep(draft, x);
  x = ConvertStep(draft, x);
  return draft.Chance(40) ? ConvertStep(draft, x) : x;
}

// A permute, some steps, and the permute's inverse.
ValueId BetweenPermutes(Draft& draft, ValueId x) {
  const Ints dims = RandomPermutation(draft, draft.rank(x));
  Ints inverse(dims.size());
  for (int axis = 0; axis < std::ssize(dims); ++axis) inverse[dims[axis]] = axis;
  x = draft.Apply("permute", {x}, {{"dims", dims}});
  const Shape shape = draft.shape(x);
  if (draft.Chance(25)) x = ViewStep(draft, x);
  x = draft.Chance(20) ? BetweenConversions(draft, x) : SimpleSteps(draft, x);
  if (draft.rank(x) != std::ssize(dims)) x = draft.View(x, shape);
  if (draft.rank(x) != std::ssize(dims)) return PermuteStep(draft, x);
  return draft.Apply("permute", {x}, {{"dims", inverse}});
}

}  // namespace

ValueId Branch(Draft& draft, ValueId x) {
  const Type type = draft.type(x);
  const Node* producer = draft.graph().producer(x);
  if (producer != nullptr && !producer->operands.empty() && producer->results.size() == 1 &&
      draft.Chance(55)) {
    // The same last node on other data, which lets rules factor that node out of both.
    Node twin = *producer;
    twin.operands[0] = Branch(draft, twin.operands[0]);
    if (twin.op == "dequantize" && twin.operands.size() == 1 && draft.Chance(25)) {
      twin.attributes = draft.SomeQuantization().attributes;
      twin.attributes.Erase("rounding");
    }
    return draft.Apply(twin.op, twin.operands, twin.attributes, type);
  }
  if (draft.Chance(25)) return draft.Chance(50) ? draft.Input(type) : draft.Constant(type);
  if (draft.Chance(50)) return draft.Sibling(x);
  if (draft.Chance(60)) return draft.Apply(draft.OneOf({"relu", "abs", "neg"}), {x});
  return draft.View(PermuteStep(draft, x), type.shape);
}

Graph RandomGraph(uint64_t seed) {
  Draft draft(seed);
  const auto size = draft.OneOf<size_t>({2, 4, 6, 8, 12, 20});
  while (draft.graph().nodes().size() < size) {
    const auto step = draft.OneOf({SimpleStep, SimpleStep, BetweenPermutes, BetweenConversions});
    step(draft, draft.SomeValue());
  }
  return std::move(draft).Finish();
}

}  // namespace tautomer::testing
