#!/usr/bin/env python3
"""Measures what protection costs a long kernel, and how soon the kernel stops.

It needs a GPU and the programs beside it, and takes about two minutes.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 3
STOPS = 6


def environment(**settings: str) -> dict[str, str]:
    clean = {k: v for k, v in os.environ.items() if not k.startswith("CUINT_")}
    return clean | settings


def measure(
    program: str, kernel: str, **settings: str
) -> tuple[str, float, float]:
    """The checksum, the launch's milliseconds and one block's."""
    output = subprocess.check_output(
        [HERE / program, kernel], env=environment(**settings), text=True
    )
    checksum, launch, block = output.split()
    return checksum, float(launch), float(block)


def stop_latency(kernel: str, delay: float) -> float:
    """Milliseconds from SIGTERM to an idle GPU, as the runtime logs them."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
        [HERE / "Tally", kernel],
        env=environment(CUINT_DIR=folder, CUINT_LOG="debug"),
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        assert job.stderr
        job.stderr.readline()  # The launch is beginning.
        time.sleep(delay)
        job.terminate()
        log = job.stderr.read()
    found = re.search(r"idle after ([\d.]+) ms", log)
    if not found:
        sys.exit(f"the program did not stop in mid-kernel:\n{log}")
    return float(found[1])


def report(label: str, times: list[float], note: str = "") -> None:
    spread = f"({min(times):.2f} to {max(times):.2f})"
    print(f"{label:<28}{statistics.median(times):9.2f} ms {spread} {note}")


def benchmark(kernel: str) -> None:
    print(f"\n{kernel}")
    with tempfile.TemporaryDirectory() as folder:
        variants: dict[str, tuple[str, dict[str, str]]] = {
            "plain nvcc": ("Tally.plain", {}),
            "protected, no CUINT_DIR": ("Tally", {}),
            "protected": ("Tally", {"CUINT_DIR": folder}),
        }
        rounds = [
            [measure(name, kernel, **env) for name, env in variants.values()]
            for _ in range(ROUNDS)
        ]
    if len({run[0] for runs in rounds for run in runs}) != 1:
        sys.exit("the variants' results differ")

    baseline = statistics.median(runs[0][1] for runs in rounds)
    for index, label in enumerate(variants):
        times = [runs[index][1] for runs in rounds]
        report(label, times, f"{statistics.median(times) / baseline:.4f}x")
    report("one block", [runs[0][2] for runs in rounds])
    delays = [baseline / 1000 * (n + 0.5) / (STOPS + 1) for n in range(STOPS)]
    report("SIGTERM to idle GPU", [stop_latency(kernel, d) for d in delays])


if __name__ == "__main__":
    subprocess.run(["nvidia-smi", "-L"], check=True)
    benchmark("tally")
    benchmark("total")
