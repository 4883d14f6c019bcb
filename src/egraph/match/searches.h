#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "egraph/match/machine.h"

namespace tautomer::internal {

// Some calls of FindMatches on one snapshot, which other threads may run ahead of the caller. The
// caller receives the same batches either way, so the number of threads never shows in a result.
class Searches {
 public:
  struct Search {
    const Query* query;
    Epoch seen;
    size_t frame_size;
  };

  Searches(const Snapshot& snapshot, std::vector<Search> searches, size_t threads);
  Searches(const Searches&) = delete;
  Searches& operator=(const Searches&) = delete;
  ~Searches();

  // Hands the matches of the next search to `consume`, until that returns false.
  void ConsumeNext(absl::FunctionRef<bool(Frames)> consume);

 private:
  // Enough batches to be worth taking the lock for.
  struct Parcel {
    std::vector<uint32_t> registers;
    std::vector<size_t> counts;
    bool is_last = false;
  };

  void Work();
  // Returns false if the search is no longer wanted.
  bool Send(size_t index, Parcel parcel);
  Parcel Receive();
  void SkipTo(size_t index);

  const Snapshot& snapshot_;
  const std::vector<Search> searches_;

  std::mutex mutex_;
  std::condition_variable sent_;
  std::condition_variable received_;
  std::vector<std::deque<Parcel>> queues_;  // By search.
  size_t queued_ = 0;
  size_t unclaimed_ = 0;  // The first search that no thread has started.
  size_t current_ = 0;    // The first search that the caller still wants.
  std::vector<std::jthread> threads_;
};

}  // namespace tautomer::internal
