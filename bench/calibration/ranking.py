"""How often the profiles rank two equivalent programs as the clock does.

The programs are lowerings of the benchmark models, none of which the rates were fitted on.
"""

from __future__ import annotations

import itertools
import json
import logging
import sys

from bench import latency, runtime, zoo
from bench.calibration import lowered
from bench.lowering import harness, xnnpack
from bench.table import print_row

TARGET = 0.90

# The profile to optimize with before partitioning, and the one for inside the delegates. The
# programs for another back end's costs are there to include some that are worse than the stock.
_VARIANTS: dict[str, list[tuple[str | None, str | None]]] = {
    "xnnpack": [(None, None), ("xnnpack", None), (None, "xnnpack"), ("xnnpack", "xnnpack")],
    "portable": [(None, None), ("portable", None), ("xnnpack", None)],
}


def compare(name: str, backend: str, precision: str) -> list[bool]:
    """Returns, for each pair that differs by more than the noise, whether it is ranked right."""
    program = xnnpack.export(name, precision)
    variants = (lowered.lower(program, backend, *each) for each in _VARIANTS[backend])
    programs = list({each.pte: each for each in variants if runtime.loads(each.pte)}.values())
    inside, outside = lowered.pricer("xnnpack"), lowered.pricer("portable")
    costs = [
        sum(totals.cost for totals in (*each.inside(inside), *each.outside(outside)))
        for each in programs
    ]
    timings = runtime.time_interleaved([each.pte for each in programs], zoo.inputs(name))
    pairs = itertools.combinations(zip(costs, timings, strict=True), 2)
    ratios = ((a - b, time_a / time_b) for (a, time_a), (b, time_b) in pairs)
    return [gap * (ratio.median - 1) > 0 for gap, ratio in ratios if ratio.differs_from_one]


def main() -> int:
    parser = harness.parser(__doc__)
    settings = list(latency.SETTINGS)
    parser.add_argument("--settings", nargs="+", choices=settings, default=settings)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    verdicts, records = [], []
    print_row("Model", "Back end", "Pairs beyond the noise", "Ranked right")
    print_row("---", "---", "--:", "--:")
    for setting, name in itertools.product(arguments.settings, arguments.models):
        right = compare(name, *latency.SETTINGS[setting])
        print_row(name, setting, str(len(right)), str(sum(right)))
        verdicts += right
        records.append({"model": name, "setting": setting, "ranked_right": right})
        if arguments.json:
            arguments.json.write_text(json.dumps(records, indent=1))
    print(f"\nRanked right: {sum(verdicts)} of {len(verdicts)} (target: {TARGET:.0%})")
    return 0 if sum(verdicts) >= TARGET * len(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
