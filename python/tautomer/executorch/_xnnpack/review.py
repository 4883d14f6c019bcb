"""Decides whether a program that was optimized before partitioning may replace the original.

The profile only predicts what a partitioner takes, so the partitioner itself is asked.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence

from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.backend.partitioner import Partitioner
from torch import fx
from torch.export import ExportedProgram

from tautomer._fx.dialects import overload_of
from tautomer.executorch._xnnpack import fences

_Graph = ExportedProgram | fx.GraphModule


def _partition(
    program: ExportedProgram, partitioners: Sequence[Partitioner]
) -> tuple[int, Counter[str]]:
    """Returns the number of partitions, and the calls that are left out of them, views aside."""
    metadata = {node: node.meta for node in program.graph.nodes}
    try:
        for node in metadata:
            node.meta = dict(node.meta)  # Partitioning leaves marks.
        partitions = [part for each in partitioners for part in each.generate_partitions(program)]
    finally:
        for node, meta in metadata.items():
            node.meta = meta
    taken = {node for partition in partitions for node in partition.nodes}
    overloads = (overload_of(node.target) for node in metadata if node not in taken)
    # The optimizer writes `full_like` as `full`, which keeps no operand alive.
    names = (overload._schema.name.removesuffix("_like") for overload in overloads if overload)
    return len(partitions), Counter(name for name in names if name != "aten::view_copy")


def _objection(before: _Graph, after: _Graph, partitioners: Sequence[Partitioner]) -> str | None:
    module = after.graph_module if isinstance(after, ExportedProgram) else after
    if not fences.add_fences(module, before.graph):
        return "it has a pattern that ExecuTorch lowers wrongly"
    if fences.rounding_kernels(before.graph) - fences.rounding_kernels(after.graph):
        return "an integer kernel would become a float one"
    if not (isinstance(before, ExportedProgram) and isinstance(after, ExportedProgram)):
        return None  # A partitioner needs to know which inputs are weights.
    partitioners = partitioners or [XnnpackPartitioner()]
    (old_count, old_left), (new_count, new_left) = (
        _partition(each, partitioners) for each in (before, after)
    )
    if new_count > old_count:
        return f"{old_count} partitions would become {new_count}"
    if evicted := new_left - old_left:
        return f"{', '.join(sorted(evicted))} would not be delegated"
    return None


def accepts(before: _Graph, after: _Graph, partitioners: Sequence[Partitioner]) -> bool:
    """Adds to `after` the fences that it needs, and warns if it would lower worse than `before`."""
    if objection := _objection(before, after, partitioners):
        warnings.warn(f"A graph is partitioned as it is: optimized, {objection}", stacklevel=1)
    return objection is None
