#!/usr/bin/env bash
# Builds build/cuda-interruptify-VERSION-linux-x86_64.tar.gz, which works with
# glibc 2.28 and g++ 9 or later. All that goes into it comes from conda-forge.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "$0")/setup.sh"

(($# == 0)) || die "usage: utils/tarball.sh"
work=$build/tarball
tools=$work/conda
# Programs link the runtime with their own C++ library, so its compiler is old.
[[ -x $tools/bin/llvm-config ]] ||
  from_conda_forge "$tools" gxx_linux-64=9 sysroot_linux-64=2.28 clangdev=22 \
    llvmdev=22 xxhash nlohmann_json cli11 cmake ninja python
need_nvcc
PATH=$tools/bin:$PATH
export CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
export CMAKE_PREFIX_PATH=$tools LDFLAGS="-L$tools/lib -Wl,-rpath-link,$tools/lib"

cmake -S "$root" -B "$work" -G Ninja --log-level=WARNING -DCUINT_BUILD_TESTS=OFF
cmake --build "$work" --parallel "$(nproc)"
rm -rf "$work/staged" "$work/licences"
cmake --install "$work" --prefix "$work/staged" >/dev/null
python "$root/utils/collect_licences.py" "$tools" "$work/licences" \
  "$work"/staged/lib/cuda-interruptify/lib/* xxhash.h json.hpp CLI.hpp
cpack --config "$work/CPackConfig.cmake" -B "$work" >/dev/null
mv "$work"/cuda-interruptify-*.tar.gz "$build"
echo "Wrote" "$build"/cuda-interruptify-*.tar.gz
