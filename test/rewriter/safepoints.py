"""Checks each kernel's safepoints against the comment on its first line.

usage: safepoints.py MODE FILE [NVCC-FLAGS...]

The comment has their number, and then a part of each reason for a missing one,
all separated by semicolons.
"""

import json
import subprocess
import sys

mode, source, *flags = sys.argv[1:]
command = ["cuda-interruptify", "--check", "--format=json", source]
flags += ["-arch=sm_90", "-Werror", "all-warnings"]
run = subprocess.run(
    [*command, f"--safepoints={mode}", "--", *flags],
    stdout=subprocess.PIPE,
    check=True,
)
with open(source) as text:
    lines = text.read().splitlines()
kernels = json.loads(run.stdout)["kernels"]
wrong = [] if kernels else ["no kernels"]
for kernel in kernels:
    count, *parts = lines[kernel["line"] - 1].rpartition("// ")[2].split("; ")
    reasons = [each["reason"] for each in kernel["no_safepoint"]]
    if (
        kernel["safepoints"] != int(count)
        or len(parts) != len(reasons)
        or not all(part in reason for part, reason in zip(parts, reasons))
    ):
        wrong.append(f"{kernel['name']}: {kernel['safepoints']} {reasons}")
sys.exit("\n".join(wrong) or None)
