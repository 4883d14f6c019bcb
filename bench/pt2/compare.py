"""Checks in PyTorch that one `.pt2` file can stand in for another."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # Registers the operators of quantized programs.
from torch import Tensor, fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils._pytree import tree_leaves, tree_map_only

TOLERANCE = 1e-5
"""Floats agree to this share of the largest value. Everything else agrees exactly."""


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _long_axes(tensor: Tensor) -> list[int]:
    return [axis for axis, size in enumerate(tensor.shape) if size > 1 and tensor.numel() > 0]


def _dim_order(tensor: Tensor) -> list[int]:
    axes = (axis for axis in _long_axes(tensor) if tensor.stride(axis) > 0)
    return sorted(axes, key=tensor.stride, reverse=True)


class _Interpreter(fx.Interpreter):
    """Notes each node whose recorded type or strides are not those of its result."""

    def __init__(self, module: fx.GraphModule, untrue: list[str]) -> None:
        super().__init__(module)
        self.untrue = untrue
        self.sizes: dict[Any, Any] = {}

    def _is(self, recorded: Any, actual: int) -> bool:
        if not isinstance(recorded, torch.SymInt):
            return bool(recorded == actual)
        expression = recorded.node.expr
        if expression not in self.sizes:
            known = expression.subs(self.sizes)
            self.sizes[expression] = int(known) if known.is_number else actual
        return bool(self.sizes[expression] == actual)

    def run_node(self, node: fx.Node) -> Any:
        result = super().run_node(node)
        if node.op not in ("placeholder", "call_function"):
            return result
        for told, real in zip(_tensors(node.meta.get("val")), _tensors(result), strict=False):
            if not (
                (told.dtype, told.ndim) == (real.dtype, real.ndim)
                and all(map(self._is, told.shape, real.shape))
                and all(self._is(told.stride(i), real.stride(i)) for i in _long_axes(real))
            ):
                self.untrue.append(
                    f"{node.name} is recorded as {told.dtype} {told.shape} {told.stride()}, "
                    f"and is {real.dtype} {real.shape} {real.stride()}"
                )
        return result


class _WideInterpreter(fx.Interpreter):
    """Does float32 arithmetic in float64 and rounds once, so the order of a sum hardly matters."""

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = super().call_function(target, args, kwargs)
        schema = getattr(target, "_schema", None)
        if (
            schema is None
            or not schema.name.startswith("aten::")
            or any(argument.alias_info for argument in schema.arguments)
            or torch.Tag.nondeterministic_seeded in target.tags
            or {tensor.dtype for tensor in _tensors(result)[:1]} != {torch.float32}
        ):
            return result
        wide = tree_map_only(Tensor, lambda t: t.double() if t.is_floating_point() else t, args)
        for narrow, exact in zip(_tensors(result), _tensors(target(*wide, **kwargs)), strict=True):
            narrow.copy_(exact)
        return result


@dataclass
class _Run:
    """What a caller can see of successive calls of a program."""

    outputs: list[list[Any]] = field(default_factory=list)
    arguments: list[list[Any]] = field(default_factory=list)
    buffers: dict[str, Tensor] = field(default_factory=dict)
    # By output: whether it shares memory with an argument or an earlier output.
    shared: list[bool] = field(default_factory=list)
    dim_orders: list[list[int]] = field(default_factory=list)
    untrue: list[str] = field(default_factory=list)


def _run(program: ExportedProgram, inputs: Sequence[Any], wide: bool = False) -> _Run:
    module: Any = program.module()
    state = [*module.parameters(), *module.buffers()]
    saved = [tensor.detach().clone() for tensor in state]
    run = _Run()
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for args, kwargs in copy.deepcopy(inputs):
            interpreter = _WideInterpreter(module) if wide else _Interpreter(module, run.untrue)
            outputs = tree_leaves(interpreter.run(*args, *kwargs.values()))
            seen = {tensor.untyped_storage().data_ptr() for tensor in _tensors((args, kwargs))}
            for tensor in _tensors(outputs):
                memory = tensor.untyped_storage().data_ptr()
                run.shared.append(memory in seen and tensor.numel() > 0)
                run.dim_orders.append(_dim_order(tensor))
                seen.add(memory)
            run.outputs.append(tree_map_only(Tensor, torch.clone, outputs))
            run.arguments.append(tree_leaves((args, kwargs)))
        buffers = module.named_buffers(remove_duplicate=False)
        run.buffers = {name: tensor.clone() for name, tensor in buffers}
        for tensor, before in zip(state, saved, strict=True):
            if not torch.equal(tensor, before):
                tensor.copy_(before)
    return run


def _pairs(want: _Run, got: _Run) -> Iterator[tuple[str, Any, Any]]:
    calls = {"output": (want.outputs, got.outputs), "argument": (want.arguments, got.arguments)}
    for kind, both in calls.items():
        for call, values in enumerate(zip(*both, strict=True)):
            for index, (a, b) in enumerate(zip(*values, strict=True)):
                yield f"{kind} {index} of call {call}", a, b
    for name, buffer in got.buffers.items():
        yield f"buffer {name}", want.buffers[name], buffer


def _difference(want: _Run, got: _Run) -> str | None:
    for label, a, b in _pairs(want, got):
        if not isinstance(a, Tensor):
            if a != b:
                return f"{label} is {b}, not {a}"
            continue
        bound = 0.0
        if a.is_floating_point() and a.numel() > 0 and a.itemsize > 1:
            share = max(TOLERANCE, 2 * torch.finfo(a.dtype).eps)
            bound = share * float(a.double().nan_to_num(0, 0, 0).abs().max())
        try:
            torch.testing.assert_close(b, a, rtol=0, atol=bound, equal_nan=True)
        except AssertionError as error:
            return f"{label}: {error}"
    return None


def _interface(program: ExportedProgram) -> Any:
    signature = program.graph_signature
    return (
        [spec.arg for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT],
        [(spec.kind, spec.target) for spec in signature.output_specs],
        program.call_spec,
    )


class Original:
    """A program, and what it does on `inputs`: pairs of positional and keyword arguments.

    Kernels sum in an order that depends on strides. A program is `sensitive` if it can magnify the
    last bit of a sum, as any does that quantizes. It may then agree only with exact sums.
    """

    def __init__(
        self, program: ExportedProgram, inputs: Sequence[Any], sensitive: bool = False
    ) -> None:
        self.program = program
        self.inputs = inputs
        self.sensitive = sensitive or any(".quantize" in str(n.target) for n in program.graph.nodes)
        self._plain = _run(program, inputs)

    @cached_property
    def _wide(self) -> _Run:
        return _run(self.program, self.inputs, wide=True)

    @property
    def outputs(self) -> list[list[Any]]:
        """The flattened outputs of each call."""
        return self._plain.outputs

    def depends_on_inputs(self) -> bool:
        """Whether the first two calls differ. If not, that another program agrees shows little."""
        first, second = (_tensors(outputs) for outputs in self.outputs[:2])
        return not all(map(torch.equal, first, second))

    def check_values(self, program: ExportedProgram) -> tuple[_Run, bool]:
        """Raises AssertionError unless `program` gives the same values, whatever their strides."""
        got = _run(program, self.inputs)
        difference = _difference(self._plain, got)
        widened = difference is not None and self.sensitive
        if widened:
            difference = _difference(self._wide, _run(program, self.inputs, wide=True))
        assert difference is None, difference
        return got, widened

    def check(self, path: Path) -> tuple[ExportedProgram, bool]:
        """Loads `path`, and raises AssertionError unless it does the same.

        Returns the program, and whether it took exact sums to agree.
        """
        program = torch.export.load(path)
        assert _interface(program) == _interface(self.program), "the signature has changed"
        want = self._plain
        got, widened = self.check_values(program)
        # Tracing misjudges some kernels' strides, and then there is nothing to hold ours to.
        if not want.untrue:
            assert not got.untrue, got.untrue[0]
            for before, after in zip(want.dim_orders, got.dim_orders, strict=True):
                common = set(before) & set(after)
                same = [a for a in before if a in common] == [a for a in after if a in common]
                assert same, f"an output's dim order is {after}, not {before}"
            for before_shared, after_shared in zip(want.shared, got.shared, strict=True):
                assert before_shared or not after_shared, "an output has lost its own memory"
        return program, widened
