"""The library's optimizer, with its options checked."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Sequence
from typing import TypedDict

from tautomer import _core, _report

Backend = str | os.PathLike[str]
"""The name of a built-in profile, or the path of a TOML file."""


class Options(TypedDict, total=False):
    """The keyword arguments that every entry point accepts."""

    time_limit: float | None
    """Seconds per graph. When they run out, the best graph so far is used. No limit by default."""
    max_layouts: int | None
    """How many layouts of one value are explored in one round."""
    allow_lossy: bool
    """Also apply rewrites that change results. The report lists them."""
    exact: bool
    """Apply no rule that rounds floats in another way."""
    rules: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
    """The path of a rule file, or several. Each rule is checked first."""


class Optimizer:
    """A profile and options. Safe to call from several threads, which then run in parallel."""

    def __init__(self, backend: Backend, options: Options) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option '{unknown[0]}'; the options are {known}")
        time_limit, max_layouts = options.get("time_limit"), options.get("max_layouts")
        if time_limit is not None and not time_limit >= 0:
            raise ValueError(f"time_limit must be a number of seconds, not {time_limit}")
        if max_layouts is not None and max_layouts < 1:
            raise ValueError(f"max_layouts must be at least 1, not {max_layouts}")
        rules = options.get("rules") or ()
        paths = [rules] if isinstance(rules, (str, os.PathLike)) else rules
        self._arguments = (backend, options)
        self.options = _core.Options(
            os.fspath(backend),
            time_limit,
            max_layouts,
            options.get("allow_lossy", False),
            options.get("exact", False),
            [os.fspath(path) for path in paths],
        )
        self.lowering = self.options.lowering
        """The back end whose passes the profile says will see the result, or an empty string."""

    def without(self, targets: Iterable[str]) -> Optimizer:
        """Returns one whose first device lacks these ATen operators, such as "add.Tensor"."""
        result = copy.copy(self)
        result.options = self.options.without(sorted(targets))
        return result

    def __call__(self, graph: _core.Graph) -> tuple[_core.Graph, _report.Report]:
        optimized, report, explanation = _core.optimize(graph, self.options)
        return optimized, _report.from_json(report, explanation.decode(errors="replace"))

    def __reduce__(self) -> tuple[type[Optimizer], tuple[Backend, Options]]:
        # ExecuTorch deep-copies objects that may hold a pass.
        return Optimizer, self._arguments
