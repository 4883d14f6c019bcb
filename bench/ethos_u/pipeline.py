"""Quantizes and lowers a model for Arm's back ends, and runs the result on the host."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import torch
from executorch import exir
from executorch.backends.arm import quantizer
from executorch.backends.arm.arm_vela import VelaCompileResult
from executorch.backends.arm.ethosu import EthosUBackend, EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir.delegate import executorch_call_delegate
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from torch import Tensor, fx, nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves
from torchao.quantization.pt2e import quantize_pt2e

from tautomer.executorch._ethos_u import reference, tosa


def quantize(
    model: nn.Module, examples: Sequence[tuple[Any, ...]], spec: Any, bits: int = 8
) -> ExportedProgram:
    scheme = quantizer.get_symmetric_quantization_config
    scheme = quantizer.get_symmetric_a16w8_quantization_config if bits == 16 else scheme
    own = (
        quantizer.EthosUQuantizer
        if isinstance(spec, EthosUCompileSpec)
        else quantizer.TOSAQuantizer
    )
    module = torch.export.export(model, examples[0]).module(check_guards=False)
    observed = quantize_pt2e.prepare_pt2e(module, own(spec).set_global(scheme(is_per_channel=True)))
    with torch.no_grad():
        for example in examples:
            observed(*example)
    # That is for training, and its search takes seconds.
    with mock.patch.object(quantize_pt2e, "_fold_conv_bn_qat", lambda module: module):
        return torch.export.export(quantize_pt2e.convert_pt2e(observed), examples[0])


def lower(function: Callable[..., Any], program: ExportedProgram, spec: Any, **options: Any) -> Any:
    own = EthosUPartitioner if isinstance(spec, EthosUCompileSpec) else TOSAPartitioner
    config = exir.EdgeCompileConfig(_check_ir_validity=False)
    return function(program, partitioner=[own(spec)], compile_config=config, **options)


@contextlib.contextmanager
def keeping_tosa() -> Iterator[None]:
    """Has each Ethos-U delegate hold the TOSA program that it would give to Vela."""
    keep = staticmethod(lambda flatbuffer, _: VelaCompileResult(bytes(flatbuffer)))
    with mock.patch.object(EthosUBackend, "_compile_tosa_flatbuffer", keep):
        yield


def delegates(edge: Any) -> list[bytes]:
    modules = get_lowered_backend_modules(edge.exported_program().graph_module)
    return [bytes(each.processed_bytes) for each in modules]


def cpu_operators(edge: Any) -> int:
    nodes = edge.exported_program().graph.nodes
    return sum(hasattr(node.target, "_schema") for node in nodes if node.op == "call_function")


def count(flatbuffers: Sequence[bytes], kind: str) -> int:
    return sum(each.kind == kind for x in flatbuffers for each in tosa.parse(x).operators)


class _Host(fx.Interpreter):
    replacements: Mapping[bytes, bytes] = {}

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is not executorch_call_delegate:
            return super().call_function(target, args, kwargs)
        flatbuffer = bytes(args[0].processed_bytes)
        flatbuffer = self.replacements.get(flatbuffer, flatbuffer)
        # The runtime hands over memory, whatever its order.
        inputs = [x.permute(x.dim_order()).contiguous().numpy() for x in args[1:]]
        outputs = reference.run(flatbuffer, inputs)
        if outputs is None:
            raise ValueError("TOSA does not define the program on these inputs")
        return list(map(torch.from_numpy, outputs))


def run(edge: Any, inputs: Sequence[Tensor], replacements: Mapping[bytes, bytes]) -> list[Tensor]:
    """Runs each delegate or its replacement in TOSA's reference model, and the rest in PyTorch."""
    host = _Host(edge.exported_program().module(check_guards=False))
    host.replacements = replacements
    with torch.no_grad():
        return list(tree_leaves(host.run(*inputs)))
