"""Writes the fuzzers' first inputs. Usage: make_seeds.py FOLDER PATH_OF_OPTIMIZE_EGRAPH"""

import io
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from torch import Tensor

ROOT = Path(__file__).parents[1]
Function = Callable[[Tensor, Tensor], Tensor]


def quantized(x: Tensor, w: Tensor) -> Tensor:
    ops = torch.ops.quantized_decomposed
    codes = ops.quantize_per_tensor(x.permute(0, 2, 3, 1), 0.1, 3, -128, 127, torch.int8)
    floats = ops.dequantize_per_tensor(codes, 0.1, 3, -128, 127, torch.int8)
    return F.linear(floats.relu().permute(0, 3, 1, 2), w)


# Each takes a [2, 4, 4, 4] input and a [4, 4] weight.
FUNCTIONS: list[Function] = [
    lambda x, w: F.max_pool2d(F.conv2d(x.permute(0, 3, 1, 2), w.view(4, 4, 1, 1), padding=1), 2),
    lambda x, w: (x.transpose(1, 2) @ x.mT).softmax(-1).reshape(-1, 4) @ w.T,
    lambda x, w: torch.cat(x.split([1, 3], 1)[::-1], 1)[:, 1:, ::2, 0].mean(1, True) + w[0, :2],
    lambda x, w: F.layer_norm(F.pad(x, [0, 0, 1, 2]).clamp(0, 6), [4], w[1]).unsqueeze(0),
    lambda x, w: F.prelu(F.interpolate(F.pixel_shuffle(x, 2), scale_factor=2), w[0, :1]),
    lambda x, w: (x.clone().mul_(2) + w[x.argmax(-1)].expand_as(x)).where(x > 0, 1.0),
    quantized,
]


class Model(torch.nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function
        self.weight = torch.nn.Parameter(torch.randn(4, 4))

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, self.weight)


def save(program: torch.export.ExportedProgram) -> bytes:
    for node in program.graph.nodes:
        for key in ("stack_trace", "from_node", "nn_module_stack", "torch_fn"):
            node.meta.pop(key, None)
    file = io.BytesIO()
    torch.export.save(program, file)
    return file.getvalue()


def entries_of(archive: bytes) -> bytes:
    """The form that pt2.cc reads."""
    with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
        return b"".join(f"\n@@{name}\n".encode() + zipped.read(name) for name in zipped.namelist())


def main() -> None:
    folder, tool = Path(sys.argv[1]), sys.argv[2]
    for reader in ("profile", "text", "pt2", "onnx"):
        (folder / reader).mkdir(parents=True, exist_ok=True)
    for profile in ROOT.glob("backends/*/profile.toml"):
        shutil.copy(profile, folder / "profile" / f"{profile.parent.name}.toml")
    shutil.copy(ROOT / "examples/channels_last.tg", folder / "text")
    for family in (ROOT / "tests/rewrites/cases").glob("*.tg"):
        for index, case in enumerate(family.read_text().split("\n## ")):
            (folder / "text" / f"{family.stem}.{index}.tg").write_text(f"# {case}")
    for index, function in enumerate(FUNCTIONS):
        shapes = [{0: torch.export.Dim.AUTO}] if index % 2 else None
        inputs = (torch.randn(2, 4, 4, 4),)
        program = torch.export.export(Model(function).eval(), inputs, dynamic_shapes=shapes)
        for name, form in [(f"{index}", program), (f"{index}.core", program.run_decompositions())]:
            archive = save(form)
            (folder / "pt2" / name).write_bytes(entries_of(archive))
            with tempfile.NamedTemporaryFile(suffix=".pt2") as file:
                Path(file.name).write_bytes(archive)
                text = folder / "text" / f"{name}.tg"
                subprocess.run([tool, file.name, "-o", text, "--no-optimize", "-q"], check=True)
        onnx = folder / "onnx" / f"{index}.onnx"
        torch.onnx.export(program, f=onnx, external_data=False, verbose=False)


if __name__ == "__main__":
    main()
