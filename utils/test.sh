#!/usr/bin/env bash
# Installs what is missing, builds everything and runs all tests. Arguments go
# to ctest, such as -R rewriter.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "$0")/setup.sh"

build_project all
ctest --test-dir "$build" --output-on-failure "$@"
