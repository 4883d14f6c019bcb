"""Tautomer against Arm's propagation of permutes and views, upstream's strongest greedy mover.

Both start from the float edge program with its convolutions and pools made channels-last, each
between two permutes. The passes are those that ExecuTorch shares in `backends/transforms`, in
Arm's order, with the extension point that Arm fills in. TOSA's operators play no part.
"""

from __future__ import annotations

import logging
import sys
from typing import Any

import torch
from executorch import exir
from executorch.backends.transforms import propagate_view_copy_permute_pass as propagation
from executorch.backends.transforms.canonicalize_view_copy_permute_pass import (
    CanonicalizeViewCopyPermutePass,
)
from executorch.backends.transforms.channels_last_layout import (
    ATEN_PERMUTE_COPY,
    LAYOUT_PERMUTE_COPY,
)
from executorch.backends.transforms.fuse_view_copy import FuseViewCopyTransform
from executorch.backends.transforms.remove_permutes_around_elementwise_ops import (
    RemovePermutesAroundElementwiseOps,
)
from executorch.backends.transforms.replace_ops_with_channels_last_variants import (
    ReplaceOpsWithChannelsLastVariants,
)
from executorch.exir.pass_base import ExportPass
from torch import fx
from torch.export import ExportedProgram
from torchao.quantization.pt2e.utils import _fuse_conv_bn_

from bench import zoo
from bench.lowering import harness, overhead
from tautomer.executorch import EGraphPass

TARGETS = harness.Targets()


class _AroundElementwise(RemovePermutesAroundElementwiseOps):  # type: ignore[misc]
    """As Arm's subclass, it knows the weights for constants and passes every unary function."""

    def __init__(self, program: ExportedProgram) -> None:
        calls = [node for node in program.graph.nodes if hasattr(node.target, "tags")]
        unary = (node.target for node in calls if len(node.all_input_nodes) == 1)
        super().__init__({target for target in unary if torch.Tag.pointwise in target.tags})
        self._constants = overhead.constant_inputs(program)

    def _is_constant(self, node: fx.Node) -> bool:
        return bool(super()._is_constant(node)) or node.name in self._constants


class _WithFusion:
    exported_program: ExportedProgram

    def make_fusion_pass(self) -> ExportPass:
        return _AroundElementwise(self.exported_program)


class _Down(_WithFusion, propagation.PropagateViewCopyPermuteDownPass):  # type: ignore[misc]
    pass


class _Up(_WithFusion, propagation.PropagateViewCopyPermuteUpPass):  # type: ignore[misc]
    pass


class _Prepare(ExportPass):  # type: ignore[misc]
    """Drops the copies that Arm's earlier passes would drop, and spells all permutes alike."""

    def call_operator(self, op: Any, args: Any, kwargs: Any, meta: Any) -> Any:
        name = op._schema.name.partition("::")[2]
        if name in ("clone", "_clone_dim_order", "alias_copy") or (
            name == "expand_copy" and args[0].to_tensor().shape == meta["val"].shape
        ):
            return args[0]
        op = ATEN_PERMUTE_COPY if op == LAYOUT_PERMUTE_COPY else op
        return super().call_operator(op, args, kwargs, meta)


def channels_last(model: torch.nn.Module, inputs: tuple[Any, ...]) -> exir.EdgeProgramManager:
    """Returns the program from which both sides start."""
    module = torch.export.export(model, inputs).module()
    _fuse_conv_bn_(module)  # As Arm does. A batch norm would stop its passes.
    config = exir.EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True)
    edge = exir.to_edge(torch.export.export(module, inputs), compile_config=config)
    return edge.transform(
        [_Prepare(), ReplaceOpsWithChannelsLastVariants(edge.exported_program()), _Prepare()]
    )


def propagate(edge: exir.EdgeProgramManager) -> exir.EdgeProgramManager:
    program = edge.exported_program()
    return edge.transform(
        [
            FuseViewCopyTransform(),
            _Down(exported_program=program),
            _Up(exported_program=program),
            CanonicalizeViewCopyPermutePass(),
            FuseViewCopyTransform(),
        ]
    )


def measure(name: str) -> harness.Measurement:
    inputs = [zoo.inputs(name, seed) for seed in range(2)]
    start = channels_last(zoo.build(name), inputs[0])
    stock_time, our_time = harness.Stopwatch(), harness.Stopwatch()
    # Ours goes first, since the passes change their input.
    with our_time:
        ours = start.transform([EGraphPass("portable", shares_buffers=False)])
    modules = (each.exported_program().module(check_guards=False) for each in (start, ours))
    with torch.no_grad():
        harness.assert_same_outputs(next(modules), next(modules), inputs, tolerance=1e-5)
    our_bytes = overhead.count(ours.exported_program())
    with stock_time:
        stock = propagate(start)
    stock_bytes = overhead.count(stock.exported_program())
    return harness.Measurement(stock_bytes, our_bytes, stock_time.seconds, our_time.seconds)


def main() -> int:
    arguments = harness.parser(__doc__).parse_args()
    logging.disable(logging.WARNING)
    return 0 if harness.run(arguments.models, measure, TARGETS, arguments.json) else 1


if __name__ == "__main__":
    sys.exit(main())
