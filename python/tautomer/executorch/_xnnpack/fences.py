"""Keeps a rewritten graph clear of the patterns that ExecuTorch lowers wrongly or differently.

A fence is a view to the same shape. It breaks the pattern, and is dropped inside the delegate
unless XNNPACK itself would then find the pattern.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from executorch.exir.dialects._ops import ops
from torch import fx

from tautomer._fx.dialects import overload_of

# Between dequantizes and a quantize, each of these is fused with them into one integer kernel.
_ROUNDING = {"add", "sub", "mul", "mean"}
_EXACT_IF_PARAMETERS_AGREE = {
    *("view_copy", "unsqueeze_copy", "permute_copy", "_to_dim_order_copy", "cat", "slice_copy"),
    *("max_pool2d", "relu", "hardtanh", "clamp"),
}
_TO_CHANNELS_LAST = {
    *("convolution", "max_pool2d", "avg_pool2d", "upsample_bilinear2d", "mean", "max", "prelu"),
    *("_native_batch_norm_legit_no_training", "_to_dim_order_copy", "_to_copy"),
}
_TO_CHANNELS_FIRST = {"view_copy", "unsqueeze_copy", "linear"}


def _name(node: object) -> str:
    overload = overload_of(getattr(node, "target", None))
    return overload._schema.name.partition("::")[2] if overload else ""


def _only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _parameters(conversion: fx.Node) -> tuple[Any, ...]:
    return conversion.args[1:3]


def _integer_kernel(node: fx.Node) -> tuple[str, frozenset[Hashable], Hashable] | None:
    """Returns the name and the parameters of the kernel that `node` is fused into, if it is."""
    operands = node.all_input_nodes
    if not operands or any(_name(each) != "dequantize_per_tensor" for each in operands):
        return None
    user = _only_user(node)
    if user and _name(node) == "add" and _name(user) == "relu":
        user = _only_user(user)
    if user is None or _name(user) != "quantize_per_tensor":
        return None
    return _name(node), frozenset(map(_parameters, operands)), _parameters(user)


def _product_of_codes(node: fx.Node) -> Hashable:
    """Returns the parameters of a dequantize that the runtime takes into this matrix product."""
    if _name(node) != "bmm" or node.args[0] is node.args[1]:
        return None
    operand: Any = node.args[1]
    alone = _name(operand) == "dequantize_per_tensor" and _only_user(operand) is node
    return _parameters(operand) if alone and operand.args[2] == 0 else None


def rounding_kernels(graph: fx.Graph) -> set[Hashable]:
    """Returns the kernels on codes whose results may differ from those of float arithmetic."""
    kernels = (_integer_kernel(node) for node in graph.nodes if _name(node) in _ROUNDING)
    return {kernel for kernel in (*kernels, *map(_product_of_codes, graph.nodes)) if kernel}


def _is_fused_anew(node: fx.Node, known: set[Hashable]) -> bool:
    kernel = _integer_kernel(node)
    if kernel is None or kernel in known:
        return False
    name, operands, result = kernel
    return name in _ROUNDING or (name in _EXACT_IF_PARAMETERS_AGREE and operands != {result})


def _is_half_quantized_pad(node: fx.Node) -> bool:
    """ExecuTorch gives such a pad a float operand and an int8 result, which does not load."""
    return (
        _name(node) == "constant_pad_nd"
        and _name(node.args[0]) == "dequantize_per_tensor"
        and not any(_name(user) in ("quantize_per_tensor", "convolution") for user in node.users)
    )


def _keeps_outputs_apart(node: fx.Node) -> bool:
    """ExecuTorch drops such a clone, and then refuses a delegate that gives one value twice."""
    if _name(node) not in ("clone", "_clone_dim_order"):
        return False
    operand = node.all_input_nodes[0]
    shared = operand.op == "call_function" and len(operand.users) > 1
    return shared and any(user.op == "output" for user in node.users)


def _fence(node: fx.Node, position: int = 0) -> bool:
    operand = node.all_input_nodes[position]
    shape = [size if isinstance(size, int) else -1 for size in operand.meta["val"].shape]
    if shape.count(-1) > 1 or not operand.meta["val"].is_contiguous():
        return False
    with node.graph.inserting_before(node):
        view = node.graph.call_function(ops.edge.aten.view_copy.default, (operand, shape))
    view.meta = dict(operand.meta)
    node.replace_input_with(operand, view)
    return True


def add_fences(module: fx.GraphModule, original: fx.Graph) -> bool:
    """Fences `module`, which was rewritten from `original`. Returns False if it cannot."""
    known: set[Hashable] = set(map(_integer_kernel, original.nodes))
    products = {None, *map(_product_of_codes, original.nodes)}
    channels_last: set[fx.Node] = set()
    for node in list(module.graph.nodes):
        if _product_of_codes(node) not in products and not _fence(node, 1):
            return False
        name, value = _name(node), node.meta.get("val")
        follows = not channels_last.isdisjoint(node.all_input_nodes)
        # ExecuTorch takes a softmax along the innermost axis in memory, whatever the layout.
        wrong_axis = name == "_softmax" and follows
        mistaken = _is_half_quantized_pad(node) or _keeps_outputs_apart(node)
        if wrong_axis or mistaken or _is_fused_anew(node, known):
            if not _fence(node):
                return False
            follows = follows and len(node.all_input_nodes) > 1
        tensor: Any = value[0] if isinstance(value, tuple | list) and value else value
        if getattr(tensor, "ndim", 0) != 4 or name in _TO_CHANNELS_FIRST:
            continue
        if follows or name in _TO_CHANNELS_LAST or not tensor.is_contiguous():
            channels_last.add(node)
    module.recompile()
    return True
