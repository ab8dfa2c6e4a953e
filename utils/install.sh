#!/usr/bin/env bash
# Installs what is missing, builds the tool, and installs it under PREFIX.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "$0")/setup.sh"

[[ $# == 1 && $1 != -* && -n $1 ]] || die "usage: utils/install.sh [--conda] PREFIX"
mkdir -p "$1"
prefix=$(cd "$1" && pwd)
build_project cuda-interruptify cuint-tool
cmake --install "$build" --prefix "$prefix" >/dev/null
echo "Installed. Put $prefix/bin on your PATH."
