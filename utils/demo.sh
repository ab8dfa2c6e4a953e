#!/usr/bin/env bash
# Installs what is missing, builds the tool, and shows it at work on an example.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "$0")/setup.sh"

build_project cuda-interruptify
PATH=$build/bin:$PATH
demo=$build/demo
mkdir -p "$demo"
cp "$root"/examples/walk/{walk.cu,stop-and-resume.sh} "$demo"
cd "$demo"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

have_gpu=false
architecture=all-major
if nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then
  have_gpu=true
  architecture=native
fi

show cuda-interruptify --check walk.cu -- -arch=$architecture
show nvcc -O2 -arch=$architecture walk.cu -lcublas -o walk.plain
show cuda-interruptify nvcc -O2 -arch=$architecture walk.cu -lcublas -o walk
echo

if $have_gpu; then
  exec ./stop-and-resume.sh
fi
cat <<TEXT
There is no GPU here, so the example was built but not run.
Copy $demo to a machine with one, and there run

  ./stop-and-resume.sh

or do the same by hand:

  CUINT_DIR=ckpt timeout --preserve-status 3 ./walk   # saves, and exits with 85
  CUINT_DIR=ckpt ./walk                               # resumes, and ends walk.csv
TEXT
