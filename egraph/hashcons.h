#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/types/span.h"
#include "egraph/large_array.h"
#include "tautomer/egraph/id.h"

namespace tautomer::internal {

template <typename Map = std::identity>
uint32_t HashNode(egraph::OpId op, absl::Span<const egraph::ClassId> children, Map map = {}) {
  constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
  uint64_t hash = (Index(op) + uint64_t{1}) * kMultiplier;
  for (const egraph::ClassId child : children) {
    hash = (hash ^ (hash >> 32) ^ Index(map(child))) * kMultiplier;
  }
  return hash >> 32;
}

// A set of node ids, found by the hash of their contents. Unlike a general hash set it keeps the
// hashes, so that it grows and erases without reading a node, and it can prefetch by hash.
class Hashcons {
 public:
  static constexpr egraph::NodeId kNone{~uint32_t{0}};

  struct Slot {
    uint32_t hash = 0;
    egraph::NodeId node = kNone;
  };

  // The position of the node that `equals` accepts, or else the empty one where it belongs.
  template <typename Equals>
  size_t Probe(uint32_t hash, Equals equals) const {
    size_t at = Home(hash);
    while (slots_[at].node != kNone && !(slots_[at].hash == hash && equals(slots_[at].node))) {
      at = Next(at);
    }
    return at;
  }

  void Prefetch(uint32_t hash) const { internal::Prefetch(&slots_[Home(hash)]); }

  egraph::NodeId& operator[](size_t at) { return slots_[at].node; }
  egraph::NodeId operator[](size_t at) const { return slots_[at].node; }

  // Fills the empty position that Probe returned.
  void Insert(size_t at, uint32_t hash, egraph::NodeId node) {
    slots_[at] = {hash, node};
    if (++size_ > capacity() / 8 * 5) Grow();
  }

  void Erase(uint32_t hash, egraph::NodeId node) {
    size_t hole = Probe(hash, [node](egraph::NodeId other) { return other == node; });
    for (size_t at = Next(hole); slots_[at].node != kNone; at = Next(at)) {
      if (((at - Home(slots_[at].hash)) & mask_) >= ((at - hole) & mask_)) {
        slots_[std::exchange(hole, at)] = slots_[at];
      }
    }
    slots_[hole] = {};
    --size_;
  }

  size_t size() const { return size_; }
  size_t memory_bytes() const { return capacity() * sizeof(Slot); }

 private:
  // The high bits, so that growing reads and writes both tables in order.
  size_t Home(uint32_t hash) const { return hash >> shift_; }
  size_t Next(size_t at) const { return (at + 1) & mask_; }

  size_t capacity() const { return mask_ + 1; }

  static LargeArray<Slot> EmptySlots(size_t count) {
    LargeArray<Slot> slots = AllocateLarge<Slot>(count, count * sizeof(Slot) >= kHugePageBytes);
    std::uninitialized_fill_n(slots.get(), count, Slot{});
    return slots;
  }

  void Grow() {
    const size_t old_capacity = capacity();
    const LargeArray<Slot> old = std::exchange(slots_, EmptySlots(2 * old_capacity));
    mask_ = 2 * old_capacity - 1;
    --shift_;
    for (const Slot& slot : absl::MakeConstSpan(old.get(), old_capacity)) {
      if (slot.node == kNone) continue;
      slots_[Probe(slot.hash, [](egraph::NodeId) { return false; })] = slot;
    }
  }

  LargeArray<Slot> slots_ = EmptySlots(64);
  size_t mask_ = 63;
  int shift_ = 26;
  size_t size_ = 0;
};

}  // namespace tautomer::internal
