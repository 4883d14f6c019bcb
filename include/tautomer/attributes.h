// The named, non-tensor arguments of a node.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tautomer {

using Ints = std::vector<int64_t>;
using Floats = std::vector<double>;
using Attribute = std::variant<bool, int64_t, double, std::string, Ints, Floats>;

// A small map, ordered by name. Floats are equal when their bits are.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  Attributes& Set(absl::string_view name, Attribute value);
  Attributes& Erase(absl::string_view name);

  const Attribute* Find(absl::string_view name) const;
  bool Has(absl::string_view name) const { return Find(name) != nullptr; }

  // Each getter returns `fallback` for an attribute that is absent or of another kind. A bool reads
  // as an integer too, an integer as a bool, and both as a float.
  bool GetBool(absl::string_view name, bool fallback = false) const;
  int64_t GetInt(absl::string_view name, int64_t fallback = 0) const;
  double GetFloat(absl::string_view name, double fallback = 0) const;
  absl::string_view GetString(absl::string_view name, absl::string_view fallback = "") const;
  absl::Span<const int64_t> GetInts(absl::string_view name) const;
  absl::Span<const double> GetFloats(absl::string_view name) const;

  bool empty() const { return entries_.empty(); }
  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }

  friend bool operator==(const Attributes& a, const Attributes& b);
  template <typename H>
  friend H AbslHashValue(H hash, const Attributes& attributes) {
    return H::combine(std::move(hash), attributes.Hash());
  }

 private:
  size_t Hash() const;

  std::vector<Entry> entries_;
};

}  // namespace tautomer
