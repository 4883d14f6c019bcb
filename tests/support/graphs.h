// Shorthands for tests that are written in .tg text.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "tautomer/text.h"

namespace tautomer::testing {

// The value of `result`. An error ends the test with its message.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline Graph Parse(absl::string_view text) { return Must(ParseGraph(text)); }
inline std::string Print(const Graph& graph) { return Must(PrintGraph(graph)); }

// The message of an error, or "ok".
inline std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "ok" : std::string(status.message());
}
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorOf(result.status());
}

}  // namespace tautomer::testing
