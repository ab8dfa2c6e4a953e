#!/usr/bin/env bash
# Runs the formatter's check, the linters and the type checker on all code.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "$0")/setup.sh"

need_packages git clang-format-22 clang-tidy-22 shellcheck flake8 mypy
[[ -f $build/compile_commands.json ]] || build_project cuda-interruptify
cd "$root"

# Runs a command on the project's files that match the patterns after it.
on_files() {
  local command
  read -ra command <<<"$1"
  echo "== ${command[0]}"
  git ls-files -z --cached --others --exclude-standard "${@:2}" |
    xargs -0 "${command[@]}"
}

on_files "clang-format-22 --dry-run --Werror" '*.h' '*.cpp' '*.cu' '*.cuh'
on_files "shellcheck" '*.sh' .ci/run
on_files "flake8" '*.py'
on_files "mypy --strict --cache-dir=/dev/null" '*.py' ':!test'
echo "== clang-tidy-22"
run-clang-tidy-22 -p "$build" -quiet -hide-progress -j "$(nproc)" \
  -extra-arg=-Wno-unknown-warning-option -extra-arg=-Wthread-safety \
  -extra-arg=-Wno-deprecated-declarations # libstdc++ 12 trips over its own
