"""Optimizes a `GraphModule`, with the branches and loop bodies in it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

from tautomer import _core, _report
from tautomer._fx import FAKE_TENSORS, cadence, metadata, refresh
from tautomer._fx.dialects import Dialect, EdgeDialect, is_edge, uses_dim_order
from tautomer._fx.reader import Inputs, Reader, attribute
from tautomer._fx.writer import Writer
from tautomer._optimizer import Optimizer

# Their graphs mean what they say. Those of autocast, for one, do not.
_CONTROL_FLOW = {f"higher_order.{name}" for name in ("cond", "map_impl", "scan", "while_loop")}


@dataclass(frozen=True)
class Optimized:
    module: fx.GraphModule
    """The module that was given, if nothing is gained."""
    report: _report.Report
    constants: Mapping[str, torch.Tensor] = field(default_factory=dict)
    """The data of new placeholders or attributes, by name."""


def dialect_of(module: fx.GraphModule, lowering: str, verifier: Any = None) -> Dialect:
    """Works out the dialect from the program's verifier, or else from the operators."""
    graphs = [each.graph for each in module.modules() if isinstance(each, fx.GraphModule)]
    calls = (node for graph in graphs for node in graph.nodes if node.op == "call_function")
    targets = {node.target for node in calls}
    name = getattr(verifier, "dialect", None)
    if name != "EDGE" and not any(map(is_edge, targets)):
        return Dialect(_core.AtenDialect.CORE if name == "ATEN" else _core.AtenDialect.ATEN)
    dim_order = getattr(verifier(), "use_dim_order", None) if name == "EDGE" else None
    edge = EdgeDialect(all(map(uses_dim_order, graphs)) if dim_order is None else dim_order)
    names = set(map(edge.name, targets))
    return cadence.CadenceDialect(names) if cadence.has_run(names, lowering) else edge


def _rebuild(module: fx.GraphModule, graph: fx.Graph, new: Mapping[str, object]) -> fx.GraphModule:
    """Returns a module like `module` with another graph, and with `new` among its attributes."""
    targets = (str(node.target) for node in graph.nodes if node.op in ("get_attr", "call_module"))
    graph.set_codegen(copy.copy(module.graph._codegen))
    rebuilt = fx.GraphModule(
        {target: new[target] if target in new else attribute(module, target) for target in targets},
        graph,
    )
    rebuilt.training = module.training
    rebuilt.meta.update(module.meta)
    return rebuilt


def _copy_graph(graph: fx.Graph) -> fx.Graph:
    """Returns new nodes, with the same names, that share the values in their `meta`."""
    copied = copy.deepcopy(graph)
    for node, original in zip(copied.nodes, graph.nodes, strict=True):
        node.name = original.name
    return copied


def copy_module(module: fx.GraphModule) -> fx.GraphModule:
    """Returns a module with a graph of its own, which shares everything else."""
    return _rebuild(module, _copy_graph(module.graph), {})


def _refreshed(module: fx.GraphModule) -> fx.GraphModule:
    """Returns a copy of `module` in which every `val` is true, or `module` if it is like that."""
    corrected = refresh.corrections(module.graph)
    if not corrected:
        return module
    refreshed = copy_module(module)
    for node in refreshed.graph.nodes:
        if node.name in corrected:
            node.meta.update(metadata.of_val(corrected[node.name], "spec" in node.meta))
    return refreshed


def _read(
    module: fx.GraphModule, optimizer: Optimizer, dialect: Dialect, inputs: Inputs
) -> tuple[Reader, _core.Graph]:
    def read(module: fx.GraphModule) -> tuple[Reader, _core.Graph]:
        reader = Reader(module, dialect, inputs)
        reader.program.takes_constants = inputs.lift_before is not None or bool(inputs.state)
        graph = _core.import_aten(reader.program, dialect.may_write, optimizer.options)
        graph.inside_backend = dialect.inside_backend
        return reader, graph

    if dialect.stale_vals:
        return read(_refreshed(module))
    try:
        return read(module)
    except _core.Error:  # An earlier pass may have neglected `val`.
        if (refreshed := _refreshed(module)) is module:
            raise
    return read(refreshed)


def _nested(read: Reader) -> list[str]:
    """Returns the attributes that hold branches and loop bodies."""
    calls = (call.node for call in read.calls if call.target in _CONTROL_FLOW)
    operands = (operand for node in calls for operand in node.all_input_nodes)
    targets = dict.fromkeys(str(node.target) for node in operands if node.op == "get_attr")
    return [each for each in targets if isinstance(attribute(read.module, each), fx.GraphModule)]


def optimize_module(
    module: fx.GraphModule,
    optimizer: Optimizer,
    dialect: Dialect | None = None,
    inputs: Inputs | None = None,
) -> Optimized:
    """Optimizes `module`, which is not modified."""
    dialect, inputs = dialect or dialect_of(module, optimizer.lowering), inputs or Inputs()
    with FAKE_TENSORS:
        read, graph = _read(module, optimizer, dialect, inputs)
    graph, report = optimizer(graph)
    changed = _report.changed(report)

    bodies = {}
    for target in _nested(read):
        original = attribute(module, target)
        try:
            body = optimize_module(original, optimizer, dialect, Inputs(nested=True))
        except _core.Error as error:
            raise _core.Error(f"{target}: {error}") from None
        if not body.constants:  # A nested graph may not hold any.
            report = _report.combine(report, body.report)
            if body.module is not original:
                bodies[target] = body.module

    with FAKE_TENSORS:
        if changed:
            written = Writer(read, _core.export_aten(graph), inputs.lift_before)
            rebuilt = _rebuild(module, written.graph, {**bodies, **written.constants})
            return Optimized(rebuilt, report, written.constants)
        return Optimized(
            _rebuild(module, _copy_graph(module.graph), bodies) if bodies else module, report
        )
