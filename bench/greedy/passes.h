// The classic greedy passes. Each is exact, makes one sweep, and writes nothing that the back end
// has no kernel for. Dead code goes by itself.
#pragma once

#include "greedy/program.h"

namespace tautomer::greedy {

// Drops clones and movement that changes nothing, joins views, and turns a permute of unit axes
// into a view.
void RemoveNoOps(Program& program);
void EliminateCommonSubexpressions(Program& program);
// Movement of a constant becomes a constant.
void FoldConstants(Program& program);
// view(bmm(view(expand(a)), view(expand(b)))) = matmul(a, b)
void RecomposeMatmul(Program& program);

// permute(permute(x)) = permute(x)
void FusePermutes(Program& program);
// Takes the permutes off a connected region of operators that can run in any layout, if the same
// permute leads to all its inputs, and only permutes read its results.
void RemovePermutesAroundElementwise(Program& program);
// view(permute(x)) = permute(view(x))
void PostponePermutesBelowViews(Program& program);
// op(permute(x), permute(y)) = permute(op(x, y)), unless more bytes are then permuted
void SinkPermutes(Program& program);
// permute(op(x)) = op(permute(x)), likewise
void HoistPermutes(Program& program);

// quantize(move(x)) = move(quantize(x))
void HoistQuantize(Program& program);
// move(dequantize(x)) = dequantize(move(x))
void SinkDequantize(Program& program);
// quantize(dequantize(x)) = x, or requantize(x)
void FuseRequantize(Program& program);

}  // namespace tautomer::greedy
