"""The library's optimizer, with its options checked."""

from __future__ import annotations

import copy
import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from tautomer import _core, _report

Backend = str | os.PathLike[str]
"""The name of a built-in profile, or the path of a TOML file."""


Forms = Mapping[Any, str] | None
"""By name, or for an output by position: words such as "nhwc,int8"."""

# The keywords of the entry points that take a whole program.
_WHOLE_PROGRAM = ("input_shapes", "inputs_as", "outputs_as", "verify")


def by_name(forms: Forms) -> dict[str, str]:
    if not isinstance(forms, Mapping | None) or not all(
        isinstance(words, str) for words in (forms or {}).values()
    ):
        raise TypeError(f'expected words by name, as in {{"x": "nhwc,int8"}}, not {forms!r}')
    return {str(name): words for name, words in (forms or {}).items()}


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
    sizes: Mapping[str, int] | None
    """Typical values of dynamic sizes, which costs then use: `{"tokens.1": 128}` for an input's
    axis, or by a symbol's name. The result is right for every size."""


class Optimizer:
    """A profile and options. Safe to call from several threads, which then run in parallel."""

    def __init__(self, backend: Backend, options: Options) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            if unknown[0] in _WHOLE_PROGRAM:
                raise TypeError(f"'{unknown[0]}' needs the whole program, as `optimize` has it")
            keywords = [*Options.__annotations__, *_WHOLE_PROGRAM, "backend", "reports"]
            near = difflib.get_close_matches(unknown[0], keywords, 1)
            hint = f"did you mean '{near[0]}'? " if near else ""
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option '{unknown[0]}'; {hint}the options are {known}")
        time_limit, max_layouts = options.get("time_limit"), options.get("max_layouts")
        if time_limit is not None and not time_limit >= 0:
            raise ValueError(f"time_limit must be a number of seconds, not {time_limit}")
        if max_layouts is not None and max_layouts < 1:
            raise ValueError(f"max_layouts must be at least 1, not {max_layouts}")
        self.sizes = dict(options.get("sizes") or {})
        if wrong := [n for n, size in self.sizes.items() if type(size) is not int or size < 1]:
            raise ValueError(f"sizes: '{wrong[0]}' must be a whole number of at least 1")
        rules = options.get("rules") or ()
        paths = [rules] if isinstance(rules, (str, os.PathLike)) else rules
        self._arguments = (backend, options)
        self.exact = options.get("exact", False)
        self.options = _core.Options(
            os.fspath(backend),
            time_limit,
            max_layouts,
            options.get("allow_lossy", False),
            self.exact,
            [os.fspath(path) for path in paths],
        )
        self.lowering = self.options.lowering
        """The back end whose passes the profile says will see the result, or an empty string."""

    def without(self, targets: Iterable[str]) -> Optimizer:
        """Returns one whose first device lacks these ATen operators, such as "add.Tensor"."""
        result = copy.copy(self)
        result.options = self.options.without(sorted(targets))
        return result

    def idle(self) -> Optimizer:
        """Returns one that only prices a graph."""
        backend, options = self._arguments
        return Optimizer(backend, {**options, "time_limit": 0}).at(self.sizes)

    def at(self, sizes: Mapping[str, int]) -> Optimizer:
        """Returns one with other typical sizes."""
        result = copy.copy(self)
        result.sizes = dict(sizes)
        return result

    def __call__(
        self, graph: _core.Graph, whole: bool = False
    ) -> tuple[_core.Graph, _report.Report]:
        """If the graph is the `whole` model, it has to have each of the typical sizes."""
        for name, size in self.sizes.items():
            graph.set_typical_size(name, size, must_exist=whole)
        optimized, report, explanation = _core.optimize(graph, self.options)
        return optimized, _report.from_json(report, explanation.decode(errors="replace"))

    def __copy__(self) -> Optimizer:
        result = object.__new__(Optimizer)
        vars(result).update(vars(self))
        return result

    def __reduce__(self) -> tuple[type[Optimizer], tuple[Backend, Options]]:
        # ExecuTorch deep-copies objects that may hold a pass.
        return Optimizer, self._arguments
