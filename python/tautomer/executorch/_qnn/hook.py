"""Adds a pass to those that the back end runs on a partition. The only use of what is not public.

`LayoutTransform` inserts its permutes in `preprocess`, after every pass that a caller can give.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.fx.passes.infra.pass_base import PassResult

# The reader knows what these leave on the nodes. Another pass might leave more.
_KNOWN_PASSES = {
    "ConvertMhaToSha",
    "FoldQDQ",
    "FuseConsecutiveCast",
    "FuseConsecutiveTranspose",
    "InsertIOQDQ",
    "InsertRequantize",
    "LayoutTransform",
}

Transform = Callable[[fx.GraphModule, ExportedProgram], None]
_transform: contextvars.ContextVar[Transform | None] = contextvars.ContextVar("qnn", default=None)


class _LastPass:
    def __init__(self, edge_program: ExportedProgram) -> None:  # It is passed by this name.
        self._program = edge_program

    def __call__(self, module: fx.GraphModule) -> PassResult:
        if transform := _transform.get():
            transform(module, self._program)
        return PassResult(module, True)


@functools.cache
def _install() -> set[str]:
    """Extends the list for good, and returns its own passes.

    It stays as it was for any thread outside `after_preprocess`.
    """
    from executorch.backends.qualcomm._passes.backends.htp.qnn_htp_pass_manager import (
        QnnHtpPassManager,
    )

    stock = QnnHtpPassManager.get_preprocess_passes.__func__

    def get_preprocess_passes(cls: type, *args: Any, **kwargs: Any) -> list[type]:
        passes = [each for each in stock(cls, *args, **kwargs) if each is not _LastPass]
        return [*passes, _LastPass] if _transform.get() else passes

    QnnHtpPassManager.get_preprocess_passes = classmethod(get_preprocess_passes)
    return {each.__name__ for each in stock(QnnHtpPassManager, use_mha2sha=True)}


def _builds_attributes() -> bool:
    """Whether the op builders take a module's attribute for a constant, as folded ones are."""
    from executorch.backends.qualcomm.builders import utils

    program = torch.export.export(torch.nn.Identity(), (torch.zeros(1),))
    return bool(utils.is_parameter(fx.Graph().get_attr("constant"), program))


def is_available() -> bool:
    """Whether `after_preprocess` works with this ExecuTorch. Warns if it does not."""
    try:
        if unknown := _install() - _KNOWN_PASSES:
            raise ImportError(f"it has the unknown pass {min(unknown)}")
        if not _builds_attributes():
            raise ImportError("its op builders take no new constants")
    except (ImportError, AttributeError, TypeError) as error:
        warnings.warn(
            f"Tautomer cannot reach into the Qualcomm back end of this ExecuTorch ({error}), "
            "so its partitions are lowered as they would be without Tautomer",
            stacklevel=2,
        )
        return False
    return True


@contextlib.contextmanager
def after_preprocess(transform: Transform) -> Iterator[None]:
    """Lets `transform` change, in place, each HTP partition that this thread lowers meanwhile."""
    token = _transform.set(transform)
    try:
        yield
    finally:
        _transform.reset(token)
