#include "egraph/large_array.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace tautomer::internal {

void AdviseHugePages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(block, bytes, MADV_HUGEPAGE);  // A refusal only costs speed.
#endif
}

}  // namespace tautomer::internal
