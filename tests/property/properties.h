// What must hold of every call of Optimize.
#pragma once

#include <string>
#include <vector>

#include "tautomer/graph.h"
#include "tautomer/profile.h"

namespace tautomer::testing {

struct Verdict {
  // The property that does not hold, or empty.
  std::string broken;
  std::string details;
  // For statistics: "improved", "compared", and the name of each rule that fired.
  std::vector<std::string> events;
};

// Runs in a child process, so that a crash or a hang is a verdict like any other. With `repeat`, it
// also optimizes the graph again, and the result too.
Verdict CheckProperties(const Graph& graph, const Profile& profile, bool repeat);

// Repeating triples the time, so the profiles take turns.
inline bool Repeats(uint64_t seed, size_t profile, size_t profiles) {
  return seed % profiles == profile;
}

// The same for the random graphs of these seeds under every profile, faster, in one child process.
Verdict CheckSeeds(int64_t first, int64_t end, absl::Span<const Profile> profiles);

}  // namespace tautomer::testing
