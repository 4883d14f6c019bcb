"""Halves the time that PyTorch takes to lower a small model, for those who lower thousands."""

from __future__ import annotations

import functools
import gc
from typing import Any
from unittest import mock

from torch import fx
from torch._export import utils
from torch.fx.passes.infra.pass_base import PassResult


def skip_repeated_work() -> None:
    """Changes no result."""
    # It looks up every operator of the dispatcher, some 200 times in one lowering.
    utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)
    gc.freeze()  # The imported modules would be scanned again and again.


def skip_idle_retracing() -> None:
    """Has an ExecuTorch pass that changed nothing leave out the new trace with which it ends."""
    from executorch.exir.pass_base import ExportPass

    trace, last = ExportPass.call, ""
    hooks = ("call_operator", "call_getitem", "call_sym", "call_submodule", "placeholder", "output")

    def call(self: Any, module: fx.GraphModule) -> Any:
        nonlocal last
        plain = all(getattr(type(self), hook) is getattr(ExportPass, hook) for hook in hooks)
        if plain and str(module.graph) == last and getattr(module, "is_traced", False):
            return PassResult(module, True)
        result = trace(self, module)
        last, result.graph_module.is_traced = str(result.graph_module.graph), True
        return result

    ExportPass.call = call
    # Each pass copies every node's history, which nothing changes.
    history: Any = fx.traceback.NodeSource
    history.__deepcopy__ = lambda self, _: self
    _skip_code_between_partitions()


def _skip_code_between_partitions() -> None:
    """Cutting out each partition writes the whole graph's Python again, which nothing runs."""
    from executorch.exir import lowered_backend_module

    legalize = lowered_backend_module.legalize_graph

    def legalize_without_code(module: fx.GraphModule) -> None:
        with mock.patch.object(type(module), "recompile", lambda _: None):
            legalize(module)

    lowered_backend_module.legalize_graph = legalize_without_code
