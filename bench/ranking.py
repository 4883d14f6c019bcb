"""How often the profiles rank two equivalent programs as the clock does.

The programs are lowerings of the benchmark models, none of which the rates were fitted on.
"""

from __future__ import annotations

import itertools
import json
import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from bench import latency, zoo
from bench.lowering import harness, xnnpack
from bench.table import print_row
from tautomer._calibrate import lowered
from tautomer._optimizer import Optimizer
from tautomer.executorch import _runtime as runtime

TARGET = 0.90

# The profile to optimize with before partitioning, and the one for inside the delegates. The
# programs for another back end's costs are there to include some that are worse than the stock.
_VARIANTS: dict[str, list[tuple[str | None, str | None]]] = {
    "xnnpack": [(None, None), ("xnnpack", None), (None, "xnnpack"), ("xnnpack", "xnnpack")],
    "portable": [(None, None), ("portable", None), ("cadence", None)],
}


@dataclass(frozen=True)
class Program:
    cost: float
    timing: runtime.Timing


def measure(name: str, backend: str, precision: str) -> list[Program]:
    """Prices and times each distinct lowering of the model."""
    exported = xnnpack.export(name, precision)
    variants = (lowered.lower(exported, backend, *each) for each in _VARIANTS[backend])
    distinct = {each.pte: each for each in variants if runtime.loads(each.pte)}
    inside, outside = Optimizer("xnnpack", {}).idle(), Optimizer("portable", {}).idle()
    costs = (
        sum(totals.cost for totals in (*each.inside(inside), *each.outside(outside)))
        for each in distinct.values()
    )
    return list(map(Program, costs, runtime.time_interleaved(list(distinct), zoo.inputs(name))))


def verdicts(programs: Sequence[Program]) -> list[bool]:
    """Returns, for each pair that differs by more than the noise, whether it is ranked right."""
    pairs = ((a.cost - b.cost, a.timing / b.timing) for a, b in itertools.combinations(programs, 2))
    return [gap * (ratio.median - 1) > 0 for gap, ratio in pairs if ratio.differs_from_one]


def main() -> int:
    parser = harness.parser(__doc__)
    settings = list(latency.SETTINGS)
    parser.add_argument("--settings", nargs="+", choices=settings, default=settings)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    every, records = [], []
    print_row("Model", "Back end", "Programs", "Pairs beyond the noise", "Ranked right")
    print_row("---", "---", *["--:"] * 3)
    for setting, name in itertools.product(arguments.settings, arguments.models):
        programs = measure(name, *latency.SETTINGS[setting])
        right = verdicts(programs)
        print_row(name, setting, *map(str, (len(programs), len(right), sum(right))))
        every += right
        measured = [{"cost": each.cost, "seconds": each.timing.samples} for each in programs]
        records.append(
            {"model": name, "setting": setting, "programs": measured, "ranked_right": right}
        )
        if arguments.json:
            arguments.json.write_text(json.dumps(records, indent=1))
    print(f"\nRanked right: {sum(every)} of {len(every)} (target: {TARGET:.0%})")
    return 0 if sum(every) >= TARGET * len(every) else 1


if __name__ == "__main__":
    sys.exit(main())
