"""The memory that running a program takes, beside its weights."""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Sequence

from tautomer.executorch import _runtime as runtime


class _MallocInfo(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in ("arena", "_1", "_2", "_3", "mapped", "_5", "_6", "allocated", "_8", "_9")
    )


def _heap_bytes() -> int:
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _MallocInfo
    info = mallinfo()
    return int(info.mapped + info.allocated)


def workspace_bytes(pte: bytes, inputs: Sequence[object]) -> int:
    """Returns what the delegates allocate in their first run, and keep.

    Delegates share their workspace, so no other program may be loaded meanwhile.
    """
    gc.collect()
    executable = runtime.Executable(pte)
    before = _heap_bytes()
    executable.seconds(inputs)
    return _heap_bytes() - before
