#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "egraph/extract/effort.h"
#include "egraph/extract/schedule.h"
#include "egraph/extract/state.h"

namespace tautomer::internal {

// Keeps the tables of the dynamic program small.
//
// State A beats state B if A, even after buying all that it demands from what B demands, has paid
// no more. Any way to finish B then finishes A.
class Pruner {
 public:
  // `needed` marks the classes that every solution demands.
  Pruner(const Schedule& schedule, const std::vector<bool>& needed, Effort& effort)
      : schedule_(schedule), needed_(needed), effort_(effort), quotes_(needed.size()) {}

  // Drops beaten states and, beyond `limit`, the least promising. Returns false in that case.
  // Leaves the cheapest state first.
  bool Prune(Table& table, size_t limit);

  // Drops the least promising states beyond `limit`. Returns false if there were any.
  bool Truncate(Table& table, size_t limit) const;

 private:
  // The price of a class to the owner of the state under test.
  struct Quote {
    uint64_t test = 0;  // The test that it is good for.
    double price = 0;
    bool held = false;
  };

  // The demands of the states that are kept form a trie, so that one class that is too dear rules
  // out all rivals below it. States come by ascending cost, and so do siblings.
  struct Prefix {
    double least_cost = 0;  // Of the rivals that start with it.
    uint32_t last_class = kNoIndex;
    uint32_t first_child = kNoIndex;
    uint32_t next_sibling = kNoIndex;
    uint32_t rival = kNoIndex;  // The one that demands no more.
  };

  // One trie has all states, and one those that are not veterans.
  enum Root : uint32_t { kAll, kNewcomers };

  void AddRival(Root root, const Table& rivals);
  bool IsBeaten(const State& state, const Table& rivals);
  double Price(uint32_t id);

  const Schedule& schedule_;
  const std::vector<bool>& needed_;
  Effort& effort_;
  std::vector<Quote> quotes_;  // By class.
  uint64_t test_ = 0;
  std::vector<Prefix> trie_;
  std::vector<std::pair<uint32_t, double>> stack_;  // Prefixes and their prices.
};

}  // namespace tautomer::internal
