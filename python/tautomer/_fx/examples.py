"""Runs a program in PyTorch."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def arguments_for(program: ExportedProgram, inputs: Any = None) -> Arguments:
    """Returns `inputs` by position, or else the program's examples."""
    if inputs is not None:
        return (inputs,) if isinstance(inputs, torch.Tensor) else tuple(inputs), {}
    if program.example_inputs is None:
        raise ValueError("the program has no example inputs to run it on")
    examples: Arguments = program.example_inputs
    return examples


def arrays(outputs: Iterable[Any]) -> list[Any]:
    tensors = (torch.as_tensor(each).detach() for each in outputs if each is not None)
    return [(each.half() if each.dtype == torch.bfloat16 else each).numpy() for each in tensors]


def run(program: ExportedProgram, arguments: Arguments) -> list[Any]:
    """Returns the outputs. It changes neither the arguments nor the program's buffers."""
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        module, (args, kwargs) = copy.deepcopy((program.module(), arguments))
        return list(tree_leaves(module(*args, **kwargs)))
