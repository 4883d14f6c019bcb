"""Node metadata that changes what a node means. Qualcomm's passes keep theirs there."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch
from torch import fx

from tautomer._core import AtenNode

# The quantization parameters of a value that is still written as a float.
QUANT_ATTRS = "quant_attrs"
# The order in memory of the axes of the tensors that a node reads and writes.
AXIS_ORDER = "axis_order"
# These refer to the node's axes or name its users, so neither it nor they may change.
_BINDING = (AXIS_ORDER, "qnn_permute", "requantize")

# Notes of ir/notes.h.
_PART_OF_LINEAR = "part_of_linear"
_NO_PART_OF_LINEAR = "no_part_of_linear"


def is_per_tensor(node: fx.Node) -> bool:
    """Whether the node's quantization parameters, if any, let its elements be moved."""
    parameters = node.meta.get(QUANT_ATTRS) or {}
    return not any(isinstance(parameter, torch.Tensor) for parameter in parameters.values())


def _is_part_of_linear(meta: dict[str, Any]) -> bool:
    if sources := meta.get("source_fn_stack"):
        return sources[-1][1] in (torch.nn.Linear, torch.nn.functional.linear)
    modules = list(meta.get("nn_module_stack", {}).values())
    return bool(modules) and modules[-1][1] in (torch.nn.Linear, "torch.nn.modules.linear.Linear")


def module_of(node: fx.Node) -> str:
    modules = list((node.meta.get("nn_module_stack") or {}).values())
    return str(modules[-1][0]) if modules else ""


def notes(node: fx.Node) -> dict[str, bool]:
    return {_PART_OF_LINEAR: True} if _is_part_of_linear(node.meta) else {}


def correct_provenance(node: fx.Node, call: AtenNode) -> None:
    """ExecuTorch turns whatever says that it comes from a linear layer back into one."""
    if _NO_PART_OF_LINEAR in call.notes and _is_part_of_linear(node.meta):
        sources = node.meta.get("source_fn_stack", [])
        node.meta["source_fn_stack"] = [*sources, (node.name, torch.ops.aten.mm.default)]


def _binds_users(node: fx.Node) -> bool:
    return any(key in node.meta for key in _BINDING) or not is_per_tensor(node)


def is_bound(node: fx.Node) -> bool:
    """Whether its annotations, or those of an operand, keep `node` as it is."""
    return any(map(_binds_users, (node, *node.all_input_nodes)))


class Annotations:
    """Carries one graph's annotations through the optimizer."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._encodings: list[dict[str, Any]] = []

    def encoding(self, node: fx.Node, val: object) -> int:
        """Numbers a value's device and quantization parameters. The CPU without any is 0."""
        parameters = node.meta.get(QUANT_ATTRS) or {}
        device = val.device if isinstance(val, torch.Tensor) and not val.is_cpu else None
        if not parameters and device is None:
            return 0
        identity = frozenset(
            (name, id(value) if isinstance(value, torch.Tensor) else repr(value))
            for name, value in parameters.items()
        )
        if (key := (device, identity)) not in self._numbers:
            self._encodings.append(parameters)
            self._numbers[key] = len(self._encodings)
        return self._numbers[key]

    def restore(self, meta: dict[str, Any], encoding: int) -> None:
        """Annotates a rewritten node."""
        if encoding and (parameters := self._encodings[encoding - 1]):
            meta[QUANT_ATTRS] = dict(parameters)
