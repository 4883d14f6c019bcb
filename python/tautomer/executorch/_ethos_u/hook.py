"""The way into Arm's partitions. All use of ExecuTorch's private interfaces is here.

The TOSA program is taken after Arm's last pass, so no pass of theirs sees what is made of it.
"""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any

from executorch.backends.arm.ethosu.backend import EthosUBackend
from executorch.backends.arm.tosa.backend import TOSABackend

Rewrite = Callable[[bytes, Any], bytes]
"""Takes a TOSA program, and the `EthosUCompileSpec` if it goes to Vela."""

_lock = threading.RLock()


def obstacle() -> str | None:
    """Returns why the installed ExecuTorch cannot be hooked into, if it cannot."""
    if hasattr(EthosUBackend, "_compile_tosa_flatbuffer"):
        return None
    return "this ExecuTorch has no EthosUBackend._compile_tosa_flatbuffer"


@contextlib.contextmanager
def rewriting(rewrite: Rewrite) -> Iterator[None]:
    """Passes each partition that this thread lowers through `rewrite`."""
    with _lock:
        compile_tosa, preprocess = EthosUBackend._compile_tosa_flatbuffer, TOSABackend.preprocess
        thread = threading.get_ident()

        def rewritten(flatbuffer: bytes, spec: Any) -> bytes:
            return (
                rewrite(bytes(flatbuffer), spec) if threading.get_ident() == thread else flatbuffer
            )

        def rewrite_and_compile(flatbuffer: bytes, spec: Any) -> Any:
            return compile_tosa(rewritten(flatbuffer, spec), spec)

        def preprocess_and_rewrite(program: Any, compile_specs: Any) -> Any:
            result = preprocess(program, compile_specs)
            return dataclasses.replace(
                result, processed_bytes=rewritten(result.processed_bytes, None)
            )

        EthosUBackend._compile_tosa_flatbuffer = staticmethod(rewrite_and_compile)
        TOSABackend.preprocess = staticmethod(preprocess_and_rewrite)
        try:
            yield
        finally:
            EthosUBackend._compile_tosa_flatbuffer = staticmethod(compile_tosa)
            TOSABackend.preprocess = staticmethod(preprocess)
