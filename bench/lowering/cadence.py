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
from executorch.exir import EdgeProgramManager, ExecutorchBackendConfig, memory
from executorch.exir.tensor import TensorSpec

TARGETS = harness.Targets(geometric_mean=0.80, permute_geometric_mean=0.50)
KERNEL_LIST = Path(compiler.__file__).with_name("functions.yaml")


class ReferenceKernels(torch.fx.Interpreter):
    """Runs a graph on Cadence's reference kernels, with one fault of theirs corrected.

    The linear, matmul and relu kernels negate `out_multiplier`, which the compiler gives with its
    true sign. Every relu then gives a constant, and a comparison would show nothing.
    """

    _NEGATING = ("linear", "fully_connected", "matmul", "relu")

    def call_function(self, target: typing.Any, args: typing.Any, kwargs: typing.Any) -> typing.Any:
        name = getattr(target, "__name__", "").removeprefix("cadence.")
        if name.startswith("quantized_matmul"):
            # The reference kernel would broadcast, but the real ones read out of bounds.
            assert args[0].shape[:-2].numel() == args[2].shape[:-2].numel()
        if name.startswith(tuple(f"quantized_{kernel}" for kernel in self._NEGATING)):
            index = [parameter.name for parameter in target._schema.arguments].index(
                "out_multiplier"
            )
            args = (*args[:index], -args[index], *args[index + 1 :])
        return super().call_function(target, args, kwargs)


def runner(edge: EdgeProgramManager) -> typing.Callable[..., typing.Any]:
    """Returns a function that runs `edge` on the reference kernels."""
    assert ref_implementations.get_registered_ref_implementations()
    return ReferenceKernels(edge.exported_program().module(check_guards=False)).run


def to_executorch(edge: EdgeProgramManager, mode: CompileMode = CompileMode.DEFAULT) -> typing.Any:
    """Finishes the lowering, with Cadence's memory planner."""
    planner = CadenceMemoryPlanning(get_default_memory_config(), mode=mode, mem_algo=0)
    config = ExecutorchBackendConfig(memory_planning_pass=planner, extract_delegate_segments=False)
    return edge.to_executorch(config)


class PlannedMemory(ReferenceKernels):
    """Runs the result of `to_executorch` with each tensor where the memory planner put it.

    A view, and a slice or a cat that the planner made a no-op, then only gives what lies there.
    """

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        super().__init__(program.graph_module)
        self._program = program
        sizes = program.graph_module.meta["non_const_buffer_sizes"]
        self._arenas = [torch.zeros(size, dtype=torch.uint8) for size in sizes]

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        stored, given = {**self._program.state_dict, **self._program.constants}, iter(inputs)
        signature = self._program.graph_signature
        outputs = self.run(
            *(stored[s.target] if s.target else next(given) for s in signature.input_specs)
        )
        return [each.clone() for each in outputs[-len(signature.user_outputs) :]]

    def _place(self, spec: typing.Any, value: typing.Any) -> typing.Any:
        if not isinstance(spec, TensorSpec) or spec.mem_offset is None:
            return value
        place = self._arenas[spec.mem_id][spec.mem_offset :][: spec.nbytes()]
        place = place.view(spec.dtype).view(spec.shape)
        return place if value is None else place.copy_(value.clone())

    def run_node(self, node: torch.fx.Node) -> typing.Any:
        target: typing.Any = node.target
        name = getattr(target, "__name__", "")
        if target is memory.view:
            return self.env[node.all_input_nodes[0]].reshape(node.meta["val"].shape)
        if target is memory.alloc or "_nop." in name:
            return self._place(node.meta["spec"], None)
        if node.op == "placeholder":
            return self._place(node.meta.get("spec"), super().run_node(node))
        schema = getattr(target, "_schema", None)
        outs = [each.name for each in schema.arguments if each.is_out] if schema else []
        if not outs:
            return super().run_node(node)
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        kwargs = {key: each for key, each in kwargs.items() if key not in outs}
        results = self.call_function(_functional(target), args, kwargs)
        if isinstance(results, torch.Tensor):
            return self._place(node.meta["spec"], results)
        return list(map(self._place, node.meta["spec"], results))


def _functional(out_variant: typing.Any) -> typing.Any:
    def parameters(op: typing.Any) -> list[str]:
        return [str(each.type) for each in op._schema.arguments if not each.kwarg_only]

    packet = out_variant.overloadpacket
    overloads = (getattr(packet, name) for name in packet.overloads())
    pure = (each for each in overloads if not each._schema.is_mutable)
    return next(each for each in pure if parameters(each) == parameters(out_variant))


def _shorten_preserved() -> None:
    """The edge verifier appends this list to itself, which slows each further model down."""
    preserved = compiler.TO_EDGE_PRESERVE_OPS
    preserved[:] = dict.fromkeys(preserved)


def lower(program: torch.export.ExportedProgram) -> EdgeProgramManager:
    """Takes a program through all of Cadence's passes, as it is."""
    _shorten_preserved()
    return compiler._lower_ep_to_cadence(program)


def to_edge(
    model: torch.nn.Module, inputs: tuple[object, ...], quantizer: object = None
) -> EdgeProgramManager:
    """Quantizes `model` and takes it to the edge dialect, ready for Cadence's passes."""
    _shorten_preserved()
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
        to_executorch(ours)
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
