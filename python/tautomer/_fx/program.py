"""Optimizes an `ExportedProgram`, and keeps its signature and state in step with its graph."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

from torch import Tensor, fx
from torch.export import ExportedProgram, ExportGraphSignature
from torch.export.graph_signature import InputKind, InputSpec, OutputKind, TensorArgument

from tautomer._fx import FAKE_TENSORS
from tautomer._fx.dialects import Dialect
from tautomer._fx.module import copy_module, dialect_of, optimize_module
from tautomer._fx.reader import Inputs
from tautomer._fx.sizes import check_names, typical_sizes
from tautomer._optimizer import Optimizer
from tautomer._report import Report

_STATE = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
_WRITES = (
    OutputKind.BUFFER_MUTATION,
    OutputKind.PARAMETER_MUTATION,
    OutputKind.GRADIENT_TO_PARAMETER,
)
# The quantizer and ExecuTorch keep constants in buffers with these names.
_GENERATED_BUFFERS = (
    "_frozen_param",
    "_lifted_tensor_constant",
    "_prop_tensor_constant",
    "_scale_",
    "_tensor_constant",
    "_zero_point_",
)


def _may_be_shared_state(spec: InputSpec, node: fx.Node) -> bool:
    """Whether another method could write to this input, though this one only reads it."""
    return (
        spec.kind == InputKind.BUFFER
        and not str(spec.target).startswith(_GENERATED_BUFFERS)
        and not all("batch_norm" in getattr(user.target, "__name__", "") for user in node.users)
    )


def _inputs(program: ExportedProgram, shares_buffers: bool) -> Inputs:
    signature = program.graph_signature
    written = {spec.target for spec in signature.output_specs if spec.kind in _WRITES}
    placeholders = program.graph.find_nodes(op="placeholder")
    data: dict[Any, object] = {**program.constants, **program.state_dict}
    pairs = list(zip(signature.input_specs, placeholders, strict=True))
    held = [(spec, node) for spec, node in pairs if spec.kind in _STATE]
    calls = (entry.signature for entry in program.module_call_graph if entry.signature)
    user_inputs = (node.name for spec, node in pairs if spec.kind == InputKind.USER_INPUT)
    return Inputs(
        state={node.name: data.get(spec.target) for spec, node in held},
        buffers=frozenset(node.name for spec, node in held if spec.kind == InputKind.BUFFER),
        variables=frozenset(
            node.name
            for spec, node in held
            if spec.target in written or (shares_buffers and _may_be_shared_state(spec, node))
        ),
        pinned=frozenset(each.name for call in calls for each in (*call.inputs, *call.outputs)),
        lift_before=next(user_inputs, ""),
        mutated=bool(signature.user_inputs_to_mutate),
    )


def _signature(program: ExportedProgram, graph: fx.Graph) -> ExportGraphSignature:
    """Returns the signature for `graph`, in which a placeholder of a new name is a constant."""
    old = program.graph_signature
    names = (node.name for node in program.graph.find_nodes(op="placeholder"))
    specs = dict(zip(names, old.input_specs, strict=True))
    inputs = [
        dataclasses.replace(spec, arg=copy.copy(spec.arg))
        if (spec := specs.get(node.name))
        else InputSpec(InputKind.CONSTANT_TENSOR, TensorArgument(node.name), node.name)
        for node in graph.nodes
        if node.op == "placeholder"
    ]
    outputs = [dataclasses.replace(spec, arg=copy.copy(spec.arg)) for spec in old.output_specs]
    results: Any = graph.output_node().args[0]
    for output, result in zip(outputs, results, strict=True):
        if isinstance(result, fx.Node):
            output.arg.name = result.name
    return ExportGraphSignature(inputs, outputs)


def _assemble(
    program: ExportedProgram, module: fx.GraphModule, constants: Mapping[str, Tensor]
) -> ExportedProgram:
    """Returns `program` with another module, and with the `constants` that it needs.

    The constructor would verify it, which in the edge dialect runs every node and takes longer
    than the optimization. ExecuTorch's pass manager, which verifies anyway, avoids it like this.
    """
    signature = _signature(program, module.graph)
    before, after = (
        {spec.target for spec in each.input_specs} for each in (program.graph_signature, signature)
    )
    folded = before - after
    result = copy.copy(program)
    result._graph_module = module
    result._graph_signature = signature
    result._state_dict = {k: v for k, v in program.state_dict.items() if k not in folded}
    result._constants = {k: v for k, v in program.constants.items() if k not in folded}
    result._constants.update(constants)
    result._range_constraints = dict(program.range_constraints)
    result._module_call_graph = copy.deepcopy(program.module_call_graph)
    return result


def copy_program(program: ExportedProgram) -> ExportedProgram:
    """Returns a program with a graph of its own, which shares the weights."""
    return _assemble(program, copy_module(program.graph_module), {})


def with_graph_changed(program: ExportedProgram) -> ExportedProgram:
    """Returns it with the code and the signature that its graph has come to have."""
    program.graph_module.recompile()
    return _assemble(program, program.graph_module, {})


def optimize_program(
    program: ExportedProgram,
    optimizer: Optimizer,
    shares_buffers: bool = False,
    dialect: Dialect | None = None,
) -> tuple[ExportedProgram, Report]:
    """Returns a new program, or `program` itself if nothing is gained, and the report."""
    module = program.graph_module
    optimizer = optimizer.at(typical_sizes(program, optimizer.sizes))
    dialect = dialect or dialect_of(module, optimizer.lowering, program.verifier)
    optimized = optimize_module(module, optimizer, dialect, _inputs(program, shares_buffers))
    if optimized.module is not module:
        program = _assemble(program, optimized.module, optimized.constants)
    return program, optimized.report


def optimize_to_copy(
    program: ExportedProgram, optimizer: Optimizer
) -> tuple[ExportedProgram, Report]:
    """As `optimize_program`, but the result is verified, and never shares its graph."""
    check_names([program], optimizer.sizes)
    result, report = optimize_program(program, optimizer)
    with FAKE_TENSORS:
        if result is program:
            result = copy_program(program)
        result.validate()  # type: ignore[no-untyped-call]
    return result, report
