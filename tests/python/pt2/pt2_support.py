"""Takes programs through `.pt2` files and optimize-egraph, and compares them in PyTorch."""

import contextlib
import copy
import os
import subprocess
import tempfile
from pathlib import Path

import torch
from torch.utils._pytree import tree_flatten, tree_map_only

from bench.pt2 import command, forms
from bench.pt2.compare import Original

ROOT = Path(__file__).parents[3]
PROGRAM = Path(os.environ.get("TAUTOMER_BUILD_DIR", ROOT / "build/dev")) / "bin/optimize-egraph"
# The result of reading and writing alone is filed under this name.
UNOPTIMIZED = "unoptimized"

torch.set_num_threads(1)
quantized = torch.ops.quantized_decomposed


class Function(torch.nn.Module):
    """Calls `function` with the module's arguments, and with `buffers` by name."""

    def __init__(self, function, **buffers):
        super().__init__()
        self.function = function
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, *inputs):
        return self.function(*inputs, **dict(self.named_buffers(remove_duplicate=False)))


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(hash(shape) % 2**31))


def codes(*values):
    return torch.tensor(values, dtype=torch.int8)


def q(x, scale, zero_point=0, dtype=torch.int8, limits=None):
    limits = limits or (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return quantized.quantize_per_tensor(x, scale, zero_point, *limits, dtype)


def dq(x, scale, zero_point=0):
    limits = torch.iinfo(x.dtype)
    return quantized.dequantize_per_tensor(x, scale, zero_point, limits.min, limits.max, x.dtype)


def calls(program, *names):
    """The nodes that call an operator with one of `names`, or any operator."""
    nodes = [node for node in program.graph.nodes if hasattr(node.target, "_opname")]
    return [node for node in nodes if not names or node.target._opname in names]


def permutes(program):
    return calls(program, "permute", "transpose", "t")


def _redraw(example):
    if example.is_floating_point():
        return torch.empty_like(example).normal_()
    return torch.empty_like(example).copy_(example.flatten().roll(1).view(example.shape))


def restrided(x):
    """Copies of `x` with the axes reversed in memory, with the channels last, and with gaps."""
    axes = list(range(x.ndim))
    for order in (axes[::-1], axes[:1] + axes[2:] + axes[1:2]):
        yield torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)
    yield x.new_empty([2 * size + 1 for size in x.shape])[(slice(1, None, 2),) * x.ndim].copy_(x)


def on_unusual_calls(program, sensitive):
    """The program on those that it takes of: other strides, and one tensor for all that match."""
    args, kwargs = program.example_inputs
    leaves, structure = tree_flatten(args)
    is_tensor = [isinstance(leaf, torch.Tensor) for leaf in leaves]
    variants = [restrided(x) if t else [x] * 3 for x, t in zip(leaves, is_tensor, strict=True)]
    first = {}
    aliased = [
        first.setdefault((x.shape, x.dtype), x) if t else x
        for x, t in zip(leaves, is_tensor, strict=True)
    ]
    module, taken = program.module(), []
    state = [(tensor, tensor.clone()) for tensor in module.buffers()]
    for call in [*zip(*variants, strict=True), aliased]:
        with contextlib.suppress(RuntimeError):
            module(*copy.deepcopy(structure.unflatten(call)), **kwargs)
            taken.append((structure.unflatten(call), kwargs))
    for tensor, before in state:
        if not torch.equal(tensor, before):
            tensor.copy_(before)
    return Original(program, taken, sensitive)


def check_program(program, other_inputs=None, sensitive=False, backends=command.BACKENDS):
    """Checks `program`, merely rewritten and optimized for each back end. Returns those by name."""
    torch.manual_seed(1)
    others = other_inputs or [tree_map_only(torch.Tensor, _redraw, program.example_inputs[0])]
    inputs = [program.example_inputs, *((args, program.example_inputs[1]) for args in others)]
    results, by_content = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.pt2"), Path(folder, "out.pt2")
        torch.export.save(program, source)
        original = Original(program, inputs, sensitive)
        assert sensitive or original.depends_on_inputs()
        unusual = on_unusual_calls(program, sensitive)
        for backend in (UNOPTIMIZED, *backends):
            try:
                if backend == UNOPTIMIZED:
                    subprocess.run(
                        [PROGRAM, source, "-o", result, "--no-optimize", "-q"], check=True
                    )
                else:
                    report = command.optimize(PROGRAM, source, result, "-b", backend).report
                    assert report["cost_after"] <= report["cost_before"]
                if (content := result.read_bytes()) not in by_content:
                    by_content[content], _ = original.check(result)
                    unusual.check_values(by_content[content])
            except Exception as error:
                raise AssertionError(f"{backend}: {error}") from error
            results[backend] = by_content[content]
    return results


def check(model, *inputs, form="aten", dynamic=None, other_inputs=None, gives=None):
    """Exports a module or a function, and checks it. `dynamic` has the open axes of each input."""
    if not isinstance(model, torch.nn.Module):
        model = Function(model)
    if dynamic and isinstance(model, Function):
        dynamic = [tuple(dynamic)]
    results = check_program(forms.export(model, inputs, form, dynamic), other_inputs)
    if gives is not None:
        # The other results have been found equal to the original's, as this one has.
        got = results["portable"].module()(*inputs)
        torch.testing.assert_close(got, torch.as_tensor(gives))
    return results
