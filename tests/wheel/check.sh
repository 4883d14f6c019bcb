#!/bin/bash
# Installs the package from a wheel of the working tree, and from git's HEAD. Each goes into an empty
# environment, and has to optimize a model there, away from the checkout.
#
# Usage: check.sh PYTHON, an interpreter that has ExecuTorch.
set -euo pipefail

python=$1
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

# Equal relative paths and flags let both builds and the `release` preset share their objects.
# The caller's CMAKE_ARGS can match another preset instead.
CMAKE_ARGS="-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DTAUTOMER_WARNINGS_AS_ERRORS=ON ${CMAKE_ARGS:-}"
export CMAKE_ARGS CXX=${CXX:-c++}
export SKBUILD_BUILD_DIR=build/wheel

run_installed() {
  local bin=$scratch/$1/bin
  "$bin/optimize-egraph" swin.pt2 -o "$1.pt2" --verify --report "$1.json"
  "$bin/python" - "$1.json" <<'PYTHON'
import importlib.metadata, json, sys
from pathlib import Path

import tautomer

report = json.loads(Path(sys.argv[1]).read_text())
assert report["cost_after"] < report["cost_before"]
assert Path(tautomer.__file__).is_relative_to(sys.prefix)
assert tautomer.__version__ == importlib.metadata.version("tautomer")
assert {"py.typed", "_core.pyi"} <= {file.name for file in importlib.metadata.files("tautomer")}
PYTHON
  # ExecuTorch is borrowed, which saves installing 6 GB.
  local site='import sysconfig; print(sysconfig.get_path("purelib"))'
  "$python" -c "$site" >"$("$bin/python" -c "$site")/borrowed.pth"
  "$bin/python" lower_to_pte.py "$1.pte"
}

cd "$scratch"
cp "$root/examples/swin.pt2" "$root/examples/lower_to_pte.py" .

"$python" -m venv wheel
rm -rf "${root:?}/$SKBUILD_BUILD_DIR"
PATH=$(dirname "$python"):$PATH CCACHE_BASEDIR=$root "$root/scripts/build_wheel.sh" "$python" dist
wheel/bin/pip install -q dist/tautomer-*manylinux*.whl

# Every library that it loads is its own, or one that any Linux has.
readarray -t programs < <(find wheel -type f \( -name '_core.*.so' -o -name optimize-egraph -size +100k \))
((${#programs[@]} == 2))
if ldd "${programs[@]}" | grep ' => ' | grep -vE 'tautomer.libs/|lib(c|m|z|gcc_s|stdc\+\+|pthread|dl)\.so'; then
  exit 1
fi
run_installed wheel
for order in "tautomer, onnx, onnxruntime, torch" "torch, onnxruntime, onnx, tautomer"; do
  wheel/bin/python - <<PYTHON
import $order
text = '<ir_version: 9, opset_import: ["": 18]> g (float[2] x) => (float[2] y) { a = Relu(x) y = Relu(a) }'
assert len(tautomer.optimize(onnx.parser.parse_model(text), verify=True).program.graph.node) == 1
PYTHON
done

"$python" -m venv git
TMPDIR=$scratch CCACHE_BASEDIR=$scratch git/bin/pip install -q "git+file://$root"
run_installed git

echo "The wheel and the install from git both work."
