#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tautomer/egraph/id.h"

namespace tautomer::internal {

inline uint32_t HashNode(egraph::OpId op, absl::Span<const egraph::ClassId> children) {
  constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
  uint64_t hash = (Index(op) + uint64_t{1}) * kMultiplier;
  for (const egraph::ClassId child : children) {
    hash = (hash ^ (hash >> 32) ^ Index(child)) * kMultiplier;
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

  egraph::NodeId& operator[](size_t at) { return slots_[at].node; }
  egraph::NodeId operator[](size_t at) const { return slots_[at].node; }

  // Fills the empty position that Probe returned.
  void Insert(size_t at, uint32_t hash, egraph::NodeId node) {
    slots_[at] = {hash, node};
    if (++size_ > slots_.size() / 4 * 3) Grow();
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
  size_t memory_bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  // The high bits, so that growing reads and writes both tables in order.
  size_t Home(uint32_t hash) const { return hash >> shift_; }
  size_t Next(size_t at) const { return (at + 1) & mask_; }

  void Grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    mask_ = slots_.size() - 1;
    --shift_;
    for (const Slot& slot : old) {
      if (slot.node == kNone) continue;
      slots_[Probe(slot.hash, [](egraph::NodeId) { return false; })] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  size_t mask_ = 63;
  int shift_ = 26;
  size_t size_ = 0;
};

}  // namespace tautomer::internal
