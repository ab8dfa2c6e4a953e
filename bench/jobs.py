"""Runs the benchmark's programs, and reads what they print and log."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional, Sequence

HERE = Path(__file__).resolve().parent
STOPPED = 85
UNITS = {"ms": 1, "s": 1000, "bytes": 1, "MiB": 2**20, "GiB": 2**30}


class Failed(Exception):
    """A program has not done what its measurement takes for granted."""


@dataclass
class Run:
    out: str
    log: str
    milliseconds: float
    peak_mib: float

    def values(self, name: str) -> list[float]:
        found = re.findall(rf"^{name} ([\d.]+)$", self.out, re.MULTILINE)
        if not found:
            raise Failed(f"no {name!r} was printed:\n{self.out}{self.log}")
        return [float(each) for each in found]

    def value(self, name: str) -> float:
        return self.values(name)[0]

    def logged(self, before: str) -> list[float]:
        """The milliseconds or bytes that follow a pattern."""
        found = re.findall(before + r" ([\d.]+) (m?s|bytes|.iB)\b", self.log)
        if not found:
            raise Failed(f"no {before!r} was logged:\n{self.log}")
        return [float(number) * UNITS[unit] for number, unit in found]

    def result(self) -> list[str]:
        return re.findall("^(?:result|checksum) .*", self.out, re.MULTILINE)


class Job:
    """A program that is running. Settings lack their CUINT_ prefix."""

    def __init__(self, command: Sequence[object], **settings: object) -> None:
        clean = {k: v for k, v in os.environ.items() if k[:6] != "CUINT_"}
        self.began = time.monotonic()
        self.child = subprocess.Popen(
            [str(HERE / str(command[0])), *map(str, command[1:])],
            env=clean | {f"CUINT_{k}": str(v) for k, v in settings.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.lines: list[str] = []

    def wait_for(self, pattern: str, count: int = 1) -> None:
        """Until that many lines in all have matched."""
        assert self.child.stdout
        while sum(bool(re.search(pattern, x)) for x in self.lines) < count:
            self.lines.append(self.child.stdout.readline())
            if not self.lines[-1] or "no checkpoint was" in self.lines[-1]:
                self.child.kill()
                raise Failed(f"no {pattern!r} came:\n{''.join(self.lines)}")

    def go_on(self) -> None:
        assert self.child.stdin
        self.child.stdin.write("\n")
        self.child.stdin.flush()

    def finish(self, status: int = 0) -> Run:
        assert self.child.stdin and self.child.stdout
        self.child.stdin.close()
        with self.child.stdout:
            self.lines += self.child.stdout
        _, ending, usage = os.wait4(self.child.pid, 0)
        elapsed = 1000 * (time.monotonic() - self.began)
        self.child.returncode = os.waitstatus_to_exitcode(ending)
        if self.child.returncode != status:
            raise Failed(
                f"{self.child.args!r} ended with {self.child.returncode}:\n"
                + "".join(self.lines)
            )
        log = "".join(x for x in self.lines if x.startswith("cuint:"))
        out = "".join(x for x in self.lines if not x.startswith("cuint:"))
        return Run(out, log, elapsed, usage.ru_maxrss / 1024)


def run(command: Sequence[object], status: int = 0, **settings: object) -> Run:
    return Job(command, **settings).finish(status)


def require_same_results(runs: Sequence[Run]) -> None:
    if len({tuple(each.result()) for each in runs}) != 1:
        raise Failed(f"the results differ: {[r.result() for r in runs]}")


@dataclass
class Bench:
    """Where checkpoints go, and how often to repeat."""

    disk: Path
    extra_rounds: int = 0
    xsbench: Optional[Path] = None

    def rounds(self, least: int) -> range:
        return range(least + self.extra_rounds)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        made = tempfile.mkdtemp(prefix="cuint-bench-", dir=self.disk)
        try:
            yield Path(made)
        finally:
            shutil.rmtree(made)

    def run_variant(
        self, variant: str, command: Sequence[object], **settings: object
    ) -> Run:
        """A variant is plain, paper, unset, gated or protected.

        A gated program is protected, but has no safepoints.
        """
        if variant in ("plain", "paper", "gated"):
            command = [f"{command[0]}.{variant}", *command[1:]]
        if variant in ("plain", "paper", "unset"):
            return run(command)
        with self.folder() as folder:
            return run(command, 0, DIR=folder, **settings)

    def interleave(
        self,
        variants: Sequence[str],
        command: Sequence[object],
        least: int,
        **settings: object,
    ) -> dict[str, list[Run]]:
        """Every other round is in reverse, so that a drift cancels."""
        runs: dict[str, list[Run]] = {each: [] for each in variants}
        for number in self.rounds(least):
            for each in variants[:: -1 if number % 2 else 1]:
                runs[each].append(self.run_variant(each, command, **settings))
        require_same_results([run for some in runs.values() for run in some])
        return runs

    def surround(
        self,
        variant: str,
        command: Sequence[object],
        **settings: object,
    ) -> tuple[list[Run], list[Run]]:
        """Makes two plain runs among five of a variant, for long jobs."""
        baseline, runs = [], []
        for number in self.rounds(5):
            if number % 3 == 1:
                baseline.append(self.run_variant("plain", command))
            runs.append(self.run_variant(variant, command, **settings))
        require_same_results(baseline + runs)
        return baseline, runs
