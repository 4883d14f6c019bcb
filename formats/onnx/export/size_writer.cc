#include "formats/onnx/export/size_writer.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/export/kernels.h"
#include "formats/onnx/export/listing.h"
#include "formats/onnx/literals.h"

namespace tautomer::internal::onnx {

void SizeWriter::See(const std::string& name, const Type& type) {
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (type.shape[axis].symbols().size() != 1) continue;
    const auto [entry, is_new] = carriers_.try_emplace(type.shape[axis].symbols()[0]);
    if (is_new || IsPacked(entry->second.type.dtype)) entry->second = {name, type, axis};
  }
}

const SizeWriter::Carrier* SizeWriter::CarrierOf(SymbolId symbol) const {
  if (const auto found = carriers_.find(symbol); found != carriers_.end()) return &found->second;
  return outer_ == nullptr ? nullptr : outer_->CarrierOf(symbol);
}

std::string SizeWriter::ShapeOf(const Carrier& carrier, Attributes range) {
  const bool packed = IsPacked(carrier.type.dtype);
  return listing_.Compute("Shape", {packed ? listing_.Unpacked(carrier.value) : carrier.value},
                          std::move(range));
}

std::string SizeWriter::ExtentOf(const Carrier& carrier) {
  constexpr int64_t kFirstOpsetWithRange = 15;
  if (carrier.type.rank() == 1) return ShapeOf(carrier);
  return listing_.opset() >= kFirstOpsetWithRange
             ? ShapeOf(carrier, {{"start", carrier.axis}, {"end", carrier.axis + 1}})
             : listing_.Compute("Gather", {ShapeOf(carrier), Number(carrier.axis)});
}

std::string SizeWriter::Number(int64_t value) { return listing_.Literal(IntVector({value})); }

std::string SizeWriter::ByFormula(const SizeFormula& formula) {
  using enum SizeFormula::Kind;
  std::string size = One(formula.operands[0]);
  if (formula.kind == kQuotient) return listing_.Compute("Div", {size, One(formula.operands[1])});
  if (formula.kind == kExcess) {
    // Max takes integers from opset 12 on.
    if (listing_.opset() >= 12) return listing_.Compute("Max", {size, Number(0)});
    return listing_.Compute("Where",
                            {listing_.Compute("Less", {size, Number(0)}), Number(0), size});
  }
  for (const Size& other : absl::MakeSpan(formula.operands).subspan(1)) {
    size =
        listing_.Compute("Where", {listing_.Compute("Equal", {size, Number(1)}), One(other), size});
  }
  return size;
}

// A formula comes before a value that has its result: one more reader could keep that value's node
// from fusing.
std::string SizeWriter::One(SymbolId symbol) {
  if (const auto found = written_.find(symbol); found != written_.end()) return found->second;
  const auto index = static_cast<size_t>(symbol);
  std::string size;
  if (index < formulas_.size() && formulas_[index].kind != SizeFormula::Kind::kFree) {
    size = ByFormula(formulas_[index]);
  } else {
    if (CarrierOf(symbol) == nullptr) fetch_(symbol);
    const Carrier* carrier = CarrierOf(symbol);
    if (carrier == nullptr) {
      unseen_ = unseen_.value_or(symbol);
      return Number(0);
    }
    size = ExtentOf(*carrier);
    const int64_t factor = carrier->type.shape[carrier->axis].factor();
    if (factor != 1) size = listing_.Compute("Div", {size, Number(factor)});
  }
  return written_[symbol] = size;
}

std::string SizeWriter::One(const Size& size) {
  std::string sum;
  for (const Dim& term : size.terms()) {
    const bool subtracts = !sum.empty() && !term.is_static() && term.factor() == -1;
    std::string product =
        subtracts || (term.factor() == 1 && !term.is_static()) ? "" : Number(term.factor());
    for (SymbolId symbol : term.symbols()) {
      product = product.empty() ? One(symbol) : listing_.Compute("Mul", {One(symbol), product});
    }
    sum = sum.empty() ? product : listing_.Compute(subtracts ? "Sub" : "Add", {sum, product});
  }
  return sum.empty() ? Number(0) : sum;
}

std::string SizeWriter::Write(absl::Span<const Size> sizes) {
  // They may be just the shape of the value that one of them would be read off.
  for (const Size& size : sizes) {
    const bool plain = size.terms().size() == 1 && size.terms()[0].symbols().size() == 1;
    const auto index = plain ? static_cast<size_t>(size.terms()[0].symbols()[0]) : formulas_.size();
    if (index >= formulas_.size() || formulas_[index].kind != SizeFormula::Kind::kFree) continue;
    const Carrier* carrier = CarrierOf(static_cast<SymbolId>(index));
    if (carrier != nullptr && std::equal(sizes.begin(), sizes.end(), carrier->type.shape.begin(),
                                         carrier->type.shape.end())) {
      return ShapeOf(*carrier);
    }
  }
  std::vector<std::string> parts;
  for (size_t i = 0; i < sizes.size() || parts.empty();) {
    Ints numbers;
    for (; i < sizes.size() && sizes[i].number(); ++i) numbers.push_back(*sizes[i].number());
    parts.push_back(numbers.empty() && i < sizes.size() ? One(sizes[i++])
                                                        : listing_.Literal(IntVector(numbers)));
  }
  return parts.size() == 1 ? parts.front() : listing_.Compute("Concat", std::move(parts));
}

std::string SizeWriter::Write(const Shape& extents) {
  return Write(std::vector<Size>(extents.begin(), extents.end()));
}

}  // namespace tautomer::internal::onnx
