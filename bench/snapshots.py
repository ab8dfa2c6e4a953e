"""What it takes to stop a job, to save it and to restore it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

from baselines import disk_rates, drop_from_cache, nvidia_checkpoint
from figures import Figure, against
from jobs import STOPPED, Bench, Failed, Job, Run, require_same_results, run

BLOCK_MS = 0.1
# Spread over the launch, which takes about 50 ms.
DELAYS = (5, 15, 25, 35, 10, 20, 30)
# XSBench's large problem, with its default number of lookups.
TABLES, OUTPUT = 5600 * 10**6, 17 * 10**6 * 8


def actions(changes: Sequence[float], delays: Sequence[int]) -> list[str]:
    """A snapshot after each change, with a wait until it is durable."""
    words = []
    for number, percent in enumerate(changes):
        delay = delays[number % len(delays)]
        words += [f"change={percent}", f"snapshot={delay}", "wait"]
    return words


@dataclass
class Saves:
    """A run with a snapshot after each change."""

    command: list[object]
    whole: Run

    @property
    def pauses(self) -> list[float]:
        return self.whole.values("pause")

    @property
    def sizes(self) -> list[float]:
        return self.whole.logged("saved .*:")

    @property
    def times(self) -> list[float]:
        return self.whole.logged(r"saved .*(?:bytes|iB) in")


def take_snapshots(
    folder: Path,
    state: Sequence[object],
    changes: Sequence[float],
    delays: Sequence[int] = DELAYS,
    way: str = "replay",
) -> Saves:
    command = ["Pause", *state, *actions(changes, delays)]
    job = Job(command, DIR=folder, INTERVAL="off", KEEP=1, WAY=way)
    for number, _ in enumerate(changes):
        job.wait_for("cuint: saved", number + 1)
        # By now the writer may go on to check the files that it shares.
        if time.monotonic() - job.began > 9:
            time.sleep(0.3)
        job.go_on()
    whole = job.finish()
    # One that missed the launch would seem to take no time.
    if whole.log.count("saved 'keepTime'") != len(changes):
        raise Failed(f"a snapshot has missed its launch:\n{whole.log}")
    return Saves(command, whole)


def restore(folder: Path, saves: Saves) -> Run:
    drop_from_cache(folder)
    resumed = run(saves.command, DIR=folder, INTERVAL="off", KEEP=1)
    require_same_results([resumed, saves.whole])
    return resumed


def restore_time(resumed: Run) -> float:
    """From opening the checkpoint to the relaunch, with the rerun between."""
    return resumed.logged("skipped .* in")[0]


def interrupts(bench: Bench) -> Iterator[Figure]:
    stops = []
    for number in bench.rounds(4):
        with bench.folder() as folder:
            stop = ["Pause", 0, 1, f"stop={DELAYS[number % len(DELAYS)]}"]
            stops += run(stop, STOPPED, DIR=folder, WAY="replay").logged(
                "idle after"
            )
    # Its launch takes more than ten times as long.
    later = [f"snapshot={10 * delay}" for delay in DELAYS[:4]]
    paper = bench.run_variant("paper", ["Pause", 0, 1, *later])
    yield Figure("request to idle GPU", "ms", stops, at_most=BLOCK_MS + 1)
    yield Figure("  the paper's method", "ms", paper.values("drain"))
    with bench.folder() as folder:
        pauses = take_snapshots(folder, [0, 1], [0] * len(DELAYS)).pauses
    yield Figure("interrupt and relaunch, no copy", "ms", pauses, at_most=1)
    yield Figure("  the paper's method", "ms", paper.values("pause"))


def eight_gib(bench: Bench) -> Iterator[Figure]:
    size, state = 8 << 30, [8192, 1]
    rounds, resumes, rates, nvidia = [], [], [], []
    holder = Job(["Pause.plain", *state, "change=100", "wait"])
    holder.wait_for("waiting")
    nvidia.append(nvidia_checkpoint(holder.child.pid))
    holder.finish()
    for _ in bench.rounds(2):
        with bench.folder() as folder:
            rates.append(disk_rates(folder, 2 << 30))
            rounds.append(take_snapshots(folder, state, [100, 1, 1, 1]))
            resumes.append(restore(folder, rounds[-1]))
    plain = bench.run_variant("plain", rounds[0].command)
    paper = bench.run_variant("paper", rounds[0].command[:-3])
    require_same_results([plain, *resumes])

    whole = [each.pauses[0] for each in rounds]
    some = [pause for each in rounds for pause in each.pauses[1:]]
    theirs = [out for out, _ in nvidia]
    yield Figure("GPU pause, all changed", "ms", whole, at_most=12)
    yield Figure("GPU pause, 1% changed", "ms", some, at_most=5)
    yield Figure("  the paper's method", "ms", paper.values("pause"))
    yield Figure("  NVIDIA's checkpoint", "ms", theirs)
    yield Figure("  NVIDIA's restore", "ms", [back for _, back in nvidia])
    shorter = [1 / each for each in against(whole, theirs)]
    yield Figure("all changed, shorter than it by", "x", shorter, at_least=500)

    for verb, noun, column, times in (
        ("write", "durable", 0, [each.times[0] for each in rounds]),
        ("read", "restore", 1, [restore_time(each) for each in resumes]),
    ):
        disk = [each[column] for each in rates]
        shares = against([100 * size / each for each in times], disk)
        yield Figure(f"disk's {verb} rate", "GB/s", [r / 1e6 for r in disk])
        yield Figure(f"{noun}: time", "ms", times)
        yield Figure(f"{noun}: share of that rate", "%", shares, at_least=85)

    written = [100 * n / size for each in rounds for n in each.sizes[1:]]
    yield Figure("data written, 1% changed", "%", written, at_most=1.5)
    ours = [each.whole for each in rounds] + resumes
    extra = [max(each.peak_mib for each in ours) - plain.peak_mib]
    yield Figure("extra host memory, at most", "MiB", extra, at_most=512)


def tables(bench: Bench) -> Iterator[Figure]:
    def size_of(folder: Path) -> list[float]:
        return [sum(path.stat().st_size for path in folder.iterdir()) / 1e6]

    limit = (OUTPUT + 0.02 * TABLES) / 1e6
    with bench.folder() as folder:
        command: list[object] = ["Transfer", TABLES, OUTPUT, 1, "stop"]
        run(command, STOPPED, DIR=folder, WAY="replay")
        label = "tables and output of XSBench's sizes"
        yield Figure(label, "MB", size_of(folder), at_most=limit)
    if not bench.xsbench:
        return
    with bench.folder() as folder:
        command = [bench.xsbench, "-m", "event"]
        job = Job(command, DIR=folder, LOG="debug", WAY="replay")
        job.wait_for("supervising .*xs_lookup")
        time.sleep(0.03)
        job.child.terminate()
        job.finish(STOPPED)
        yield Figure("XSBench", "MB", size_of(folder), at_most=limit)
        # It ends with status 0 only if its checksum is the known one.
        run(command, DIR=folder, RESUME="must")


def scaling(
    bench: Bench, states: dict[str, tuple[list[object], float]]
) -> Iterator[Figure]:
    """Each state has Pause's first arguments, and the percent that is data."""
    for name, (state, percent) in states.items():
        with bench.folder() as folder:
            saves = take_snapshots(folder, state, [percent, 1, 1, 1], [1])
            resumed = restore(folder, saves)
        plain = bench.run_variant("plain", saves.command)
        require_same_results([plain, resumed])
        peak = max(saves.whole.peak_mib, resumed.peak_mib)
        yield Figure(f"{name}: first pause", "ms", saves.pauses[:1])
        yield Figure("  durable", "ms", saves.times[:1])
        yield Figure("  pause, 1% changed", "ms", saves.pauses[1:])
        yield Figure("  restore", "ms", [restore_time(resumed)])
        extra = [peak - plain.peak_mib]
        yield Figure("  extra host memory", "MiB", extra, at_most=512)


def sizes(bench: Bench) -> Iterator[Figure]:
    return scaling(
        bench,
        {
            "6 GiB": ([6 << 10, 1], 100),
            "6 GiB, with stored pointers": ([6 << 10, 1, "pointers"], 100),
            "60 GiB": ([60 << 10, 1], 100),
        },
    )


def counts(bench: Bench) -> Iterator[Figure]:
    return scaling(
        bench,
        {
            "10,000 allocations": ([160, 10000], 100),
            "100,000 allocations": ([1600, 100000], 100),
        },
    )


def full_card(bench: Bench) -> Iterator[Figure]:
    return scaling(bench, {"98% allocated, a tenth data": (["98%", 1], 10)})
