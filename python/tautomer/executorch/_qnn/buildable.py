"""Gives an optimized partition the form from which the op builders make the same operators.

A node that the optimizer could rewrite keeps its shape in memory as its `val`, and has no
`axis_order`. Any other gets its metadata back, and must then see its operands as they were. A
getitem does that at no cost: its builder only gives its operand's tensor another name.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from executorch.exir.dialects._ops import ops
from torch import fx

from tautomer._fx import metadata
from tautomer._fx.annotations import QUANT_ATTRS
from tautomer.executorch._qnn.physical import CALL, LINEAR, STOCK, VIEW, operands_of


def _add(after: fx.Node, target: Any, args: tuple[Any, ...], meta: dict[str, Any]) -> fx.Node:
    graph = after.graph
    while after.next.op == "placeholder":
        after = after.next
    with graph.inserting_after(after):
        node = graph.call_function(target, args)
    node.meta = meta
    return node


def _like(node: fx.Node, shape: Sequence[int]) -> dict[str, Any]:
    """Returns the metadata for the elements of `node` under another shape."""
    meta = {**metadata.of_descendant(node), "val": node.meta["val"].new_empty(shape)}
    return {**meta, QUANT_ATTRS: node.meta.get(QUANT_ATTRS)}


def _view(node: fx.Node, shape: Sequence[int], after: fx.Node | None = None) -> fx.Node:
    return _add(after or node, VIEW, (node, list(shape)), _like(node, shape))


def _respell(node: fx.Node) -> None:
    """Writes what no builder takes in a form that one does."""
    name, operand = getattr(node.target, "_opname", ""), node.all_input_nodes[0]
    val: Any = node.meta["val"]
    given = operand.meta["val"]
    if "clone" in name:
        node.target, node.args, node.kwargs = VIEW, (operand, list(val.shape)), {}
    elif name == "expand_copy" and given.ndim < val.ndim:  # Tile keeps the rank.
        node.update_arg(0, _view(operand, [1] * (val.ndim - given.ndim) + list(given.shape)))
    elif node.meta.get(CALL, ("",))[0] == LINEAR and val.ndim != 2:  # It gives a matrix.
        rows = math.prod(val.shape[:-1])
        node.update_arg(0, _view(operand, [rows, given.shape[-1]]))
        shaped = _view(node, val.shape)
        node.replace_all_uses_with(shaped, lambda user: user is not shaped)
        node.meta["val"] = val.new_empty([rows, val.shape[-1]])
    elif name.startswith("split"):  # Its results have one set of quantization parameters.
        for part in list(node.users):
            if part.meta.get(QUANT_ATTRS) != node.meta.get(QUANT_ATTRS):
                _, sizes, axis = args = list[Any](node.args)
                start = sum(sizes[: part.args[1]])
                part.target = ops.edge.aten.slice_copy.Tensor
                part.args = (args[0], axis, start, start + part.meta["val"].shape[axis], 1)


def _moment(node: fx.Node) -> tuple[fx.Node, Any]:
    """Returns a key that orders the tensors of one graph as their builders define them."""
    return (node.all_input_nodes[0], node.args[1]) if node.target is operator.getitem else (node, 0)


def _order_outputs(output: fx.Node, stock: Sequence[fx.Node]) -> None:
    """The runtime binds outputs in the order in which they are computed, so that must stay."""
    outputs, latest = operands_of(output), None
    for i in sorted(range(len(stock)), key=lambda i: _moment(stock[i])):
        node = outputs[i]
        if node.op != "call_function" or (latest and _moment(node) <= latest):
            outputs[i] = _view(node, node.meta["val"].shape, after=output.prev)
        latest = _moment(outputs[i])
    output.args = (outputs,)


def _restore(node: fx.Node) -> None:
    """Gives a kernel its metadata back. Its operands' have been."""
    stock = node.meta[STOCK]
    seen = iter(stock.operands)

    def as_it_was(operand: fx.Node) -> fx.Node:
        meta = next(seen, operand.meta)
        if meta is operand.meta:
            return operand
        if operand.op != "call_function":  # It has no tensor yet: its first reader defines that.
            operand = _view(operand, operand.meta["val"].shape)
        return _add(node.prev, operator.getitem, (operand, 0), dict(meta))

    node.args, node.kwargs = fx.map_arg((node.args, node.kwargs), as_it_was)
    rewritten = [user for user in node.users if STOCK not in user.meta]
    if rewritten and node.op == "call_function":
        alias = _add(node, operator.getitem, (node, 0), _like(node, node.meta["val"].shape))
        for user in rewritten:
            user.replace_input_with(node, alias)
    node.meta = stock.meta


def make_buildable(graph: fx.Graph, stock: fx.Graph) -> None:
    """Changes `graph`, which descends from `Physical(stock)`, in place."""
    for node in list(graph.nodes):
        if node.op == "call_function" and STOCK not in node.meta:
            _respell(node)
    _order_outputs(graph.output_node(), operands_of(stock.output_node()))
    for node in [node for node in graph.nodes if STOCK in node.meta]:
        _restore(node)
