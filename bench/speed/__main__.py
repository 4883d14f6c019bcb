"""Times models on ExecuTorch's XNNPACK runtime, with and without Tautomer, beside ONNX Runtime."""

from __future__ import annotations

import argparse
import dataclasses
import json
import logging
import statistics
import sys
import warnings
from pathlib import Path

import torch

from bench import tracing, zoo
from bench.speed import architectures, pretrained
from bench.speed.measure import Result, Subject, measure, on_two_threads, products_per_second
from bench.table import print_row

_RECIPES = (
    {name: zoo.recipe(name) for name in zoo.NAMES} | architectures.WIDE | architectures.OTHERS
)
_GROUPS = {
    "wide": list(architectures.WIDE),
    "others": list(architectures.OTHERS),
    "small": list(zoo.NAMES),
    "pretrained": list(pretrained.MODELS),
}
_LEAST_MEAN_SPEEDUP = {"float": 1.8, "int8": 1.4}
_LEAST_MEAN_LEAD = 1.05
_MOST_GROWTH = 1.02
_MOST_ERROR = 4
_HEAP_NOISE = 4096  # Two measurements of one program differ by up to this many bytes.


def _subject(name: str, precision: str) -> Subject:
    if name in pretrained.MODELS:
        return pretrained.MODELS[name]()
    recipe = _RECIPES[name]
    if precision == "int8":
        recipe = architectures.QUANTIZABLE.get(name, recipe)
    return Subject(recipe.build(), [(recipe.draw(seed),) for seed in range(2)])


def _misses(result: Result, timed_lowering: bool) -> list[str]:
    stock, ours = result.stock, result.ours
    checks = {
        "is slower": any(each.differs_from_one and each.median < 1 for each in result.speedups),
        "gives other answers": stock.answers != ours.answers,
        "is less accurate": ours.error > _MOST_ERROR * stock.error,
        "has a larger arena": ours.arena > stock.arena,
        "needs more memory": ours.arena + ours.workspace
        > stock.arena + stock.workspace + _HEAP_NOISE,
        "has a larger file": ours.size > _MOST_GROWTH * stock.size and not result.grown,
        "takes longer to lower": timed_lowering and ours.lowering > stock.lowering,
    }
    return [f"{result.name} {what}" for what, missed in checks.items() if missed]


def _print_times(results: list[Result], rate: float) -> None:
    columns = ("Stock, ms", "Tautomer, ms", "ONNX Runtime, ms", "Products alone, ms", "Speed-up")
    print_row("Model", *columns, "On two threads")
    print_row("---", *["--:"] * 6)
    for each in results:
        times = [f"{timing.median * 1e3:.4g}" for timing in each.timings] + ["-"]
        speedups = [f"{speedup.median:.2f}" for speedup in each.speedups] + ["-"]
        print_row(each.name, *times[:3], f"{each.products / rate * 1e3:.4g}", *speedups[:2])


def _print_bytes(results: list[Result], timed_lowering: bool) -> None:
    columns = ("Delegates", "Arena, MB", "With the workspace, MB", "File, MB", "Error")
    print_row("Model", *columns, *["Lowering, s"] * timed_lowering)
    print_row("---", *["--:"] * (len(columns) + timed_lowering))
    for each in results:
        sides = (
            (
                str(side.delegates),
                *(f"{n / 1e6:.3g}" for n in (side.arena, side.arena + side.workspace, side.size)),
                f"{side.error:.1e}",
                *[f"{side.lowering:.0f}"] * timed_lowering,
            )
            for side in (each.stock, each.ours)
        )
        print_row(each.name, *(f"{a} → {b}" for a, b in zip(*sides, strict=True)))


def _means(results: list[Result], precision: str) -> list[str]:
    """Prints the geometric means over the wide models, and returns the targets that they miss."""
    wide = [each for each in results if each.name in architectures.WIDE]
    if len(wide) < len(architectures.WIDE):
        return []
    means = {
        "the stock lowering": ([each.speedups[0] for each in wide], _LEAST_MEAN_SPEEDUP[precision])
    }
    if all(len(each.timings) > 2 for each in wide):
        means["ONNX Runtime"] = [e.timings[2] / e.timings[1] for e in wide], _LEAST_MEAN_LEAD
    misses = []
    for peer, (ratios, target) in means.items():
        mean = statistics.geometric_mean(ratio.median for ratio in ratios)
        print(f"\nOver {peer}, in the geometric mean: {mean:.2f} (target: {target})")
        misses += [f"the mean over {peer}"] * (mean < target)
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        choices=[*_GROUPS, *_RECIPES, *pretrained.MODELS],
        default=["wide"],
        metavar="NAME",
        help=f"models, or the groups {', '.join(_GROUPS)}",
    )
    parser.add_argument("--precision", choices=_LEAST_MEAN_SPEEDUP, default="float")
    parser.add_argument(
        "--quick", action="store_true", help="time neither lowering nor ONNX Runtime"
    )
    parser.add_argument("--one-thread", action="store_true", help="for a machine that is busy")
    parser.add_argument("--json", type=Path, help="write the measurements to this file")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    torch.set_num_threads(1)
    if arguments.quick:
        tracing.skip_repeated_work()
        tracing.skip_idle_retracing()

    results = []
    for name in (name for given in arguments.models for name in _GROUPS.get(given, [given])):
        print(f"Measuring {name}", file=sys.stderr, flush=True)
        subject = _subject(name, arguments.precision)
        result, ptes = measure(name, subject, arguments.precision, with_onnx=not arguments.quick)
        if not arguments.one_thread:
            result.speedups.append(on_two_threads(ptes, subject.inputs[0]))
        results.append(result)
        if arguments.json:
            arguments.json.write_text(json.dumps(list(map(dataclasses.asdict, results)), indent=1))

    _print_times(results, products_per_second())
    misses = _means(results, arguments.precision)
    print()
    _print_bytes(results, not arguments.quick)
    for each in (each for each in results if each.ours.answers):
        print(f"\n{each.name} answers: {' / '.join(each.ours.answers)}")
    misses += [miss for each in results for miss in _misses(each, not arguments.quick)]
    print(f"\nMissed: {', '.join(misses) or 'nothing'}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
