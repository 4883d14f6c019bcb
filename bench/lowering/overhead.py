"""Counts overhead bytes: what a graph writes only to move or convert data that is not constant.

The count comes from the graph alone. It uses nothing of Tautomer's, and it is not latency.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

# Patterns of operator names, without namespace, overload or `_copy`. Views count nothing.
_ALWAYS = {
    "permute": "permute|transpose|t|movedim",
    "copy": "clone|contiguous|_clone_dim_order",
    "expand": "expand",
    "slice": "slice|select|narrow|split|split_with_sizes|chunk|unbind",
    "cat": "cat|stack",
    "quantize": "quantize_(per|affine).*",
    "dequantize": "dequantize(_.*)?",
    "requantize": "requantize",
}
# Models use these for their own ends, so they count only as far as the optimizer added to them.
_IF_ADDED = {
    "gather": "gather|index|index_select|embedding|take",
    "pad": "pad|constant_pad_nd",
    "cast": "to|_to|_to_dim_order",
    "shuffle": "pixel_shuffle|pixel_unshuffle|channel_shuffle|flip|roll",
    "repeat": "repeat|repeat_interleave|tile",
    "scatter": "slice_scatter|select_scatter",
    "integer clamp": "clamp|hardtanh|relu",
}

Bytes = Mapping[str, int]
"""Bytes written, by kind of operator: the keys of `_ALWAYS` and `_IF_ADDED`."""


def written_bytes(node: fx.Node) -> int:
    """Returns the size of the node's results, at the example's size where that is symbolic."""
    tensors = [leaf for leaf in tree_leaves(node.meta["val"]) if isinstance(leaf, torch.Tensor)]
    sizes = (tensor.numel() * tensor.element_size() for tensor in tensors)
    return sum(size.node.hint if isinstance(size, torch.SymInt) else size for size in sizes)


def kind_of(node: fx.Node) -> str | None:
    """Returns the kind of overhead that `node` is, or None if it computes or is a view."""
    schema = getattr(node.target, "_schema", None)
    if schema is None:
        return None
    name = schema.name.partition("::")[2].removesuffix("_copy")
    kinds = (kind for kind, names in (_ALWAYS | _IF_ADDED).items() if re.fullmatch(names, name))
    kind = next(kinds, None)
    if kind == "integer clamp" and node.meta["val"].is_floating_point():
        return None
    if kind == "cast" and node.meta["val"].dtype == node.all_input_nodes[0].meta["val"].dtype:
        return "copy"
    return kind


def constant_inputs(program: ExportedProgram) -> set[str]:
    """Returns the names of the placeholders that hold constants."""
    signature = program.graph_signature
    mutated = set(signature.buffers_to_mutate.values())
    return {
        *signature.inputs_to_parameters,
        *signature.inputs_to_lifted_tensor_constants,
        *(name for name, buffer in signature.inputs_to_buffers.items() if buffer not in mutated),
    }


def varying_nodes(graph: fx.Graph, constants: Collection[str]) -> set[fx.Node]:
    """Returns the nodes that depend on a placeholder not named in `constants`."""
    varying = {node for node in graph.find_nodes(op="placeholder") if node.name not in constants}
    for node in graph.nodes:
        if not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)
    return varying


def count_graph(
    graph: fx.Graph,
    constants: Collection[str] = (),
    size: Callable[[fx.Node], int] = written_bytes,
) -> Counter[str]:
    """Counts `graph`, whose placeholders named in `constants` hold constants."""
    counts: Counter[str] = Counter()
    varying = varying_nodes(graph, constants)
    for node in graph.nodes:
        if node in varying and (kind := kind_of(node)):
            counts[kind] += size(node)
    return counts


def count(program: ExportedProgram, size: Callable[[fx.Node], int] = written_bytes) -> Counter[str]:
    """Counts `program` and its branches and loop bodies, each once. Delegates are not entered."""
    counts = count_graph(program.graph, constant_inputs(program), size)
    for child in program.graph_module.children():
        for nested in child.modules() if isinstance(child, fx.GraphModule) else ():
            if isinstance(nested, fx.GraphModule):
                counts += count_graph(nested.graph, size=size)
    return counts


def totals(stock: Bytes, ours: Bytes) -> tuple[int, int]:
    """Returns the overhead bytes of a stock lowering, and of ours of the same model."""
    added = sum(max(0, ours.get(kind, 0) - stock.get(kind, 0)) for kind in _IF_ADDED)
    before, after = (sum(counts.get(kind, 0) for kind in _ALWAYS) for counts in (stock, ours))
    return before, after + added
