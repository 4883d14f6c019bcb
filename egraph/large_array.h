#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace tautomer::internal {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Starts to bring an address into the cache.
inline void Prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // GCC would drop a call to a function that does nothing else.
}

// Frees what AllocateLarge returned.
struct LargeDeleter {
  void operator()(void* block) const { ::operator delete(block, alignment); }

  std::align_val_t alignment{};
};

// Asks the system, where it can be asked, to back an aligned block with huge pages.
void AdviseHugePages(void* block, size_t bytes);

template <typename T>
using LargeArray = std::unique_ptr<T[], LargeDeleter>;

// Returns uninitialized values. An e-graph reads its arrays at random, and huge pages save it most
// of the TLB misses and page faults; but they are resident as a whole from their first use.
template <typename T>
LargeArray<T> AllocateLarge(size_t count, bool use_huge_pages) {
  static_assert(std::is_trivially_copyable_v<T>);
  const std::align_val_t alignment{use_huge_pages ? kHugePageBytes : 64};
  void* const block = ::operator new(count * sizeof(T), alignment);
  if (use_huge_pages) AdviseHugePages(block, count * sizeof(T));
  return LargeArray<T>(static_cast<T*>(block), {alignment});
}

}  // namespace tautomer::internal
