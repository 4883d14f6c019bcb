"""Writes swin.pt2 for `make demo`: torchvision's Swin Transformer, small and untrained."""

from pathlib import Path

import torch
from torchvision.models import SwinTransformer


def main() -> None:
    torch.manual_seed(0)
    model = SwinTransformer(
        patch_size=[4, 4],
        embed_dim=16,
        depths=[2, 1],
        num_heads=[2, 4],
        window_size=[4, 4],
        num_classes=10,
    ).eval()
    program = torch.export.export(model, (torch.randn(1, 3, 64, 64),)).run_decompositions()
    for node in program.graph.nodes:
        # These are most of the file's size, and name the exporting machine's folders.
        for key in ("stack_trace", "from_node", "nn_module_stack"):
            node.meta.pop(key, None)
    torch.export.save(program, Path(__file__).with_name("swin.pt2"))


if __name__ == "__main__":
    main()
