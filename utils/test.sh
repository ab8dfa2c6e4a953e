#!/usr/bin/env bash
# Installs what is missing, builds everything and runs all tests. Arguments go
# to ctest, such as -R rewriter.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "$0")/setup.sh"

# The runtime is built without MPI. Its tests are skipped if there is none.
if ! $use_conda && [[ ! $(command -v mpicc) || ! $(command -v mpirun) ]]; then
  need_packages libopenmpi-dev openmpi-bin
  [[ ! -f $build/build.ninja ]] || touch "$build/CMakeCache.txt"
fi
# The tests of files also write them from Fortran.
command -v gfortran >/dev/null || $use_conda || need_packages gfortran
# Builds through these are tested where they are installed.
$use_conda || need_packages ccache meson
build_project all
ctest --test-dir "$build" --output-on-failure "$@"
