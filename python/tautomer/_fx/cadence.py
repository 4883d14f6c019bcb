"""The edge dialect as Cadence's passes leave it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import fx

from tautomer._core import DType
from tautomer._fx.dialects import EdgeDialect

# `CompileMode.SIZE` adds the element types to an operator's name, such as `…_asym8s_asym8s`.
_TYPES = re.compile(r"(_dilated|_depthwise)?_asym\w+(?=\.)")
_CONVERSION = re.compile(r"(cadence\.(?:de)?quantize_per_tensor)\.default")
_LAYER_NORM = "cadence.quantized_layer_norm.per_tensor"
_OWN = ("cadence.quantize_per_tensor", "cadence.dequantize_per_tensor", "cadence.requantize")
# Its fused kernels come before the passes, so those prove nothing. None of these outlives them.
_BEFORE_PASSES = re.compile(
    r"(quantized_decomposed\.(de)?quantize_per_tensor|aten\.convolution)\.default"
)
# The passes replace these, and the result has no kernel for them.
_REPLACED = (
    "aten.mm",
    "aten.repeat",
    "aten.squeeze_copy",
    "aten.unsqueeze_copy",
)


def has_run(names: Collection[str], lowering: str) -> bool:
    """Whether an edge graph that calls `names` is to be taken as past Cadence's passes."""
    if any(map(_BEFORE_PASSES.fullmatch, names)):
        return False
    # A float graph may come through the passes without one operator of Cadence's.
    return lowering == "cadence" or any(name.startswith("cadence.") for name in names)


class CadenceDialect(EdgeDialect):
    """Writes Cadence's own conversions. Its profile says which other kernels there are."""

    inside_backend = True
    stale_vals = True  # The last of its passes remove permutes.

    def __init__(self, names: Collection[str]) -> None:
        super().__init__(uses_dim_order=False)
        self._typed = any("_asym" in name for name in names)

    def name(self, target: Any) -> str:
        name = super().name(target)
        return _TYPES.sub("", name) if name.startswith("cadence.") else name

    def depends_on_arguments(self, name: str) -> bool:
        return _CONVERSION.fullmatch(name) is not None

    def attributes(self, name: str, node: fx.Node) -> dict[str, str]:
        normalized: Any = node.args[3] if name == _LAYER_NORM else ()
        return {"axis_signature": "(k),*,*->(k)"} if len(normalized) == 1 else {}

    def target(self, name: str, arguments: Mapping[str, object]) -> Any:
        dtype = arguments.get("dtype")
        if self._typed and isinstance(dtype, torch.dtype):
            suffix = f"asym{8 * dtype.itemsize}{'s' if dtype.is_signed else 'u'}"
            name = _CONVERSION.sub(rf"\1_{suffix}.default", name)
        return super().target(name, arguments)

    def may_write(self, name: str, operand: DType, by_default: bool) -> bool:
        operator = name.rpartition(".")[0]
        if operator in _REPLACED or operator.startswith("quantized_decomposed."):
            return False
        return super().may_write(name, operand, by_default or operator in _OWN)
