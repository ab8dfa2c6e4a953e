"""The disk's own rates, and NVIDIA's checkpoint of a process."""

import ctypes
import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from jobs import Failed

BLOCK = 8 << 20
DEPTH = 8


def drop_from_cache(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk_rates(folder: Path, size: int) -> tuple[float, float]:
    """Bytes per millisecond to write and sync, and to read, without a cache.

    Several large transfers are in flight, as a disk benchmark would have them.
    """
    path = folder / "probe"
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_DIRECT)
    except OSError:
        file = os.open(path, os.O_RDWR | os.O_CREAT)
    buffers = [mmap.mmap(-1, BLOCK) for _ in range(DEPTH)]
    for buffer in buffers:
        buffer.write(os.urandom(BLOCK))

    def rate(transfer: Callable[[int, list[mmap.mmap], int], int]) -> float:
        def share(part: int) -> int:
            offsets = range(part * BLOCK, size, DEPTH * BLOCK)
            return sum(transfer(file, [buffers[part]], at) for at in offsets)

        drop_from_cache(folder)
        began = time.monotonic()
        with ThreadPoolExecutor(DEPTH) as pool:
            moved = sum(pool.map(share, range(DEPTH)))
        os.fsync(file)
        return moved / (1000 * (time.monotonic() - began))

    try:
        return rate(os.pwritev), rate(os.preadv)
    finally:
        os.close(file)
        path.unlink()


def nvidia_checkpoint(pid: int) -> tuple[float, float]:
    """Milliseconds to move an idle process's GPU memory to the host, and back.

    The process cannot use the GPU during either.
    """
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuInit(0)

    def timed(*steps: str) -> float:
        began = time.monotonic()
        for step in steps:
            name = f"cuCheckpointProcess{step}"
            defaults = ctypes.create_string_buffer(64)
            if not hasattr(driver, name):
                raise Failed(f"the driver has no {name}")
            if status := getattr(driver, name)(pid, defaults):
                raise Failed(f"{name} fails with error {status}")
        return 1000 * (time.monotonic() - began)

    return timed("Lock", "Checkpoint"), timed("Restore", "Unlock")
