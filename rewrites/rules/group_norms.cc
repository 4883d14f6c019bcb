// Group and instance norms in the terms of other kernels.
#include "ir/shape.h"
#include "ir/window.h"
#include "rewrites/rules/expansion.h"

namespace tautomer::internal {
namespace {

// 0 for a call that is left alone.
int64_t GroupsOf(const Call& norm) {
  const Dim channels = norm.result().shape[1];
  if (IsChannelsLast(norm) || !channels.is_static() || norm.attributes.GetFloat("eps") <= 0)
    return 0;
  return norm.op == "group_norm" ? norm.attributes.GetInt("groups", 1) : channels.factor();
}

ValueId AlongChannels(Expansion& new_nodes, const Call& norm, size_t operand) {
  Shape shape(norm.result().shape.size(), 1);
  shape[1] = norm.result().shape[1];
  return new_nodes.View(new_nodes.Operand(operand), shape);
}

}  // namespace

// group_norm(x, w, b) = layer_norm(x by groups) * w + b
void GroupNormAsLayerNorm(RuleContext& context, const Match& match) {
  const Call& norm = match.outer.call();
  const Shape& shape = norm.result().shape;
  if (GroupsOf(norm) == 0) return;
  const Dim rows = shape[0] * GroupsOf(norm);
  Expansion new_nodes(context, match.outer);
  ValueId value = new_nodes.View(new_nodes.Operand(0), {rows, *Product(shape).DividedBy(rows)});
  value = new_nodes.Add("layer_norm", {value},
                        {{"rank", int64_t{1}}, {"eps", norm.attributes.GetFloat("eps")}});
  value = new_nodes.View(value, shape);
  for (size_t i = 1; i < norm.operands.size(); ++i) {
    value = new_nodes.Add(i == 1 ? "mul" : "add", {value, AlongChannels(new_nodes, norm, i)});
  }
  new_nodes.Equate(value);
}

// Two passes, each of which takes the mean of every channel first, as it can in any layout.
void OpenGroupNorm(RuleContext& context, const Match& match) {
  const Call& norm = match.outer.call();
  const Shape& shape = norm.result().shape;
  const int64_t groups = GroupsOf(norm);
  if (groups == 0 || shape.size() < 3) return;
  const int64_t members = shape[1].factor() / groups;
  Expansion new_nodes(context, match.outer);
  const auto group_mean = [&](ValueId value) {
    const ValueId means = new_nodes.Add(
        "mean", {value}, {{"axes", Ascending(shape.size() - 2, 2)}, {"keepdim", true}});
    if (members == 1) return means;
    const ValueId shared =
        new_nodes.Add("mean", {new_nodes.View(means, {shape[0] * groups, members})},
                      {{"axes", Ints{1}}, {"keepdim", true}});
    return new_nodes.View(new_nodes.Add("mul", {shared, new_nodes.Filled({members}, 1)}),
                          new_nodes.ShapeOf(means));
  };
  const ValueId data = new_nodes.Operand(0);
  const ValueId centered = new_nodes.Add("sub", {data, group_mean(data)});
  const ValueId variance = group_mean(new_nodes.Add("mul", {centered, centered}));
  const ValueId eps = new_nodes.Filled({}, norm.attributes.GetFloat("eps"));
  ValueId scale = new_nodes.Add("rsqrt", {new_nodes.Add("add", {variance, eps})});
  if (norm.operands.size() > 1)
    scale = new_nodes.Add("mul", {scale, AlongChannels(new_nodes, norm, 1)});
  ValueId value = new_nodes.Add("mul", {centered, scale});
  if (norm.operands.size() > 2)
    value = new_nodes.Add("add", {value, AlongChannels(new_nodes, norm, 2)});
  new_nodes.Equate(value);
}

}  // namespace tautomer::internal
