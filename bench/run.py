#!/usr/bin/env python3
"""Measures what protection costs, and how soon a job stops and resumes.

It needs a GPU and the programs beside it, and takes about three minutes.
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


def launch(
    program: str, *words: str, **settings: str
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [HERE / program, *words],
        env=environment(**settings),
        capture_output=True,
        text=True,
    )


def logged_time(pattern: str, log: str) -> float:
    """The milliseconds that follow the pattern."""
    found = re.search(pattern + r" ([\d.]+) (m?s)", log)
    if not found:
        sys.exit(f"the program did not log {pattern!r}:\n{log}")
    return float(found[1]) * (1000 if found[2] == "s" else 1)


def stop_latency(program: str, kernel: str, delay: float) -> float:
    """Milliseconds from SIGTERM to an idle GPU, as the runtime logs them."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
        [HERE / program, kernel],
        env=environment(CUINT_DIR=folder, CUINT_LOG="debug"),
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        assert job.stderr
        job.stderr.readline()  # The launch is beginning.
        time.sleep(delay)
        job.terminate()
        log = job.stderr.read()
    return logged_time("idle after", log)


def report(
    label: str, times: list[float], note: str = "", unit: str = "ms"
) -> None:
    spread = f"({min(times):.2f} to {max(times):.2f})"
    middle = statistics.median(times)
    print(f"{label:<28}{middle:9.2f} {unit} {spread} {note}")


def compare(program: str, *words: str) -> list[list[float]]:
    """Reports the variants' times. Returns the plain runs' figures."""
    with tempfile.TemporaryDirectory() as folder:
        variants: dict[str, tuple[str, dict[str, str]]] = {
            "plain nvcc": (f"{program}.plain", {}),
            "protected, no CUINT_DIR": (program, {}),
            "protected": (program, {"CUINT_DIR": folder}),
        }
        rounds = [
            [
                launch(name, *words, **env).stdout.split()
                for name, env in variants.values()
            ]
            for _ in range(ROUNDS)
        ]
    if len({run[0] for runs in rounds for run in runs}) != 1:
        sys.exit("the variants' results differ")

    baseline = statistics.median(float(runs[0][1]) for runs in rounds)
    for index, label in enumerate(variants):
        times = [float(runs[index][1]) for runs in rounds]
        report(label, times, f"{statistics.median(times) / baseline:.4f}x")
    return [[float(word) for word in runs[0][1:]] for runs in rounds]


def long_kernel(kernel: str) -> None:
    print(f"\n{kernel}")
    plain = compare("Tally", kernel)
    report("one block", [block for _, block in plain])
    seconds = plain[0][0] / 1000
    delays = [seconds * (n + 0.5) / (STOPS + 1) for n in range(STOPS)]
    stops = [stop_latency("Tally", kernel, delay) for delay in delays]
    report("SIGTERM to idle GPU", stops)


def safepoints() -> None:
    for kernel in ("sample", "relax", "nested", "search", "scale"):
        print(f"\none wave: {kernel}")
        seconds = compare("Loops", kernel)[0][0] / 1000
        delays = [seconds * n / (ROUNDS + 2) for n in range(1, ROUNDS + 1)]
        stops = [stop_latency("Loops", kernel, delay) for delay in delays]
        report("SIGTERM to idle GPU", stops)


def short_launches() -> None:
    print("\n100,000 short launches")
    compare("Steps")
    stops, skips = [], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            log = launch("Steps", "90000", CUINT_DIR=folder).stderr
            stops.append(logged_time("idle after", log))
            log = launch("Steps", CUINT_DIR=folder).stderr
            skips.append(logged_time(r"skipped 90\d+ launches in", log))
    report("SIGTERM to idle GPU", stops)
    report("skipping 90,000 launches", skips)


def marks() -> None:
    print("\none trip of an empty loop with a mark")
    with tempfile.TemporaryDirectory() as folder:
        variants: dict[str, tuple[list[str], str]] = {
            "plain nvcc, no mark": (["Marks.plain"], ""),
            "no CUINT_DIR": (["Marks"], ""),
            "closed": (["Marks"], folder),
            "open": (["Marks", "open"], folder),
        }
        for label, (words, where) in variants.items():
            runs = [launch(*words, CUINT_DIR=where) for _ in range(ROUNDS)]
            times = [float(run.stdout.split()[1]) for run in runs]
            report(label, times, unit="ns")


if __name__ == "__main__":
    subprocess.run(["nvidia-smi", "-L"], check=True)
    long_kernel("tally")
    long_kernel("total")
    safepoints()
    short_launches()
    marks()
