"""For tests that compare the files of a job with an undisturbed run's."""

import contextlib
import os
import random
import shutil
import signal
import stat
import subprocess
import time

from harness import FAILED, HERE, ON_GPU, STOPPED, JobTest
from processes import environment, run_to_end

# The ways of resuming: a program, and its settings.
WAYS = {
    "fast-forward": ("Files", {}),
    "start over": ("Files", {"NOT_REPLAYABLE": 1}),
    "marks": ("Files.marked", {}),
    "marks alone": ("Files.marked", {"NOT_REPLAYABLE": 1}),
    "image": (
        "Files", {"NOT_REPLAYABLE": 1, "CUINT_WAY": "auto", "STOP_WAITS": 1}
    ),
    "image with marks": ("Files.marked", {"CUINT_WAY": "auto"}),
}
KILL = {"STOP_SIGNAL": int(signal.SIGKILL)}
SEEDS = int(os.getenv("RANDOM_SEEDS", 2 if ON_GPU else 6))


def tree(root):
    """What is in a folder: contents, links' targets, or other files' kinds."""

    def describe(path):
        mode = path.lstat().st_mode
        if stat.S_ISREG(mode):
            return path.read_bytes()
        return os.readlink(path) if stat.S_ISLNK(mode) else stat.S_IFMT(mode)

    found = {}
    for folder, folders, files in os.walk(root):
        for name in folders + files:
            path = root / folder / name
            found[str(path.relative_to(root))] = describe(path)
    return found


def differences(root, wanted):
    """Shows the first file in which a folder differs from a wanted tree."""
    found = tree(root)
    for name in sorted({n for n, _ in found.items() ^ wanted.items()}):
        return f"{name}: {found.get(name)!r:.300}, {wanted.get(name)!r:.300}"
    return ""


def lose_the_machine(folder):
    """Makes a job's logs those of another boot, which may lack records."""
    for path in folder.glob("cuint.files/log*"):
        with open(path, "r+b") as log:
            log.seek(32)
            log.write(b"rebooted")


def replace_by_copy(folder):
    """Gives the folder and its files other inodes, as a move by cp -a does."""
    copy = shutil.copytree(folder, folder.with_name("copy"), symlinks=True)
    shutil.rmtree(folder)
    copy.rename(folder)


def lay_out_seeded(folder):
    """Makes the files on which RandomFiles.h begins."""
    for part in "abc":
        (folder / part / "d0").mkdir(parents=True)
        for name, size in (("f0", 10), ("f1", 300000), ("d0/f2", 5000)):
            data = random.Random(size).randbytes(size)
            (folder / part / name).write_bytes(data)


class FilesTest(JobTest):
    program = "Files"
    has_arguments = True

    def setUp(self):
        super().setUp()
        self.work = self.folder.with_name("work")
        self.settings = {}
        self.begin()

    def lay_out(self, folder):
        """Makes the files that are there before the job."""

    def begin(self):
        for folder in (self.work, self.folder):
            shutil.rmtree(folder, ignore_errors=True)
        self.work.mkdir()
        self.lay_out(self.work)

    def each_way(self, *names):
        """Gives a context for each way, with a fresh working directory."""

        @contextlib.contextmanager
        def way(name):
            self.program, self.settings = WAYS[name]
            self.begin()
            with self.subTest(name):
                yield

        return map(way, names or WAYS)

    def start(self, command, prefix=(), options=None, **settings):
        options = {"cwd": self.work} | (options or {})
        settings = self.settings | settings
        return super().start(command, prefix, options, **settings)

    def undisturbed(self, command, **settings):
        """Gives the plain program's run, and the files that it leaves."""
        folder = self.work.with_name("plain")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        self.lay_out(folder)
        words = [HERE / "Files.plain", *command.split()]
        run = run_to_end(words, cwd=folder, env=environment(settings))
        self.assertEqual(run.status, 0, run.err)
        return run, tree(folder)

    def stop_at(self, command, point, **settings):
        keeps = (self.program, self.settings) != WAYS["start over"]
        # A program that cannot be saved is not held, and may outrun its stop.
        waits = {} if keeps else {"STOP_WAITS": 1}
        run = self.complete(command, STOP_AT=point, **waits | settings)
        # A stop within a launch cannot tell whether that will be a long one.
        keeps = keeps or "cuint: saved '" in run.err and run.status == STOPPED
        self.assertEqual(run.status, STOPPED if keeps else FAILED, run.err)
        return run

    def kill_at(self, command, point, **settings):
        run = self.complete(command, STOP_AT=point, **KILL | settings)
        self.assertEqual(run.status, -signal.SIGKILL, run.err)
        return run

    def disturb(self, command, **settings):
        """Stops the job twice and kills it twice, and gives all its runs."""
        return [
            self.stop_at(command, 25, **settings),
            self.kill_at(command, 48, **settings),
            self.stop_at(command, 55, **settings),
            self.kill_at(command, 83, SAVE_AT=71, **settings),
            self.complete(command, **settings),
        ]

    def assert_files(self, wanted, message=""):
        self.assertEqual(differences(self.work, wanted), "", message)

    def assert_undisturbed(self, run, command, **settings):
        plain, files = self.undisturbed(command, **settings)
        self.assertEqual(run[:2], plain[:2], run.err)
        self.assert_files(files, run.err)
        self.assertEqual(self.files(), {})

    def assert_survives(self, command, *ways, **settings):
        for way in self.each_way(*ways):
            with way:
                runs = self.disturb(command, **settings)
                self.assert_undisturbed(runs[-1], command, **settings)
                for run in runs:
                    self.assertNotRegex(run.err, "someone else|cannot put")
                if "CUINT_WAY" in self.settings:
                    self.assertIn("as an image; restored", runs[-1].err)

    def edit(self, name, text):
        """Appends to a file as its user would, a moment after the job."""
        time.sleep(0.02)
        with open(self.work / name, "a") as file:
            file.write(text)

    def fortran(self):
        """Gives the settings that let the program use Fortran's I/O."""
        if not shutil.which("gfortran") and not os.getenv("CI"):
            return {}
        path = self.folder.with_name("units.so")
        words = ["gfortran", "-shared", "-fPIC", HERE / "Units.f90"]
        subprocess.run([*words, "-o", path], check=True)
        return {"FORTRAN": path}
