// The first step of importing: checks a program, and works out the types and layouts of its values.
#pragma once

#include "absl/status/status.h"
#include "formats/aten/source.h"

namespace tautomer::internal::aten {

// From `source.program`, fills in its sizes, values, ids, outputs, targets and extra attributes.
absl::Status Survey(AtenSource& source);

// Whether the node only computes sizes, or checks what the types say. It is no node of the graph.
bool IsAboutTypes(const Node& node, const AtenSource& source);

}  // namespace tautomer::internal::aten
