#!/bin/bash
# Builds a wheel, and has auditwheel put the shared libraries that it needs into it, under names of
# their own. Usage: build_wheel.sh PYTHON FOLDER, with patchelf on the path.
set -euo pipefail

plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT
"$1" -m pip wheel -q --no-deps -w "$plain" "$(dirname "$0")/.."
"$1" -m auditwheel repair -w "$2" "$plain"/*.whl 2>&1 | tail -1
