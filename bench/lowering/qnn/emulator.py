"""Runs the QNN operators that `sdk` recorded, on the host.

It sees only what the SDK would: tensors in their memory order, with their quantization parameters.
Each operator dequantizes, computes in float64 and rounds once, so the order of a sum does not show.
That is the meaning of the graph, and no device's arithmetic.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx
from torch.export import ExportedProgram

from bench.lowering.qnn import sdk

Params = dict[str, Any]
_Kernel = Callable[..., Any]


def _window(run: Callable[[Tensor], Tensor], x: Tensor, p: Params, fill: float = 0.0) -> Tensor:
    (top, bottom), (left, right) = p["pad_amount"]
    padded = F.pad(x.permute(0, 3, 1, 2), (left, right, top, bottom), value=fill)
    return run(padded).permute(0, 2, 3, 1)


def _conv(p: Params, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    groups = p.get("group", x.shape[-1])
    oihw = weight.permute(3, 2, 0, 1)
    return _window(lambda y: F.conv2d(y, oihw, bias, p["stride"], 0, p["dilation"], groups), x, p)


def _max_pool(p: Params, x: Tensor) -> Tensor:
    window, ceil = (p["filter_size"], p["stride"]), bool(p["rounding_mode"])
    return _window(lambda y: F.max_pool2d(y, *window, ceil_mode=ceil), x, p, -torch.inf)


def _avg_pool(p: Params, x: Tensor) -> Tensor:
    return _window(lambda y: F.avg_pool2d(y, p["filter_size"], p["stride"]), x, p)


def _depth_to_space(p: Params, x: Tensor) -> Tensor:
    assert p["mode"] == 1, "only CRD is emulated"
    return F.pixel_shuffle(x.permute(0, 3, 1, 2), p["block_size"][0]).permute(0, 2, 3, 1)


def _space_to_depth(p: Params, x: Tensor) -> Tensor:
    assert p["mode"] == 1, "only CRD is emulated"
    return F.pixel_unshuffle(x.permute(0, 3, 1, 2), p["block_size"][0]).permute(0, 2, 3, 1)


def _strided_slice(p: Params, x: Tensor) -> Tensor:
    shrunk = p.get("shrink_axes", 0)
    ranges = enumerate(p["ranges"])
    return x[tuple(each[0] if shrunk >> axis & 1 else slice(*each) for axis, each in ranges)]


def _pad(p: Params, x: Tensor) -> Tensor:
    assert p["scheme"] == 0, "only a constant border is emulated"
    amounts = [amount for axis in reversed(p["pad_amount"]) for amount in axis]
    return F.pad(x, amounts, value=p["pad_constant_value"])


def _last_axis(axes: Sequence[int], x: Tensor) -> list[int]:
    assert list(axes) == [x.ndim - 1], "the builders normalize the last axis only"
    return [x.shape[-1]]


def _fully_connected(p: Params, x: Tensor, *weights: Tensor) -> Tensor:
    return F.linear(x.reshape(-1, weights[0].shape[1]), *weights)


def _neuron(p: Params, x: Tensor) -> Tensor:
    assert p["operation"] == 2, "only the hard sigmoid is emulated"
    result: Tensor = (p["alpha"] * x + p["beta"]).clamp(0, 1)
    return result


def _gather(p: Params, x: Tensor, indices: Tensor) -> Tensor:
    index: Any = (*[slice(None)] * p["axis"], indices.long())
    return x[index]


def _plain(function: Callable[..., Tensor]) -> _Kernel:
    return lambda p, *operands: function(*operands)


def _reduce(function: Callable[..., Tensor]) -> _Kernel:
    return lambda p, x: function(x, p["axes"], keepdim=bool(p.get("keep_dims")))


_ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Subtract": torch.sub,
    "Multiply": torch.mul,
    "Divide": torch.div,
    "Neg": torch.neg,
    "Cos": torch.cos,
    "Sin": torch.sin,
    "Abs": torch.abs,
    "Maximum": torch.maximum,
    "Minimum": torch.minimum,
    "Power": torch.pow,
    "Rsqrt": torch.rsqrt,
    "Greater": torch.gt,
    "Equal": torch.eq,
    "NotEqual": torch.ne,
    "GreaterEqual": torch.ge,
    "Select": lambda condition, x, y: torch.where(condition.bool(), x, y),
}
_KERNELS: dict[str, _Kernel] = {
    **{f"ElementWise{name}": _plain(function) for name, function in _ELEMENTWISE.items()},
    **dict.fromkeys(("Quantize", "Dequantize", "Convert", "Cast", "Reshape"), lambda p, x: x),
    "Relu": _plain(F.relu),
    "Sigmoid": _plain(torch.sigmoid),
    "Tanh": _plain(torch.tanh),
    "Gelu": _plain(F.gelu),
    "HardSwish": _plain(F.hardswish),
    "Prelu": lambda p, x, slope: torch.where(x >= 0, x, x * slope),
    "ReluMinMax": lambda p, x: x.clamp(p["min_value"], p["max_value"]),
    "ElementWiseNeuron": _neuron,
    "Transpose": lambda p, x: x.permute(p["perm"]),
    "StridedSlice": _strided_slice,
    "Split": lambda p, x: x.tensor_split(p["split_index"], p["axis"]),
    "Concat": lambda p, *parts: torch.cat(parts, p["axis"]),
    "Pack": lambda p, *parts: torch.stack(parts, p["axis"]),
    "Tile": lambda p, x: x.repeat(p["multiples"]),
    "Pad": _pad,
    "Gather": _gather,
    "GatherElements": lambda p, x, indices: x.gather(p["axis"], indices.long()),
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "Conv2d": _conv,
    "DepthWiseConv2d": _conv,
    "PoolMax2d": _max_pool,
    "PoolAvg2d": _avg_pool,
    "Batchnorm": lambda p, x, scale, bias=0: x * scale + bias,
    "FullyConnected": _fully_connected,
    "MatMul": _plain(torch.matmul),
    "Softmax": lambda p, x: x.softmax(p["axis"]),
    "LayerNorm": lambda p, x, weight, bias=None: F.layer_norm(
        x, _last_axis(p["axes"], x), weight, bias, p["epsilon"]
    ),
    "RmsNorm": lambda p, x, weight, bias: (
        F.rms_norm(x, _last_axis(p["axes"], x), weight, p["epsilon"]) + bias
    ),
    "ReduceMean": _reduce(torch.mean),
    "ReduceSum": _reduce(torch.sum),
    "ReduceMax": _reduce(torch.amax),
    "ReduceMin": _reduce(torch.amin),
    "CumulativeSum": lambda p, x: x.cumsum(p["axis"]),
}


def _grid(tensor: sdk.Tensor) -> tuple[Tensor, Tensor]:
    """Returns the scale and the offset, which broadcast to the tensor."""
    encoding = tensor.encoding
    if "scale_offset" not in encoding:
        return torch.tensor(encoding["scale"]).double(), torch.tensor(encoding["offset"])
    shape = [-1 if axis == encoding["axis"] else 1 for axis in range(len(tensor.shape))]
    scales, offsets = (encoding["scale_offset"][field].tolist() for field in ("scale", "offset"))
    return torch.tensor(scales).double().view(shape), torch.tensor(offsets).view(shape)


def _stored(values: Tensor, tensor: sdk.Tensor) -> Tensor:
    """Returns the nearest values that `tensor` can hold."""
    shape = tuple(values.shape) or (1,)
    assert shape == tensor.shape, f"{tensor.name} is declared {tensor.shape}, but is {shape}"
    values = values.double().reshape(shape).contiguous()
    if not tensor.encoding:
        return values.float().double() if tensor.dtype.startswith("FLOAT") else values.trunc()
    scale, offset = _grid(tensor)
    limits = tensor.encoding["quant_min"], tensor.encoding["quant_max"]
    return (((values / scale).round() - offset).clamp(*limits) + offset) * scale


def _constant(tensor: sdk.Tensor) -> Tensor:
    assert tensor.data is not None, f"nothing computes {tensor.name}"
    data = torch.from_numpy(tensor.data.astype("float64"))
    if not tensor.encoding:
        return data
    scale, offset = _grid(tensor)
    return (data + offset) * scale


def _with_role(ops: Sequence[sdk.Op], role: str) -> list[sdk.Tensor]:
    tensors = (tensor for op in ops for tensor in (*op.inputs, *op.outputs))
    return list(dict.fromkeys(tensor for tensor in tensors if tensor.role == role))


def _buffer_number(tensor: sdk.Tensor) -> str | None:
    found = re.search(r"mutbuf_(\d+)", tensor.name)
    return found[1] if found else None


class Delegate:
    """One QNN graph. It binds its arguments as ExecuTorch's runtime does, and keeps its buffers."""

    def __init__(self, ops: Sequence[sdk.Op]) -> None:
        self._ops = ops
        self._buffers: dict[str, Tensor] = {}

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """Also checks every shape that the builders declared."""
        declared = _with_role(self._ops, "APP_WRITE")
        given = iter(inputs)
        values = {}
        for tensor in sorted(declared, key=lambda each: int(each.name.split("_")[1])):
            number = _buffer_number(tensor)
            value = self._buffers.get(number, torch.zeros(tensor.shape)) if number else next(given)
            values[tensor] = _stored(value, tensor)
        for op in self._ops:
            operands = [values[each] if each in values else _constant(each) for each in op.inputs]
            results = _KERNELS[op.type](op.params, *operands)
            if op.type == "Reshape":
                results = results.reshape(op.outputs[0].shape)
            results = [results] if isinstance(results, Tensor) else results
            values.update(zip(op.outputs, map(_stored, results, op.outputs), strict=True))
        outputs = []
        for tensor in _with_role(self._ops, "APP_READ"):
            if number := _buffer_number(tensor):
                self._buffers[number] = values[tensor]
            else:
                outputs.append(values[tensor].float())
        return outputs


class Program(fx.Interpreter):
    """A lowered method, with its delegates emulated and the rest run by PyTorch."""

    def __init__(self, program: ExportedProgram, method: str = "forward") -> None:
        super().__init__(program.graph_module)
        self._program = program
        self._delegates = {
            name: Delegate(ops) for name, ops in sdk.delegates(program, method).items()
        }

    def __call__(self, *inputs: Tensor) -> Any:
        stored = {**self._program.state_dict, **self._program.constants}
        given = iter(inputs)
        specs = self._program.graph_signature.input_specs
        return self.run(*(stored[spec.target] if spec.target else next(given) for spec in specs))

    def fetch_attr(self, target: str) -> Any:
        return self._delegates[target]

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if target is torch.ops.higher_order.executorch_call_delegate:
            target, *operands = args
            return target(*operands)
        return target(*args, **kwargs)
