// The largest graph and files that are accepted. docs/limits.md lists these and the formats' own.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tautomer::internal {

// Of nodes, and separately of values.
inline constexpr size_t kMaxGraphSize = 1'000'000;
inline constexpr size_t kMaxGraphSymbols = 8192;
// A .tg file is held in memory whole.
inline constexpr uint64_t kMaxTgBytes = uint64_t{4} << 30;
inline constexpr uint64_t kMaxProfileBytes = uint64_t{4} << 20;

}  // namespace tautomer::internal
