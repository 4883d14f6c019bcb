#include "formats/aten/aliasing.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"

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
    bool holds_argument = false;
    bool holds_buffer = false;
    // No functional form would do the same as its writes.
    bool shared = false;
    bool read_as_memory = false;
  };

  MemoryGroups(absl::Span<const Access> nodes, absl::Span<const Input> inputs, size_t count)
      : parents_(count), groups_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
    absl::flat_hash_map<absl::string_view, uint32_t> by_storage;
    for (uint32_t id = 0; id < inputs.size(); ++id) {
      if (!inputs[id].storage.empty())
        Join(id, by_storage.emplace(inputs[id].storage, id).first->second);
    }
    for (const Access& node : nodes) {
      const absl::Span<const uint32_t> aliased = Select(node, node.behavior.aliases);
      if (aliased.empty() || node.results.empty()) continue;
      for (uint32_t value : aliased) Join(value, aliased[0]);
      for (uint32_t value : node.results) Join(value, aliased[0]);
    }
    for (uint32_t id = 0; id < inputs.size(); ++id) {
      Group& group = (*this)[id];
      group.shared = true;
      group.holds_argument |= inputs[id].role == Input::Role::kArgument;
      group.holds_buffer |= inputs[id].role == Input::Role::kBuffer;
    }
  }

  Group& operator[](uint32_t value) { return groups_[Root(value)]; }

  void Write(uint32_t value) {
    Group& group = (*this)[value];
    ++group.writes;
    argument_writes_ += group.holds_argument ? 1 : 0;
    buffer_writes_ += group.holds_buffer ? 1 : 0;
  }

  // Grows with each write that may reach `value`. Two buffers do not alias by way of an argument.
  int Version(uint32_t value) {
    const Group& group = (*this)[value];
    return group.writes + (group.holds_argument ? buffer_writes_ : 0) +
           (group.holds_argument || group.holds_buffer ? argument_writes_ : 0);
  }

 private:
  void Join(uint32_t a, uint32_t b) { parents_[Root(a)] = Root(b); }

  uint32_t Root(uint32_t value) {
    while (parents_[value] != value) value = parents_[value] = parents_[parents_[value]];
    return value;
  }

  std::vector<uint32_t> parents_;
  std::vector<Group> groups_;
  int argument_writes_ = 0;
  int buffer_writes_ = 0;
};

// By value: the version of its memory that it comes after, by way of the values that it is a view
// of. One that is read after a further write shows that write, which a functional form would not.
std::vector<int> FollowWrites(absl::Span<const Access> nodes, absl::Span<const uint32_t> outputs,
                              size_t value_count, MemoryGroups& groups) {
  std::vector<int> seen(value_count, 0);
  const auto read = [&](uint32_t value) {
    groups[value].shared |= seen[value] < groups.Version(value);
  };
  for (const Access& node : nodes) {
    for (uint32_t value : node.reads) read(value);
    if (node.behavior.reads_memory && !node.reads.empty())
      groups[node.reads[0]].read_as_memory = true;
    for (uint32_t value : Select(node, node.behavior.mutates)) {
      groups.Write(value);
      groups[value].shared |= !node.has_functional_form;
    }
    const absl::Span<const uint32_t> aliased = Select(node, node.behavior.aliases);
    if (aliased.empty()) continue;
    // An effect is itself ordered after every write before it.
    const int version = node.behavior.effect ? groups.Version(aliased[0]) : seen[aliased[0]];
    for (uint32_t value : node.results) seen[value] = version;
  }
  for (uint32_t value : outputs) read(value);
  return seen;
}

}  // namespace

Aliasing AnalyzeAliasing(absl::Span<const Access> nodes, absl::Span<const Input> inputs,
                         absl::Span<const uint32_t> outputs, size_t value_count) {
  MemoryGroups groups(nodes, inputs, value_count);
  const std::vector<int> seen = FollowWrites(nodes, outputs, value_count, groups);
  const auto is_read_as_memory = [&](uint32_t value) { return groups[value].read_as_memory; };
  const auto is_unstable = [&](uint32_t value) {
    return is_read_as_memory(value) ||
           (groups[value].shared && seen[value] < groups.Version(value));
  };
  // Where strides decide what is read or written, so does all that carries the arguments' there.
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const bool decides = node->behavior.minds_strides &&
                         node->behavior.aliases == Behavior::Operands::kFirst &&
                         std::ranges::any_of(node->results, is_unstable);
    if (decides ||
        (!node->ignores_strides && std::ranges::any_of(node->results, is_read_as_memory))) {
      for (uint32_t value : node->loose) groups[value].read_as_memory = true;
    }
  }

  Aliasing aliasing;
  for (uint32_t value = 0; value < value_count; ++value)
    aliasing.unstable.push_back(is_unstable(value));
  for (const Access& node : nodes) {
    aliasing.frozen.push_back(std::ranges::any_of(node.reads, is_unstable) ||
                              std::ranges::any_of(node.results, is_unstable));
  }
  return aliasing;
}

}  // namespace tautomer::internal::aten
