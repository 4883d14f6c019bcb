#!/bin/bash
# Usage: build_driver.sh find_package|add_subdirectory CHECKOUT BUILD_FOLDER
set -euxo pipefail
way=$1 checkout=$2 build=$3
work="$build/tests/install/$way with spaces"
rm -rf "$work"

if [[ $way == find_package ]]; then
  # Moving the installation shows that it does not depend on where it was made.
  cmake --install "$build" --prefix "$work/staged" >/dev/null
  mv "$work/staged" "$work/prefix"
  "$work/prefix/bin/optimize-egraph" "$checkout/examples/channels_last.tg" --verify
  settings=("-DCMAKE_PREFIX_PATH=$work/prefix")
else
  # The library is compiled again here, so this doubles as the build with Clang and assertions.
  settings=("-DTAUTOMER_CHECKOUT=$checkout" -DCMAKE_CXX_COMPILER=clang++-19
            -DTAUTOMER_WARNINGS_AS_ERRORS=ON -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)
fi
cmake -G Ninja -S "$checkout/examples/driver" -B "$work/build" "${settings[@]}"
cmake --build "$work/build" -j 2

test "$("$work/build/driver")" = relu
"$work/build/driver" "$checkout/examples/swin.pt2" | grep -c layer_norm
