"""Tautomer around and inside XNNPACK's delegates, against the stock lowering."""

from __future__ import annotations

import contextlib
import functools
import logging
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from executorch import exir
from executorch.backends.xnnpack._passes.insert_pad_qdq import InsertPadQDQPass
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torch import nn
from torch.export import ExportedProgram
from torch.fx.passes.infra.pass_base import PassResult
from torchao.quantization.pt2e import quantize_pt2e

import tautomer.executorch
from bench import zoo
from bench.lowering import harness, xnnpack_overhead
from tautomer.executorch._runtime import Executable, loads
from tautomer.executorch._xnnpack import inside

TARGETS = {"float": harness.Targets(total=0.60), "int8": harness.Targets(total=0.75)}
TOLERANCE = 1e-5


def quantize(model: nn.Module, examples: Sequence[tuple[Any, ...]], **config: bool) -> nn.Module:
    """Returns `model` after XNNPACK's quantizer, with weights scaled per channel."""
    scheme = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True, **config)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(scheme)
    # These are for training: here batch norms are folded first. Searching for them takes seconds.
    quantizer.SUPPORTED_PATTERNS = [p for p in quantizer.SUPPORTED_PATTERNS if not p.is_qat]
    module = torch.export.export(model, examples[0]).module()
    observed = quantize_pt2e.prepare_pt2e(module, quantizer)
    with torch.no_grad():
        for example in examples:
            observed(*example)
    with mock.patch.object(quantize_pt2e, "_fold_conv_bn_qat", lambda module: module):  # Likewise.
        quantized: nn.Module = quantize_pt2e.convert_pt2e(observed)
    return quantized


def export(name: str, precision: str) -> ExportedProgram:
    model = zoo.build(name)
    if precision == "int8":
        model = quantize(model, [zoo.inputs(name, seed) for seed in range(100, 104)])
    return torch.export.export(model, zoo.inputs(name))


def check_delegation(stock: ExportedProgram, ours: ExportedProgram) -> None:
    """Checks that no partition was added, and that no operator left the delegates."""
    before, after = (len(xnnpack_overhead.delegate_calls(each)) for each in (stock, ours))
    if after > before:
        raise AssertionError(f"{before} partitions became {after}")
    if left := xnnpack_overhead.outside_operators(ours) - xnnpack_overhead.outside_operators(stock):
        raise AssertionError(f"these are new outside the delegates: {dict(left)}")


def without_pad_pass() -> contextlib.AbstractContextManager[object]:
    """For a stand-in: `InsertPadQDQPass` can give a pad a float operand and an int8 result."""
    print("The stock program does not load: running it without InsertPadQDQPass", file=sys.stderr)
    return mock.patch.object(InsertPadQDQPass, "call", lambda _, graph: PassResult(graph, False))


def loadable(stock: bytes, program: ExportedProgram) -> bytes:
    """Returns the stock `.pte` of `program`, or a stand-in if a fault upstream has broken it."""
    if loads(stock):
        return stock
    with without_pad_pass():
        lowered = exir.to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    return bytes(lowered.to_executorch().buffer)


def check_outputs(name: str, stock: bytes, ours: bytes) -> None:
    inputs = [zoo.inputs(name, seed) for seed in range(3)]
    harness.assert_same_outputs(Executable(stock), Executable(ours), inputs, TOLERANCE)


def kept(folder: Path, name: str, precision: str) -> list[Path]:
    """Returns where the stock `.pte` and ours are left for the latency benchmark."""
    return [folder / f"{name}.{precision}.{side}.pte" for side in ("stock", "ours")]


def measure(name: str, precision: str, keep: Path | None = None) -> harness.Measurement:
    program = export(name, precision)
    stock_time, our_time = harness.Stopwatch(), harness.Stopwatch()
    with stock_time:
        stock = exir.to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    # The stock lowering transforms nothing, so the verifier that follows our pass counts as ours.
    with (
        our_time.timing(exir.EdgeProgramManager, "transform"),
        our_time.timing(inside, "optimize"),
    ):
        ours = tautomer.executorch.to_edge_transform_and_lower(
            program, partitioner=[XnnpackPartitioner()]
        )

    check_delegation(stock.exported_program(), ours.exported_program())
    counts = [xnnpack_overhead.count(each.exported_program()) for each in (stock, ours)]
    expected, actual = (each.to_executorch().buffer for each in (stock, ours))
    expected = loadable(expected, program)
    check_outputs(name, expected, actual)
    if keep:
        for path, pte in zip(kept(keep, name, precision), (expected, actual), strict=True):
            path.write_bytes(pte)
    return harness.Measurement(counts[0], counts[1], stock_time.seconds, our_time.seconds)


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--precisions", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--programs", type=Path, metavar="FOLDER", help="leave the .pte files here")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.filterwarnings("always", ".* as (it is|they are)")  # A step was left out.
    met = True
    for precision in arguments.precisions:
        print(f"\n{precision}\n")
        each = functools.partial(measure, precision=precision, keep=arguments.programs)
        record = arguments.json
        if record and len(arguments.precisions) > 1:
            record = record.with_stem(f"{record.stem}.{precision}")
        met &= harness.run(arguments.models, each, TARGETS[precision], record)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
