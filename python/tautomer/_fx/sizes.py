"""The sizes at which a program with dynamic shapes is priced."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch.export import ExportedProgram


def symbols_by_axis(program: ExportedProgram) -> dict[str, torch.SymInt]:
    """Returns the dynamic extents of the inputs, by names such as "tokens.1"."""
    inputs = program.graph.find_nodes(op="placeholder")
    return {
        f"{node.name}.{axis}": size
        for node in inputs
        for axis, size in enumerate(getattr(node.meta.get("val"), "shape", ()))
        if isinstance(size, torch.SymInt) and not size.node.expr.is_Integer
    }


def typical_sizes(program: ExportedProgram, given: Mapping[str, int]) -> dict[str, int]:
    """Returns each symbol's given size, or else the middle of its range on a logarithmic scale.

    A method that updates a cache mostly runs a step at a time, and keeps its examples.
    """
    sizes = {}
    for name, size in symbols_by_axis(program).items():
        symbol = size.node.expr
        bounds = program.range_constraints.get(symbol)
        if not symbol.is_Symbol:
            continue
        if wanted := given.get(name, given.get(symbol.name)):
            sizes[symbol.name] = wanted
        elif bounds and bounds.upper.is_Integer and not program.graph_signature.buffers_to_mutate:
            middle = math.isqrt(max(int(bounds.lower), 1) * int(bounds.upper))
            sizes.setdefault(symbol.name, max(middle, size.node.hint or 1))
    return sizes


def check_names(programs: list[ExportedProgram], given: Mapping[str, int]) -> None:
    """Raises if `given` names a size that none of the programs has."""
    known = {
        name: size.node.expr
        for program in programs
        for name, size in symbols_by_axis(program).items()
        if size.node.expr.is_Symbol
    }
    if unknown := sorted(given.keys() - known.keys() - set(map(str, known.values()))):
        choices = f"they are {', '.join(known)}" if known else "all its shapes are static"
        raise ValueError(f"sizes: the program has no dynamic size '{unknown[0]}'; {choices}")
