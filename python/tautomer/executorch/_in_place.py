"""Has a cache updated where it lies. Otherwise each step copies all of it, there and back."""

from __future__ import annotations

from typing import Any

import torch
from executorch.exir.dialects._ops import ops
from torch import fx
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import statically_known_true


def _vals(args: Any) -> Any:
    return fx.map_arg(args, lambda each: each.meta["val"])


def _indexed_axis(node: fx.Node) -> int | None:
    """Returns the axis of an `index_put` that the runtime has an in-place kernel for."""
    if node.target is not ops.edge.aten.index_put.default or any(node.args[3:]) or node.kwargs:
        return None
    target, indices, values = _vals(node.args[:3])
    axis, *more = (axis for axis, index in enumerate(indices) if index is not None)
    index = indices[axis]
    if more or index.ndim != 1 or index.dtype not in (torch.int32, torch.int64):
        return None
    shape = (*target.shape[:axis], index.shape[0], *target.shape[axis + 1 :])
    fits = (
        values.ndim == target.ndim
        and all(statically_known_true(a == b) for a, b in zip(values.shape, shape, strict=True))
        and values.dtype == target.dtype
        and values.dim_order() == target.dim_order() == tuple(range(target.ndim))
    )
    return int(axis) if fits else None


def _call(graph: fx.Graph, op: Any, *args: Any) -> fx.Node:
    node = graph.call_function(op, args)
    node.meta["val"] = op(*_vals(args))
    return node


def _from_the_start(graph: fx.Graph, index: fx.Node, size: int) -> fx.Node:
    """The in-place kernel takes no index that counts from the end."""
    aten = ops.edge.aten
    negative, wrapped = (
        _call(graph, aten.lt.Scalar, index, 0),
        _call(graph, aten.add.Scalar, index, size),
    )
    return _call(graph, aten.where.self, negative, wrapped, index)


def update_in_place(program: ExportedProgram) -> None:
    """Changes each `index_put` that alone reads a buffer, and gives its next value."""
    graph, signature = program.graph, program.graph_signature
    outputs: Any = graph.output_node().args[0]
    positions: dict[tuple[fx.Node, int], fx.Node] = {}
    for node in list(graph.nodes):
        buffer = signature.buffers_to_mutate.get(node.name)
        if buffer is None or outputs.count(node) > 1 or (axis := _indexed_axis(node)) is None:
            continue
        target, indices, values = node.args[:3]
        if signature.inputs_to_buffers.get(target.name) != buffer or len(target.users) > 1:
            continue
        if target is values:
            continue
        key = indices[axis], target.meta["val"].shape[axis]
        if key not in positions:
            with graph.inserting_before(node):
                positions[key] = _from_the_start(graph, *key)
        node.target = ops.edge.aten.index_put_.default
        node.args = target, [*indices[:axis], positions[key]], values
    program.graph_module.recompile()
