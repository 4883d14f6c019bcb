"""Running optimize-egraph from a test."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
PROGRAM = Path(os.environ.get("TAUTOMER_BUILD_DIR", ROOT / "build/dev")) / "bin/optimize-egraph"
BLOCK = ROOT / "examples/channels_last.tg"
SWIN = ROOT / "examples/swin.pt2"


def run(*arguments, status=0, **options):
    done = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def report(*arguments):
    return json.loads(run(*arguments, "--report", "-").stdout)
