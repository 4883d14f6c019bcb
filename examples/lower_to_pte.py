"""From an `nn.Module` to a `.pte` file for XNNPACK.

python examples/lower_to_pte.py model.pte
"""

import argparse
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.runtime import Runtime
from torch import nn

from tautomer import Report
from tautomer.executorch import to_edge_transform_and_lower


class Block(nn.Module):
    """Mixes a convolution, which PyTorch writes channels-first, with channels-last layers."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.mlp = nn.Sequential(
            nn.Linear(channels, 4 * channels), nn.GELU(), nn.Linear(4 * channels, channels)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.mlp(self.spatial(x).permute(0, 2, 3, 1))
        return x + y.permute(0, 3, 1, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, nargs="?", default=Path("model.pte"))
    output = parser.parse_args().output

    model = nn.Sequential(nn.Conv2d(3, 32, 4, stride=4), Block(32), Block(32)).eval()
    inputs = (torch.randn(1, 3, 64, 64),)

    # The import is the only change from a stock lowering. `reports` is optional.
    reports: list[Report] = []
    edge = to_edge_transform_and_lower(
        torch.export.export(model, inputs), partitioner=[XnnpackPartitioner()], reports=reports
    )
    output.write_bytes(edge.to_executorch().buffer)
    print(*reports, sep="\n")

    (result,) = Runtime.get().load_program(output).load_method("forward").execute(inputs)
    torch.testing.assert_close(result, model(*inputs), atol=1e-4, rtol=1e-4)
    print(f"Wrote {output}; on ExecuTorch's runtime it matches PyTorch.")


if __name__ == "__main__":
    main()
