// The nodes that compute symbolic sizes, in one scope.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "ir/size_algebra.h"

namespace tautomer::internal::onnx {

class Listing;

class SizeWriter {
 public:
  // `fetch` writes a value that has a free symbol as an extent, if the graph has one. It may do so
  // in the scope of `outer`, which is null for the main graph.
  SizeWriter(Listing& listing, absl::Span<const SizeFormula> formulas, const SizeWriter* outer,
             std::function<void(SymbolId)> fetch)
      : listing_(listing), formulas_(formulas), outer_(outer), fetch_(std::move(fetch)) {}

  // Says that the value `name` has that type, so that its symbols can be read off it.
  void See(const std::string& name, const Type& type);
  // Each gives the name of a vector of i64.
  std::string Write(absl::Span<const Size> sizes);
  std::string Write(const Shape& extents);
  // The first symbol that was needed, and that no value has.
  std::optional<SymbolId> unseen() const { return unseen_; }

 private:
  // An axis of a value, whose extent is `factor` times one symbol.
  struct Carrier {
    std::string value;
    Type type;
    int64_t axis;
  };

  const Carrier* CarrierOf(SymbolId symbol) const;
  std::string ShapeOf(const Carrier& carrier, Attributes range = {});
  std::string ExtentOf(const Carrier& carrier);
  std::string Number(int64_t value);
  std::string One(const Size& size);
  std::string One(SymbolId symbol);
  std::string ByFormula(const SizeFormula& formula);

  Listing& listing_;
  absl::Span<const SizeFormula> formulas_;
  const SizeWriter* outer_;
  std::function<void(SymbolId)> fetch_;
  absl::flat_hash_map<SymbolId, Carrier> carriers_;
  absl::flat_hash_map<SymbolId, std::string> written_;
  std::optional<SymbolId> unseen_;
};

}  // namespace tautomer::internal::onnx
