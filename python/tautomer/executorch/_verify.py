"""Checks a lowered program on ExecuTorch's runtime."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

from executorch import exir
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from tautomer import _answers
from tautomer._fx import examples
from tautomer.executorch import _runtime


def verify(
    methods: Mapping[str, ExportedProgram],
    lowered: exir.EdgeProgramManager,
    lower_stock: Callable[[], exir.EdgeProgramManager],
) -> None:
    """Each method has to agree with PyTorch, or else with the stock lowering."""
    ours = _runtime.to_executorch(copy.deepcopy(lowered)).buffer
    stock = functools.cache(lambda: _runtime.to_executorch(lower_stock()).buffer)

    def run(pte: bytes, name: str, count: int) -> list[Any]:
        arguments = copy.deepcopy(tree_leaves(examples.arguments_for(methods[name])))
        return examples.arrays(_runtime.Executable(pte, name, threads=None)(*arguments)[-count:])

    for name, program in methods.items():
        outputs = examples.run(program, examples.arguments_for(program))
        actual = run(ours, name, len(outputs))
        if not _answers.agree(examples.arrays(outputs), actual):
            where = f"from the stock lowering in '{name}'"
            _answers.verify(run(stock(), name, len(outputs)), actual, where)
