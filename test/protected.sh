#!/usr/bin/env bash
# Checks, without a GPU, that a program has rewritten kernels and the runtime.
# usage: protected.sh PROGRAM KERNEL...
set -eu
program=$1
shift
nm "$program" | grep -q cuint_records
for kernel; do
  # A record holds the plain name as a string of its own.
  strings -n 1 "$program" | grep -qx "$kernel"
done
messages=$(CUINT_DIR=$program.none CUINT_RESUME=must "$program" 2>&1) && exit 1
[[ $messages == *'no checkpoint'* && $messages != *unprotected* ]]
