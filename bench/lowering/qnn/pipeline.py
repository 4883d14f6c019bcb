"""Lowers a model with the back end's own quantizer and passes, and counts the result."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from executorch.backends.qualcomm.quantizer.quantizer import QnnQuantizer, QuantDtype
from executorch.backends.qualcomm.serialization.qc_schema import QcomChipset
from executorch.backends.qualcomm.utils import utils
from torch import Tensor, nn
from torch.export import ExportedProgram
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from bench.lowering import overhead
from bench.lowering.qnn import sdk

# By QNN operator: its kind in `overhead`.
_KINDS = {
    "Transpose": "permute",
    "Tile": "expand",
    "StridedSlice": "slice",
    "Split": "slice",
    "UnPack": "slice",
    "Concat": "cat",
    "Pack": "cat",
    "Quantize": "quantize",
    "Dequantize": "dequantize",
    "Convert": "requantize",
    "Gather": "gather",
    "GatherElements": "gather",
    "GatherNd": "gather",
    "Pad": "pad",
    "Cast": "cast",
    "DepthToSpace": "shuffle",
    "SpaceToDepth": "shuffle",
    "ChannelShuffle": "shuffle",
}

for _name in ("partition.qnn_partitioner", "qnn_preprocess"):  # These log every node.
    logging.getLogger(f"executorch.backends.qualcomm.{_name}").disabled = True


def quantize(
    model: nn.Module, calibration: Sequence[tuple[Tensor, ...]], dtype: Any = QuantDtype.use_8a8w
) -> nn.Module:
    quantizer = QnnQuantizer()
    quantizer.set_default_quant_config(dtype)
    prepared = prepare_pt2e(torch.export.export(model, calibration[0]).module(), quantizer)
    for inputs in calibration:
        prepared(*inputs)
    converted: nn.Module = convert_pt2e(prepared)
    return converted


def compiler_specs(fp16: bool = False) -> Any:
    htp = utils.generate_htp_compiler_spec(use_fp16=fp16)
    return utils.generate_qnn_executorch_compiler_spec(QcomChipset.SM8650, htp)


def lower(
    model: Any,
    inputs: Any,
    entry: Callable[..., Any] = utils.to_edge_transform_and_lower_to_qnn,
    fp16: bool = False,
    **kwargs: Any,
) -> Any:
    """Returns the `EdgeProgramManager` that `entry` gives."""
    with sdk.mocked():
        return entry(model, inputs, compiler_specs(fp16), **kwargs)


def _bytes(tensor: sdk.Tensor) -> int:
    return math.prod(tensor.shape) * int(tensor.dtype.rpartition("_")[2]) // 8


def varying(ops: Sequence[sdk.Op]) -> list[sdk.Op]:
    """Returns those that depend on an input."""
    found = []
    tensors: set[sdk.Tensor] = set()
    for op in ops:
        if any(each.role == "APP_WRITE" or each in tensors for each in op.inputs):
            tensors.update(op.outputs)
            found.append(op)
    return found


def is_reshape(op: sdk.Op) -> bool:
    """Whether `op` is a transpose that keeps the elements in their order."""
    if op.type != "Transpose":
        return False
    moved = [axis for axis in op.params["perm"] if op.inputs[0].shape[axis] > 1]
    return moved == sorted(moved)


def count_ops(ops: Sequence[sdk.Op]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for op in ops:
        if op.type in _KINDS:
            counts[_KINDS[op.type]] += sum(map(_bytes, op.outputs))
    return counts


def delegated(program: ExportedProgram, method: str = "forward") -> list[sdk.Op]:
    """Returns the operators in the method's delegates that depend on an input."""
    return [op for ops in sdk.delegates(program, method).values() for op in varying(ops)]


def count(program: ExportedProgram, method: str = "forward") -> Counter[str]:
    """Returns the overhead bytes inside the delegates and outside them."""
    return overhead.count(program) + count_ops(delegated(program, method))
