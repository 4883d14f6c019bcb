"""Runs TOSA programs in the specification's reference model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tosa_reference_model

from tautomer._core import Error
from tautomer.executorch._ethos_u import tosa


def run(flatbuffer: bytes, inputs: Sequence[Any]) -> list[Any] | None:
    """Returns nothing if TOSA does not say what the program gives for these inputs."""
    outputs, status = tosa_reference_model.run(flatbuffer, list(inputs), verbosity="NONE")
    return list(outputs) if status == tosa_reference_model.GraphStatus.TOSA_VALID else None


def _seeded(tensor: tosa.Tensor, random: np.random.Generator) -> Any:
    """Wider integers may be indices, and are 0 or 1."""
    dtype = tosa.numpy_type(tensor.dtype)
    if dtype.kind == "f":
        return random.standard_normal(tensor.shape).astype(dtype)
    limit = 1 << (8 * dtype.itemsize - 1)
    bounds = (-limit, limit) if tensor.dtype in ("INT8", "INT16") else (0, 2)
    return random.integers(*bounds, tensor.shape).astype(dtype)


def verify(stock: bytes, ours: bytes) -> None:
    """Both have to give the same bits on seeded inputs."""
    random = np.random.default_rng(0)
    inputs = [_seeded(each, random) for each in tosa.parse(stock).inputs]
    expected, actual = run(stock, inputs), run(ours, inputs)
    if expected is None:
        raise Error("cannot verify a partition: TOSA does not define it on seeded inputs")
    if actual is None or [x.tobytes() for x in actual] != [x.tobytes() for x in expected]:
        raise Error("an optimized partition differs in TOSA's reference model")
