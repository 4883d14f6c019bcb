// Nodes that are understood, and have to stay as they are all the same.
#pragma once

#include <vector>

#include "formats/onnx/import/site.h"

namespace tautomer::internal::onnx {

// By node: whether it is part of an attention that masks its scores by their own Shape, as old
// exports of GPT-2 and DistilBERT do. ONNX Runtime fuses that only while all its nodes, and the
// Shape chains among them, are as they were exported.
std::vector<bool> ShapeBoundAttention(const Model& model);

// Whether the node reads f16 values that are no constants. ONNX Runtime's CPU provider computes
// those in f32, and rounds only around certain nodes, such as two views in a row. So a node that
// moves changes where they round, and may make an infinity of an intermediate result.
bool ReadsHalves(const Site& site);

// Why the node, whose translation gave `result`, must not be changed; or null.
const char* ReasonToHold(const Site& site, const Fact& result, bool in_attention);

}  // namespace tautomer::internal::onnx
