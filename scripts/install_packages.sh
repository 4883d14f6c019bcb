#!/bin/bash
# Installs the Debian packages that are missing for the named jobs: build, test, bench, lint, sanitize.
set -euo pipefail

declare -A packages=(
  [build]="g++ cmake ninja-build ccache pkg-config libabsl-dev libboost-graph-dev libcli11-dev
           libicu-dev libonnx-dev libprotobuf-dev protobuf-compiler libtomlplusplus-dev
           libzip-dev nlohmann-json3-dev"
  [test]="libgtest-dev libgmock-dev libbenchmark-dev libonnx-testdata python3-dev python3-venv git
          clang-19 chromium fonts-dejavu-core graphviz time"
  [bench]="pocketsphinx-testdata"
  [lint]="clang-19 clang-format-19 clang-tidy-19 git"
  [sanitize]="clang-19 libclang-rt-19-dev llvm-19 libgtest-dev libgmock-dev"
)

if ! command -v dpkg-query >/dev/null; then
  for job in "$@"; do echo "Not Debian: assuming the equivalents of" ${packages[$job]}; done
  exit 0
fi

missing=()
for job in "$@"; do
  for package in ${packages[$job]}; do
    state=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
    [[ $state == installed* ]] || missing+=("$package")
  done
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
apt=("${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
