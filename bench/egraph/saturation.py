"""Times saturation beside egg and egglog, each on one thread. `make bench-egraph` runs it."""

import argparse
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent

# By workload: the least speed-up over the faster peer, and the largest share of egg's memory.
TARGETS = {"math": (5.0, 0.5), "sum": (5.0, 0.5), "fractions": (5.0, 0.5)}


@dataclass(frozen=True)
class Run:
    nodes: int
    classes: int | None
    seconds: float
    megabytes: float


def run(engine: str, command: list[str]) -> Run:
    """Takes the CPU time of the process, but for egglog only that of its schedule."""
    environment = os.environ | {"RAYON_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    nodes, second = output.split()
    megabytes = usage.ru_maxrss / 1024
    if engine == "egglog":
        return Run(int(nodes), None, float(second), megabytes)
    return Run(int(nodes), int(second), usage.ru_utime + usage.ru_stime, megabytes)


def compare(workload: str, commands: dict[str, list[str]], repeats: int) -> bool:
    """Prints a row of the table, and returns whether the targets are met."""
    path = str(HERE / "workloads" / f"{workload}.txt")
    runs: dict[str, list[Run]] = {engine: [] for engine in commands}
    for _ in range(repeats):
        for engine, command in commands.items():
            runs[engine].append(run(engine, [*command, path]))
    ours = runs["tautomer"][0]
    for engine, results in runs.items():
        if any(r.nodes != ours.nodes or r.classes not in (None, ours.classes) for r in results):
            sys.exit(f"{workload}: {engine} built another e-graph: {results[0]}, not {ours}")

    seconds = {engine: statistics.median(r.seconds for r in runs[engine]) for engine in runs}
    memory = {engine: max(r.megabytes for r in runs[engine]) for engine in runs}
    speed_up = min(seconds["egg"], seconds["egglog"]) / seconds["tautomer"]
    share = memory["tautomer"] / memory["egg"]
    met = speed_up >= TARGETS[workload][0] and share <= TARGETS[workload][1]
    cells = [f"{seconds[engine]:.2f} s, {memory[engine]:.0f} MB" for engine in runs]
    cells += [f"{speed_up:.1f}", f"{share:.2f}" + ("" if met else " MISSED")]
    print(f"| `{workload}` | {ours.nodes:,} | {' | '.join(cells)} |", flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tautomer", required=True, help="the program built from saturate.cc")
    parser.add_argument("--egg", required=True, help="the program built from egg/")
    parser.add_argument("--workloads", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    commands = {
        "tautomer": [arguments.tautomer],
        "egg": [arguments.egg],
        "egglog": [sys.executable, str(HERE / "saturate_egglog.py")],
    }
    print("| Workload | E-nodes | Tautomer | egg | egglog | Speed-up | Share of egg's memory |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    met = [compare(workload, commands, arguments.repeats) for workload in arguments.workloads]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
