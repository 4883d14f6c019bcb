"""Optimizes `.pt2` files for each back end, and checks every result in PyTorch.

Without files, it exports the zoo's models to core ATen. The permute bytes are counted in the
loaded programs, for the first back end.
"""

from __future__ import annotations

import argparse
import hashlib
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram
from torch.utils._pytree import tree_map_only

from bench import zoo
from bench.lowering import overhead
from bench.lowering.harness import print_row
from bench.pt2 import command, forms
from bench.pt2.architectures import ARCHITECTURES
from bench.pt2.compare import Original

_ZOO = (
    *("bert", "conformer", "convnext", "fsrcnn", "llama"),
    *("mobilevit", "shufflenet", "swin", "vit", "whisper"),
)


def _export_zoo(folder: Path) -> Iterator[Path]:
    for name in _ZOO:
        path = folder / f"{name}.core.pt2"
        torch.export.save(forms.export(zoo.build(name), zoo.inputs(name), "core"), path)
        yield path


def _export_architectures(folder: Path, form: str, dynamic: bool) -> Iterator[Path]:
    for name, architecture in ARCHITECTURES.items():
        path = folder / f"{name}.{form}.pt2"
        axes = dict.fromkeys((0, 1) if architecture.takes_tokens else (0,), Dim.AUTO)
        inputs = (architecture.draw(batch=2 if dynamic else 1),)
        try:
            program = forms.export(architecture.build(), inputs, form, [axes] if dynamic else None)
        except Exception as error:
            print(f"PyTorch cannot export {path.name}: {type(error).__name__}", file=sys.stderr)
            continue
        torch.export.save(program, path)
        yield path


def _other_inputs(program: ExportedProgram) -> Any:
    """Returns new values for the example inputs, with every symbolic size one larger."""
    names = program.graph_signature.user_inputs
    recorded = (node.meta["val"] for node in program.graph.nodes if node.name in names)
    shapes = (value.shape for value in recorded if isinstance(value, Tensor))

    def draw(example: Tensor) -> Tensor:
        grown = (
            isinstance(size, torch.SymInt) and not size.node.expr.is_number for size in next(shapes)
        )
        shape = [size + more for size, more in zip(example.shape, grown, strict=True)]
        if example.is_floating_point():
            return torch.randn(shape, dtype=example.dtype)
        return example.flatten()[torch.randint(example.numel(), shape)]

    return tree_map_only(Tensor, draw, program.example_inputs)


def _check_file(program: Path, path: Path, backends: list[str], result: Path) -> Counter[str]:
    """Prints a row of the table, and returns its permute bytes."""
    torch.manual_seed(1)
    loaded = torch.export.load(path)
    original = Original(loaded, [loaded.example_inputs, _other_inputs(loaded)])
    assert original.depends_on_inputs(), "the outputs do not depend on the inputs"
    permutes = Counter(before=overhead.count(loaded)["permute"])
    cells, seconds, checked = [], [], {}
    for backend in backends:
        outcome = command.optimize(program, path, result, "--backend", backend)
        before, after = outcome.report["cost_before"], outcome.report["cost_after"]
        assert after <= before, f"{backend}: the cost rises from {before} to {after}"
        digest = hashlib.sha256(result.read_bytes()).digest()
        if digest not in checked:
            try:
                optimized, checked[digest] = original.check(result)
            except Exception as error:
                raise AssertionError(f"{backend}: {error}") from error
            permutes.setdefault("after", overhead.count(optimized)["permute"])
        again = command.optimize(program, result, result, "--backend", backend).report
        notes = {
            "not proven": not outcome.report["proven_optimal"],
            "exact sums": checked[digest],
            f"{again['cost_after'] / before:.3f} the second time": again["cost_after"]
            < after * (1 - 1e-9),
        }
        cells.append(", ".join([f"{after / before:.3f}", *filter(notes.get, notes)]))
        seconds.append(outcome.cpu_seconds)
    counts = (f"{permutes[when]:,}" for when in ("before", "after"))
    print_row(path.name, *counts, f"{seconds[0]:.2f}", *cells)
    return permutes


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.pt2", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--program", type=Path, default="build/release/bin/optimize-egraph")
    parser.add_argument("--backends", nargs="+", default=command.BACKENDS, metavar="NAME")
    parser.add_argument(
        "--architectures", choices=forms.FORMS, help="export many more models, in this form"
    )
    parser.add_argument("--dynamic", action="store_true", help="with open batch and length")
    options = parser.parse_args()

    torch.set_num_threads(1)
    costs = (f"Cost ratio, {backend}" for backend in options.backends)
    print_row("File", "Permute bytes", "With Tautomer", "CPU seconds", *costs)
    print_row("---", *["--:"] * (3 + len(options.backends)))
    permutes: Counter[str] = Counter()
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = options.files or _export_zoo(folder)
        if options.architectures:
            paths = _export_architectures(folder, options.architectures, options.dynamic)
        for path in paths:
            try:
                permutes += _check_file(options.program, path, options.backends, folder / "out.pt2")
            except (AssertionError, RuntimeError) as error:
                print_row(path.name, f"FAILED: {' '.join(str(error).split())[:500]}")
                failures += 1
    before, after = permutes["before"], permutes["after"]
    print(f"\nPermute bytes: {before:,} to {after:,} ({after / max(before, 1):.3f})")
    print(f"Files that failed: {failures}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
