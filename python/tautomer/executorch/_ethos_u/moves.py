"""Before partitioning: lets movement between a dequantize and an equal quantize run on the codes.

Arm's quantizer leaves a roll or an index in floats, which splits the partition. The optimizer sees
nothing but such movement. Arm's passes make integer kernels of the rest by its annotations and
neighbours, so any change there could change how it rounds.
"""

from __future__ import annotations

from collections.abc import Collection

import torch
from executorch.backends.arm.operator_support.tosa_supported_operators import is_quantized
from executorch.exir.pass_base import ExportedProgramPassBase, ExportedProgramPassResult
from torch import Tensor, fx
from torch.export import ExportedProgram

from tautomer._fx.dialects import EdgeDialect, overload_of, uses_dim_order
from tautomer._fx.program import optimize_program
from tautomer._optimizer import Optimizer
from tautomer._report import Report

_MOVEMENT = """_clone_dim_order alias_copy cat clone index index_select permute_copy select_copy
    slice_copy squeeze_copy unsqueeze_copy view_copy"""
_MOVES = frozenset(_MOVEMENT.split())


def _operator(node: fx.Node) -> str:
    overload = overload_of(node.target)
    return overload.__name__.partition(".")[0] if overload else ""


def _is_index(node: fx.Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, Tensor) and not value.is_floating_point()


def _spans_its_type(quantize: fx.Node) -> bool:
    """Else it may change a code: Arm's kernels saturate at the type's limits, not at these."""
    limits = torch.iinfo(quantize.meta["val"].dtype)
    return quantize.args[3:5] == (limits.min, limits.max)


def _region(quantize: fx.Node) -> set[fx.Node]:
    """Returns the nodes from dequantizes like it down to `quantize`, or none."""
    region, pending = {quantize}, quantize.all_input_nodes
    while pending:
        node = pending.pop()
        if node in region:
            continue
        if _operator(node) in _MOVES and not is_quantized(node):
            pending += (each for each in node.all_input_nodes if not _is_index(each))
        elif _operator(node) != "dequantize_per_tensor" or node.args[1:] != quantize.args[1:]:
            return set()
        region.add(node)
    closed = all(set(node.users) <= region for node in region - {quantize})
    return region if closed and len(region) > 2 else set()


def _visible(program: ExportedProgram) -> set[fx.Node]:
    """Returns the regions, and the arithmetic on constants that gives their indices."""
    graph, given = program.graph, program.graph_signature.user_inputs
    visible: set[fx.Node] = set()
    counted = {node for node in graph.find_nodes(op="placeholder") if node.name not in given}
    for node in graph.nodes:
        if _operator(node) == "quantize_per_tensor" and _spans_its_type(node):
            visible |= _region(node)
        elif _operator(node) and _is_index(node) and counted.issuperset(node.all_input_nodes):
            counted.add(node)
    for node in reversed(graph.nodes):
        if node in counted and visible.issuperset(node.users):
            visible.add(node)
    return visible


class _Dialect(EdgeDialect):
    def __init__(self, graph: fx.Graph, visible: Collection[fx.Node]) -> None:
        super().__init__(uses_dim_order(graph))
        self._visible = {node.name for node in visible}

    def describe(self, name: str, node: fx.Node) -> tuple[str, dict[str, str]]:
        """No two hidden nodes are equal, since each reader needs a dequantize of its own."""
        shown = node.name in self._visible or overload_of(node.target) is None
        return (name, {}) if shown else ("arm.kernel", {"node": node.name})


class MoveCodes(ExportedProgramPassBase):  # type: ignore[misc]
    def __init__(self, optimizer: Optimizer, shares_buffers: bool, reports: list[Report]) -> None:
        super().__init__()
        self._optimizer, self._shares_buffers, self._reports = optimizer, shares_buffers, reports

    def call(self, exported_program: ExportedProgram) -> ExportedProgramPassResult:
        graph, program = exported_program.graph, exported_program
        if (visible := _visible(program)) and not graph.find_nodes(op="get_attr"):
            program, report = optimize_program(
                program, self._optimizer, self._shares_buffers, _Dialect(graph, visible)
            )
            self._reports.append(report)
        return ExportedProgramPassResult(program, program is not exported_program)
