#!/usr/bin/env bash
# The demo's GPU half: stops the example in the middle of a kernel, resumes it,
# and compares its output and its file with those of an undisturbed run. It needs
# ./walk and ./walk.plain beside it, and no compiler.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/plain" "$work/job"

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

echo "== An undisturbed run, built by plain nvcc"
cd "$work/plain"
"$here/walk.plain" | tee output

echo
echo "== The protected build, sent SIGTERM in its third round"
cd "$work/job"
touch output
CUINT_DIR=../ckpt "$here/walk" >>output &
job=$!
until grep -q 'round 2' output; do
  kill -0 "$job" 2>/dev/null || fail "it ended early"
  sleep 0.05
done
sleep 0.2
kill -TERM "$job"
status=0
wait "$job" || status=$?
cat output
echo "exit status $status"
[[ $status == 85 ]] || fail "the status should be 85"

echo
echo "== The same command again"
CUINT_DIR=../ckpt CUINT_RESUME=must "$here/walk" >>output
cat output

echo
diff -r "$work/plain" "$work/job" || fail "the results differ"
echo "The job has left exactly the output and the file of the undisturbed run."
