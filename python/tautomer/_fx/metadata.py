"""The `meta` of written nodes."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch import fx
from torch.fx.passes.shape_prop import TensorMetadata
from torch.utils._pytree import tree_map, tree_map_only

from tautomer._fx.annotations import QUANT_ATTRS

# These say where a node came from, whatever it does now.
_PROVENANCE = (
    "custom",
    "debug_handle",
    "delegation_tag",
    "from_node",
    "nn_module_stack",
    "seq_nr",
    "source_fn_stack",
    "stack_trace",
    "torch_fn",
)
# These describe the tensors that it used to read and write.
_DESCRIPTIONS = ("val", "spec", "tensor_meta", "example_value", "eager_input_vals", QUANT_ATTRS)


def of_copy(node: fx.Node) -> dict[str, Any]:
    meta = dict(node.meta)
    if "spec" in meta:  # Memory planning writes to it.
        spec = meta["spec"]
        many = isinstance(spec, list | tuple)
        meta["spec"] = type(spec)(map(copy.copy, spec)) if many else copy.copy(spec)
    return meta


def of_changed(node: fx.Node) -> dict[str, Any]:
    """For a node that applies `node`'s operator to other tensors."""
    return {key: value for key, value in node.meta.items() if key not in _DESCRIPTIONS}


def of_descendant(node: fx.Node) -> dict[str, Any]:
    """For a node that stands in for `node`, or helps to."""
    return {key: node.meta[key] for key in _PROVENANCE if key in node.meta}


def _tensor_meta(tensor: torch.Tensor) -> TensorMetadata:
    return TensorMetadata(tensor.shape, tensor.dtype, False, tensor.stride(), None, False, {})


def of_val(val: object, with_spec: bool) -> dict[str, Any]:
    """Returns the entries that describe a node's result."""
    meta = {"val": val, "tensor_meta": tree_map_only(torch.Tensor, _tensor_meta, val)}
    if with_spec:
        from executorch.exir.passes.spec_prop_pass import make_spec

        meta["spec"] = tree_map(make_spec, val)
    return meta
