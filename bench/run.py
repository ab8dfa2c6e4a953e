#!/usr/bin/env python3
"""Measures what protection costs on this GPU, beside its baselines.

The usual groups take under five minutes, and need 20 GiB on the GPU, on the
host and on the disk. The groups "sizes" and "large-image" need 61 GiB on the
GPU and 63 on the disk. The status is 1 if a group could not be measured; a
target that is missed only shows in the table.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable, Iterator

import images
import overheads
import snapshots
from figures import Figure
from jobs import Bench, Failed

Group = Callable[[Bench], Iterator[Figure]]
USUAL: dict[str, Group] = {
    "kernels": overheads.long_kernels,
    "safepoints": overheads.safepoints,
    "launches": overheads.short_launches,
    "managed": overheads.managed_launches,
    "interrupts": snapshots.interrupts,
    "images": images.eight_gib,
    "ages": images.ages,
}
GROUPS: dict[str, Group] = USUAL | {
    "snp": overheads.snp,
    "downloads": overheads.downloads,
    "rewrites": overheads.rewrites,
    "transfers": overheads.transfers,
    "snapshots": snapshots.eight_gib,
    "tables": snapshots.tables,
    "large-image": images.sixty_gib,
    "sizes": snapshots.sizes,
    "counts": snapshots.counts,
    "full-card": snapshots.full_card,
    "snp-gated": overheads.snp_without_safepoint,
    "safepoint-stops": overheads.safepoint_stops,
    "marks": overheads.marks,
    "files": overheads.files,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    add("--json", type=Path, default="bench.json", help="default %(default)s")
    add("--disk", type=Path, default=".", help="a folder for checkpoints")
    add("--extra-rounds", type=int, default=0, metavar="N")
    add("--xsbench", type=Path, help="XSBench, built through the tool")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    if options.extra_rounds < 0:
        parser.error("--extra-rounds must not be negative")
    for folder in (options.disk, options.json.parent):
        if not folder.is_dir():
            parser.error(f"no such folder: {folder}")
    return options


def describe_gpu() -> str:
    query = ["--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        names = subprocess.check_output(["nvidia-smi", *query], text=True)
    except (OSError, subprocess.CalledProcessError):
        sys.exit("the benchmark needs a GPU, and nvidia-smi finds none")
    return names.splitlines()[0]


def main() -> int:
    options = parse_arguments()
    xsbench = options.xsbench and options.xsbench.resolve()
    bench = Bench(options.disk, options.extra_rounds, xsbench)
    gpu = describe_gpu()
    print(f"{gpu}; medians, with their ranges", flush=True)
    found: dict[str, list[dict[str, object]]] = {}
    errors: dict[str, str] = {}
    began = time.monotonic()
    for name in options.groups or USUAL:
        print(f"\n{name} (from {time.monotonic() - began:.0f} s)", flush=True)
        found[name] = []
        try:
            for figure in GROUPS[name](bench):
                print(figure.line(), flush=True)
                found[name].append(figure.as_json())
        except (Failed, OSError) as error:
            errors[name] = str(error)
            print(f"  FAILED: {error}", flush=True)
        seconds = time.monotonic() - began
        report = {"gpu": gpu, "seconds": seconds, "errors": errors}
        text = json.dumps(report | {"groups": found}, indent=1)
        options.json.write_text(text + "\n")
    print(f"\n{seconds:.0f} s in all; the samples are in {options.json}")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
