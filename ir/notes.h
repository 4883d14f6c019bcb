// The entries of Node::notes by which readers, back ends, the search and writers tell each other
// about a node.
#pragma once

namespace tautomer::internal {

// From a reader. The node is opaque, but applies this operator of the table.
inline constexpr char kStandsFor[] = "stands_for";
// From a reader. Its provenance says that it is a part of a decomposed linear layer.
inline constexpr char kPartOfLinear[] = "part_of_linear";

// From a back end. The node is the core of a quantized group, and rounds as an integer kernel does.
// In the e-graph this is an attribute, so that the node never equals its twin on floats.
inline constexpr char kOnCodes[] = "on_codes";
// From a back end. The node stays as it is, and is merged with no other.
inline constexpr char kPinned[] = "pinned";
// For a writer. The node's provenance must not say that it is a part of a linear layer.
inline constexpr char kNoPartOfLinear[] = "no_part_of_linear";

}  // namespace tautomer::internal
