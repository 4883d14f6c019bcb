// What the fuzz targets share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "tautomer/graph.h"
#include "tautomer/profile.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tautomer::fuzz {

inline absl::string_view AsText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Aborts, which libFuzzer reports.
void Require(bool condition, absl::string_view message);
inline void Require(const absl::Status& status) { Require(status.ok(), status.message()); }

// Takes a graph that a reader accepted through printing, parsing, optimizing and verifying. Returns
// the optimized graph, or nothing if its tensors are too large or cannot be loaded.
std::optional<Graph> Exercise(const Graph& graph, const Profile& profile);
// The same under one of the built-in profiles.
std::optional<Graph> Exercise(const Graph& graph, size_t choice);

// For LLVMFuzzerCustomMutator. Mostly replaces one word or number by another, which keeps text well
// formed and so reaches the checks behind the syntax.
size_t MutateWords(uint8_t* data, size_t size, size_t max_size, unsigned seed);

}  // namespace tautomer::fuzz
