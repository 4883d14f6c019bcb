"""Optimizes one partition, as the TOSA program that Arm's passes have made of it."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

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

_Candidate = tuple[vela.Estimate, bytes]


def _fastest(writer: Writer, flags: Sequence[str], stock: vela.Estimate) -> _Candidate | None:
    """Gives up as few fast spellings as it must, to beat the stock program in no more memory."""
    cycles, tried = prices.price(writer.probes(), flags), set()
    for count in range(len(_CHOICES) + 1):
        better: list[_Candidate] = []
        for plain in itertools.combinations(_CHOICES, count):
            flatbuffer = tosa.serialize(writer.program(cycles, plain))
            if flatbuffer in tried:
                continue
            tried.add(flatbuffer)
            try:
                estimate = vela.estimate(flatbuffer, flags)
            except vela.VelaError:
                continue
            if estimate.cycles < stock.cycles and estimate.sram <= stock.sram:
                better.append((estimate, flatbuffer))
        if better:
            return min(better, key=lambda candidate: candidate[0].cycles)
    return None


def optimize(
    flatbuffer: bytes, optimizer: Optimizer, flags: Sequence[str] | None
) -> tuple[bytes, Report]:
    """With Vela's `flags`, Vela judges the result, and `flatbuffer` stays unless it is beaten."""
    reader = Reader(tabulated(with_adjacent_kernels(tosa.parse(flatbuffer))))
    graph, report = optimizer(reader.graph)
    if flags is None:
        changed = _report.changed(report)
        return tosa.serialize(Writer(graph, reader).program()) if changed else flatbuffer, report
    stock = vela.estimate(flatbuffer, flags)
    found = _fastest(Writer(graph, reader), flags, stock)
    if found is None and _report.changed(report):  # The layouts may be what takes the memory.
        graph, report = optimizer.idle()(reader.graph)
        found = _fastest(Writer(graph, reader), flags, stock)
    ours, flatbuffer = found or (stock, flatbuffer)
    estimate = Estimate(stock.cycles, ours.cycles, stock.sram, ours.sram)
    return flatbuffer, dataclasses.replace(report, estimate=estimate)
