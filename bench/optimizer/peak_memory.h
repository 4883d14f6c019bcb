// How far the process's resident memory rises. Linux with glibc only.
#pragma once

#include <cstdint>
#include <optional>

namespace tautomer::bench {

class PeakMemory {
 public:
  // Gives free memory back to the system and resets the kernel's high-water mark.
  PeakMemory();

  // In bytes.
  struct Reading {
    int64_t start = 0;
    int64_t peak = 0;
  };
  // Nothing if the system cannot tell.
  std::optional<Reading> Read() const;

 private:
  std::optional<int64_t> start_;
};

}  // namespace tautomer::bench
