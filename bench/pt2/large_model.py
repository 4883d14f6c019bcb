"""Measures the memory that it takes to optimize a `.pt2` with gigabytes of weights.

The model is a stack of linear layers in core ATen, where each weight is read through a permute.
Each then multiplies by a matrix between two permutes, which go once the matrix is transposed.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bench.pt2 import command, forms

_WIDTH = 4096
_MATRIX_BYTES = 4 * _WIDTH**2
_TARGET_BYTES = 500e6


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(_WIDTH, _WIDTH)
        self.gain = nn.Parameter(torch.rand(_WIDTH, _WIDTH))

    def forward(self, x: Tensor) -> Any:
        return (self.linear(x).t() * self.gain).t()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.pt2.large_model", description=__doc__)
    parser.add_argument("--program", type=Path, default="build/release/bin/optimize-egraph")
    parser.add_argument("--gigabytes", type=float, default=4.0)
    options = parser.parse_args()

    layers = max(1, round(options.gigabytes * 2**30 / (2 * _MATRIX_BYTES)))
    model = nn.Sequential(*(_Layer() for _ in range(layers)))
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.pt2"), Path(folder, "out.pt2")
        torch.export.save(forms.export(model, [torch.zeros(_WIDTH, _WIDTH)], "core"), source)
        last = model[-1].get_parameter("gain").t().contiguous()
        del model
        outcome = command.optimize(options.program, source, result)
        print(f"Input: {source.stat().st_size / 1e9:.2f} GB")
        constants = torch.export.load(result).constants.values()
        folded = [tensor for tensor in constants if isinstance(tensor, Tensor)]
        assert any(torch.equal(tensor, last) for tensor in folded), "a folded constant is wrong"
    beyond = outcome.peak_bytes - _MATRIX_BYTES
    print(f"Folded: {len(folded)} constants of {_MATRIX_BYTES / 1e6:.0f} MB")
    print(f"CPU time: {outcome.cpu_seconds:.1f} s")
    print(f"Peak memory: {outcome.peak_bytes / 1e6:.0f} MB")
    print(f"Beyond one constant: {beyond / 1e6:.0f} MB (target {_TARGET_BYTES / 1e6:.0f})")
    return 0 if beyond < _TARGET_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
