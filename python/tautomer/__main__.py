"""`python -m tautomer compare MODEL`."""

from __future__ import annotations

import argparse
import logging
import sys
import warnings
from typing import Any

import numpy as np

from tautomer._compare import compare
from tautomer._report import Report

_DEAREST = 8


def _size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"needs a name and a size, as in tokens.1=128, got {text}")
    return name, int(size)


def _inputs(path: str, for_onnx: bool) -> Any:
    arrays = np.load(path)
    if isinstance(arrays, np.ndarray):
        raise ValueError(f"{path}: expected an .npz file, as numpy.savez writes it")
    if for_onnx:
        return dict(arrays)
    import torch

    return [torch.from_numpy(array) for array in arrays.values()]


def _time_left(report: Report) -> str:
    """Returns the dearest operators of the result, with why the first device leaves any of them."""
    reasons = {node.op: node.reason for node in report.unsupported}
    dearest = sorted(report.after.items(), key=lambda item: -item[1].cost)[:_DEAREST]
    rows = (
        f"{each.cost / report.cost_after:>5.0%} {each.count:>5} {op:<24}{reasons.get(op, '')}"
        for op, each in dearest
        if each.cost > 0
    )
    title = f"Where the time goes, by the {report.backend} profile:"
    return "\n".join([title, *map(str.rstrip, rows)])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tautomer")
    command = parser.add_subparsers(required=True).add_parser(
        "compare",
        help="run a model with and without Tautomer",
        epilog="The exit status is 1 if the answers differ, and 2 for an error.",
    )
    command.add_argument(
        "model", help="a .pt2 file for ExecuTorch, or an .onnx file for ONNX Runtime"
    )
    command.add_argument(
        "--inputs", metavar="FILE", help="an .npz file: in order, or for ONNX by name"
    )
    command.add_argument("--backend", metavar="PROFILE", help="in place of xnnpack or onnxruntime")
    command.add_argument("--threads", type=int, default=1, metavar="N")
    command.add_argument("--seconds", type=float, default=2, help="for how long to time them")
    command.add_argument(
        "--size",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="a typical dynamic size",
    )
    command.add_argument(
        "--exact", action="store_true", help="apply no rule that rounds in another way"
    )
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    try:
        comparison = compare(
            given.model,
            given.inputs and _inputs(given.inputs, given.model.lower().endswith(".onnx")),
            backend=given.backend,
            threads=given.threads,
            seconds=given.seconds,
            progress=lambda step: print(f"{step}...", file=sys.stderr, flush=True),
            sizes=dict(given.size),
            exact=given.exact,
        )
    except Exception as error:  # The frameworks have no common class, and status 1 has its meaning.
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"\n{comparison}\n\n{_time_left(comparison.reports[0])}")
    return 0 if comparison.same_answers else 1


if __name__ == "__main__":
    sys.exit(main())
