"""Lowers a module to XNNPACK by every way into Tautomer, and checks it on the real runtime."""

import logging
import os
import pickle
import subprocess
import tempfile
import traceback
import warnings
from pathlib import Path

import executorch.kernels.quantized  # noqa: F401  The portable kernels for codes.
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch import nn
from torch.utils._pytree import tree_leaves

import tautomer
import tautomer.executorch
from tautomer.executorch._runtime import Executable

BUILD = Path(os.environ.get("TAUTOMER_BUILD_DIR", Path(__file__).parents[3] / "build/dev"))
TOLERANCE = 1e-4
# A quantized program may differ from eager PyTorch, which computes in floats, by a few steps.
QUANTIZED_TOLERANCE = 0.1
# Of the values of a quantized program, this share may differ from the stock lowering's: the last
# bit of a float sum, which depends on the layout, can move a code.
MOVED_CODES = 0.02


class Net(nn.Module):
    """`function(self, *inputs)`, with the given layers and parameters as attributes."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            plain = type(part) is torch.Tensor and not getattr(part, "_is_buffer", False)
            setattr(self, name, nn.Parameter(part) if plain else part)
        self.eval().requires_grad_(False)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def trained(norm):
    """The batch norm, with statistics that are far from the identity."""
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    for parameter in norm.parameters():
        parameter.data.normal_()
    return norm


def stock(program, passes=None):
    return exir.to_edge_transform_and_lower(program, passes, [XnnpackPartitioner()])


def through_the_command(program, *flags):
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.pt2"), Path(folder, "out.pt2")
        torch.export.save(program, source)
        command = [BUILD / "bin/optimize-egraph", source, "-o", result, *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return torch.export.load(result)


WAYS = {
    "function": lambda program: tautomer.executorch.to_edge_transform_and_lower(
        program, partitioner=[XnnpackPartitioner()]
    ),
    "pass": lambda program: stock(program, [tautomer.executorch.EGraphPass("xnnpack")]),
    "optimize": lambda program: stock(tautomer.optimize(program, "xnnpack").program),
    "command": lambda program: stock(
        through_the_command(program, "--backend", "xnnpack", "--verify")
    ),
    "portable": lambda program: stock(tautomer.optimize(program).program),
}


def in_a_child(function):
    """Returns what `function` does, or the text of its error. The runtime may crash."""
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads.
        child = os.fork()
    if child == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            result = function()
        except BaseException:
            result = traceback.format_exc(limit=-2)
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(result, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        data = pipe.read()
    status = os.waitpid(child, 0)[1]
    return pickle.loads(data) if status == 0 else f"the process ended with status {status}"


def run(lower, program, inputs):
    """Returns the outputs on the runtime, or the text of an error."""
    try:
        pte = lower(program).to_executorch().buffer
    except Exception:
        return traceback.format_exc(limit=-2)
    return in_a_child(lambda: [each.clone() for each in Executable(pte)(*inputs)])


def difference(outputs, expected, tolerance, share=0.0):
    """Says how `outputs` differ in more than a `share` of their values, if they do."""
    if isinstance(outputs, str):
        return outputs
    for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        if got.shape != want.shape:
            return f"output {index} has the shape {got.shape}"
        got, want = got.double(), want.double()
        scale = max(float(want.nan_to_num(0, 0, 0).abs().max()), 1e-2)
        wrong = ~torch.isclose(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)
        if wrong.sum() > share * wrong.numel():
            error = (got - want).abs().max()
            return f"output {index}: {wrong.sum()} of {wrong.numel()} are off, by {error:.3g}"
    return None


def faults(program, inputs, ways=tuple(WAYS), excused=False):
    """Returns what goes wrong, by way. With `excused`, not what fails in the stock lowering too."""
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    eager = tree_leaves(program.module()(*(each.clone() for each in inputs)))
    quantized = any("quantize" in str(node.target) for node in program.graph.nodes)
    half = any(each.dtype == torch.half for each in inputs)
    tolerance = QUANTIZED_TOLERANCE if quantized else 1e-2 if half else TOLERANCE
    baseline = run(stock, program, inputs) if quantized else None
    contiguous = all(each.is_contiguous() for each in inputs)

    found = {}
    for way in ways:
        outputs = run(WAYS[way], program, inputs)
        if quantized and not difference(baseline, eager, tolerance):
            fault = difference(outputs, baseline, TOLERANCE, MOVED_CODES)
        else:
            fault = difference(outputs, eager, tolerance)
        if not fault and contiguous and not all(each.is_contiguous() for each in outputs):
            fault = "an output has another dim order"
        if fault and (excused or way == "portable"):
            baseline = baseline or run(stock, program, inputs)
            # Only the XNNPACK profile repairs what the model itself holds.
            if isinstance(baseline, str) and (isinstance(outputs, str) or way == "portable"):
                continue
            if way == "portable" and difference(baseline, eager, tolerance):
                continue
        if fault:
            found[way] = fault
    logging.disable(logging.NOTSET)
    return found
