"""Checks that each kernel's verdict is the one that its name announces.

usage: verdicts.py FILE [NVCC-FLAGS...]

A name begins with a word of EXPECTED. Each one in FILE must be reported.
"""

import json
import re
import subprocess
import sys

EXPECTED = {
    "free": "",
    "waits": "may-wait",
    "syncs": "grid-sync",
    "unknown": "indirect-call",
    "unseen": "unseen-code",
    "differs": "read-differently",
    "stores": "code-address",
    "clusters": "clusters",
    "heap": "device-heap",
}

source, *flags = sys.argv[1:]
command = ["cuda-interruptify", "--check", "--format=json", source, "--"]
run = subprocess.run(command + flags, capture_output=True, text=True)
with open(source) as text:
    names = re.findall(rf"\b({'|'.join(EXPECTED)})([A-Z]\w*)", text.read())
wanted = {(word + rest, EXPECTED[word]) for word, rest in names}
found = {
    (kernel["name"].split("::")[-1], kernel["diagnostic"])
    for kernel in json.loads(run.stdout or '{"kernels": []}')["kernels"]
}
if not wanted or found != wanted or "parse-error" in run.stderr:
    errors = [line for line in run.stderr.splitlines() if "error" in line]
    sys.exit(
        f"missing: {sorted(wanted - found)}\n"
        f"unexpected: {sorted(found - wanted)}\n" + "\n".join(errors)
    )
