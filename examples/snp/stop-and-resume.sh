#!/usr/bin/env bash
# The demo's GPU half: stops the example in mid-kernel, resumes it, and compares
# its output with an undisturbed run's. It needs ./snp and ./snp.plain beside
# it, and no compiler.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

echo "== An undisturbed run, built by plain nvcc"
./snp.plain | tee "$work/expected"

echo
echo "== The protected build, sent SIGTERM half a second into its kernel"
touch "$work/log"
CUINT_DIR="$work/checkpoint" CUINT_LOG=debug ./snp 2>"$work/log" &
job=$!
until grep -q supervising "$work/log"; do
  kill -0 "$job" 2>/dev/null || fail "it ended early: $(cat "$work/log")"
  sleep 0.05
done
sleep 0.5
kill -TERM "$job"
status=0
wait "$job" || status=$?
cat "$work/log"
echo "exit status $status"
[[ $status == 85 ]] || fail "the status should be 85"

echo
echo "== The same command again"
CUINT_DIR="$work/checkpoint" CUINT_RESUME=must ./snp | tee "$work/resumed"

echo
cmp "$work/expected" "$work/resumed" || fail "the results differ"
echo "The resumed run printed exactly what the undisturbed run did."
