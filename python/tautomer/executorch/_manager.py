"""What `to_edge_transform_and_lower` returns."""

from __future__ import annotations

from typing import Any

from executorch import exir

from tautomer.executorch._in_place import update_in_place
from tautomer.executorch._tied import store_once


class ProgramManager(exir.EdgeProgramManager):  # type: ignore[misc]
    """Stays functional, as passes expect, until it is turned into an ExecuTorch program."""

    def __init__(self, lowered: exir.EdgeProgramManager) -> None:
        self.__dict__ = dict(vars(lowered))

    def to_executorch(self, config: exir.ExecutorchBackendConfig | None = None) -> Any:
        for method in self.methods:
            update_in_place(self.exported_program(method))
        result = super().to_executorch(config)
        store_once(result, config or exir.ExecutorchBackendConfig())
        return result
