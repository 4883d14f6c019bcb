"""The forms in which PyTorch exports a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

FORMS = ("aten", "core", "q8")
"""As exported, decomposed to core ATen, and decomposed after PT2E quantization."""


def quantize(module: nn.Module, inputs: Sequence[Any]) -> nn.Module:
    """Quantizes an exported module to int8 as for XNNPACK, calibrated on `inputs`."""
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    observed = prepare_pt2e(module, xnnpack_quantizer.XNNPACKQuantizer().set_global(config))
    with torch.no_grad():
        observed(*inputs)
    converted: nn.Module = convert_pt2e(observed)
    return converted


def export(
    model: nn.Module, inputs: Sequence[Any], form: str, dynamic_shapes: Any = None
) -> ExportedProgram:
    """Exports `model` in one of `FORMS`."""
    program = torch.export.export(model, tuple(inputs), dynamic_shapes=dynamic_shapes)
    if form == "q8":
        return export(quantize(program.module(), inputs), inputs, "core", dynamic_shapes)
    return program.run_decompositions() if form == "core" else program
