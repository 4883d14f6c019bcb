"""Has Vela price many ways to write a node, in one run."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tautomer.executorch._ethos_u import tosa, vela
from tautomer.executorch._ethos_u.builder import Builder
from tautomer.executorch._ethos_u.tosa import Program, Tensor

_Key = TypeVar("_Key", bound=Hashable)

# One probe that Vela refuses spoils its run. So many more runs are spent on finding those.
_MOST_RETRIES = 12
_NAME = re.compile(r"probe(\d+)_")


@dataclass(frozen=True)
class Probe:
    spelling: Callable[..., Tensor]
    """Takes a builder and the operands."""
    operands: Sequence[Tensor]


def _program(probes: Sequence[Probe]) -> Program:
    program = Program([], [], [])
    for number, probe in enumerate(probes):
        builder = Builder()
        operands = [Tensor(each.dtype, each.shape, each.data) for each in probe.operands]
        program.inputs += (each for each in operands if each.data is None)
        program.outputs.append(probe.spelling(builder, *operands))
        for index, operator in enumerate(builder.operators):
            operator.output.name = f"probe{number}_{index}"
        program.operators += builder.operators
    return program


def _cycles(probes: Sequence[Probe], flags: Sequence[str]) -> list[float]:
    """The layers that Vela adds have no names. They run before the one that they serve."""
    cycles, unnamed = dict[int, float](), 0
    # The default allocator searches for minutes among so many inputs, and changes no time.
    flags = [*flags, "--tensor-allocator=LinearAlloc"]
    for layer in vela.estimate(tosa.serialize(_program(probes)), flags).layers:
        unnamed += layer.cycles
        if found := _NAME.search(layer.name):
            cycles[int(found[1])], unnamed = cycles.get(int(found[1]), 0) + unnamed, 0
    return [cycles.get(number, math.inf) for number in range(len(probes))]


def price(probes: Mapping[_Key, Probe], flags: Sequence[str]) -> dict[_Key, float]:
    """Returns the cycles of each alone, or infinity if Vela does not take it."""
    cycles = dict.fromkeys(probes, math.inf)
    pending = [list(probes)] if probes else []
    for _ in range(_MOST_RETRIES + 1):
        if not pending:
            break
        keys = pending.pop(0)
        try:
            cycles.update(zip(keys, _cycles([probes[key] for key in keys], flags), strict=True))
        except vela.VelaError:
            half = len(keys) // 2
            pending += [keys[:half], keys[half:]] if half else []
    return cycles
