"""Stores a weight once that both a portable kernel and XNNPACK read, such as a tied embedding.

The portable kernels' constants lie together in one segment of the file, and each of a delegate's
has a segment of its own, which it finds by name. If the weight comes first among the constants,
that name can stand for their segment.
"""

from __future__ import annotations

import dataclasses
import struct
from typing import Any

from executorch import exir
from executorch.exir import schema
from executorch.exir._serialize._serialize import serialize_for_executorch
from flatbuffers import Table, number_types

_FIRST_CONSTANT = 1  # 0 stands for none.
# The slots of fields in program.fbs, which never move. ExecuTorch's generated readers fail on them.
_CONSTANT_SEGMENT, _NAMED_DATA = 14, 18
_SEGMENT_OF_CONSTANTS = 4
_KEY, _SEGMENT_OF_KEY = 4, 6


def _swap_constants(program: schema.Program, a: int, b: int) -> None:
    buffers = program.constant_buffer
    buffers[a], buffers[b] = buffers[b], buffers[a]
    for tensor in (value.val for plan in program.execution_plan for value in plan.values):
        if isinstance(tensor, schema.Tensor) and tensor.allocation_info is None:
            index = tensor.data_buffer_idx
            tensor.data_buffer_idx = {a: b, b: a}.get(index, index)


def _pointing_at_constants(flatbuffer: bytes, keys: set[str]) -> bytes:
    data = bytearray(flatbuffer)
    program = Table(data, Table(data, 0).Indirect(0))
    constants = Table(data, program.Indirect(program.Pos + program.Offset(_CONSTANT_SEGMENT)))
    segment = constants.GetSlot(_SEGMENT_OF_CONSTANTS, 0, number_types.Uint32Flags)
    named = program.Offset(_NAMED_DATA)
    for index in range(program.VectorLen(named)):
        entry = Table(data, program.Indirect(program.Vector(named) + 4 * index))
        if entry.String(entry.Pos + entry.Offset(_KEY)).decode() in keys:
            struct.pack_into("<I", data, entry.Pos + entry.Offset(_SEGMENT_OF_KEY), segment)
    return bytes(data)


def store_once(manager: Any, config: exir.ExecutorchBackendConfig) -> None:
    """Serializes an `ExecutorchProgramManager` again, if its largest constant is stored twice."""
    program, named = manager.executorch_program, manager._named_data
    backends = {each.id for plan in program.execution_plan for each in plan.delegates}
    constants = [each.storage for each in program.constant_buffer]
    weight = max(constants, key=len, default=b"")
    # Loading the delegate reads the whole segment, so the rest of it has to be small.
    if backends != {"XnnpackBackend"} or 2 * len(weight) <= sum(map(len, constants)):
        return
    if named is None or manager._tensor_data or weight not in named.buffers:
        return
    copy = named.buffers.index(weight)
    _swap_constants(program, _FIRST_CONSTANT, constants.index(weight))
    buffers = [b"" if index == copy else each for index, each in enumerate(named.buffers)]
    without = dataclasses.replace(named, buffers=buffers)
    pte, _ = serialize_for_executorch(
        manager._emitter_output, config, manager._data_serializer, without
    )
    keys = {key for key, entry in named.pte_data.items() if entry.buffer_index == copy}
    pte._buffers[0] = _pointing_at_constants(pte._buffers[0], keys)
    manager._pte_data, manager._buffer = pte, None
