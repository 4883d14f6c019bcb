"""Optimizes one partition, as the TOSA program that Arm's passes have made of it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tautomer import _report
from tautomer._optimizer import Optimizer
from tautomer._report import Estimate, Report
from tautomer.executorch._ethos_u import prices, tosa, vela
from tautomer.executorch._ethos_u.adjacent import with_adjacent_kernels
from tautomer.executorch._ethos_u.reader import Reader
from tautomer.executorch._ethos_u.tables import tabulated
from tautomer.executorch._ethos_u.writer import Writer

# The operators whose fastest spellings may need more memory than their plainest.
_CHOICES = ("sum", "amax", "permute")


@dataclass(frozen=True)
class _Candidate:
    flatbuffer: bytes
    estimate: vela.Estimate
    report: Report


def _candidates(reader: Reader, optimizer: Optimizer, flags: Sequence[str]) -> Iterator[_Candidate]:
    """Gives those that Vela takes. Each gives up more than the last: spellings, then layouts."""
    tried = set()
    for each in (optimizer, optimizer.idle()):
        graph, report = each(reader.graph)
        writer = Writer(graph, reader)
        cycles = prices.price(writer.probes(), flags)
        for count in range(len(_CHOICES) + 1):
            for plain in itertools.combinations(_CHOICES, count):
                if (flatbuffer := tosa.serialize(writer.program(cycles, plain))) in tried:
                    continue
                tried.add(flatbuffer)
                with contextlib.suppress(vela.VelaError):
                    yield _Candidate(flatbuffer, vela.estimate(flatbuffer, flags), report)


def _transposes(program: tosa.Program) -> int:
    return sum(each.kind == "TRANSPOSE" for each in program.operators)


def optimize(
    flatbuffer: bytes, optimizer: Optimizer, flags: Sequence[str] | None
) -> tuple[bytes, Report]:
    """With Vela's `flags`, the result has fewer cycles in no more SRAM, or else is `flatbuffer`."""
    given = tosa.parse(flatbuffer)
    transposes = _transposes(given)
    reader = Reader(tabulated(with_adjacent_kernels(given)))
    if flags is None:
        graph, report = optimizer(reader.graph)
        program = Writer(graph, reader).program()
        # With no compiler to ask, more but smaller transposes are not known to be a gain.
        if _report.changed(report) and _transposes(program) <= transposes:
            return tosa.serialize(program), report
        return flatbuffer, optimizer.idle()(reader.graph)[1]
    try:
        stock = vela.estimate(flatbuffer, flags)
    except vela.VelaError:  # It may well take what comes of it.
        if (first := next(_candidates(reader, optimizer, flags), None)) is None:
            raise
        return first.flatbuffer, first.report
    best = _Candidate(flatbuffer, stock, optimizer.idle()(reader.graph)[1])
    for number, candidate in enumerate(_candidates(reader, optimizer, flags)):
        faster = candidate.estimate.cycles < stock.cycles
        if faster and candidate.estimate.sram <= stock.sram:
            best = candidate
        if best is candidate or (number == 0 and not faster):
            break
    ours = best.estimate
    estimate = Estimate(stock.cycles, ours.cycles, stock.sram, ours.sram)
    return best.flatbuffer, dataclasses.replace(best.report, estimate=estimate)
