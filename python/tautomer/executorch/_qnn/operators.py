"""What the op builders make of each target, in the optimizer's terms and in memory order.

The optimizer never looks into QNN's arithmetic. It is told which axes an operator uses, and no
more, so all it can change is how data is moved.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import fx

from tautomer.executorch._qnn.tensors import axis_order, target_name

POINTWISE = "qnn.pointwise"
ROWS = "qnn.rows"
LINEAR = "qnn.linear"
KERNEL = "qnn.kernel"  # Anything else. It is written back as it was.

_POINTWISE_TARGETS = {
    *(
        f"aten.{name}.default"
        for names in (
            "abs asin atan ceil clamp cos elu exp floor floor_divide gelu hardsigmoid hardswish",
            "hardtanh isinf isnan log logical_and logical_not maximum minimum neg reciprocal relu",
            "round rsqrt sigmoid sign sin sqrt tanh _to_copy",
        )
        for name in names.split()
    ),
    *(f"aten.{name}.Tensor" for name in ("add", "sub", "mul", "div")),
    *(f"aten.{name}.Tensor" for name in ("eq", "ne", "lt", "le", "gt", "ge")),
    *(f"aten.bitwise_{name}.Tensor" for name in ("and", "or", "xor")),
    "aten.pow.Tensor_Tensor",
    "aten.where.self",
    "dim_order_ops._to_dim_order_copy.default",
    "quantized_decomposed.quantize_per_tensor.default",
}
SOFTMAX_TARGETS = {f"aten.{name}.default" for name in ("_softmax", "_safe_softmax", "_log_softmax")}
REDUCTION_TARGETS = {
    "mean": "aten.mean.dim",
    "sum": "aten.sum.dim_IntList",
    "amax": "aten.amax.default",
    "amin": "aten.amin.default",
}


@dataclass(frozen=True)
class Call:
    op: str
    operands: Sequence[fx.Node]
    """Those that the optimizer may replace. Weights are not among them."""
    attributes: dict[str, Any] = field(default_factory=dict)


def _argument(node: fx.Node, position: int, default: Any = None) -> Any:
    value = node.args[position] if position < len(node.args) else None
    return default if value is None else value


def _first(node: fx.Node) -> list[fx.Node]:
    return [_argument(node, 0)]


def _shape(node: fx.Node) -> Sequence[int]:
    """Returns the logical shape of the first operand."""
    first = _argument(node, 0)
    return tuple((first if isinstance(first, fx.Node) else first[0]).meta["val"].shape)


def _axis(node: fx.Node, logical: int) -> int:
    rank = max(1, len(_shape(node)))
    return axis_order(node, rank).index(logical % rank)


def _permute(node: fx.Node) -> Call:
    dims = _argument(node, 1)
    return Call("permute", _first(node), {"dims": [dim % len(dims) for dim in dims]})


def _slice(node: fx.Node) -> Call:
    dim = _argument(node, 1, 0)
    start, stop, step = slice(*(_argument(node, i) for i in (2, 3, 4))).indices(_shape(node)[dim])
    attributes = {"axis": _axis(node, dim), "start": start, "stop": stop, "step": step}
    return Call("slice", _first(node), attributes)


def _select(node: fx.Node) -> Call:
    dim = _argument(node, 1)
    index = _argument(node, 2) % _shape(node)[dim]
    return Call("select", _first(node), {"axis": _axis(node, dim), "index": index})


def _split(node: fx.Node) -> Call:
    attributes = {"axis": _axis(node, _argument(node, 2, 0)), "sizes": list(_argument(node, 1))}
    return Call("split", _first(node), attributes)


def _cat(node: fx.Node) -> Call:
    return Call("cat", _argument(node, 0), {"axis": _axis(node, _argument(node, 1, 0))})


def _pad(node: fx.Node) -> Call | None:
    rank, amounts = len(_shape(node)), _argument(node, 1)
    if not any(amounts):
        return _pointwise(node)  # It may still requantize.
    if min(amounts) < 0:
        return None
    last_first = [amounts[2 * i : 2 * i + 2] or [0, 0] for i in range(rank)]
    pads = [pad for axis in axis_order(node, rank) for pad in last_first[rank - 1 - axis]]
    return Call("pad", _first(node), {"pads": pads, "value": _argument(node, 2, 0)})


def _reduction(op: str) -> Callable[[fx.Node], Call]:
    def read(node: fx.Node) -> Call:
        dims = _argument(node, 1) or range(len(_shape(node)))
        axes = sorted(_axis(node, dim) for dim in ([dims] if isinstance(dims, int) else dims))
        return Call(op, _first(node), {"axes": axes, "keepdim": _argument(node, 2, False)})

    return read


def _pointwise(node: fx.Node) -> Call:
    operands = [argument for argument in node.args if isinstance(argument, fx.Node)]
    return Call(POINTWISE, operands, {"axis_signature": ",".join(["()"] * len(operands)) + "->()"})


def _rows(node: fx.Node) -> Call:
    return Call(ROWS, _first(node), {"axis_signature": "(k)->(k)"})


def _norm(node: fx.Node) -> Call | None:
    return _rows(node) if len(_argument(node, 1)) == 1 else None


def _softmax(node: fx.Node) -> Call | None:
    return _rows(node) if _axis(node, _argument(node, 1)) == len(_shape(node)) - 1 else None


def _linear(node: fx.Node) -> Call | None:
    is_matrix = len(_shape(node)) == 2
    return Call(LINEAR, _first(node), {"axis_signature": "(k)->(n)"}) if is_matrix else None


def _matmul(node: fx.Node) -> Call:
    return Call("matmul", [_argument(node, 0), _argument(node, 1)])


def _view(node: fx.Node) -> Call:
    return Call("view", _first(node))


_READERS: dict[str, Callable[[fx.Node], Call | None]] = {
    **dict.fromkeys(_POINTWISE_TARGETS, _pointwise),
    **dict.fromkeys(SOFTMAX_TARGETS, _softmax),
    **{target: _reduction(op) for op, target in REDUCTION_TARGETS.items()},
    **{f"aten.{name}.default": _matmul for name in ("matmul", "mm", "bmm")},
    "aten.view_copy.default": _view,
    "aten.squeeze_copy.dims": _view,
    "aten.unsqueeze_copy.default": _view,
    "aten.permute_copy.default": _permute,
    "aten.expand_copy.default": lambda node: Call("expand", _first(node)),
    "aten.slice_copy.Tensor": _slice,
    "aten.select_copy.int": _select,
    "aten.split_with_sizes_copy.default": _split,
    "aten.cat.default": _cat,
    "aten.constant_pad_nd.default": _pad,
    "aten.native_layer_norm.default": _norm,
    "aten.rms_norm.default": _norm,
    "aten.prelu.default": _rows,  # QNN lays the slopes along the last axis.
    "aten.linear.default": _linear,
}


def call_of(node: fx.Node) -> Call | None:
    """Returns nothing for a node through which no layout can pass."""
    read = _READERS.get(target_name(node))
    return read(node) if read else None


def is_view(node: fx.Node) -> bool:
    return _READERS.get(target_name(node)) is _view


def requantizing_view(node: fx.Node) -> Call:
    """Returns the part of a view that gives its elements other quantization parameters."""
    return _pointwise(node)
