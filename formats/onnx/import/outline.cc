// The types of opaque nodes that share no code with a translation.
#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "formats/onnx/import/operator_table.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

std::optional<Extents> BroadcastInputs(const Site& site) {
  std::optional<Extents> shape = Extents();
  for (size_t i = 0; i < site.size(); ++i) {
    if (site.Has(i)) shape = BroadcastExtents(site.draft(), shape, ShapeAt(site, i));
  }
  return shape;
}

std::optional<Extents> MatmulExtents(Draft& draft, Extents a, Extents b) {
  if (a.empty() || b.empty()) return std::nullopt;
  Extents matrix;
  if (a.size() > 1) matrix.push_back(a[a.size() - 2]);
  if (b.size() > 1) matrix.push_back(b.back());
  a.resize(a.size() - std::min<size_t>(a.size(), 2));
  b.resize(b.size() - std::min<size_t>(b.size(), 2));
  std::optional<Extents> shape = BroadcastExtents(draft, a, b);
  if (shape) shape->insert(shape->end(), matrix.begin(), matrix.end());
  return shape;
}

}  // namespace

Outline OutlineOf(const Fact& fact) {
  if (!fact.shape) return {fact.dtype};
  return {fact.dtype, Extents(fact.shape->begin(), fact.shape->end()), fact.sizes};
}

std::optional<Extents> ShapeAt(const Site& site, size_t input) {
  const std::optional<Shape>& shape = site.fact(input).shape;
  return shape ? std::optional(Extents(shape->begin(), shape->end())) : std::nullopt;
}

std::optional<Extents> BroadcastExtents(Draft& draft, const std::optional<Extents>& a,
                                        const std::optional<Extents>& b) {
  if (!a || !b) return std::nullopt;
  Extents result = a->size() >= b->size() ? *a : *b;
  const Extents& shorter = a->size() >= b->size() ? *b : *a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    std::optional<Dim>& extent = result[result.size() - shorter.size() + i];
    if (extent && shorter[i]) {
      extent = draft.BroadcastExtent(*extent, *shorter[i]);
      continue;
    }
    // Against an unknown extent, only a number other than 1 prevails.
    if (!extent) extent = shorter[i];
    if (extent && (!extent->is_static() || *extent == 1)) extent.reset();
  }
  return result;
}

Outlines OutlineElements(const Site& site) { return {{site.dtype()}}; }

Outlines OutlineSame(const Site& site) { return {{site.dtype(), ShapeAt(site)}}; }

Outlines OutlineRank(const Site& site) {
  if (!site.fact(0).shape) return OutlineElements(site);
  return {{site.dtype(), Extents(site.rank())}};
}

Outlines OutlineBroadcast(const Site& site) { return {{site.dtype(), BroadcastInputs(site)}}; }

Outlines OutlinePredicate(const Site& site) { return {{DType::kBool, BroadcastInputs(site)}}; }

Outlines OutlineWhere(const Site& site) { return {{site.dtype(1), BroadcastInputs(site)}}; }

Outlines OutlineCast(const Site& site) {
  const bool like = site.op_type() == "CastLike";
  return {{like ? site.dtype(1) : DTypeOfCode(site.attributes().GetInt("to")), ShapeAt(site)}};
}

Outlines OutlineMatmul(const Site& site) {
  const bool linear = site.op_type() == "QLinearMatMul";
  const DType dtype = linear ? site.dtype(7)
                      : site.op_type() == "MatMulInteger"
                          ? DType::kInt32
                          : site.dtype(site.op_type() == "MatMulIntegerToFloat" ? 2 : 0);
  std::optional<Extents> a = ShapeAt(site);
  std::optional<Extents> b = ShapeAt(site, linear ? 3 : 1);
  const Attributes& flags = site.attributes();
  if (flags.GetBool("transBatchA") || flags.GetBool("transBatchB")) return {{dtype}};
  for (const auto& [shape, flag] : {std::pair{&a, "transA"}, {&b, "transB"}}) {
    if (*shape && (*shape)->size() > 1 && flags.GetBool(flag))
      std::swap((*shape)->back(), (*shape)->end()[-2]);
  }
  return {{dtype, a && b ? MatmulExtents(site.draft(), *a, *b) : std::nullopt}};
}

Outlines OutlineGemm(const Site& site) {
  std::optional<Extents> a = ShapeAt(site);
  std::optional<Extents> b = ShapeAt(site, 1);
  if (!a || !b || a->size() < 2 || b->size() != 2) return OutlineElements(site);
  if (site.attributes().GetBool("transA")) std::swap((*a)[a->size() - 2], a->back());
  a->back() = (*b)[site.attributes().GetBool("transB") ? 0 : 1];
  return {{site.dtype(), a}};
}

Outlines OutlineEinsum(const Site& site) {
  const std::string equation =
      absl::StrReplaceAll(site.attributes().GetString("equation"), {{" ", ""}});
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  if (sides.size() != 2 || absl::StrContains(equation, '.')) return OutlineElements(site);
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  std::map<char, std::optional<Dim>> extents;
  for (size_t i = 0; i < terms.size(); ++i) {
    const std::optional<Extents> shape = site.Has(i) ? ShapeAt(site, i) : std::nullopt;
    if (!shape || shape->size() != terms[i].size()) return OutlineElements(site);
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      std::optional<Dim>& extent = extents.try_emplace(terms[i][axis], 1).first->second;
      if (extent) extent = site.draft().BroadcastExtent(*extent, *(*shape)[axis]);
    }
  }
  Extents shape;
  for (char letter : sides[1]) shape.push_back(extents[letter]);
  return {{site.dtype(), shape}};
}

Outlines OutlineReduce(const Site& site) {
  const bool positions = absl::StartsWith(site.op_type(), "Arg");
  const DType dtype = positions ? DType::kInt64 : site.dtype();
  const bool keep = site.attributes().GetBool("keepdims", true);
  const std::optional<Extents> shape = ShapeAt(site);
  const std::optional<Ints> given =
      positions ? Ints{site.attributes().GetInt("axis")} : site.IntsOf("axes", 1);
  if (!shape) return {{dtype}};
  if (!given) return keep ? OutlineRank(site) : OutlineElements(site);
  if (given->empty() && site.attributes().GetBool("noop_with_empty_axes")) return OutlineSame(site);
  const absl::StatusOr<Ints> axes = site.Axes(*given, site.rank());
  if (!axes.ok()) return {{dtype}};
  Extents result;
  for (int axis = 0; axis < site.rank(); ++axis) {
    const bool reduced = axes->empty() || std::ranges::binary_search(*axes, axis);
    if (!reduced || keep) result.push_back(reduced ? 1 : (*shape)[axis]);
  }
  return {{dtype, result}};
}

Outlines OutlineTopK(const Site& site) {
  std::optional<Extents> shape = ShapeAt(site);
  const absl::StatusOr<int64_t> axis = shape ? site.AxisAttribute(-1) : Opaque();
  if (!axis.ok()) return {{site.dtype()}, {DType::kInt64}};
  const std::optional<Extents> k = site.ExtentsAt(1);
  (*shape)[*axis] = k && k->size() == 1 ? k->front() : std::nullopt;
  return {{site.dtype(), shape}, {DType::kInt64, shape}};
}

Outlines OutlineNonZero(const Site& site) {
  // Runtimes differ on the rank that a scalar counts as.
  if (!site.fact(0).shape || site.rank() == 0) return {{DType::kInt64}};
  return {{DType::kInt64, Extents{site.rank(), std::nullopt}}};
}

Outlines OutlineRecurrent(const Site& site) {
  const std::optional<Extents> x = ShapeAt(site);
  const int64_t hidden = site.attributes().GetInt("hidden_size");
  if (!x || x->size() != 3 || hidden <= 0 || site.attributes().GetBool("layout")) {
    return Outlines(3, {site.dtype()});
  }
  const int64_t directions = site.attributes().GetString("direction") == "bidirectional" ? 2 : 1;
  const Outline state = {site.dtype(), Extents{directions, (*x)[1], hidden}};
  return {{site.dtype(), Extents{(*x)[0], directions, (*x)[1], hidden}}, state, state};
}

Outlines OutlineAttention(const Site& site) {
  std::optional<Extents> query = ShapeAt(site);
  const std::optional<Extents> value = ShapeAt(site, 2);
  if (!query || !value || query->size() != value->size() || query->size() < 3) {
    return OutlineElements(site);
  }
  // In rank 3 the last axis holds all heads.
  std::optional<Dim> width = value->back();
  if (query->size() == 3) {
    width = width->DividedBy(site.attributes().GetInt("kv_num_heads"));
    if (width) width = width->Times(site.attributes().GetInt("q_num_heads"));
  }
  query->back() = width;
  return {{site.dtype(), query}};
}

Outlines OutlineRandom(const Site& site) {
  const int64_t stated = site.attributes().GetInt("dtype");
  return {{stated != 0 ? DTypeOfCode(stated) : site.dtype(), ShapeAt(site)}};
}

// [batch, frames, bins, 2]
Outlines OutlineFourier(const Site& site) {
  const std::optional<Extents> signal = ShapeAt(site);
  if (!signal || signal->size() < 2) return OutlineElements(site);
  const std::optional<Sizes> step = site.SizesAt(1);
  const std::optional<Sizes> stated = site.SizesAt(3);
  const std::optional<Extents> window = site.Has(2) ? ShapeAt(site, 2) : std::nullopt;
  SizeAlgebra& algebra = site.draft().algebra();
  Size length = window && window->size() == 1 ? algebra.ToSize(*window->front()) : Size();
  if (site.Has(3)) length = stated && stated->size() == 1 ? stated->front() : Size();
  const Size room = algebra.ToSize(*(*signal)[1]) - length;
  const Size frames = step && step->size() == 1 && algebra.AtLeast(room, 0)
                          ? algebra.Quotient(room, step->front()) + 1
                          : Size();
  const Size bins =
      site.attributes().GetBool("onesided", true) ? algebra.Quotient(length, 2) + 1 : length;
  return {{site.dtype(), Extents{signal->front(), algebra.ToDim(frames), algebra.ToDim(bins), 2}}};
}

Outlines OutlineGridSample(const Site& site) {
  std::optional<Extents> shape = ShapeAt(site);
  const std::optional<Extents> grid = ShapeAt(site, 1);
  if (!shape || !grid || shape->size() != grid->size() || shape->size() < 3) {
    return OutlineElements(site);
  }
  std::copy(grid->begin() + 1, grid->end() - 1, shape->begin() + 2);
  return {{site.dtype(), shape}};
}

}  // namespace tautomer::internal::onnx
