"""Starts, stops and kills the test programs."""

import functools
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from collections import namedtuple
from pathlib import Path

HERE = Path(__file__).resolve().parent
# CMake says there what this folder is for, and what it has left out.
FOLDER = json.loads((HERE / "folder.json").read_text())
ON_GPU = FOLDER["gpu"]
STOPPED, REFUSED, BAD_SETTING, FAILED, UNPROTECTED = 85, 65, 64, 74, 69
TIMEOUT = 60
# Logged as a long launch begins; the short ones have one or two blocks.
LONG_LAUNCH = r"supervising .* \d{3,} blocks"

OFTEN = {"CUINT_INTERVAL": 0.01}
SLOW_SYNC = {"STAND_IN_SYNC_DELAY": 25}
# Long enough for some kills to fall within a commit.
BRIEF_SYNC = {"STAND_IN_SYNC_DELAY": 2}
stand_in_only = unittest.skipIf(ON_GPU, "it needs the stand-in's settings")

Run = namedtuple("Run", "status out err")


def needs(program):
    """Skips a test only if the build has left its program out on purpose."""
    return unittest.skipIf(
        program in FOLDER["left_out"], f"this build leaves out {program}"
    )


def environment(settings):
    clean = {k: v for k, v in os.environ.items() if not k.startswith("CUINT_")}
    return clean | {k: str(v) for k, v in settings.items() if v is not None}


@functools.cache
def plain(program, *args, **settings):
    """The same program, built by plain nvcc."""
    done = subprocess.run(
        [HERE / f"{program}.plain", *args],
        env=environment(settings),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    return Run(done.returncode, done.stdout, done.stderr)


def has_gpu():
    """By its device file, so that a broken driver fails the tests."""
    return any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists()


class Process:
    def __init__(self, command, settings, **options):
        self.child = subprocess.Popen(
            command,
            env=environment(settings),
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.log = ""
        self.has_hung = False
        self.watchdog = threading.Timer(TIMEOUT, self.give_up)
        self.watchdog.daemon = True
        self.watchdog.start()

    def give_up(self):
        self.has_hung = self.child.poll() is None
        self.child.kill()

    def wait_for(self, pattern):
        for line in self.child.stderr:
            self.log += line
            if re.search(pattern, line):
                return
        raise AssertionError(f"ended without {pattern!r}:\n{self.log}")

    def finish(self):
        with self.child:
            self.log += self.child.stderr.read()
            out = self.child.stdout.read() if self.child.stdout else ""
        self.watchdog.cancel()
        if self.has_hung:
            raise AssertionError(f"hung for {TIMEOUT} s:\n{self.log}")
        return Run(self.child.returncode, out, self.log)


class JobTest(unittest.TestCase):
    """A command is a scenario's name and, perhaps, its input."""

    program = "Scenarios"
    # If set, the program resumes by redoing its earlier launches.
    not_replayable = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp()) / "new folder"
        self.addCleanup(shutil.rmtree, self.folder.parent)

    def start(self, command, prefix=(), options=None, **settings):
        defaults = {
            "CUINT_DIR": self.folder,
            "CUINT_LOG": "debug",
            "NOT_REPLAYABLE": self.not_replayable,
        }
        words = [*prefix, HERE / self.program, *command.split()]
        return Process(words, defaults | settings, **(options or {}))

    def complete(self, command, **settings):
        return self.start(command, **settings).finish()

    def stop(
        self, command, after=LONG_LAUNCH, send=signal.SIGTERM, **settings
    ):
        process = self.start(command, **settings)
        process.wait_for(after)
        time.sleep(0.03)
        process.child.send_signal(send)
        return process.finish()

    def save(self, command, **settings):
        """Stops in mid-launch, and returns the number of blocks done."""
        run = self.stop(command, **settings)
        self.assertEqual(run.status, STOPPED, run.err)
        done, total = self.blocks(run, "saved")
        self.assertTrue(0 < done < total, run.err)
        return done

    def blocks(self, run, verb):
        found = re.findall(rf"{verb} .* (\d+) of (\d+) blocks done", run.err)
        self.assertTrue(found, run.err)
        return tuple(map(int, found[-1]))

    def files(self):
        return {
            str(p.relative_to(self.folder)): p.is_file() and p.read_bytes()
            for p in self.folder.rglob("*")
        }

    def cuint(self, *words, status=0, **options):
        """Runs the tool on the job's directory."""
        done = subprocess.run(
            [HERE / "cuint", *words, self.folder],
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            **options,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def start_cuint(self, *words):
        return Process([HERE / "cuint", *words, self.folder], {})

    def ask(self, verb, status=0):
        return json.loads(self.cuint(verb, "--json", status=status))

    def library(self, name, source, *flags):
        """Builds a shared library from C, beside the job's directory."""
        path = self.folder.with_name(name)
        words = ["cc", "-w", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", path]
        source = f"#include <dlfcn.h>\n{source}"
        subprocess.run([*words, *flags], input=source, text=True, check=True)
        return str(path)

    def damage(self, path):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)

    def skip_if_host_is_reachable(self):
        if "this GPU can reach" in self.complete("host-pointers").err:
            self.skipTest("such a launch is unprotected on this GPU")

    def without_randomisation(self):
        """A prefix for commands."""
        prefix = ["setarch", "-R"]
        if subprocess.run([*prefix, "true"]).returncode != 0:
            self.skipTest("setarch is not allowed here")
        return prefix

    def assert_plain(self, run, command):
        wanted = plain(self.program.split(".")[0], *command.split())
        self.assertTrue(wanted.out, wanted.err)
        self.assertEqual(run[:2], wanted[:2], run.err)

    def assert_resumes(self, command, **settings):
        first = self.save(command, **settings)
        second = self.save(command, **settings)
        self.assertGreater(second, first)
        run = self.complete(command, **settings)
        self.assertEqual(self.blocks(run, "resuming")[0], second)
        self.assert_plain(run, command)
        self.assertEqual(self.files(), {})

    def assert_refused(self, command, reason, **settings):
        before = self.files()
        run = self.complete(command, **settings)
        self.assertEqual(run[:2], (REFUSED, ""), run.err)
        self.assertRegex(run.err, "cuint: error: refusing .*" + reason)
        self.assertEqual(self.files(), before)

    def assert_input_counts(self, scenario, reason):
        self.save(f"{scenario} 1")
        self.assert_refused(f"{scenario} 2", reason)

    def assert_unprotected(self, command, reason, **settings):
        run = self.complete(
            command, CUINT_INTERVAL="10ms", CUINT_LATENCY=0, **settings
        )
        self.assert_plain(run, command)
        self.assertRegex(run.err, "warning: .*unprotected.*" + reason)
        self.assertNotRegex(run.err, r"saved .* of \d{3,} blocks")


class SteppingTest(JobTest):
    """For programs that stop themselves at a chosen point."""

    program = "Stepping"

    def stop_at(self, command, point, **settings):
        run = self.complete(command, STOP_AT=point, **settings)
        self.assertEqual(run.status, STOPPED, run.err)
        return run

    def launches(self, run, verb):
        found = re.findall(rf"{verb} .*after (\d+) launch", run.err)
        self.assertTrue(found, run.err)
        return int(found[-1])

    def resume_through(self, command, points=(25, 75), **settings):
        """Stops at each point, and returns the run that ends the job."""
        saved = None
        for point in [*points, None]:
            run = self.complete(command, STOP_AT=point, **settings)
            if saved is not None:
                self.assertIn(f"skipped {saved} launch", run.err)
            if point is not None:
                self.assertEqual(run.status, STOPPED, run.err)
                self.assertGreater(self.launches(run, "saved"), saved or -1)
                saved = self.launches(run, "saved")
        self.assertEqual(self.files(), {})
        return run

    def assert_skips(self, command, *points, **settings):
        run = self.resume_through(command, *points, **settings)
        self.assert_plain(run, command)
        return run

    def size(self, pattern="*"):
        return sum(p.stat().st_size for p in self.folder.glob(pattern))
