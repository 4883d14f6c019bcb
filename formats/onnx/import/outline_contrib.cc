// The types of ONNX Runtime's own operators, from the domain com.microsoft.
#include "formats/onnx/import/operator_table.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

// The first input's shape, of at least that rank, with another last extent.
Outline WithWidth(const Site& site, DType dtype, size_t rank, std::optional<Dim> width) {
  std::optional<Extents> shape = ShapeAt(site);
  if (!shape || shape->size() < rank) return {dtype};
  shape->back() = width;
  return {dtype, shape};
}

std::optional<Dim> LastExtent(const Site& site, size_t input) {
  const bool known = site.Has(input) && site.fact(input).shape && site.rank(input) > 0;
  return known ? std::optional(site.shape(input).back()) : std::nullopt;
}

}  // namespace

// The second and third outputs are statistics, and the fourth is the sum.
Outlines OutlineSkipNorm(const Site& site) {
  return {OutlineSame(site)[0], {}, {}, OutlineSame(site)[0]};
}

Outlines OutlineEmbedNorm(const Site& site) {
  std::optional<Extents> shape = ShapeAt(site);
  if (!site.Has(2)) return {};
  if (shape) shape->push_back(LastExtent(site, 2));
  return {{site.dtype(2), shape}, {DType::kInt32}, {site.dtype(2), shape}};
}

Outlines OutlinePackedMatmul(const Site& site) {
  return {WithWidth(site, site.dtype(), 1, site.attributes().GetInt("N", -1))};
}

Outlines OutlineFusedAttention(const Site& site) {
  std::optional<Dim> width;
  if (site.op_type() == "Attention") {
    const absl::Span<const int64_t> widths = site.attributes().GetInts("qkv_hidden_sizes");
    width = LastExtent(site, 1);
    if (width) width = widths.size() == 3 ? widths[2] : width->DividedBy(3);
  } else if (site.op_type() == "MultiHeadAttention") {
    if (site.Has(2) && site.fact(2).shape && site.rank(2) == 3) width = LastExtent(site, 2);
  } else if (width = LastExtent(site, 0); width && !site.Has(1)) {
    // The query then holds the keys and values too.
    const Size heads = site.attributes().GetInt("num_heads");
    const Size all = heads + 2 * Size(site.attributes().GetInt("kv_num_heads"));
    width = site.draft().algebra().ToDim(Size(*width).DividedBy(all) * heads);
  }
  const bool plain = site.fact(0).shape && site.rank() == 3;
  return {plain ? WithWidth(site, site.dtype(), 3, width) : Outline{site.dtype()},
          {site.dtype()},
          {site.dtype()}};
}

}  // namespace tautomer::internal::onnx
