"""Runs `optimize-egraph extract` on a folder of e-graphs, and checks every answer."""

import argparse
import csv
import graphlib
import json
import math
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The share of the proven optima that must be reached.
TARGET = 43 / 45


@dataclass(frozen=True)
class Answer:
    cost: float
    lower_bound: float
    proven: bool
    seconds: float


def exceeds(a: float, b: float) -> bool:
    return a > b and not math.isclose(a, b, rel_tol=1e-9)


def checked_cost(egraph: dict[str, Any], choices: dict[str, str]) -> float:
    """The cost of what the roots reach. Raises on a gap, a misplaced node or a cycle."""
    nodes = egraph["nodes"]
    needs: dict[str, set[str]] = {}
    stack = list(egraph.get("root_eclasses", []))
    while stack:
        eclass = stack.pop()
        if eclass in needs:
            continue
        node = nodes[choices[eclass]]
        if node["eclass"] != eclass:
            raise ValueError(f"node {choices[eclass]} is not in class {eclass}")
        needs[eclass] = {nodes[child]["eclass"] for child in node.get("children", [])}
        stack += needs[eclass]
    graphlib.TopologicalSorter(needs).prepare()
    return math.fsum(nodes[choices[eclass]].get("cost", 1) for eclass in needs)


def may_be_refused(egraph: dict[str, Any]) -> bool:
    """Whether it has a negative cost, or a root that is not a class."""
    nodes = egraph["nodes"].values()
    classes = {node["eclass"] for node in nodes}
    has_roots = classes.issuperset(egraph.get("root_eclasses", []))
    return not has_roots or any(node.get("cost", 1) < 0 for node in nodes)


def extract(program: str, path: Path, time_limit: float) -> Answer | None:
    """Returns None if the file is rightly refused."""
    egraph = json.loads(path.read_text())
    start = time.monotonic()
    command = [program, "extract", str(path), "--time-limit", str(time_limit)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - start
    if process.returncode != 0:
        if process.returncode == 1 and may_be_refused(egraph):
            return None
        sys.exit(process.stderr)
    result = json.loads(process.stdout)
    cost = checked_cost(egraph, result["choices"])
    if not math.isclose(cost, result["cost"], rel_tol=1e-9):
        sys.exit(f"{path}: the choices cost {cost}, not {result['cost']}")
    return Answer(cost, result["lower_bound"], result["proven"], seconds)


def print_families(answers: dict[str, Answer | None]) -> None:
    families: dict[str, list[Answer | None]] = defaultdict(list)
    for name, answer in answers.items():
        families[str(Path(name).parent)].append(answer)
    print("| Family | Files | Refused | Proven | Widest gap to the bound | Slowest proof |")
    print("|---|--:|--:|--:|--:|--:|")
    for family, members in sorted(families.items()):
        solved = [answer for answer in members if answer is not None]
        proofs = [answer.seconds for answer in solved if answer.proven]
        gaps = [1 - answer.lower_bound / answer.cost for answer in solved if not answer.proven]
        cells = [family, len(members), len(members) - len(solved), len(proofs)]
        cells += [f"{max(gaps):.1%}" if gaps else "", f"{max(proofs):.2f} s" if proofs else ""]
        print(f"| {' | '.join(map(str, cells))} |")


def compare(answers: dict[str, Answer | None], known: list[dict[str, str]]) -> bool:
    """Prints how the answers stand to the known costs, and returns whether the targets are met."""
    faults = []
    optima = reached = 0
    for row in known:
        name, best = row["file"], float(row["best"])
        answer = answers[name]
        if answer is None:
            faults.append(f"{name}: refused")
            continue
        if exceeds(answer.cost, float(row["greedy"])):
            faults.append(f"{name}: {answer.cost} is worse than greedy's {row['greedy']}")
        if exceeds(answer.lower_bound, best):
            faults.append(f"{name}: the bound {answer.lower_bound} is above the known {best}")
        if exceeds(best, answer.cost):
            print(f"{name}: {answer.cost:.12g} is below the best known, {best:.12g}")
        if row["proven"] == "1":
            optima += 1
            reached += not exceeds(answer.cost, best)
    print(f"Reached {reached} of {optima} proven optima.", *faults, sep="\n")
    return not faults and reached >= TARGET * optima


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--program", default="build/release/bin/optimize-egraph")
    parser.add_argument("--known", type=Path, help="run the files in this optima.tsv, and compare")
    parser.add_argument("--time-limit", type=float, default=5)
    parser.add_argument("--verbose", action="store_true", help="print each file's result")
    arguments = parser.parse_args()
    folder: Path = arguments.folder
    known = []
    if arguments.known:
        known = list(csv.DictReader(arguments.known.read_text().splitlines(), delimiter="\t"))
    names = [row["file"] for row in known] or [
        str(path.relative_to(folder)) for path in sorted(folder.rglob("*.json"))
    ]
    if not names:
        sys.exit(f"{folder}: no .json files")
    answers = {}
    for name in names:
        answers[name] = extract(arguments.program, folder / name, arguments.time_limit)
        if arguments.verbose:
            print(name, answers[name], flush=True)
    print_families(answers)
    sys.exit(0 if not known or compare(answers, known) else 1)


if __name__ == "__main__":
    main()
