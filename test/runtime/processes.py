"""Child processes that cannot hang a test, and the events that they report."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from collections import namedtuple
from pathlib import Path

TIMEOUT = 60
SANITIZER_REPORT = r"\w+Sanitizer|: runtime error: "
# A shell starts a background job with SIGINT ignored, which children inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

Run = namedtuple("Run", "status out err")
# A line of the runtime's report: see runtime/support/Report.h.
Event = namedtuple("Event", "pid name fields")


def environment(settings):
    own = ("CUINT_", "INTERRUPTIFY_")
    clean = {k: v for k, v in os.environ.items() if not k.startswith(own)}
    return clean | {k: str(v) for k, v in settings.items() if v is not None}


def wait_until(look, what):
    """Polls until look() gives a true value, and returns that."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {TIMEOUT} s for {what}")
        time.sleep(0.002)
    return found


def state_and_parent(pid):
    # They follow the program's name, which may hold any byte.
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return fields[0].decode(), int(fields[1])


def suspend(pid):
    """A process runs on after SIGSTOP, until one of its threads takes it."""
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: state_and_parent(pid)[0] == "T", "the job's suspension")


def with_descendants(root):
    children = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, IndexError):
            children.setdefault(state_and_parent(pid)[1], []).append(pid)
    family = [root]
    for pid in family:
        family += children.get(pid, [])
    return family


class Child(subprocess.Popen):
    """A process that a watchdog kills if it hangs, which fails its test."""

    # Those of the current test.
    started = []

    def __init__(self, words, timeout=TIMEOUT, **options):
        super().__init__(words, **options)
        self.has_hung = False
        self.watchdog = threading.Timer(timeout, self.give_up)
        self.watchdog.daemon = True
        self.watchdog.start()
        Child.started.append(self)

    def give_up(self):
        self.has_hung = self.poll() is None
        self.kill_with_descendants()

    def kill_with_descendants(self):
        """MPI ranks are in groups of their own, and outlive their mpirun."""
        if self.poll() is None:
            for pid in with_descendants(self.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def run_to_end(words, timeout=TIMEOUT, **options):
    """For a program whose events do not matter."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    options = {"stdin": subprocess.DEVNULL, "text": True} | pipes | options
    with Child(words, timeout, **options) as child:
        out, err = child.communicate()
    child.watchdog.cancel()
    if child.has_hung:
        raise AssertionError(f"{words} hung for {timeout} s:\n{err}")
    return Run(child.returncode, out, err)


class WatchedTest(unittest.TestCase):
    """Fails if any Child has hung, and leaves none running."""

    def setUp(self):
        self.addCleanup(self.end_children)

    def end_children(self):
        children, Child.started = Child.started, []
        for child in children:
            child.watchdog.cancel()
            child.kill_with_descendants()
            child.wait()
        hung = [child.args for child in children if child.has_hung]
        self.assertFalse(hung, "these hung")


class Feed:
    """Items that one thread adds, and another looks through in order."""

    def __init__(self):
        self.items = []
        self.seen = 0
        self.has_ended = False
        self.changed = threading.Condition()

    def fill(self, items):
        try:
            for item in items:
                with self.changed:
                    self.items.append(item)
                    self.changed.notify()
        finally:
            with self.changed:
                self.has_ended = True
                self.changed.notify()

    def next(self, is_wanted):
        """Waits for a wanted item. Gives None if the feed ends without one."""
        with self.changed:
            while self.seen < len(self.items) or not self.has_ended:
                if self.seen == len(self.items):
                    self.changed.wait()
                    continue
                self.seen += 1
                if is_wanted(self.items[self.seen - 1]):
                    return self.items[self.seen - 1]
        return None


class Process:
    """A job, whose messages and events are collected as they come."""

    END_OF_REPORT = b"end\n"

    def __init__(self, command, settings, **options):
        self.scratch = tempfile.TemporaryDirectory()
        # Unlike a file, a pipe needs no polling and has no limit on its size.
        path = Path(self.scratch.name) / "report"
        os.mkfifo(path)
        self.report = os.open(path, os.O_RDWR)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.child = Child(
            command,
            env=environment(settings | {"INTERRUPTIFY_REPORT": path}),
            text=True,
            errors="replace",
            **pipes | options,
        )
        self.lines, self.events = Feed(), Feed()
        self.readers = [
            threading.Thread(target=feed.fill, args=[items], daemon=True)
            for feed, items in (
                (self.lines, self.read_lines()),
                (self.events, self.read_events()),
            )
        ]
        for reader in self.readers:
            reader.start()

    def read_lines(self):
        yield from self.child.stderr or ()
        self.child.wait()
        # The pipe never ends by itself, since this process holds it open.
        os.write(self.report, b"\n" + self.END_OF_REPORT)

    def read_events(self):
        with open(self.report, "rb") as report:
            for line in iter(report.readline, self.END_OF_REPORT):
                words = line.decode(errors="replace").split()
                if len(words) > 2 and words[1].isdigit():
                    yield Event(int(words[1]), words[2], words[3:])

    @property
    def log(self):
        return "".join(self.lines.items)

    def next_event(self, name, where=lambda event: True):
        """Waits for such an event. Gives None if the job ends without one."""
        return self.events.next(lambda it: it.name == name and where(it))

    def wait_for(self, name, where=lambda event: True):
        """Waits for an event that comes after the last one waited for."""
        if event := self.next_event(name, where):
            return event
        raise AssertionError(f"ended without the event {name!r}:\n{self.log}")

    def wait_for_line(self, pattern):
        """For what a test program prints, or a message that is under test."""
        if not self.lines.next(lambda line: re.search(pattern, line)):
            raise AssertionError(f"ended without {pattern!r}:\n{self.log}")

    def wait_until_asleep(self):
        """Waits until the main thread is blocked in a system call."""
        pid = self.child.pid
        wait_until(lambda: state_and_parent(pid)[0] == "S", "the job to block")

    def finish(self):
        with self.child:
            out = self.child.stdout.read() if self.child.stdout else ""
            for reader in self.readers:
                reader.join()
        self.child.watchdog.cancel()
        self.scratch.cleanup()
        if self.child.has_hung:
            raise AssertionError(f"hung for {TIMEOUT} s:\n{self.log}")
        if re.search(SANITIZER_REPORT, self.log):
            raise AssertionError(f"a sanitizer has reported:\n{self.log}")
        return Run(self.child.returncode, out, self.log)
