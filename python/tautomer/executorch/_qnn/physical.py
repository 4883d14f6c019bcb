"""Turns a preprocessed partition into a plain edge graph: each tensor as QNN holds it.

The back end's `val`s are floats in PyTorch's order of axes, and its metadata says what they stand
for. Here they become codes in the order of memory. The optimizer never looks into QNN's arithmetic:
it is told which axes an operator uses, so all it can change is how data is moved.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from executorch.backends.qualcomm.builders.utils import deduce_dtype, get_parameter
from executorch.exir.dialects._ops import ops
from torch import fx
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export import ExportedProgram
from torch.utils._pytree import tree_map

from tautomer._fx import metadata
from tautomer._fx.annotations import AXIS_ORDER, QUANT_ATTRS, is_per_tensor
from tautomer._fx.values import DTYPES

CALL = "tautomer_call"
"""In `meta`: the name and the attributes under which the library sees the node."""
STOCK = "tautomer_stock"
"""In the `meta` of a node that has to be built as it was: its `Stock`."""

VIEW = ops.edge.aten.view_copy.default
LINEAR = "qnn.linear"

_POINTWISE = """
    _to_copy _to_dim_order_copy abs add asin atan bitwise_and bitwise_or bitwise_xor ceil clamp cos
    div elu eq exp floor floor_divide ge gelu gt hardsigmoid hardswish hardtanh isinf isnan le log
    logical_and logical_not lt maximum minimum mul ne neg pow quantize_per_tensor reciprocal relu
    round rsqrt sigmoid sign sin sqrt sub tanh where
""".split()  # noqa: SIM905
_VIEWS = ("view_copy", "squeeze_copy", "unsqueeze_copy")
_ALONG_AXIS = ("slice_copy", "select_copy", "split_with_sizes_copy", "cat")
_MOVES = ("permute_copy", "expand_copy")
_REDUCTIONS = ("mean", "sum", "amax", "amin")
_PRODUCTS = ("matmul", "mm", "bmm")
TABLE = (*_VIEWS, *_ALONG_AXIS, *_MOVES, *_REDUCTIONS, *_PRODUCTS, "constant_pad_nd", "stack")
"""The operators that the library knows, and that QNN builds as it understands them."""


@dataclass(frozen=True)
class Stock:
    """The metadata that the back end gave a node, and each of its operands."""

    meta: dict[str, Any]
    operands: Sequence[dict[str, Any]] = ()


def operands_of(node: fx.Node) -> list[fx.Node]:
    """As `all_input_nodes`, with repetitions."""
    operands: list[fx.Node] = []
    fx.map_arg((node.args, node.kwargs), operands.append)
    return operands


def _name(node: fx.Node) -> str:
    return str(getattr(node.target, "_opname", ""))


def _order(node: fx.Node, rank: int) -> Sequence[int]:
    """Returns the logical axis at each place in memory, in a tensor that `node` reads or writes."""
    order: Sequence[int] = node.meta.get(AXIS_ORDER, ())
    return order if len(order) == rank else range(rank)


def _is_plain(node: fx.Node) -> bool:
    """Whether the results that are read have a known size, and no parameters per channel."""
    val = node.meta.get("val")
    if isinstance(val, list | tuple):
        return is_per_tensor(node) and all(map(_is_plain, node.users))
    return (
        isinstance(val, torch.Tensor)
        and val.dtype in DTYPES
        and all(isinstance(size, int) and size > 0 for size in val.shape)
        and is_per_tensor(node)
    )


class Physical:
    """Holds the new `graph`, and the data of the `constants` that the library may rearrange."""

    def __init__(self, source: fx.Graph, program: ExportedProgram) -> None:
        signature = program.graph_signature
        mutated = set(signature.buffers_to_mutate.values())
        self._variables = {n for n, each in signature.inputs_to_buffers.items() if each in mutated}
        self._weights = {
            node
            for node in source.nodes
            if node.op in ("placeholder", "get_attr")
            and node.name not in (*signature.user_inputs, *self._variables)
        }
        self._source = source
        self._program = program
        self._mode = FakeTensorMode()
        self._nodes: dict[fx.Node, fx.Node] = {}
        self._laid_out: dict[tuple[fx.Node, tuple[int, ...]], fx.Node] = {}
        self._foldable = set(self._weights)
        self._encodings: dict[Hashable, dict[str, Any]] = {}
        self.graph = fx.Graph()
        self.constants: dict[str, torch.Tensor] = {}

    def build(self) -> bool:
        """Says whether the partition has such a form."""
        nodes = list(self._source.nodes)
        if not all(_is_plain(node) for node in nodes[:-1] if node not in self._weights):
            return False
        for node in nodes:
            if node.op == "output" or node in self._weights:
                copy = self._copy(node, meta=metadata.of_descendant(node))
                copy.meta.update({"val": node.meta.get("val"), STOCK: Stock(node.meta)})
            elif node.target is operator.getitem:
                self._item(node)
            elif node.op == "placeholder" or not self._rewritable(node):
                self._kernel(node)
        return True

    def _copy(self, node: fx.Node, meta: dict[str, Any]) -> fx.Node:
        copy = self._nodes[node] = self.graph.node_copy(node, self._nodes.__getitem__)
        copy.name, copy.meta = node.name, meta
        return copy

    def _meta(self, node: fx.Node, val: Any) -> dict[str, Any]:
        """Returns the metadata for what `node` gives, if that is `val` in the order of memory."""
        meta = metadata.of_descendant(node)
        if given := node.meta.get(QUANT_ATTRS):
            grid = (given[key] for key in ("scale", "zero_point", "quant_min", "quant_max"))
            meta[QUANT_ATTRS] = self._encodings.setdefault((self._dtype(node, val), *grid), given)

        def fake(tensor: Any) -> Any:
            shape = tensor.shape if tensor is not None else ()
            return torch.empty(shape, dtype=self._dtype(node, tensor))

        with self._mode:
            return {**meta, "val": tree_map(fake, val)}

    @staticmethod
    def _dtype(node: fx.Node, val: Any) -> torch.dtype:
        dtype = deduce_dtype(val, node.meta.get(QUANT_ATTRS)) if val is not None else torch.float32
        # Only the width matters, and PyTorch has few kernels for the unsigned type.
        return torch.int16 if dtype == torch.uint16 else dtype

    def _in_memory(self, node: fx.Node) -> Any:
        def lay_out(val: torch.Tensor | None) -> torch.Tensor | None:
            if val is None:
                return None
            shape = [val.shape[axis] for axis in _order(node, val.ndim)]
            return torch.empty(shape, dtype=val.dtype, device="meta")

        return tree_map(lay_out, node.meta["val"])

    def _item(self, node: fx.Node) -> None:
        """The builder of its operand defines the tensor, so what a getitem says is never read."""
        whole: Any = self._nodes[node.all_input_nodes[0]].meta
        copy = self._copy(node, {**whole, "val": whole["val"][node.args[1]]})
        if not node.meta["val"].is_floating_point():  # Indices, beside the values.
            copy.meta.pop(QUANT_ATTRS, None)
        if STOCK in whole:
            copy.meta[STOCK] = Stock(node.meta)

    def _kernel(self, node: fx.Node) -> None:
        copy = self._copy(node, self._meta(node, self._in_memory(node)))
        copy.meta[STOCK] = Stock(node.meta, [operand.meta for operand in operands_of(node)])
        copy.meta[CALL] = "qnn.kernel", {"call": node.name}

    def _rewritable(self, node: fx.Node) -> bool:
        """Adds the node, if layouts can pass through it."""
        name, operands = _name(node), operands_of(node)
        call = self._describe(node, operands) if operands else None
        if call is None:
            return False
        op, signature, args = call
        moved = operands if op == "qnn.pointwise" or not op else operands[:1]
        # A mutable buffer shares its memory with its next value, so it must gain no reader.
        if not self._weights.issuperset(operands[len(moved) :]) or any(
            each.name in self._variables or not _is_plain(each) for each in moved
        ):
            return False
        given = [self._operand(each, node) for each in moved]
        val = self._in_memory(node)
        if name == "permute_copy":  # An inserted one has the `val` of its operand.
            val = torch.empty_like(given[0].meta["val"], device="meta").permute(args[1])
        elif name == "native_layer_norm":
            val = val[:1]
        meta = self._meta(node, val)
        same = all(each.meta.get(QUANT_ATTRS) is meta.get(QUANT_ATTRS) for each in given)
        copies = same and name in (*_VIEWS, *_MOVES, *_ALONG_AXIS)
        # The library would fold anything but a copy with arithmetic of its own.
        constant = self._foldable.issuperset(moved)
        if not copies and (constant or name in _MOVES):
            return False
        if constant:
            self._foldable.update((node, *node.users) if name.startswith("split") else (node,))

        copy = self._copy(node, meta)
        if name in _VIEWS and not copies:  # It is a view, and then other parameters.
            with self.graph.inserting_before(copy):
                view = self.graph.call_function(
                    VIEW, (given[0], list(val.shape)), name=f"{node.name}_shaped"
                )
            view.meta = self._meta(operands[0], val)
            op, signature, given, copy.target, args = (
                "qnn.pointwise",
                "()->()",
                [view],
                VIEW,
                [view, [-1]],
            )
        replacements = iter(given)
        copy.args = fx.map_arg(
            tuple(args), lambda each: next(replacements, None) or self._nodes[each]
        )
        # An attribute that the library does not know keeps it from looking into the node.
        sealed = op or name in _REDUCTIONS or (name in _PRODUCTS and self._foldable & {*moved})
        attributes = {"call": node.name} if sealed else {}
        meta[CALL] = op, {**attributes, "axis_signature": signature} if op else attributes
        return True

    @staticmethod
    def _describe(node: fx.Node, operands: list[fx.Node]) -> tuple[str, str, list[Any]] | None:
        """Returns a name and an axis signature, both empty for the table's, and arguments."""
        name, args = _name(node), list[Any](node.args)
        rank = operands[0].meta["val"].ndim
        order = _order(node, rank)
        if name in _POINTWISE or (name == "constant_pad_nd" and not any(args[1])):
            args = [args[0], [0, 0], *args[2:]] if name == "constant_pad_nd" else args
            return "qnn.pointwise", ",".join(["()"] * len(operands)) + "->()", args
        if name in (*_VIEWS, *_MOVES):
            return None if name == "permute_copy" and len(args[1]) != rank else ("", "", args)
        if rank == 0 or len(node.meta.get(AXIS_ORDER, order)) != rank:
            return None
        if name.endswith("softmax") and order[-1] == args[1] % rank:
            return "qnn.rows", "(k)->(k)", [args[0], -1, *args[2:]]
        is_norm = name in ("native_layer_norm", "rms_norm") and len(args[1]) == 1
        if name == "prelu" or (is_norm and all(map(_is_first_result, node.users))):
            return "qnn.rows", "(k)->(k)", args  # QNN lays the slopes along the last axis.
        if name == "linear" and rank == 2:
            return LINEAR, "(k)->(n)", args
        if name == "constant_pad_nd" and min(args[1]) >= 0:
            pairs = [args[1][2 * i : 2 * i + 2] or [0, 0] for i in range(rank)][::-1]
            args[1] = [pad for axis in reversed(order) for pad in pairs[axis]]
        elif name in _ALONG_AXIS:
            place = 2 if name.startswith("split") else 1
            args[place : place + 1] = [order.index((args[place:] or [0])[0] % rank)]
        elif name in _REDUCTIONS and len(args) > 1:
            args[1] = [order.index(axis % rank) for axis in args[1] or range(rank)]
        elif name not in _PRODUCTS or AXIS_ORDER in node.meta:
            return None
        return "", "", args

    def _operand(self, operand: fx.Node, reader: fx.Node) -> fx.Node:
        if operand not in self._weights:
            return self._nodes[operand]
        # A builder lays a constant out in its reader's order.
        order = tuple(_order(reader, operand.meta["val"].ndim))
        if (operand, order) not in self._laid_out:
            data = get_parameter(operand, self._program).detach().permute(order).contiguous()
            if (grid := operand.meta.get(QUANT_ATTRS)) and data.dtype == torch.float32:
                data = (data / grid["scale"] + grid["zero_point"]).round().long()
            node = self.graph.create_node("get_attr", f"_tautomer_constant_{len(self.constants)}")
            node.meta = self._meta(operand, data)
            self.constants[node.name] = data.to(node.meta["val"].dtype)
            self._laid_out[operand, order] = node
        return self._laid_out[operand, order]


def _is_first_result(user: fx.Node) -> bool:
    return user.target is not operator.getitem or not user.args[1]
