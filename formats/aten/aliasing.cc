#include "formats/aten/aliasing.h"

#include <algorithm>
#include <numeric>

namespace tautomer::internal::aten {
namespace {

absl::Span<const uint32_t> Select(const Access& node, Behavior::Operands which) {
  if (which == Behavior::Operands::kNone) return {};
  return absl::MakeSpan(node.reads)
      .first(which == Behavior::Operands::kAll ? node.reads.size() : node.leading);
}

// The values that may share memory form a group.
class MemoryGroups {
 public:
  struct Group {
    int writes = 0;
    bool holds_input = false;
    // No functional form would do the same as its writes.
    bool shared = false;
    bool read_as_memory = false;
  };

  explicit MemoryGroups(size_t count) : parents_(count), groups_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void Join(uint32_t a, uint32_t b) { parents_[Root(a)] = Root(b); }
  Group& operator[](uint32_t value) { return groups_[Root(value)]; }

 private:
  uint32_t Root(uint32_t value) {
    while (parents_[value] != value) value = parents_[value] = parents_[parents_[value]];
    return value;
  }

  std::vector<uint32_t> parents_;
  std::vector<Group> groups_;
};

}  // namespace

Aliasing AnalyzeAliasing(absl::Span<const Access> nodes, absl::Span<const uint32_t> first_sharer,
                         absl::Span<const uint32_t> outputs, size_t value_count) {
  MemoryGroups groups(value_count);
  for (uint32_t input = 0; input < first_sharer.size(); ++input)
    groups.Join(input, first_sharer[input]);
  for (const Access& node : nodes) {
    const absl::Span<const uint32_t> aliased = Select(node, node.behavior.aliases);
    if (aliased.empty() || node.results.empty()) continue;
    for (uint32_t value : aliased) groups.Join(value, aliased[0]);
    for (uint32_t value : node.results) groups.Join(value, aliased[0]);
  }
  for (uint32_t input = 0; input < first_sharer.size(); ++input) groups[input].holds_input = true;

  // How many of its group's writes a value comes after, by way of the values that it is a view of.
  // One that is read after a further write shows that write, which a functional form would not.
  std::vector<int> seen(value_count, 0);
  const auto read = [&](uint32_t value) {
    groups[value].shared |= seen[value] < groups[value].writes;
  };
  for (const Access& node : nodes) {
    for (uint32_t value : node.reads) read(value);
    if (node.behavior.reads_memory && !node.reads.empty())
      groups[node.reads[0]].read_as_memory = true;
    const absl::Span<const uint32_t> written = Select(node, node.behavior.mutates);
    for (uint32_t value : written) {
      MemoryGroups::Group& group = groups[value];
      ++group.writes;
      group.shared |= group.holds_input || !node.has_functional_form;
    }
    const absl::Span<const uint32_t> aliased = Select(node, node.behavior.aliases);
    if (aliased.empty()) continue;
    // An effect is itself ordered after every write before it.
    const int version = node.behavior.effect ? groups[aliased[0]].writes : seen[aliased[0]];
    for (uint32_t value : node.results) seen[value] = version;
  }
  for (uint32_t value : outputs) read(value);

  Aliasing aliasing;
  for (uint32_t value = 0; value < value_count; ++value) {
    const MemoryGroups::Group& group = groups[value];
    aliasing.unstable.push_back(group.read_as_memory ||
                                (group.shared && seen[value] < group.writes));
  }
  const auto is_unstable = [&](uint32_t value) -> bool { return aliasing.unstable[value]; };
  for (const Access& node : nodes) {
    aliasing.frozen.push_back(std::ranges::any_of(node.reads, is_unstable) ||
                              std::ranges::any_of(node.results, is_unstable));
  }
  return aliasing;
}

}  // namespace tautomer::internal::aten
