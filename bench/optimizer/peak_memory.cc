#include "optimizer/peak_memory.h"

#include <malloc.h>

#include <fstream>
#include <string>

namespace tautomer::bench {
namespace {

std::optional<int64_t> HighWaterMark() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace

PeakMemory::PeakMemory() {
  malloc_trim(0);
  if (std::ofstream("/proc/self/clear_refs") << "5" << std::flush) start_ = HighWaterMark();
}

std::optional<PeakMemory::Reading> PeakMemory::Read() const {
  const std::optional<int64_t> peak = HighWaterMark();
  if (!start_ || !peak) return std::nullopt;
  return Reading{*start_, *peak};
}

}  // namespace tautomer::bench
