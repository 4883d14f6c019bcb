"""The optimizer's time and memory on deep and wide graphs of growing size."""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.optimizer import program, shapes
from bench.table import print_row

LAYERS, MAX_DECODER_SECONDS = 32, 1.0
MAX_SECONDS, MAX_GIGABYTES = 30.0, 2.0
# Near-linear: time may grow as this power of the number of nodes.
MAX_EXPONENT = 1.25


def _exponent(results: Sequence[program.Result]) -> float:
    small, large = results[0], results[-1]
    return math.log(large.seconds / small.seconds) / math.log(large.input_nodes / small.input_nodes)


def _print_result(name: str, result: program.Result) -> None:
    print_row(
        name,
        *(f"{count:,}" for count in (result.input_nodes, result.enodes)),
        f"{result.seconds:.2f}",
        f"{result.seconds / result.input_nodes * 1e6:.0f}",
        f"{result.process_memory / 1e6:,.0f}",
        f"{result.cost / result.input_cost:.2f}",
        "yes" if result.proven else "no",
    )


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    program.add_arguments(parser)
    parser.add_argument("--backend", default="xnnpack", help="a built-in profile")
    parser.add_argument("--shapes", nargs="+", choices=shapes.SHAPES, default=list(shapes.SHAPES))
    parser.add_argument("--sizes", nargs="+", type=int, default=shapes.SIZES, metavar="NODES")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one graph")
    parser.add_argument("--json", type=Path, help="write the measurements to this file")
    return parser.parse_args()


def main() -> int:
    arguments = _parse_arguments()
    failures: list[program.Failure] = []

    def measure(shape: Callable[[shapes.Text, int], None], *sizes: int) -> list[program.Result]:
        results: list[program.Result] = []
        try:
            for size in sizes:
                with tempfile.TemporaryDirectory() as folder:
                    graph = shapes.write(shape, size, Path(folder))
                    case = f"{arguments.backend}/exact"
                    results += program.run(
                        arguments.program, graph, case, timeout=arguments.timeout
                    )
                _print_result(shape.__name__, results[-1])
        except program.Failure as failure:
            failures.append(failure)
        return results

    print_row("Graph", "Nodes", "E-nodes", "Seconds", "µs per node", "MB", "Cost ratio", "Proven")
    print_row("---", *["--:"] * 6, "---")
    decoder = measure(shapes.decoder, LAYERS)
    sizes = sorted(set(arguments.sizes))
    series = [measure(shapes.SHAPES[name], *sizes) for name in arguments.shapes]
    results = [result for each in (decoder, *series) for result in each]
    program.record(results, arguments.json)

    print()
    for failure in failures:
        print(f"FAILED: {failure}")
    figures = {
        f"Seconds for {LAYERS} layers": ([each.seconds for each in decoder], MAX_DECODER_SECONDS),
        "Most seconds": ([each.seconds for each in results], MAX_SECONDS),
        "Most gigabytes": ([each.process_memory / 1e9 for each in results], MAX_GIGABYTES),
        "Largest exponent of growth in time": (
            [
                _exponent(each)
                for each in series
                if each and each[0].input_nodes < each[-1].input_nodes
            ],
            MAX_EXPONENT,
        ),
    }
    met = not failures
    for label, (values, limit) in figures.items():
        if values:
            met &= max(values) <= limit
            verdict = "met" if max(values) <= limit else "MISSED"
            print(f"{label}: {max(values):.2f} (target {limit:.2f}: {verdict})")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
