"""The times that ExecuTorch's runtime writes to an ETDump file."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc
from executorch.extension.pybindings import portable_lib


@dataclass(frozen=True)
class Event:
    name: str
    place: str
    """Is equal for one step of the program in all runs."""
    seconds: float
    delegated: bool


def record(pte: bytes, arguments: Sequence[object], runs: int) -> bytes:
    """Runs `forward` here, and returns the file."""
    module = portable_lib._load_for_executorch_from_buffer(pte, enable_etdump=True)
    for _ in range(runs):
        module.forward(arguments)
    with tempfile.TemporaryDirectory() as folder:
        module.write_etdump_result_to_file(path := f"{folder}/run.etdump")
        return Path(path).read_bytes()


def _events(etdump: bytes) -> Iterator[Any]:
    for run in deserialize_from_etdump_flatcc(etdump).run_data:
        yield from filter(None, (each.profile_event for each in run.events or ()))


def run_ticks(etdump: bytes) -> list[int]:
    """Returns how long each run took on the device's clock, which mostly counts nanoseconds."""
    return [e.end_time - e.start_time for e in _events(etdump) if e.name == "Method::execute"]


def operators(etdump: bytes) -> Iterator[Event]:
    """Gives the kernels of all runs. A delegate that does not name its own counts as one."""
    events = list(_events(etdump))
    opened = {each.instruction_id for each in events if each.delegate_debug_id_str}
    for each in events:
        name = each.delegate_debug_id_str or each.name or ""
        whole = name == "DELEGATE_CALL" and each.instruction_id not in opened
        delegated = whole or bool(each.delegate_debug_id_str)
        if delegated or name.startswith("native_call_"):
            seconds = (each.end_time - each.start_time) / 1e9
            yield Event(name, f"{each.instruction_id} {name}", seconds, delegated)
