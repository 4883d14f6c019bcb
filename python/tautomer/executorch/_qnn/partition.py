"""Optimizes one partition, between the back end's last pass and its op builders."""

from __future__ import annotations

import warnings

from torch import fx
from torch.export import ExportedProgram

from tautomer import _report
from tautomer._optimizer import Optimizer
from tautomer.executorch._qnn.reader import Reader, constants_of, is_readable
from tautomer.executorch._qnn.writer import Unwritable, Writer


def _read_inputs(graph: fx.Graph, constants: set[str]) -> set[str]:
    return {node.name for node in graph.find_nodes(op="placeholder") if node.users} - constants


def optimize_partition(
    module: fx.GraphModule, program: ExportedProgram, optimizer: Optimizer
) -> _report.Report | None:
    """Changes `module` in place. Returns nothing if it had to be left out."""
    constants = constants_of(module.graph, program)
    if not is_readable(module.graph, constants):
        return None
    read = Reader(module.graph, program, constants)
    optimized, report = optimizer(read.graph)
    if not _report.changed(report):
        return report
    try:
        written = Writer(read, optimized)
    except Unwritable as error:
        warnings.warn(f"Tautomer leaves a Qualcomm partition as it is: {error}", stacklevel=2)
        return None
    names = {node.name for node in constants}
    # The runtime binds arguments by position, and QNN knows only of inputs that are read.
    if _read_inputs(written.graph, names) != _read_inputs(module.graph, names):
        return None
    for name, data in written.buffers.items():
        module.register_buffer(name, data)
    module.graph = written.graph
    return report
