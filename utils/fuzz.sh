#!/usr/bin/env bash
# Fuzzes the store's reader with libFuzzer, for 600 seconds or as many as given.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "$0")/setup.sh"

need_packages clang-22 libclang-rt-22-dev libxxhash-dev
work=$build/fuzz
mkdir -p "$work/corpus"
cd "$root/runtime"
clang++-22 -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined \
  -fno-sanitize-recover=all -I. ../test/fuzz/StoreFuzzer.cpp \
  resume/{forward/Answer,common/HostInputLog}.cpp store/*.cpp \
  host/LastingDescriptors.cpp \
  support/{Clock,ThreadPool,Digest,Log,Report,Trace}.cpp -o "$work/StoreFuzzer"

# Seeds: each kept manifest without its magic and checksum, and a last byte that
# says so.
shopt -s globstar
for manifest in "$root"/test/runtime/fixtures/**/*.manifest; do
  { tail -c +9 "$manifest" | head -c -16 && printf '\0'; } \
    >"$work/corpus/$(cksum <"$manifest" | cut -d' ' -f1)"
done
cd "$work"
./StoreFuzzer corpus -max_total_time="${1:-600}" -max_len=4096 -timeout=10
