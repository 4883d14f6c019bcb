"""Finds the `val`s that a pass has left out or left stale."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from tautomer._core import Error
from tautomer._fx.dialects import overload_of
from tautomer._fx.values import Values


def _can_run(node: fx.Node) -> bool:
    """Whether running `node` on fake tensors gives its `val`, and changes nothing."""
    overload = overload_of(node.target)
    if overload is None:
        return node.target is operator.getitem
    return not overload._schema.is_mutable and not node.meta.get("unbacked_bindings")


def _same(values: Values, first: object, second: object) -> bool:
    a, b = ([values.describe("", leaf) for leaf in tree_leaves(val)] for val in (first, second))
    return len(a) == len(b) and all(x.has_layout_of(y) for x, y in zip(a, b, strict=True))


def corrections(graph: fx.Graph) -> dict[str, object]:
    """Returns the true `val` of each node that has another or none, by the node's name."""
    values = Values(graph)
    corrected: dict[str, object] = {}

    def operand(node: fx.Node) -> Any:
        return corrected[node.name] if node.name in corrected else values.adopt(node.meta["val"])

    for node in graph.nodes:
        if not node.users or not _can_run(node):
            continue
        try:
            args, kwargs = fx.map_arg((node.args, node.kwargs), operand)
            with values.faking(), torch.no_grad():
                val = node.target(*args, **kwargs)
        except Exception as error:
            if any(each.name in corrected for each in node.all_input_nodes):
                raise Error(f"node '{node.name}' does not take its operands: {error}") from None
            continue  # Its `val`, if it has one, is the best that is known.
        if "val" not in node.meta or not _same(values, val, node.meta["val"]):
            corrected[node.name] = val
    return corrected
