"""Groups TOSA's operators into what the NPU runs as one, from codes to codes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from tautomer.executorch._ethos_u import elementwise
from tautomer.executorch._ethos_u.tosa import Dataflow, Operator, Program, Tensor

_PRODUCTS = ("CONV2D", "DEPTHWISE_CONV2D", "MATMUL")
_ACTIVATIONS = ("CLAMP", "TABLE")
_MOST_DEPTH = 8


@dataclass(eq=False)
class Kernel:
    """`before`, `core` and `after` run in this order. Only the core is not elementwise."""

    operands: list[Tensor]
    before: list[Operator] = field(default_factory=list)
    core: list[Operator] = field(default_factory=list)
    after: list[Operator] = field(default_factory=list)

    @property
    def operators(self) -> list[Operator]:
        return self.before + self.core + self.after

    @property
    def result(self) -> Tensor:
        return self.operators[-1].output

    def identity(self) -> Hashable:
        """Is equal for kernels that compute the same function of their operands."""
        places = [*self.operands, *(each.output for each in self.operators)]

        def describe(tensor: Tensor) -> Hashable:
            known = tensor in places
            return tensor.dtype, places.index(tensor) if known else tensor.values.tobytes()

        return tuple(
            (each.kind, repr(each.attributes), each.output.dtype, *map(describe, each.inputs))
            for each in self.operators
        )


def _is_number(tensor: Tensor) -> bool:
    return tensor.data is not None and math.prod(tensor.shape) == 1


class _Grouper:
    def __init__(self, program: Program) -> None:
        self._flow = Dataflow(program)

    def _private_maker(self, tensor: Tensor) -> Operator | None:
        return self._flow.makers.get(tensor) if self._flow.sole_reader(tensor) else None

    def _widening(self, tensor: Tensor) -> Operator | None:
        """Vela takes such a rescale into its reader only if each reader has its own."""
        maker = self._flow.makers.get(tensor)
        if maker and maker.kind == "RESCALE" and elementwise.operands(maker):
            return maker if maker.inputs[0].dtype != tensor.dtype == "INT32" else None
        return None

    def _inline(self, operator: Operator, kernel: Kernel, depth: int) -> Tensor:
        """Adds a copy of `operator` to the kernel, after those that give its wide operands."""
        operands = []
        for tensor in elementwise.operands(operator):
            maker = self._widening(tensor)
            if maker is None and depth < _MOST_DEPTH:
                takes = tensor.dtype == "INT32" or (depth == 0 and operator.kind in _ACTIVATIONS)
                maker = self._private_maker(tensor) if takes else None
            if maker and elementwise.operands(maker):
                tensor = self._inline(maker, kernel, depth + 1)
            elif not _is_number(tensor) and tensor not in kernel.operands:
                kernel.operands.append(tensor)
            operands.append(tensor)
        output = dataclasses.replace(operator.output) if depth else operator.output
        inputs = operands + operator.inputs[len(operands) :]
        kernel.after.append(dataclasses.replace(operator, inputs=inputs, output=output))
        return output

    def _around_core(self, last: Operator) -> Kernel | None:
        """Matches a product or sums, a rescale and an optional activation that end in `last`."""
        after = [last]
        if last.kind in _ACTIVATIONS and elementwise.operands(last):
            after[:0] = filter(None, [self._private_maker(last.inputs[0])])
        rescale = after[0]
        if rescale.kind != "RESCALE" or any(each.data is None for each in rescale.inputs[1:]):
            return None
        core = self._private_maker(rescale.inputs[0])
        if core is None or (rescale.attributes["per_channel"] and "CONV" not in core.kind):
            return None
        if core.kind in _PRODUCTS:
            count = 2 if core.kind == "MATMUL" else 1
            constant = all(each.data is not None for each in core.inputs[count:])
            return Kernel(core.inputs[:count], [], [core], after) if constant else None
        sums: list[Operator] = []
        while core is not None and core.kind == "REDUCE_SUM":
            sums.insert(0, core)
            core = self._private_maker(core.inputs[0])
        widening = self._widening(sums[0].inputs[0]) if sums else None
        if widening is None or widening.output.shape == last.output.shape:
            return None
        return Kernel(widening.inputs[:1], [widening], sums, after)

    def ending_in(self, last: Operator) -> Kernel:
        if kernel := self._around_core(last):
            return kernel
        kernel = Kernel([])
        if elementwise.operands(last):
            self._inline(last, kernel, 0)
        if kernel.operands and all(x.shape for x in kernel.operands):
            return kernel
        return Kernel([each for each in last.inputs if each.data is None], [], [last])


def kernels(program: Program) -> Iterator[Kernel]:
    """Gives them in an order in which they can run."""
    grouper, needed, found = _Grouper(program), set(program.outputs), []
    for operator in reversed(program.operators):
        if operator.output in needed:
            found.append(grouper.ending_in(operator))
            needed.update(found[-1].operands)
    return reversed(found)
