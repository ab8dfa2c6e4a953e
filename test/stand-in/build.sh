#!/usr/bin/env bash
# Makes one object that takes the place of the CUDA runtime in a program. It has
# the stand-in, the kernels of NAME.cuh compiled for the host, and any OBJECTs.
# usage: build.sh BUILD_FOLDER NAME.cu OUTPUT [OBJECT...]
set -eu
build=$1 source=$2 output=$3
shift 3
cuda-interruptify --standalone --output-dir "$output.kernels" "$source"
toolkit=$(sed -n 's/^CUINT_CUDA_INCLUDE:[A-Z]*=//p' "$build/CMakeCache.txt")
g++ -x c++ -std=c++17 -c -w -fPIC "-I$build/include" "-I$toolkit" \
  -include "$(dirname "$0")/DeviceCode.h" "$output.kernels/${source}h" \
  -o "$output.kernels/kernels.o"
ld -r -o "$output" "$output.kernels/kernels.o" "$@" \
  --whole-archive "$build/test/libstand-in.a"
