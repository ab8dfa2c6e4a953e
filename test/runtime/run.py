#!/usr/bin/env python3
"""Runs the tests in this folder against the programs beside it.

It needs only Python, so the folder can be copied to a machine with a GPU.
Without a GPU the tests are skipped and the status is 77.
"""

import argparse
import os
import sys
import time
import unittest
from concurrent.futures import ProcessPoolExecutor, as_completed

import harness

SKIPPED = 77


def names_in(suite):
    for member in suite:
        if isinstance(member, unittest.TestSuite):
            yield from names_in(member)
        else:
            yield member.id()


def run_one(name):
    """Gives the verdict, the seconds, and what is to be said of it."""
    began = time.monotonic()
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromName(name).run(result)
    seconds = time.monotonic() - began
    if not result.wasSuccessful():
        faults = result.errors + result.failures
        return "FAILED", seconds, "".join(f"\n{t}\n{x}" for t, x in faults)
    if result.skipped:
        return "skipped", seconds, f": {result.skipped[0][1]}"
    return "ok", seconds, ""


def shorten(text, most=3000):
    if len(text) <= most:
        return text
    return f"{text[:most // 2]}\n[...]\n{text[-most // 2:]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", type=int, default=1, help="tests at a time")
    parser.add_argument("-k", action="append", help="a part of their names")
    parser.add_argument("-p", default="test_*.py", help="their files")
    asked = parser.parse_args()
    if harness.ON_GPU and not harness.has_gpu():
        print("skipped: there is no GPU")
        return SKIPPED
    if (trial := harness.plain("Scenarios", "allocate")).status != 0:
        sys.exit(f"a plain program cannot use the GPU: {trial}")
    os.chdir(harness.HERE)
    loader = unittest.TestLoader()
    names = [
        name
        for name in names_in(loader.discover(".", asked.p))
        if any(part in name for part in asked.k or [""])
    ]
    if loader.errors or not names:
        sys.exit("".join(loader.errors) or "no test has such a name")

    verdicts = {"ok": [], "skipped": [], "FAILED": []}
    faults = []
    with ProcessPoolExecutor(asked.j) as pool:
        runs = {pool.submit(run_one, name): name for name in names}
        for run in as_completed(runs):
            verdict, seconds, details = run.result()
            verdicts[verdict].append(runs[run])
            print(f"{verdict} {seconds:.1f}s {runs[run]}{details}", flush=True)
            if verdict == "FAILED":
                faults.append(shorten(details))
    # Once more, since a long log is often read, or kept, only at its end.
    print(*faults, sep="", end="")
    print(", ".join(f"{len(v)} {k}" for k, v in verdicts.items()))
    print(*verdicts["FAILED"], sep="\n", end="")
    return 1 if verdicts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
