"""`make bench`, on a small case. No timing is asserted."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import tautomer
from bench.optimizer import shapes

ROOT = Path(__file__).parents[3]
PROGRAM = ROOT / os.environ.get("TAUTOMER_BUILD_DIR", "build/dev") / "bin/optimizer_benchmark"


def test_it_writes_json_a_table_and_a_chart(tmp_path):
    command = [sys.executable, "-m", "bench", "--program", PROGRAM, "--output", tmp_path]
    command += ["--cache", tmp_path, "--parts", "arm", "methods", "scale"]
    command += ["--models", "fsrcnn", "--sizes", "50", "100"]
    environment = os.environ | {"PYTHONPATH": str(Path(tautomer.__file__).parents[1])}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr

    parts = json.loads((tmp_path / "results.json").read_text())["parts"]
    ((stock, ours),) = (row["overhead_bytes"] for row in parts["arm"]["rows"])
    assert 0 < ours <= stock
    assert len(parts["methods"]["rows"]) == 2 * 4 * 6  # Forms, back ends, methods.
    assert all(row["cost"] <= row["input_cost"] for row in parts["methods"]["rows"])
    assert len(parts["scale"]["rows"]) == 1 + 2 * len(shapes.SHAPES)
    assert f"| fsrcnn | {stock:,} | {ours:,} |" in (tmp_path / "results.md").read_text()
    assert "fsrcnn" in "".join(ElementTree.parse(tmp_path / "overhead.svg").getroot().itertext())
