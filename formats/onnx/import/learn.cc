// The sizes at which a node fails need not be provided for, so each node tells something of them.
#include <algorithm>

#include "formats/onnx/import/operator_table.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

void LearnFromProduct(const Site& site) {
  const bool gemm = site.op_type() == "Gemm";
  const int a = site.rank() - (gemm && site.attributes().GetBool("transA") ? 2 : 1);
  const int b = site.rank(1) - (gemm && site.attributes().GetBool("transB") ? 1 : 2);
  if (a >= 0 && b >= 0) site.draft().Equate(site.shape()[a], site.shape(1)[b]);
}

void LearnFromConvolution(const Site& site) {
  if (site.rank() < 3 || site.rank(1) < 3) return;
  const Shape weight = site.shape(1);
  const std::optional<Dim> channels = site.op_type() == "ConvTranspose"
                                          ? weight[0]
                                          : weight[1].Times(site.attributes().GetInt("group", 1));
  if (channels) site.draft().Equate(site.shape()[1], *channels);
}

void LearnFromSqueeze(const Site& site) {
  const absl::StatusOr<Ints> axes = site.Axes(site.IntsOf("axes", 1).value_or(Ints()), site.rank());
  for (int64_t axis : axes.value_or(Ints())) site.draft().Equate(site.shape()[axis], 1);
}

void LearnFromConcat(const Site& site) {
  SizeAlgebra& algebra = site.draft().algebra();
  const absl::StatusOr<int64_t> along = site.AxisAttribute(0);
  std::optional<Shape> first;
  for (ValueId part : site.Present()) {
    const Shape shape = *site.draft()[part].shape;
    // ONNX Runtime overlooks an empty part of any shape.
    const auto is_filled = [&](const Dim& dim) { return algebra.AtLeast(algebra.ToSize(dim), 1); };
    if (!along.ok() || std::ssize(shape) != site.rank() || !std::ranges::all_of(shape, is_filled))
      continue;
    if (!first) first = shape;
    for (int axis = 0; axis < site.rank(); ++axis) {
      if (axis != *along) site.draft().Equate((*first)[axis], shape[axis]);
    }
  }
}

}  // namespace

void LearnSizes(const Site& site, const KnownOperator& known) {
  const std::vector<ValueId> inputs = site.Present();
  const Draft& draft = site.draft();
  const auto is_typed = [&](ValueId id) { return draft[id].typed(); };
  const auto is_fixed = [&](ValueId id) { return IsStatic(*draft[id].shape) && !draft[id].sizes; };
  if (!std::ranges::all_of(inputs, is_typed) || std::ranges::all_of(inputs, is_fixed)) return;
  const std::string& op_type = site.op_type();
  if (op_type == "MatMul" || op_type == "MatMulInteger" || op_type == "Gemm")
    LearnFromProduct(site);
  if (op_type.starts_with("Conv")) LearnFromConvolution(site);
  if (op_type == "Squeeze") LearnFromSqueeze(site);
  if (op_type == "Concat") LearnFromConcat(site);
  // Broadcasting, and the extents that have to exist, tell the rest.
  const Outlines outlines = known.outline(site);
  if (op_type != "Reshape" || !outlines[0].shape) return;
  const std::optional<Shape> target = AllKnown(*outlines[0].shape);
  const std::optional<Dim> count = target ? CheckedProduct(*target) : std::nullopt;
  if (count) draft.Equate(Product(site.shape()), *count);
}

}  // namespace tautomer::internal::onnx
