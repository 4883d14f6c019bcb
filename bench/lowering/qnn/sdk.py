"""A stand-in for the QNN SDK that records what ExecuTorch's op builders hand to it.

It accepts every operator that has a builder, and its "context binary" is the list of operators.
The binding's own tensor and operator wrappers need no SDK, so they still check their arguments.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from executorch.backends.qualcomm.python import PyQnnManagerAdaptor as binding
from numpy.typing import NDArray
from torch.export import ExportedProgram

_TensorWrapper = binding.TensorWrapper
_OpWrapper = binding.PyQnnOpWrapper


@dataclass(eq=False)
class Tensor:
    name: str
    role: str  # "APP_WRITE" (an input), "APP_READ" (an output), "STATIC" or "NATIVE".
    dtype: str  # "UFIXED_POINT_8", "FLOAT_32", ...
    shape: tuple[int, ...]
    encoding: dict[str, Any]
    data: NDArray[Any] | None


@dataclass(eq=False)
class Op:
    name: str
    type: str
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)


class _RecordingTensor:
    def __init__(self, *args: Any) -> None:
        name, role, dtype, _, encoding, _, shape, _, data, has_data = args
        self.real = _TensorWrapper(*args)
        self.record = Tensor(
            name,
            role.name.removeprefix("QNN_TENSOR_TYPE_"),
            dtype.name.removeprefix("QNN_DATATYPE_"),
            tuple(shape),
            dict(encoding),
            np.array(data).reshape(shape) if has_data else None,
        )

    def GetName(self) -> str:
        return self.record.name


class _RecordingOp:
    def __init__(self, name: str, package: str, op_type: str) -> None:
        self._real = _OpWrapper(name, package, op_type)
        self._record = Op(name, op_type)

    def AddInputTensors(self, tensors: Sequence[_RecordingTensor]) -> None:
        self._real.AddInputTensors([tensor.real for tensor in tensors])
        self._record.inputs = [tensor.record for tensor in tensors]

    def AddOutputTensors(self, tensors: Sequence[_RecordingTensor]) -> None:
        self._real.AddOutputTensors([tensor.real for tensor in tensors])
        self._record.outputs = [tensor.record for tensor in tensors]

    def AddTensorParam(self, *args: Any) -> None:
        name, _, _, shape, data, _ = args
        self._real.AddTensorParam(*args)
        self._record.params[name] = np.reshape(data, shape).tolist()

    def AddScalarParam(self, name: str, dtype: Any, value: dict[str, Any]) -> None:
        self._real.AddScalarParam(name, dtype, value)
        self._record.params[name] = np.asarray(value["data"]).item()

    def GetOpWrapper(self) -> Op:
        return self._record


class _Manager:
    def __init__(self, options: bytes) -> None:
        self._names: list[str] = []

    def InitBackend(self) -> SimpleNamespace:
        return SimpleNamespace(value=0)

    def InitContext(self, names: list[str]) -> None:
        self._names = names

    def GetGraphNames(self) -> list[str]:
        return self._names

    def IsTensorDump(self) -> bool:
        return False

    def IsNodeSupportedByBackend(self, ops: list[Op]) -> bool:
        return True

    def Compile(self, names: list[str], graphs: list[list[Op]]) -> bytes:
        return pickle.dumps(dict(zip(names, graphs, strict=True)))

    def DestroyContext(self) -> None:
        self._names = []

    Destroy = DestroyContext


@contextmanager
def mocked() -> Iterator[None]:
    """Puts the stand-in in the SDK's place."""
    with mock.patch.multiple(
        binding,
        QnnManager=_Manager,
        TensorWrapper=_RecordingTensor,
        PyQnnTensorWrapper=lambda tensor: tensor,
        PyQnnOpWrapper=_RecordingOp,
    ):
        yield


def delegates(program: ExportedProgram, method: str = "forward") -> dict[str, list[Op]]:
    """Returns the operators of each delegate, by attribute, of a method lowered under `mocked`."""
    children = program.graph_module.named_children()
    return {name: pickle.loads(child.processed_bytes)[method] for name, child in children}
