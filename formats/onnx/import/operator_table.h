// The standard operators that the importer knows, and what it knows of each.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/onnx/import/site.h"

namespace tautomer::internal::onnx {

// A result's type, as far as it is known.
struct Outline {
  DType dtype = DType::kUnknown;
  std::optional<Extents> shape;
  // Its elements, for a node that is held as it is.
  std::optional<Sizes> sizes;
};
Outline OutlineOf(const Fact& fact);
// For a node's first outputs; nothing is known of the rest.
using Outlines = std::vector<Outline>;

// Gives the types of a node that stays opaque. Its inputs' types may be unknown.
using Outliner = Outlines(const Site& site);
// Expresses a node in the table's operators, or gives Unimplemented. Its inputs' types are known,
// and no output but the first is read, unless it is a Split.
using Translator = absl::StatusOr<ValueId>(const Site& site);

struct KnownOperator {
  // Separated by spaces. Those of ONNX Runtime's domain start with `ms.`.
  absl::string_view op_types;
  // The opset from which it means what the functions below take it to mean.
  int64_t since;
  size_t required_inputs;
  // Separated by spaces. A node with any other attribute is not understood.
  absl::string_view attributes;
  Outliner* outline;
  Translator* translate = nullptr;
};

// Null for a node that is not understood.
const KnownOperator* FindKnownOperator(const Operation& node, int64_t opset);

// learn.cc: adds to the draft what the node needs of its inputs' sizes.
void LearnSizes(const Site& site, const KnownOperator& known);

// annotate.cc: gives a node that stays opaque its axis signature and its work, if it has those.
void Annotate(const Site& site, const KnownOperator& known, Attributes& attributes);

// outline.cc
Outliner OutlineElements, OutlineSame, OutlineRank, OutlineBroadcast, OutlinePredicate,
    OutlineWhere, OutlineCast, OutlineMatmul, OutlineGemm, OutlineEinsum, OutlineReduce,
    OutlineTopK, OutlineNonZero, OutlineRecurrent, OutlineAttention, OutlineGridSample,
    OutlineRandom, OutlineFourier;

// outline_contrib.cc
Outliner OutlineSkipNorm, OutlineEmbedNorm, OutlinePackedMatmul, OutlineFusedAttention;

// translate_constants.cc
Outliner OutlineShape, OutlineConstant, OutlineFilled, OutlineRange;
Translator TranslateShape, TranslateConstant, TranslateFilled, TranslateRange, TranslateScatter,
    TranslateProduct;

// translate_movement.cc
Outliner OutlineReshape, OutlineExpand, OutlineGather;
Translator TranslateIdentity, TranslateReshape, TranslateFlatten, TranslateSqueeze,
    TranslateUnsqueeze, TranslateTranspose, TranslateBlocks, TranslateExpand, TranslateTile,
    TranslateGather;

// translate_slices.cc
Outliner OutlineSlice, OutlineSplit, OutlineConcat, OutlinePad;
Translator TranslateSlice, TranslateSplit, TranslateConcat, TranslatePad;

// translate_compute.cc
Translator TranslatePointwise, TranslateCast, TranslateClip, TranslatePrelu, TranslateReduce,
    TranslateArgReduce, TranslateSoftmax, TranslateCumSum, TranslateRowNorm, TranslateChannelNorm,
    TranslateMatmul, TranslateGemm;

// translate_window.cc
Outliner OutlineWindow, OutlineGlobalPool, OutlineResize;
Translator TranslateWindow, TranslateGlobalPool, TranslateResize;

// translate_quantization.cc
Outliner OutlineQuantize, OutlineDequantize, OutlineDynamicQuantize;
Translator TranslateQuantization;

// The shape of an input that is present, as an Outline holds it.
std::optional<Extents> ShapeAt(const Site& site, size_t input = 0);
// The shape to which both broadcast.
std::optional<Extents> BroadcastExtents(Draft& draft, const std::optional<Extents>& a,
                                        const std::optional<Extents>& b);

}  // namespace tautomer::internal::onnx
