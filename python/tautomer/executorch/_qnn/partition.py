"""Optimizes one partition, between the back end's last pass and its op builders."""

from __future__ import annotations

import warnings

from torch import fx
from torch.export import ExportedProgram

from tautomer._core import DType, Error
from tautomer._fx.dialects import EdgeDialect
from tautomer._fx.module import optimize_module
from tautomer._fx.reader import Inputs, attribute
from tautomer._optimizer import Optimizer
from tautomer._report import Report
from tautomer.executorch._qnn.buildable import make_buildable
from tautomer.executorch._qnn.physical import CALL, TABLE, Physical


class _QnnDialect(EdgeDialect):
    inside_backend = True

    def describe(self, name: str, node: fx.Node) -> tuple[str, dict[str, str]]:
        own, attributes = node.meta.get(CALL, ("", {}))
        return own or name, attributes

    def may_write(self, name: str, operand: DType, by_default: bool) -> bool:
        return name.split(".")[1] in TABLE


def _read_inputs(graph: fx.Graph, program: ExportedProgram) -> set[str]:
    signature = program.graph_signature
    read = {node.name for node in graph.find_nodes(op="placeholder") if node.users}
    mutated = signature.buffers_to_mutate.values()
    buffers = (name for name, buffer in signature.inputs_to_buffers.items() if buffer in mutated)
    return read & {*signature.user_inputs, *buffers}


def optimize_partition(
    module: fx.GraphModule, program: ExportedProgram, optimizer: Optimizer
) -> Report | None:
    """Changes `module` in place. Returns nothing if it had to be left out."""
    physical = Physical(module.graph, program)
    if not physical.build():
        return None
    own = (str(node.target) for node in module.graph.find_nodes(op="get_attr"))
    attributes = {**{target: attribute(module, target) for target in own}, **physical.constants}
    given = fx.GraphModule(attributes, physical.graph)
    try:
        optimized = optimize_module(
            given, optimizer, _QnnDialect(False), Inputs(physical.constants)
        )
    except Error as error:  # The back end's passes have left shapes that disagree.
        warnings.warn(f"Tautomer leaves a Qualcomm partition as it is: {error}", stacklevel=2)
        return None
    graph = optimized.module.graph
    # The runtime binds arguments by position, and QNN knows only of inputs that are read.
    if _read_inputs(graph, program) != _read_inputs(module.graph, program):
        return None
    if optimized.module is not given:
        make_buildable(graph, module.graph)
        for name, data in {**physical.constants, **optimized.constants}.items():
            module.register_buffer(name, data)
        module.graph = graph
    return optimized.report
