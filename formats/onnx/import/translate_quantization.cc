#include <utility>

#include "formats/onnx/import/operator_table.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {

Outlines OutlineQuantize(const Site& site) {
  const int64_t stated = site.attributes().GetInt("output_dtype");
  const DType dtype = site.Has(2) ? site.dtype(2) : stated ? DTypeOfCode(stated) : DType::kUint8;
  return {{dtype, ShapeAt(site)}};
}

Outlines OutlineDequantize(const Site& site) {
  const int64_t stated = site.attributes().GetInt("output_dtype");
  return {{stated ? DTypeOfCode(stated) : site.dtype(1), ShapeAt(site)}};
}

Outlines OutlineDynamicQuantize(const Site& site) {
  return {{DType::kUint8, ShapeAt(site)}, {DType::kFloat32, Extents()}, {DType::kUint8, Extents()}};
}

// The table's operators compute in f32, with one scale or one per channel.
absl::StatusOr<ValueId> TranslateQuantization(const Site& site) {
  const bool quantizes = site.op_type() == "QuantizeLinear";
  const DType result = (quantizes ? OutlineQuantize : OutlineDequantize)(site).front().dtype;
  const DType codes = quantizes ? result : site.dtype();
  const DType reals = quantizes ? site.dtype() : result;
  const int64_t precision = site.attributes().GetInt("precision");
  if (reals != DType::kFloat32 || site.dtype(1) != DType::kFloat32 || site.rank(1) > 1 ||
      (precision != 0 && DTypeOfCode(precision) != DType::kFloat32) ||
      site.attributes().GetInt("block_size") != 0) {
    return Opaque();
  }
  if (site.Has(2) && site.dtype(2) != codes) {
    return Invalid("its zero point is of type ", ToString(site.dtype(2)), ", and its codes are ",
                   ToString(codes));
  }

  Attributes attributes;
  if (quantizes) attributes.Set("rounding", std::string("divide"));
  std::vector<ValueId> operands = {site[0]};
  if (Product(site.shape(1)) == 1) {
    const std::optional<Attribute> scale = site.ScalarAt(1);
    const std::optional<Attribute> zero_point = site.Has(2) ? site.ScalarAt(2) : int64_t{0};
    if (!scale || !zero_point) return Opaque();
    attributes.Set("scale", *scale).Set("zero_point", *zero_point);
  } else {
    ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(1));
    attributes.Set("axis", axis);
    operands = site.Present();
  }
  return site.Emit(quantizes ? "quantize" : "dequantize", std::move(operands),
                   std::move(attributes), Type{result, site.shape()});
}

}  // namespace tautomer::internal::onnx
