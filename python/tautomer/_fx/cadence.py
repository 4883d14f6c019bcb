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
# Its fused kernels come before the passes, so those prove nothing. None of these outlives them.
_BEFORE_PASSES = re.compile(
    r"(quantized_decomposed\.(de)?quantize_per_tensor|aten\.convolution)\.default"
)
# The operators of `functions.yaml`. Its passes replace others, such as `mm` and `repeat`.
_KERNELS = re.compile(
    r"aten\.(_softmax|_to_copy|bmm|cat|clone|embedding|exp|expand_copy|full|gelu|hardtanh|neg|rsqrt"
    r"|logical_not|max_pool2d_with_indices|native_(group|layer)_norm|permute_copy|sigmoid|view_copy"
    r"|split_with_sizes_copy)\.default|aten\.((add|div|mul|slice_copy|sub)\.Tensor|(any|mean)\.dim"
    r"|(eq|mul)\.Scalar|div\.Tensor_mode|select_copy\.int|sum\.dim_IntList|where\.self)"
    r"|cadence\.((de)?quantize_per_tensor\.default|requantize\.per_tensor)"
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
        self._names = names
        self._typed = any("_asym" in name for name in names)

    def name(self, target: Any) -> str:
        name = super().name(target)
        return _TYPES.sub("", name) if name.startswith("cadence.") else name

    def depends_on_arguments(self, name: str) -> bool:
        return _CONVERSION.fullmatch(name) is not None

    def describe(self, name: str, node: fx.Node) -> tuple[str, dict[str, str]]:
        normalized: Any = node.args[3] if name == _LAYER_NORM else ()
        return name, {"axis_signature": "(k),*,*->(k)"} if len(normalized) == 1 else {}

    def target(self, name: str, arguments: Mapping[str, object]) -> Any:
        dtype = arguments.get("dtype")
        if self._typed and isinstance(dtype, torch.dtype):
            suffix = f"asym{8 * dtype.itemsize}{'s' if dtype.is_signed else 'u'}"
            name = _CONVERSION.sub(rf"\1_{suffix}.default", name)
        return super().target(name, arguments)

    def may_write(self, name: str, operand: DType, by_default: bool) -> bool:
        listed = name in self._names or _KERNELS.fullmatch(name) is not None
        return listed and super().may_write(name, operand, True)
