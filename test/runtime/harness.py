"""Starts, stops and kills the test programs."""

import functools
import json
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from processes import Process, WatchedTest, environment, run_to_end

HERE = Path(__file__).resolve().parent
# CMake says there what this folder is for, and what it has left out.
FOLDER = json.loads((HERE / "folder.json").read_text())
ON_GPU = FOLDER["gpu"]
STOPPED, REFUSED, BAD_SETTING, FAILED, UNPROTECTED = 85, 65, 64, 74, 69
# The programs that do not begin with runScenario().
OWN_ARGUMENTS = (
    "Bulk", "Frozen", "Generated", "heat", "frames", "jacobi", "spectral"
)
# A long launch has at least this many blocks.
LONG_LAUNCH = 100
# Where the stand-in holds a kernel: see test/stand-in/Pause.h. Short launches
# end before that.
PAUSE_POINT = {"STAND_IN_PAUSE_BLOCKS": 40, "STAND_IN_PAUSE_TURNS": 20}

OFTEN = {"CUINT_INTERVAL": 0.01}
SLOW_SYNC = {"STAND_IN_SYNC_DELAY": 25}
# Long enough for some kills to fall within a commit.
BRIEF_SYNC = {"STAND_IN_SYNC_DELAY": 2}
# For a run whose result does not depend on how long its kernels take.
QUICK = {"STAND_IN_CLOCK_SPEED": 20}
stand_in_only = unittest.skipIf(ON_GPU, "it needs the stand-in's settings")


def needs(program):
    """Skips a test only if the build has left its program out on purpose."""
    return unittest.skipIf(
        program in FOLDER["left_out"], f"this build leaves out {program}"
    )


@functools.cache
def plain(program, *args, **settings):
    """The same program, built by plain nvcc."""
    words = [HERE / f"{program}.plain", *args]
    return run_to_end(words, env=environment(settings))


def has_gpu():
    """By its device file, so that a broken driver fails the tests."""
    return any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists()


def is_long(supervising):
    return int(supervising.fields[0]) >= LONG_LAUNCH


def is_suspended(captured):
    return captured.fields[0] == "1"


def kernel_of(event):
    """The kernel's name in a "supervising" or "captured" event."""
    return " ".join(event.fields[1:])


def after_launches(count):
    """Picks the "written" event of a fast-forward past that many launches."""
    return lambda written: int(written.fields[0]) == count


class JobTest(WatchedTest):
    """A command is a scenario's name and, perhaps, its input."""

    program = "Scenarios"
    # If set, the program resumes by redoing its earlier launches.
    not_replayable = None
    # Unless this is set, the command goes in the environment. Another is then
    # the same job with other inputs, and does not start beside it.
    has_arguments = False
    way = "replay"
    # A GPU cannot be held, so a launch gets this many seconds before its stop.
    # That is enough for several waves of blocks.
    head_start = 0.03

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp()) / "new folder"
        self.addCleanup(shutil.rmtree, self.folder.parent)
        self.pause_sign = self.folder.with_name("pause")
        # Cleanups run in reverse, so the jobs end before their folder goes.
        super().setUp()

    def start(self, command, prefix=(), options=None, **settings):
        defaults = {
            "CUINT_DIR": self.folder,
            "CUINT_LOG": "debug",
            "CUINT_WAY": self.way,
            "NOT_REPLAYABLE": self.not_replayable,
        }
        if not (self.has_arguments or self.program.startswith(OWN_ARGUMENTS)):
            defaults["SCENARIO"], command = command, ""
        words = [*prefix, self.executable(), *command.split()]
        return Process(words, defaults | settings, **(options or {}))

    def executable(self):
        """Another build of a program has its name, and so is the same job."""
        name, _, build = Path(self.program).name.partition(".")
        link = self.pause_sign.with_name(f"build {build}") / name
        if build and not link.is_symlink():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(HERE / self.program)
        return link if build else HERE / self.program

    def complete(self, command, **settings):
        return self.start(command, **settings).finish()

    def pausing(self, kernel=None):
        """Settings with which the stand-in holds each round of a launch.

        A round goes on when the runtime interrupts it, or after release().
        """
        self.pause_sign.touch()
        chosen = {"STAND_IN_PAUSE_KERNEL": kernel}
        return PAUSE_POINT | chosen | {"STAND_IN_PAUSE": self.pause_sign}

    def release(self):
        """Lets the stand-in's kernels run on, and pause no more."""
        self.pause_sign.unlink()

    def wait_for_launch(self, job, kernel=None):
        """Waits until a long launch, or one of that kernel, is under way."""
        if not ON_GPU:
            job.wait_for("stand-in-paused")
        elif kernel:
            job.wait_for(
                "supervising", lambda it: kernel_of(it).startswith(kernel)
            )
        else:
            job.wait_for("supervising", is_long)

    def start_in_launch(self, command, kernel=None, **settings):
        """Gives a job in mid-launch, where the stand-in holds it."""
        job = self.start(command, **self.pausing(kernel) | settings)
        self.wait_for_launch(job, kernel)
        return job

    def stop(self, command, kernel=None, send=signal.SIGTERM, **settings):
        """Sends a signal in mid-launch."""
        job = self.start_in_launch(command, kernel, **settings)
        if ON_GPU:
            time.sleep(self.head_start)
        job.child.send_signal(send)
        return job.finish()

    def stop_after_save(self, command, send=signal.SIGTERM, **settings):
        """Sends a signal once a snapshot of a long launch is durable."""
        job = self.start(command, **settings)
        job.wait_for("supervising", is_long)
        job.wait_for("captured")
        job.wait_for("written")
        job.child.send_signal(send)
        return job.finish()

    def stop_when_blocked(self, command, line, **settings):
        """Stops a program that prints the line, and then sleeps or reads."""
        job = self.start(command, **settings)
        job.wait_for_line(line)
        job.wait_until_asleep()
        job.child.terminate()
        return job.finish()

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

    def checkpoint(self):
        """The directory's files, but for the records of the job's output."""
        found = self.files().items()
        return {name: it for name, it in found if "cuint.files" not in name}

    def cuint(self, *words, status=0, **options):
        """Runs the tool on the job's directory."""
        run = run_to_end([HERE / "cuint", *words, self.folder], **options)
        self.assertEqual(run.status, status, run.out + run.err)
        return run.out + run.err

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

    def clock_library(self, lag, server_lag=0):
        """Sets the wall clock back by lag seconds, which is C code, and the
        clock of the checkpoint's file server by server_lag."""
        source = """
            #include <fcntl.h>
            #include <stdio.h>
            #include <string.h>
            #include <sys/stat.h>
            #include <time.h>
            int clock_gettime(clockid_t which, struct timespec *now) {
              static unsigned count;
              int (*real)(clockid_t, void *) = dlsym(RTLD_NEXT, __func__);
              int result = real(which, now);
              now->tv_sec -= which == CLOCK_REALTIME ? LAG : 0;
              return result;
            }
            int fstat(int file, struct stat *status) {
              char link[64], path[4096] = "";
              sprintf(link, "/proc/self/fd/%d", file);
              readlink(link, path, sizeof path - 1);
              int result = fstatat(file, "", status, AT_EMPTY_PATH);
              status->st_mtime -= strstr(path, "cuint.files") ? SERVER_LAG : 0;
              return result;
            }"""
        flags = (f"-DLAG={lag}", f"-DSERVER_LAG={server_lag}")
        return self.library("lag.so", source, "-D_GNU_SOURCE", *flags)

    def fault_library(self):
        source = (HERE / "Faults.c").read_text()
        return self.library("faults.so", source, "-D_GNU_SOURCE")

    def keep_checkpoint_in_memory(self):
        """Puts it on another file system than the job's files."""
        memory = tempfile.TemporaryDirectory(dir="/dev/shm")
        self.addCleanup(memory.cleanup)
        self.folder = Path(memory.name) / "ckpt"

    def damage(self, path):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)

    def skip_if_host_is_reachable(self):
        if "this GPU can reach" in self.complete("host-pointers", **QUICK).err:
            self.skipTest("such a launch is unprotected on this GPU")

    def without_randomisation(self):
        """A prefix for commands."""
        prefix = ["setarch", "-R"]
        if subprocess.run([*prefix, "true"]).returncode != 0:
            self.skipTest("setarch is not allowed here")
        return prefix

    def assert_plain(self, run, command):
        program = self.program.split(".")[0]
        # The other programs have scenarios that time their kernels.
        speed = QUICK if program == "Scenarios" else {}
        wanted = plain(program, *command.split(), **speed)
        self.assertTrue(wanted.out, wanted.err)
        self.assertEqual(run[:2], wanted[:2], run.err)

    def assert_resumes(self, command, kernel=None, **settings):
        first = self.save(command, kernel=kernel, **settings)
        second = self.save(command, kernel=kernel, **settings)
        self.assertGreater(second, first)
        run = self.complete(command, **QUICK | settings)
        self.assertEqual(self.blocks(run, "resuming")[0], second)
        self.assert_plain(run, command)
        self.assertEqual(self.files(), {})

    def assert_refused(self, command, reason, **settings):
        before = self.checkpoint()
        run = self.complete(command, **settings)
        self.assertEqual(run[:2], (REFUSED, ""), run.err)
        self.assertRegex(run.err, "cuint: error: refusing .*" + reason)
        self.assertEqual(self.checkpoint(), before)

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


class FallingBack:
    """Makes a JobTest save under the default settings, and yet replay.

    Each attempt starts in a new directory, where no image fits.
    """

    way = None

    def start(self, command, prefix=(), options=None, **settings):
        elsewhere = {"cwd": tempfile.mkdtemp(dir=self.folder.parent)}
        options = elsewhere | (options or {})
        return super().start(command, prefix, options, **settings)


class SteppingTest(JobTest):
    """For programs that stop themselves at a chosen point."""

    program = "Stepping"

    def stop_at(self, command, point, status=STOPPED, **settings):
        run = self.complete(command, STOP_AT=point, **settings)
        self.assertEqual(run.status, status, run.err)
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
