"""Halves the time that PyTorch takes to lower a small model, for those who lower thousands."""

from __future__ import annotations

import functools
import gc

from torch._export import utils


def skip_repeated_work() -> None:
    """Changes no result."""
    # It looks up every operator of the dispatcher, some 200 times in one lowering.
    utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)
    gc.freeze()  # The imported modules would be scanned again and again.
