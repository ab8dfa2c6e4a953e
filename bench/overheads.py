"""What protection costs a job while it runs."""

import os
import time
from typing import Iterator

from figures import Figure, against, ratios
from jobs import STOPPED, Bench, Job, Run, require_same_results, run

SNPS = 15800
PAIR = ("plain", "protected")
LOOPS = ("gridstride", "blockloop", "relax", "nested", "search", "scale")


def long_kernels(bench: Bench) -> Iterator[Figure]:
    shapes = [
        (kernel, blocks, steps)
        for blocks, steps in ((2000000, 1250), (200000, 12500))
        for kernel in ("tally", "total")
    ]
    words = [word for shape in shapes for word in shape]
    variants = (*PAIR, "gated")
    runs = bench.interleave(variants, ["Tally", *words], 5)
    papers = [
        bench.run_variant("paper", ["Tally", *shapes[0], *shapes[2]])
        for _ in bench.rounds(5)
    ]
    for index, (kernel, _, _) in enumerate(shapes):
        plain, ours, gated = (
            [each.values("launch")[index] for each in runs[variant]]
            for variant in variants
        )
        block = 1000 * plain[0] / runs["plain"][0].values("waves")[index]
        label = f"{kernel}, blocks of {block:.0f} us"
        yield Figure(label, "x", ratios(ours, plain), at_most=1.003)
        alone = ratios(gated, plain)
        yield Figure("  the gate alone", "x", alone, at_most=1.003)
        if kernel == "tally":
            theirs = [each.values("launch")[index // 2] for each in papers]
            yield Figure("  the paper's method", "x", ratios(theirs, plain))


def safepoints(bench: Bench) -> Iterator[Figure]:
    kernels = (*LOOPS, "rows", "brief")
    runs = bench.interleave(PAIR, ["Loops", *kernels], 5)
    for kernel in kernels:
        plain, ours = ([r.value(kernel) for r in runs[v]] for v in PAIR)
        target = 1.015 if kernel in LOOPS[1:4] else 1.03
        yield Figure(kernel, "x", ratios(ours, plain), at_most=target)


def safepoint_stops(bench: Bench) -> Iterator[Figure]:
    def stop(kernel: str, delay: float) -> float:
        with bench.folder() as folder:
            job = Job(["Loops", kernel], DIR=folder)
            job.wait_for("starting")
            time.sleep(delay)
            job.child.terminate()
            return job.finish(STOPPED).logged("idle after")[0]

    for kernel in LOOPS:
        times = [stop(kernel, 0.02 + n % 3 / 100) for n in bench.rounds(3)]
        yield Figure(f"{kernel}: SIGTERM to idle GPU", "ms", times)


def snp(bench: Bench, variant: str = "protected") -> Iterator[Figure]:
    baseline, runs = bench.surround(
        variant, ["Snp", SNPS], INTERVAL=3, WAY="replay"
    )
    plain, ours = ([r.value("example") for r in x] for x in (baseline, runs))
    counts = [each.log.count("cuint: saved") for each in runs]
    yield Figure("plain", "ms", plain)
    yield Figure("snapshots", "", counts, at_least=6)
    yield Figure("protected", "x", against(ours, plain), at_most=1.004)


def snp_without_safepoint(bench: Bench) -> Iterator[Figure]:
    return snp(bench, "gated")


def short_launches(bench: Bench) -> Iterator[Figure]:
    variants = ("plain", "unset", "protected")
    runs = bench.interleave(variants, ["Steps"], 5)
    plain, unset, ours = (
        [each.value("launches") for each in runs[v]] for v in variants
    )
    yield Figure("100,000 launches, plain", "ms", plain)
    yield Figure("with CUINT_DIR", "x", ratios(ours, plain), at_most=1.015)
    yield Figure("without it", "x", ratios(unset, plain), at_most=1.005)

    resumes = []
    for _ in bench.rounds(2):
        with bench.folder() as folder:
            # Another command line would be another job.
            os.environ["STOP_AT"] = "90000"
            run(["Steps"], STOPPED, DIR=folder, WAY="replay")
            del os.environ["STOP_AT"]
            resumes.append(run(["Steps"], DIR=folder))
    require_same_results(resumes + runs["plain"])
    times = [each.logged(r"skipped 90\d+ launches in")[0] for each in resumes]
    rates = [90000 * 1000 / each for each in times]
    yield Figure("fast-forward, with the restore", "/s", rates, at_least=5e5)


def transfers(bench: Bench) -> Iterator[Figure]:
    runs = bench.interleave(PAIR, ["Transfer", 8 << 30, 1 << 30, 232000], 2)
    plain, ours = ([r.milliseconds for r in runs[v]] for v in PAIR)
    yield Figure("whole process, plain", "ms", plain)
    yield Figure("protected", "x", ratios(ours, plain), at_most=1.03)
    for part in ("upload", "kernel", "download"):
        plain, ours = ([r.value(part) for r in runs[v]] for v in PAIR)
        yield Figure(f"  {part}, plain", "ms", plain)
        yield Figure(f"  {part}, protected", "ms", ours)


def stepper(
    bench: Bench, kind: str, steps: int, target: float, **settings: object
) -> Iterator[Figure]:
    both = bench.surround("protected", ["Stepper", kind, steps], **settings)
    plain, ours = ([r.milliseconds for r in runs] for runs in both)
    yield Figure("whole process, plain", "ms", plain)
    yield Figure("protected", "x", against(ours, plain), at_most=target)
    plain, ours = ([r.value("steps") for r in runs] for runs in both)
    yield Figure("  the steps alone", "x", against(ours, plain))


def managed_launches(bench: Bench) -> Iterator[Figure]:
    return stepper(bench, "managed", 1000000, 1.03)


def downloads(bench: Bench) -> Iterator[Figure]:
    return stepper(bench, "download", 8600, 1.02)


def rewrites(bench: Bench) -> Iterator[Figure]:
    return stepper(bench, "rewrite", 2300, 1.03, WAY="replay", INTERVAL=2)


def marks(bench: Bench) -> Iterator[Figure]:
    def trips(variant: str, *words: str) -> list[float]:
        runs: list[Run] = [
            bench.run_variant(variant, ["Marks", *words])
            for _ in bench.rounds(3)
        ]
        return [each.value("trip") for each in runs]

    yield Figure("a trip without a mark", "ns", trips("plain"))
    yield Figure("without CUINT_DIR", "ns", trips("unset"))
    yield Figure("replayable", "ns", trips("protected"))
    yield Figure("not replayable", "ns", trips("protected", "managed"))


def files(bench: Bench) -> Iterator[Figure]:
    def write(variant: str, kind: str) -> Run:
        # An earlier run's writing back must not slow this one.
        os.sync()
        with bench.folder() as folder:
            return bench.run_variant(variant, ["Files", kind, folder])

    for kind, name in (("small", "100,000 files"), ("large", "10 GiB")):
        runs: dict[str, list[Run]] = {each: [] for each in PAIR}
        for number in bench.rounds(3):
            for each in PAIR[:: -1 if number % 2 else 1]:
                runs[each].append(write(each, kind))
        require_same_results(runs["plain"] + runs["protected"])
        plain, ours = ([r.milliseconds for r in runs[v]] for v in PAIR)
        yield Figure(f"{name}, plain", "ms", plain)
        yield Figure("  protected", "x", ratios(ours, plain), at_most=1.05)
        plain, ours = ([r.value("writing") for r in runs[v]] for v in PAIR)
        yield Figure("  the writing alone", "x", ratios(ours, plain))
