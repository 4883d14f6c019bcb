// Typed access to a TOML table that notices keys which nobody asked for.
#pragma once

#include <toml++/toml.h>

#include <cmath>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cost/nearest.h"
#include "ir/status.h"

namespace tautomer::internal {

// All readers of one file share `status`, which keeps the first error.
class TableReader {
 public:
  TableReader(const toml::table& table, absl::string_view file_name, absl::Status& status)
      : table_(table), file_name_(file_name), status_(status) {}

  const toml::table& table() const { return table_; }

  template <typename... Pieces>
  void Fail(const toml::source_region& place, const Pieces&... pieces) {
    status_.Update(
        Invalid(file_name_, ":", place.begin.line, ":", place.begin.column, ": ", pieces...));
  }

  // Each Read leaves `out` alone if the key is absent.
  template <typename T>
  void Read(const std::string& key, T& out) {
    if (const toml::node* node = Find(key)) Convert(key, *node, out);
  }

  // Reads one of `names` as the enumerator of that number.
  template <typename Enum>
  std::optional<Enum> ReadChoice(const std::string& key, const std::vector<std::string>& names) {
    const toml::node* node = Find(key);
    return node == nullptr ? std::nullopt : Choose<Enum>(key, *node, names);
  }

  template <typename Enum>
  std::optional<Enum> Choose(const std::string& key, const toml::node& node,
                             const std::vector<std::string>& names) {
    std::string name;
    Convert(key, node, name);
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i] == name) return static_cast<Enum>(i);
    }
    Fail(node.source(), "unknown value `", name, "` of `", key, "`; did you mean `",
         Nearest(name, names), "`?");
    return std::nullopt;
  }

  bool IsList(const std::string& key) const { return table_[key].is_array(); }
  // The elements of a list; none if the key is absent.
  std::vector<const toml::node*> List(const std::string& key) {
    const toml::node* node = Find(key);
    return node == nullptr ? std::vector<const toml::node*>() : Elements(key, *node);
  }

  std::vector<const toml::node*> OneOrList(const std::string& key) {
    return table_.contains(key) && !IsList(key) ? std::vector{Find(key)} : List(key);
  }

  std::optional<TableReader> Table(const std::string& key) { return Table(key, Find(key)); }
  std::optional<TableReader> Table(const std::string& key, const toml::node* node) {
    if (node == nullptr) return std::nullopt;
    if (node->is_table()) return TableReader(*node->as_table(), file_name_, status_);
    Fail(node->source(), "`", key, "` must be a table");
    return std::nullopt;
  }

  void RejectOtherKeys() {
    std::string source;
    Read("source", source);
    for (const auto& [key, node] : table_) {
      const std::string name(key.str());
      const std::string nearest = Nearest(name, known_);
      if (nearest == name) continue;
      Fail(key.source(), "unknown key `", name, "`; did you mean `", nearest, "`?");
    }
  }

  template <typename T>
  void Convert(const std::string& key, const toml::node& node, T& out) {
    const std::optional<T> value =
        std::is_same_v<T, double> ? node.value<T>() : node.value_exact<T>();
    if constexpr (std::is_same_v<T, double>) {
      if (!value || !(*value >= 0 && *value <= kLargestRate)) {
        return Fail(node.source(), "`", key, "` must be a number from 0 to ", kLargestRate);
      }
    }
    if (!value) {
      return Fail(node.source(), "`", key, "` must be ",
                  std::is_same_v<T, bool>      ? "true or false"
                  : std::is_same_v<T, int64_t> ? "an integer"
                                               : "a string");
    }
    out = *value;
  }
  template <typename T>
  void Convert(const std::string& key, const toml::node& node, std::optional<T>& out) {
    Convert(key, node, out.emplace());
  }
  template <typename T>
  void Convert(const std::string& key, const toml::node& node, std::vector<T>& out) {
    for (const toml::node* element : Elements(key, node))
      Convert(key, *element, out.emplace_back());
  }

 private:
  // Keeps every sum of costs finite.
  static constexpr double kLargestRate = 1e30;

  const toml::node* Find(const std::string& key) {
    known_.push_back(key);
    return table_.get(key);
  }

  std::vector<const toml::node*> Elements(const std::string& key, const toml::node& node) {
    std::vector<const toml::node*> elements;
    if (!node.is_array()) {
      Fail(node.source(), "`", key, "` must be a list");
      return elements;
    }
    for (const toml::node& element : *node.as_array()) elements.push_back(&element);
    return elements;
  }

  const toml::table& table_;
  absl::string_view file_name_;
  absl::Status& status_;
  std::vector<std::string> known_;
};

}  // namespace tautomer::internal
