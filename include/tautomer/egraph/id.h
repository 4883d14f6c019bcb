#pragma once

#include <cstdint>

namespace tautomer::egraph {

// An e-class: a set of equivalent e-nodes.
enum class ClassId : uint32_t {};

// An e-node: an operator applied to e-classes.
enum class NodeId : uint32_t {};

// An operator, literals included. The user's language numbers them densely from zero.
enum class OpId : uint32_t {};

// The id as an index into a vector.
constexpr uint32_t Index(ClassId id) { return static_cast<uint32_t>(id); }
constexpr uint32_t Index(NodeId id) { return static_cast<uint32_t>(id); }
constexpr uint32_t Index(OpId id) { return static_cast<uint32_t>(id); }

}  // namespace tautomer::egraph
