"""`python -m tautomer compare` and `calibrate`."""

from __future__ import annotations

import argparse
import difflib
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tautomer._compare import compare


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


def _compare(given: argparse.Namespace) -> int:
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
    print(f"\n{comparison}\n\n{comparison.explanation()}", end="")
    return 0 if comparison.same_answers else 1


def _calibrate(given: argparse.Namespace) -> int:
    if bool(given.output) == bool(given.write) or (given.write and given.read):
        raise ValueError("give either -o FILE for the profile, or --write FOLDER for the probes")
    from tautomer._calibrate import command

    return command.run(given)


def _add_compare(command: argparse.ArgumentParser) -> None:
    command.set_defaults(run=_compare)
    command.epilog = "The exit status is 1 if the answers differ, and 2 for an error."
    add = command.add_argument
    add("model", help="a .pt2 file for ExecuTorch, or an .onnx file for ONNX Runtime")
    add("--inputs", metavar="FILE", help="an .npz file: in order, or for ONNX by name")
    add("--backend", metavar="PROFILE", help="in place of xnnpack or onnxruntime")
    add("--threads", type=int, default=1, metavar="N")
    add("--seconds", type=float, default=2, help="for how long to time them")
    add("--size", type=_size, action="append", default=[], metavar="NAME=N", help="a typical size")
    add("--exact", action="store_true", help="apply no rule that rounds in another way")


def _add_calibrate(command: argparse.ArgumentParser) -> None:
    command.set_defaults(run=_calibrate)
    add = command.add_argument
    add("backend", help="portable, xnnpack, or an NPU such as ethos-u85-256")
    add("-o", "--output", type=Path, metavar="FILE", help="the fitted profile")
    add("--profile", type=Path, metavar="FILE", help="start from this, not the built-in profile")
    add("--host", type=Path, metavar="FILE", help="for xnnpack: a fitted portable profile")
    add("--write", type=Path, metavar="FOLDER", help="only write .pte files, to run on a device")
    add("--read", type=Path, metavar="FOLDER", help="fit to the ETDump files of those")
    for flag in ("--config", "--system-config", "--memory-mode"):
        add(flag, metavar="NAME", help="as for Vela")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tautomer")
    commands = parser.add_subparsers(required=True, dest="command")
    _add_compare(commands.add_parser("compare", help="run a model with and without Tautomer"))
    _add_calibrate(commands.add_parser("calibrate", help="fit a profile to a machine or an NPU"))
    given, rest = parser.parse_known_args()
    if rest:
        command = commands.choices[given.command]
        near = difflib.get_close_matches(rest[0].partition("=")[0], command._option_string_actions)
        command.error(f"unknown argument {rest[0]}{f'; did you mean {near[0]}?' if near else ''}")
    return given


def main() -> int:
    given = _parse()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    try:
        return int(given.run(given))
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        print(f"error: {error}; the README names the extras that bring it", file=sys.stderr)
    except Exception as error:  # The frameworks have no common class, and status 1 has its meaning.
        print(f"error: {error}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
