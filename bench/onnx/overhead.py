"""Counts the overhead bytes of an ONNX model, by running it. It uses nothing of Tautomer's."""

from __future__ import annotations

from collections import Counter

import onnx

from bench.onnx import runtime

# By the kinds of `bench.lowering.overhead`. Views count nothing.
_KINDS = {
    "Transpose": "permute",
    "ReorderInput": "permute",
    "ReorderOutput": "permute",
    "Identity": "copy",
    "Expand": "expand",
    "Slice": "slice",
    "Split": "slice",
    "Concat": "cat",
    "QLinearConcat": "cat",
    "QuantizeLinear": "quantize",
    "DequantizeLinear": "dequantize",
    "Gather": "gather",
    "GatherElements": "gather",
    "GatherND": "gather",
    "Pad": "pad",
    "Cast": "cast",
    "DepthToSpace": "shuffle",
    "SpaceToDepth": "shuffle",
    "Tile": "repeat",
    "ScatterND": "scatter",
    "Clip": "integer clamp",
    "Relu": "integer clamp",
}


def count(model: onnx.ModelProto, feed: runtime.Feed) -> Counter[str]:
    """Returns the bytes that the main graph writes for each kind, on data that `feed` decides."""
    varying = set(feed)
    scalars = {tensor.name for tensor in model.graph.initializer if not tensor.dims}
    kinds = {}
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].t.dims == []:
            scalars.update(node.output)
        if node.op_type in ("Shape", "Size") or varying.isdisjoint(node.input):
            continue
        varying.update(filter(None, node.output))
        selects = node.op_type == "Gather" and node.input[1] in scalars
        if kind := "slice" if selects else _KINDS.get(node.op_type):
            kinds.update(dict.fromkeys(node.output, kind))
    counts: Counter[str] = Counter()
    for kind, value in zip(kinds.values(), runtime.values(model, list(kinds), feed), strict=True):
        if kind != "integer clamp" or value.dtype.kind != "f":
            counts[kind] += value.nbytes
    return counts
