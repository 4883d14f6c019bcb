// What the optimizer can use of a node that is none of the table's operators.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "formats/onnx/import/held.h"
#include "formats/onnx/import/operator_table.h"
#include "ir/axes/notation.h"
#include "ir/infer.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

// "(a,a)" for 2.
std::string CoreOfRank(int64_t rank) {
  return "(" + absl::StrJoin(std::vector<absl::string_view>(rank, "a"), ",") + ")";
}

bool IsScalarOrAbsent(const Site& site, size_t input) {
  return !site.Has(input) || Product(site.shape(input)) == 1;
}

// Whether each row of the result comes of one row of the first input, and of parameters.
bool WorksOnRows(const Site& site) {
  const std::string& op_type = site.op_type();
  if (op_type == "MatMulInteger") return site.rank(1) == 2 && IsScalarOrAbsent(site, 2);
  if (op_type == "MatMulIntegerToFloat") {
    return site.rank(1) == 2 && IsScalarOrAbsent(site, 2) && IsScalarOrAbsent(site, 4) &&
           site.rank(3) <= 1 && (!site.Has(6) || site.rank(6) == 1);
  }
  if (op_type == "SimplifiedLayerNormalization") {
    return site.AxisAttribute(-1).value_or(-1) == site.rank() - 1 && site.rank(1) == 1;
  }
  return op_type == "MatMulNBits" || op_type == "BiasGelu" || op_type == "FastGelu";
}

std::string NotationOf(const Site& site, const KnownOperator& known) {
  if (ReadsHalves(site)) return "";
  const std::string& op_type = site.op_type();
  if (known.outline == OutlineBroadcast && known.translate == nullptr) {
    std::vector<Shape> shapes;
    for (ValueId input : site.Present()) shapes.push_back(*site.draft()[input].shape);
    if (!Broadcast(shapes).ok()) return "";
    return absl::StrJoin(std::vector<absl::string_view>(shapes.size(), "()"), ",") + "->()";
  }
  if (WorksOnRows(site)) return "(k)->(n)";
  if (known.outline == OutlineSkipNorm && site.shape() == site.shape(1)) return "(k),(k)->(k)";
  if (op_type == "ConvInteger" && site.rank() >= 3 && IsScalarOrAbsent(site, 2)) {
    return absl::StrCat(CoreOfRank(site.rank() - 1), "->", CoreOfRank(site.rank() - 1));
  }
  const std::optional<Ints> pads = op_type == "Pad" && !site.Has(3) ? site.IntsAt(1) : std::nullopt;
  if (pads && std::ssize(*pads) == 2 * int64_t{site.rank()}) {
    int first = 0;
    while (first < site.rank() && (*pads)[first] == 0 && (*pads)[site.rank() + first] == 0) ++first;
    return absl::StrCat(CoreOfRank(site.rank() - first), "->", CoreOfRank(site.rank() - first));
  }
  if (op_type == "GatherND" && site.attributes().GetInt("batch_dims") == 0 && site.rank(1) > 0) {
    const Dim depth = site.shape(1).back();
    const bool fits = depth.is_static() && depth.factor() <= site.rank();
    return fits ? "*,(k)->" + CoreOfRank(site.rank() - depth.factor()) : "";
  }
  return "";
}

// The typical extent of an input's last axis but one, where attention has its positions.
int64_t PositionsIn(const Site& site, size_t input) {
  if (!site.Has(input) || site.rank(input) < 3) return 0;
  return ExampleSize(site.shape(input)[site.rank(input) - 2], site.draft().symbols());
}

// Each key, new or past, goes into two products. ONNX Runtime's Attention also projects its input.
int64_t DepthOfAttention(const Site& site) {
  const std::string& op_type = site.op_type();
  const size_t past = op_type == "MultiHeadAttention"    ? 6
                      : op_type == "GroupQueryAttention" ? 3
                                                         : 4;
  const bool projects = op_type == "Attention" && !site.node().domain.empty();
  const int64_t keys =
      PositionsIn(site, site.Has(1) && !projects ? 1 : 0) + PositionsIn(site, past);
  return 2 * keys + (projects ? 3 * ExampleSize(site.shape().back(), site.draft().symbols()) : 0);
}

// The multiply-accumulates for each element of the first result.
Dim DepthOf(const Site& site, const KnownOperator& known) {
  if (site.rank() == 0) return 0;
  if (known.outline == OutlineMatmul || known.outline == OutlinePackedMatmul)
    return site.shape().back();
  if (known.outline == OutlineAttention || known.outline == OutlineFusedAttention)
    return DepthOfAttention(site);
  if (site.op_type() != "ConvInteger" || site.rank(1) == 0) return 0;
  const Shape weight = site.shape(1);
  return Product(absl::MakeSpan(weight).subspan(1));
}

}  // namespace

void Annotate(const Site& site, const KnownOperator& known, Attributes& attributes) {
  const std::vector<ValueId> inputs = site.Present();
  const auto is_typed = [&](ValueId id) { return site.draft()[id].typed(); };
  if (!site.Has(0) || !std::ranges::all_of(inputs, is_typed)) return;
  if (std::string signature = NotationOf(site, known); !signature.empty()) {
    attributes.Set(kAxisSignature, std::move(signature));
  }
  if (const Dim depth = DepthOf(site, known); depth != 0) {
    attributes.Set("macs", ExampleSize(depth, site.draft().symbols()));
  }
}

}  // namespace tautomer::internal::onnx
