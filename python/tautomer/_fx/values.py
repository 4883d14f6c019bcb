"""Converts between a node's `meta["val"]` and the library's description of a value."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._pytree import tree_leaves
from torch.utils._sympy import functions as size_functions

from tautomer._core import AtenInput, AtenSize, AtenValue, AtenValueKind, DType

DTYPES = {
    torch.bool: DType["bool"],
    torch.bfloat16: DType["bf16"],
    **{getattr(torch, f"float{bits}"): DType[f"f{bits}"] for bits in (16, 32, 64)},
    **{getattr(torch, f"int{bits}"): DType[f"i{bits}"] for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): DType[f"u{bits}"] for bits in (8, 16, 32, 64)},
}
TORCH_DTYPES = {ours: theirs for theirs, ours in DTYPES.items()}


def _fake_mode(graph: fx.Graph) -> FakeTensorMode:
    vals = (leaf for node in graph.nodes for leaf in tree_leaves(node.meta.get("val")))
    fake = next((val for val in vals if isinstance(val, FakeTensor)), None)
    return FakeTensorMode() if fake is None else fake.fake_mode


class Values:
    """The conversions for one graph, whose fake mode and symbols new values share."""

    def __init__(self, graph: fx.Graph) -> None:
        self._mode = _fake_mode(graph)
        self._sizes: dict[sympy.Expr, AtenSize] = {}
        self._sym_ints: dict[str, torch.SymInt] = {}

    def describe(self, name: str, val: object) -> AtenValue:
        if isinstance(val, torch.Tensor):
            if val.layout != torch.strided or val.is_nested:
                return AtenValue(name, AtenValueKind.TENSOR)
            return AtenValue(
                name,
                AtenValueKind.TENSOR,
                DTYPES.get(val.dtype, DType.unknown),
                [self._describe_size(size) for size in val.shape],
                [self._describe_size(stride) for stride in val.stride()],
                self._describe_size(val.storage_offset()),
            )
        if isinstance(val, torch.SymInt) or type(val) is int:
            return AtenValue(name, AtenValueKind.SYM_INT, sizes=[self._describe_size(val)])
        return AtenValue(name, AtenValueKind.OTHER)

    def make(self, value: AtenValue, device: torch.device) -> Any:
        """Returns the fake tensor or the size that `value` describes. No operator is run."""
        sizes = [self._make_size(size) for size in value.sizes]
        if value.kind == AtenValueKind.SYM_INT:
            return sizes[0]
        strides = [self._make_size(stride) for stride in value.strides]
        offset = self._make_size(value.storage_offset)
        like: dict[str, Any] = {"dtype": TORCH_DTYPES[value.dtype], "device": device}
        with self.faking():
            if isinstance(offset, int) and offset == 0:
                return torch.empty_strided(sizes, strides, **like)
            last = offset + sum((n - 1) * step for n, step in zip(sizes, strides, strict=True))
            return torch.empty((last + 1,), **like).as_strided(sizes, strides, offset)

    def adopt(self, val: object) -> object:
        """Returns `val` in this graph's fake mode. Passes leave tensors of others behind."""
        if not isinstance(val, torch.Tensor) or getattr(val, "fake_mode", None) is self._mode:
            return val
        return self.make(self.describe("", val), val.device)

    @contextlib.contextmanager
    def faking(self) -> Iterator[None]:
        """Within this, operators work on fake tensors."""
        # The input program shares the shape environment, so it must not gain guards.
        shapes = self._mode.shape_env
        with self._mode, shapes.suppress_guards() if shapes else contextlib.nullcontext():
            yield

    def _describe_size(self, size: int | torch.SymInt) -> AtenSize:
        if isinstance(size, int):
            return AtenSize(size)
        expression, hint = size.node.expr, size.node.hint
        if expression.is_Integer:
            return AtenSize(int(expression))
        if expression not in self._sizes:
            text = sympy.srepr(expression)
            self._sizes[expression] = AtenSize(-1 if hint is None else hint, text)
            self._sym_ints[text] = size
        return self._sizes[expression]

    def _make_size(self, size: AtenSize) -> Any:
        text = size.expression
        if not text:
            return size.value
        if text not in self._sym_ints:
            shapes: Any = self._mode.shape_env
            expression = sympy.sympify(text, locals=dict(vars(size_functions)))
            hint = None if size.value < 0 else size.value
            self._sym_ints[text] = shapes.create_symintnode(expression, hint=hint)
        return self._sym_ints[text]


def holds_plain_data(tensor: object) -> bool:
    """Whether the library can read the elements of `tensor`."""
    return (
        isinstance(tensor, torch.Tensor)
        and type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and tensor.dtype in DTYPES
    )


def to_tensor(constant: AtenInput) -> torch.Tensor:
    """Returns the data of a constant that the library made."""
    value = constant.value
    sizes = [size.value for size in value.sizes]
    strides = [stride.value for stride in value.strides]
    tensor = torch.empty_strided(sizes, strides, dtype=TORCH_DTYPES[value.dtype])
    if data := constant.data():
        tensor.copy_(torch.frombuffer(data, dtype=tensor.dtype).view(sizes))
    return tensor
