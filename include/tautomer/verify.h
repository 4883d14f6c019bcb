// Checks two graphs against each other in the reference interpreter.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tautomer/graph.h"

namespace tautomer {

struct VerifyOptions {
  uint64_t seed = 0;
  // How many sets of inputs to try. They differ in range, and from the third on in symbolic sizes.
  int trials = 4;
  // By operator, for opaque operators that layouts may have passed through.
  std::map<std::string, std::string> axis_signatures;
  // Looked at between nodes.
  absl::Duration time_limit = absl::InfiniteDuration();
  // Report::rounded. Where f32 bits differ, the changed graph is then held to the original's result
  // in float64.
  bool rounded = false;
};

struct Verification {
  // How many sets of inputs both graphs ran on. With none, nothing is known about their values.
  int trials = 0;
  // The first difference in an output or an effect, or empty if all bits agreed. Any two NaNs
  // agree.
  std::string difference;
  // The largest absolute difference between two elements. Infinite if the graphs differ in more
  // than the values of their tensors.
  double max_error = 0;
  // One line for each thing that the comparison does not cover.
  std::vector<std::string> unchecked;
  // Bits differed that were held to the float64 result, so `difference` tells only of one that is
  // too far from that. Then these are the largest distances of the two graphs from it.
  bool held_to_float64 = false;
  double original_float64_error = 0;
  double changed_float64_error = 0;

  bool identical() const { return trials > 0 && difference.empty() && !held_to_float64; }
};

// Runs both graphs on the same seeded inputs. An opaque operator is replaced by a pseudo-random
// function of its name, attributes and operands, so that the graph around it is still checked.
// Fails only if the data of a constant cannot be loaded.
absl::StatusOr<Verification> Verify(const Graph& original, const Graph& changed,
                                    const VerifyOptions& options = {});

}  // namespace tautomer
