"""Compares Vela's estimates for int8 models, lowered to an Ethos-U with and without Tautomer."""

from __future__ import annotations

import contextlib
import functools
import io
import json
import logging
import statistics
import sys
import warnings
from dataclasses import asdict, dataclass
from typing import Any
from unittest import mock

import torch
from executorch import exir
from executorch.backends.arm.ethosu import EthosUCompileSpec

import tautomer.executorch
from bench import tracing, zoo
from bench.ethos_u import pipeline
from bench.lowering import harness
from bench.table import print_row
from tautomer.executorch._ethos_u import partition, vela

_LEAST_MEAN = 1.25


@dataclass(frozen=True)
class Side:
    cycles: int | None
    """None if Vela cannot compile it."""
    sram: int | None
    delegates: int
    cpu_operators: int


def _side(edge: Any, flatbuffers: list[bytes], spec: Any) -> Side:
    try:
        estimates = [vela.estimate(each, spec.compiler_flags) for each in flatbuffers]
    except vela.VelaError:
        return Side(None, None, len(flatbuffers), pipeline.cpu_operators(edge))
    cycles, sram = sum(each.cycles for each in estimates), max(each.sram for each in estimates)
    return Side(cycles, sram, len(flatbuffers), pipeline.cpu_operators(edge))


def measure(name: str, npu: str) -> tuple[Side, Side]:
    """Fails unless both give the same bits."""
    spec = EthosUCompileSpec(npu)
    examples = [zoo.inputs(name, seed) for seed in range(100, 104)]
    program = pipeline.quantize(zoo.build(name), examples, spec)
    originals: dict[bytes, bytes] = {}
    reports: list[tautomer.Report] = []

    def recorded(flatbuffer: bytes, *rest: Any, optimize: Any = partition.optimize) -> Any:
        result, report = optimize(flatbuffer, *rest)
        originals[result] = flatbuffer
        return result, report

    with pipeline.keeping_tosa(), mock.patch.object(partition, "optimize", recorded):
        function = tautomer.executorch.to_edge_transform_and_lower
        stock = ours = pipeline.lower(function, program, spec, reports=reports)
        # Arm's passes take minutes, and give the same partitions if nothing came before them.
        if len(reports) > len(originals) + 1:
            stock, originals = pipeline.lower(exir.to_edge_transform_and_lower, program, spec), {}
    harness.assert_same_outputs(
        lambda *inputs: pipeline.run(stock, inputs, originals),
        lambda *inputs: pipeline.run(ours, inputs, {}),
        [zoo.inputs(name, seed) for seed in range(2)],
    )
    before = [originals.get(each, each) for each in pipeline.delegates(stock)]
    return _side(stock, before, spec), _side(ours, pipeline.delegates(ours), spec)


def _is_worse(stock: Side, ours: Side) -> bool:
    pairs = zip(asdict(stock).values(), asdict(ours).values(), strict=True)
    return any(a is not None and (b is None or b > a) for a, b in pairs)


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--npu", default="ethos-u85-256")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    torch.set_num_threads(1)
    tracing.skip_repeated_work()
    tracing.skip_idle_retracing()

    print_row("Model", "Cycles", "SRAM, bytes", "Delegates", "Operators on the CPU", "Speed-up")
    print_row("---", *["--:"] * 5)
    rows, ratios, misses = [], [], []
    shown = functools.partial(map, lambda n: "fails" if n is None else f"{n:,}")
    for name in arguments.models:
        with contextlib.redirect_stdout(io.StringIO()):
            stock, ours = measure(name, arguments.npu)
        pairs = zip(asdict(stock).values(), asdict(ours).values(), strict=True)
        ratio = [stock.cycles / ours.cycles] if stock.cycles and ours.cycles else []
        print_row(name, *(" → ".join(shown(x)) for x in pairs), f"{ratio[0]:.2f}" if ratio else "-")
        rows.append({"model": name, "stock": asdict(stock), "ours": asdict(ours)})
        ratios += ratio
        misses += [name] * _is_worse(stock, ours)
    mean = statistics.geometric_mean(ratios or [1])
    misses += ["the mean"] * (mean < _LEAST_MEAN and len(rows) == len(zoo.NAMES))
    print(f"\nGeometric mean: {mean:.2f}. Missed: {', '.join(misses) or 'nothing'}")
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
