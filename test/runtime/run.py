#!/usr/bin/env python3
"""Runs the tests in this folder against the programs beside it.

It needs only Python, so the folder can be copied to a machine with a GPU.
Arguments are unittest's, such as -k PATTERN. Without a GPU the tests are
skipped and the status is 77.
"""

import os
import sys
import unittest

import harness

SKIPPED = 77


def main() -> int:
    if not harness.have_device():
        print("skipped: there is no GPU")
        return SKIPPED
    os.chdir(harness.HERE)
    program = unittest.main(
        None, argv=["run.py", "discover", "-v", *sys.argv[1:]], exit=False
    )
    passed = program.result.wasSuccessful() and program.result.testsRun > 0
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
