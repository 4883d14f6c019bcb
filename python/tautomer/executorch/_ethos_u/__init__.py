"""Arm's Ethos-U and TOSA back ends. Importing this needs `tosa-tools`, as their partitioners do."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any

from executorch.exir.pass_manager import PassType

from tautomer._core import Error
from tautomer._optimizer import Optimizer
from tautomer.executorch._ethos_u import hook, partition, reference, vela
from tautomer.executorch._ethos_u.moves import MoveCodes
from tautomer.executorch._ethos_u.tosa import UnsupportedError
from tautomer.executorch._integration import Integration


class EthosUIntegration(Integration):
    optimizes_the_rest = False
    verifies_itself = True

    def _optimizer(self, npu: str = "") -> Optimizer:
        return Optimizer(self.profile or vela.profile_for(npu), self.options)

    def passes(self) -> list[PassType]:
        return [MoveCodes(self._optimizer(), self.shares_buffers, self.reports)]

    def _rewrite(self, flatbuffer: bytes, spec: Any) -> bytes:
        optimizer = self._optimizer(spec.target if spec else "").at({})
        try:
            result, report = partition.optimize(flatbuffer, optimizer, spec and spec.compiler_flags)
        except vela.VelaError:
            return flatbuffer  # ExecuTorch's own call of Vela will say why.
        except (UnsupportedError, Error) as error:
            warnings.warn(f"A TOSA partition is left as it is: {error}", stacklevel=1)
            return flatbuffer
        if self.verify and result is not flatbuffer:
            reference.verify(flatbuffer, result)
        self.reports.append(report)
        return result

    def lowering(self) -> contextlib.AbstractContextManager[object]:
        if obstacle := hook.obstacle():
            warnings.warn(f"Arm's partitions are left as they are: {obstacle}", stacklevel=3)
            return contextlib.nullcontext()
        return hook.rewriting(self._rewrite)
