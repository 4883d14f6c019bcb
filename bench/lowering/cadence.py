"""Tautomer after the whole of Cadence's DEFAULT pipeline, on int8 models."""

from __future__ import annotations

import functools
import logging
import sys
import typing
from pathlib import Path

import torch
import typing_extensions

from bench import zoo
from bench.lowering import harness, overhead
from tautomer.executorch import EGraphPass

if sys.version_info < (3, 12):
    # Cadence's passes import this, though ExecuTorch supports older Pythons.
    typing.override = typing_extensions.override  # type: ignore[attr-defined]

from executorch.backends.cadence.aot import compiler, ref_implementations
from executorch.backends.cadence.aot.memory_planning import CadenceMemoryPlanning
from executorch.backends.cadence.aot.pass_utils import CompileMode
from executorch.backends.cadence.aot.passes import apply_exir_ops_passes
from executorch.backends.cadence.aot.utils import get_default_memory_config
from executorch.exir import EdgeProgramManager, ExecutorchBackendConfig

TARGETS = harness.Targets(geometric_mean=0.80, permute_geometric_mean=0.50)
KERNEL_LIST = Path(compiler.__file__).with_name("functions.yaml")


class ReferenceKernels(torch.fx.Interpreter):
    """Runs a graph on Cadence's reference kernels, with one fault of theirs corrected.

    The linear, matmul and relu kernels negate `out_multiplier`, which the compiler gives with its
    true sign. Every relu then gives a constant, and a comparison would show nothing.
    """

    _NEGATING = ("linear", "fully_connected", "matmul", "relu")

    def call_function(self, target: typing.Any, args: typing.Any, kwargs: typing.Any) -> typing.Any:
        name = getattr(target, "__name__", "")
        if name.startswith("cadence.quantized_matmul"):
            # The reference kernel would broadcast, but the real ones read out of bounds.
            assert args[0].shape[:-2].numel() == args[2].shape[:-2].numel()
        if name.startswith(tuple(f"cadence.quantized_{kernel}" for kernel in self._NEGATING)):
            index = [parameter.name for parameter in target._schema.arguments].index(
                "out_multiplier"
            )
            args = (*args[:index], -args[index], *args[index + 1 :])
        return super().call_function(target, args, kwargs)


def runner(edge: EdgeProgramManager) -> typing.Callable[..., typing.Any]:
    """Returns a function that runs `edge` on the reference kernels."""
    assert ref_implementations.get_registered_ref_implementations()
    return ReferenceKernels(edge.exported_program().module(check_guards=False)).run


def to_pte(edge: EdgeProgramManager, mode: CompileMode = CompileMode.DEFAULT) -> bytes:
    """Finishes the lowering, with Cadence's memory planner."""
    planner = CadenceMemoryPlanning(get_default_memory_config(), mode=mode, mem_algo=0)
    config = ExecutorchBackendConfig(memory_planning_pass=planner, extract_delegate_segments=False)
    return bytes(edge.to_executorch(config).buffer)


def to_edge(
    model: torch.nn.Module, inputs: tuple[object, ...], quantizer: object = None
) -> EdgeProgramManager:
    """Quantizes `model` and takes it to the edge dialect, ready for Cadence's passes."""
    # The edge verifier appends this list to itself, so each model would be slower than the last.
    preserved = compiler.TO_EDGE_PRESERVE_OPS
    preserved[:] = dict.fromkeys(preserved)
    return compiler.quantize_and_export_to_edge(model, inputs, quantizer=quantizer)


def measure(name: str, serialize: bool) -> harness.Measurement:
    edge = to_edge(zoo.build(name), zoo.inputs(name))
    stock_time, our_time = harness.Stopwatch(), harness.Stopwatch()
    with stock_time:
        stock = apply_exir_ops_passes(CompileMode.DEFAULT, edge)
    with our_time:
        ours = stock.transform([EGraphPass("cadence")])

    inputs = [zoo.inputs(name, seed) for seed in range(3)]
    harness.assert_same_outputs(runner(stock), runner(ours), inputs)
    counts = [overhead.count(each.exported_program()) for each in (stock, ours)]
    if serialize:
        to_pte(ours)
    return harness.Measurement(counts[0], counts[1], stock_time.seconds, our_time.seconds)


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--serialize", action="store_true", help="also make each model's .pte")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    each = functools.partial(measure, serialize=arguments.serialize)
    return 0 if harness.run(arguments.models, each, TARGETS, arguments.json) else 1


if __name__ == "__main__":
    sys.exit(main())
