"""What it takes to save a job as an image, and to resume from that."""

import os
from typing import Iterator

from baselines import disk_rates, drop_from_cache, nvidia_checkpoint
from figures import Figure
from jobs import STOPPED, Bench, Job, require_same_results, run
from snapshots import take_snapshots

CHANGES = [100, 1, 1, 1]


def measure(bench: Bench, gib: int) -> Iterator[Figure]:
    size, state = gib << 30, [gib << 10, 1]
    with bench.folder() as folder:
        _, read_rate = disk_rates(folder, 2 << 30)
        saves = take_snapshots(folder, state, CHANGES, way="auto")
        drop_from_cache(folder)
        job = Job(saves.command, DIR=folder, INTERVAL="off")
        # An image is tied to what the job has read from standard input.
        for _ in CHANGES:
            job.go_on()
        resumed = job.finish()
    plain = bench.run_variant("plain", saves.command)
    require_same_results([plain, saves.whole, resumed])

    pauses = saves.whole.logged("the job waited")
    yield Figure(f"{gib} GiB: pause", "ms", pauses, at_most=1000)
    extra = [saves.whole.peak_mib - plain.peak_mib]
    yield Figure("  extra host memory", "MiB", extra, at_most=1024)
    beyond = [(saves.sizes[0] - size) / 1e6]
    yield Figure("  the image beyond the state", "MB", beyond, at_most=300)
    yield Figure("  restore", "ms", resumed.logged("restored in"))
    yield Figure("  reading the state from the disk", "ms", [size / read_rate])


def eight_gib(bench: Bench) -> Iterator[Figure]:
    yield from measure(bench, 8)
    holder = Job(["Pause.plain", 8192, 1, "change=100", "wait"])
    holder.wait_for("waiting")
    there, back = nvidia_checkpoint(holder.child.pid)
    holder.finish()
    yield Figure("  NVIDIA's checkpoint and restore", "ms", [there + back])


def sixty_gib(bench: Bench) -> Iterator[Figure]:
    return measure(bench, 60)


def ages(bench: Bench) -> Iterator[Figure]:
    """A resume takes no longer for a job that has done ten times the work."""
    for steps in (50000, 500000):
        command, times = ["Stepper", "managed", steps + 1000], []
        with bench.folder() as folder:
            # Another command line would be another job.
            os.environ["STOP_AT"] = str(steps)
            run(command, STOPPED, DIR=folder)
            for _ in bench.rounds(5):
                resumed = run(command, DIR=folder, KEEP=1)
                times += resumed.logged("restored in")
            del os.environ["STOP_AT"]
        yield Figure(f"restore after {steps:,} launches", "ms", times)
