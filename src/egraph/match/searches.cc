#include "egraph/match/searches.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace tautomer::internal {
namespace {

constexpr size_t kBatchesPerParcel = 32;
// How far the threads may run ahead: about 10 MB.
constexpr size_t kMaxParcels = 64;
// For the search that the caller waits for, whatever the others have queued.
constexpr size_t kReservedParcels = 4;

}  // namespace

Searches::Searches(const Snapshot& snapshot, std::vector<Search> searches, size_t threads)
    : snapshot_(snapshot),
      searches_(std::move(searches)),
      queues_(threads > 0 ? searches_.size() : 0) {
  try {
    while (threads_.size() < std::min(threads, searches_.size()))
      threads_.emplace_back([this] { Work(); });
  } catch (const std::system_error&) {
    return;  // The threads that did start are enough, even none.
  }
}

Searches::~Searches() {
  if (!threads_.empty()) SkipTo(searches_.size());
}

void Searches::ConsumeNext(absl::FunctionRef<bool(Frames)> consume) {
  const Search& search = searches_[current_];
  if (threads_.empty()) {
    ++current_;
    FindMatches(snapshot_, *search.query, search.seen, search.frame_size, consume);
    return;
  }
  for (bool go_on = true; go_on;) {
    Parcel parcel = Receive();
    uint32_t* registers = parcel.registers.data();
    for (const size_t count : parcel.counts) {
      go_on = go_on && consume({registers, search.frame_size, count});
      registers += count * search.frame_size;
    }
    go_on &= !parcel.is_last;
  }
  SkipTo(current_ + 1);
}

void Searches::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    const size_t index = std::max(unclaimed_, current_);
    if (index >= searches_.size()) return;
    unclaimed_ = index + 1;
    lock.unlock();

    const Search& search = searches_[index];
    Parcel parcel;
    FindMatches(snapshot_, *search.query, search.seen, search.frame_size, [&](Frames frames) {
      parcel.registers.insert(parcel.registers.end(), frames[0], frames[frames.count]);
      parcel.counts.push_back(frames.count);
      return parcel.counts.size() < kBatchesPerParcel || Send(index, std::exchange(parcel, {}));
    });
    parcel.is_last = true;
    Send(index, std::move(parcel));
  }
}

bool Searches::Send(size_t index, Parcel parcel) {
  std::unique_lock lock(mutex_);
  received_.wait(lock, [&] {
    return index < current_ || queued_ < kMaxParcels ||
           (index == current_ && queues_[index].size() < kReservedParcels);
  });
  if (index < current_) return false;
  queues_[index].push_back(std::move(parcel));
  ++queued_;
  sent_.notify_one();
  return true;
}

Searches::Parcel Searches::Receive() {
  std::unique_lock lock(mutex_);
  std::deque<Parcel>& queue = queues_[current_];
  sent_.wait(lock, [&] { return !queue.empty(); });
  Parcel parcel = std::move(queue.front());
  queue.pop_front();
  --queued_;
  received_.notify_all();
  return parcel;
}

void Searches::SkipTo(size_t index) {
  const std::scoped_lock lock(mutex_);
  for (; current_ < index; ++current_) queued_ -= std::exchange(queues_[current_], {}).size();
  received_.notify_all();
}

}  // namespace tautomer::internal
