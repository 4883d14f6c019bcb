#include "tautomer/attributes.h"

#include <algorithm>
#include <bit>

#include "absl/hash/hash.h"

namespace tautomer {
namespace {

uint64_t BitsOf(double value) { return std::bit_cast<uint64_t>(value); }

bool SameAttribute(const Attribute& a, const Attribute& b) {
  if (a.index() != b.index()) return false;
  if (const auto* number = std::get_if<double>(&a)) {
    return BitsOf(*number) == BitsOf(std::get<double>(b));
  }
  if (const auto* numbers = std::get_if<Floats>(&a)) {
    return std::ranges::equal(*numbers, std::get<Floats>(b), {}, BitsOf, BitsOf);
  }
  return a == b;
}

absl::string_view NameOf(const Attributes::Entry& entry) { return entry.first; }

}  // namespace

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) Set(name, value);
}

Attributes& Attributes::Set(absl::string_view name, Attribute value) {
  const auto place = std::ranges::lower_bound(entries_, name, std::less<>(), NameOf);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, std::string(name), std::move(value));
  }
  return *this;
}

Attributes& Attributes::Erase(absl::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
  return *this;
}

const Attribute* Attributes::Find(absl::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

bool Attributes::GetBool(absl::string_view name, bool fallback) const {
  return GetInt(name, fallback ? 1 : 0) != 0;
}

int64_t Attributes::GetInt(absl::string_view name, int64_t fallback) const {
  const Attribute* found = Find(name);
  if (const auto* value = std::get_if<int64_t>(found)) return *value;
  if (const auto* value = std::get_if<bool>(found)) return *value ? 1 : 0;
  return fallback;
}

double Attributes::GetFloat(absl::string_view name, double fallback) const {
  const Attribute* found = Find(name);
  if (const auto* value = std::get_if<double>(found)) return *value;
  if (const auto* value = std::get_if<int64_t>(found)) return static_cast<double>(*value);
  if (const auto* value = std::get_if<bool>(found)) return *value ? 1 : 0;
  return fallback;
}

absl::string_view Attributes::GetString(absl::string_view name, absl::string_view fallback) const {
  const auto* value = std::get_if<std::string>(Find(name));
  return value != nullptr ? *value : fallback;
}

absl::Span<const int64_t> Attributes::GetInts(absl::string_view name) const {
  const auto* value = std::get_if<Ints>(Find(name));
  return value != nullptr ? absl::MakeConstSpan(*value) : absl::Span<const int64_t>();
}

absl::Span<const double> Attributes::GetFloats(absl::string_view name) const {
  const auto* value = std::get_if<Floats>(Find(name));
  return value != nullptr ? absl::MakeConstSpan(*value) : absl::Span<const double>();
}

bool operator==(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a.entries_, b.entries_, [](const auto& x, const auto& y) {
    return x.first == y.first && SameAttribute(x.second, y.second);
  });
}

size_t Attributes::Hash() const {
  size_t hash = 0;
  for (const Entry& entry : entries_) {
    hash = std::visit([&](const auto& value) { return absl::HashOf(hash, entry.first, value); },
                      entry.second);
  }
  return hash;
}

}  // namespace tautomer
