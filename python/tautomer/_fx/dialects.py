"""The operators that a graph is written in: their names, effects and availability."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import fx
from torch._library.utils import is_impure
from torch._ops import HigherOrderOperator, OpOverload

from tautomer._core import AtenDialect, AtenEffects, DType
from tautomer._fx.values import TORCH_DTYPES

# What ExecuTorch uses instead of these, unless it was told to ignore dim order.
_WITHOUT_DIM_ORDER = ("aten.clone.default", "aten._to_copy.default")


def overload_of(target: object) -> OpOverload | None:
    """Returns the PyTorch operator behind an ATen or edge target."""
    overload = target if isinstance(target, OpOverload) else getattr(target, "_op", None)
    return overload if isinstance(overload, OpOverload) else None


def is_edge(target: object) -> bool:
    return overload_of(target) not in (None, target)


def _look_up(root: object, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), root)


class Dialect:
    """PyTorch's own operators."""

    inside_backend = False
    """Whether the back end's passes have run, so that its own operators may be written."""
    stale_vals = False
    """Whether those passes are known to change shapes without updating `val`."""

    def __init__(self, kind: AtenDialect) -> None:
        self.kind = kind

    def name(self, target: Any) -> str:
        """Returns the library's name for the target of a `call_function` node."""
        if overload := overload_of(target):
            return f"{overload.namespace}.{overload.__name__}"
        if isinstance(target, HigherOrderOperator):
            return f"higher_order.{target.name()}"  # type: ignore[no-untyped-call]
        return f"{getattr(target, '__module__', '')}.{getattr(target, '__name__', target)}"

    def target(self, name: str, arguments: Mapping[str, object]) -> Any:
        """Returns the target for a new call of `name`."""
        namespace, _, rest = name.partition(".")
        if "." in rest:
            return _look_up(torch.ops, name)
        return getattr(importlib.import_module(namespace), rest)  # Arithmetic on sizes.

    def depends_on_arguments(self, name: str) -> bool:
        """Whether a call of `name` may need another target once its arguments have changed."""
        return False

    def describe(self, name: str, node: fx.Node) -> tuple[str, dict[str, str]]:
        """Returns the library's name for this call of `name`, and what it should know of it."""
        return name, {}

    def may_write(self, name: str, operand: DType, by_default: bool) -> bool:
        """Whether a new or changed node may call `name` on a first operand of that type."""
        try:
            self.target(name, {})
        except AttributeError:  # Its library is not loaded.
            return False
        return by_default

    def effects(self, target: object) -> AtenEffects:
        functional = self.kind != AtenDialect.ATEN
        overload = overload_of(target)
        if overload is None:
            ordered = functional and isinstance(target, HigherOrderOperator)
            return AtenEffects.ORDERED if ordered else AtenEffects.FROM_TARGET
        schema = overload._schema
        pure = (
            schema.returns
            and not any(part.alias_info for part in (*schema.arguments, *schema.returns))
            and torch.Tag.nondeterministic_seeded not in overload.tags
            and not is_impure(overload)
        )
        if overload.namespace == "aten":
            # Before decomposition, operators such as dropout and batch_norm alias or write to an
            # operand without their schemas saying so.
            return AtenEffects.NONE if pure and functional else AtenEffects.FROM_TARGET
        if schema.is_mutable:
            return AtenEffects.MUTATES
        return AtenEffects.NONE if pure else AtenEffects.ORDERED


class EdgeDialect(Dialect):
    """ExecuTorch's operators, each of which accepts only some element types."""

    def __init__(self, uses_dim_order: bool) -> None:
        super().__init__(AtenDialect.EDGE)
        self._uses_dim_order = uses_dim_order

    def target(self, name: str, arguments: Mapping[str, object]) -> Any:
        from executorch.exir.dialects._ops import ops

        if name.count(".") < 2 or name.startswith("aten.sym_"):
            return super().target(name, arguments)
        return _look_up(ops.edge, name)

    def may_write(self, name: str, operand: DType, by_default: bool) -> bool:
        if name in _WITHOUT_DIM_ORDER:
            by_default = not self._uses_dim_order
        elif name.startswith("dim_order_ops."):
            by_default = self._uses_dim_order
        if not super().may_write(name, operand, by_default):
            return False
        parameters = self.target(name, {})._schema.arguments
        allowed = next((p.allowed_types for p in parameters if hasattr(p, "allowed_types")), None)
        return allowed is None or TORCH_DTYPES.get(operand) in allowed


def uses_dim_order(graph: fx.Graph) -> bool:
    """Guesses an edge graph's mode from its copies. The default mode uses dim order."""
    overloads = (overload_of(node.target) for node in graph.nodes)
    return not any(str(overload) in _WITHOUT_DIM_ORDER for overload in overloads)
