// Three ways to order the greedy passes. Like Optimize, each returns its input unless it found a
// graph that the profile prices lower.
#pragma once

#include "absl/status/statusor.h"
#include "tautomer/graph.h"
#include "tautomer/profile.h"

namespace tautomer::greedy {

// Every pass once, in an order chosen by hand.
absl::StatusOr<Graph> RunOnce(const Graph& graph, const Profile& profile);

// That order, repeated while it lowers the cost.
absl::StatusOr<Graph> RunToFixedPoint(const Graph& graph, const Profile& profile);

// The best of that and of `orders` seeded random orders, each repeated in the same way. A random
// order also leaves some passes out, since one can do harm.
absl::StatusOr<Graph> RunBestOfOrders(const Graph& graph, const Profile& profile, int orders);

}  // namespace tautomer::greedy
