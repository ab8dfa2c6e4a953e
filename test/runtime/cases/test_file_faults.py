"""Random programs' files under random kills, and under each failing call."""

import itertools
import random
import shutil
import signal
import time

from files_harness import SEEDS, WAYS, FilesTest, lay_out_seeded, tree
from harness import REFUSED, STOPPED, stand_in_only


class SeededTest(FilesTest):
    def lay_out(self, folder):
        lay_out_seeded(folder)


class RandomKills(SeededTest):
    def quiet_close(self):
        """TSan takes a file for closed before the runtime's last look."""
        rules = self.pause_sign.with_name("suppressions")
        rules.write_text("race_top:fstat$\n")
        return {"TSAN_OPTIONS": f"suppressions='{rules}'"}

    def survive(self, way, build="", seeds=SEEDS):
        program, self.settings = WAYS[way]
        self.program = program + build
        # TSan reports the order of libgfortran's own locks.
        library = self.quiet_close() if build else self.fortran()
        for seed in range(seeds):
            self.begin()
            dice, command = random.Random(seed), f"seeded {seed}"
            settings = {"CUINT_INTERVAL": 0.01, **library}
            for _ in range(12):
                job = self.start(command, STEPS=10**6, **settings)
                # Half of the kills fall in the rollback, or in the jump.
                job.wait_for(dice.choice(["started", "working"]))
                time.sleep(dice.uniform(0, 0.03))
                # TSan cannot run a handler on a thread that is just starting.
                other = 9 if build == ".thread" else signal.SIGTERM
                job.child.send_signal(dice.choice([9, 9, 9, other]))
                run = job.finish()
                self.assertIn(run.status, (-9, -15, 74, STOPPED), run.err)
                self.assertNotRegex(run.err, "someone else|cannot put")
            # The job must get beyond its checkpoint.
            saved = any(self.folder.glob("*.manifest"))
            steps = 40 + (self.ask("inspect")["launches"] if saved else 0)
            run = self.complete(command, STEPS=steps, **library)
            # An attempt that got further may have had files of other names.
            shutil.rmtree(self.folder / "cuint.kept", ignore_errors=True)
            with self.subTest(seed=seed):
                self.assert_undisturbed(run, command, STEPS=steps, **library)

    def test_fast_forward(self):
        self.survive("fast-forward")

    def test_start_over(self):
        self.survive("start over")

    def test_marks(self):
        self.survive("marks")

    def test_marks_alone(self):
        self.survive("marks alone")

    @stand_in_only
    def test_under_sanitizers(self):
        for build in (".address", ".thread"):
            self.survive("fast-forward", build, 1)


@stand_in_only
class EachOperation(SeededTest):
    COMMAND = "seeded 3"
    SHORT = {"STEPS": 6}

    def each_fault(self, way, **settings):
        """Gives a resume for each fault, and the files before it."""
        self.program, self.settings = WAYS[way]
        library = self.fault_library()
        for number in itertools.count(1):
            self.begin()
            run = self.complete(self.COMMAND, STOP_AT=2, **self.SHORT)
            self.assertEqual(run.status, STOPPED, run.err)
            self.kill_at(self.COMMAND, 3, **self.SHORT)
            before = tree(self.work)
            faulty = {"LD_PRELOAD": library, "FAULT_AT": number, "STOP_AT": 4}
            run = self.complete(self.COMMAND, **faulty | self.SHORT | settings)
            if "fault\n" not in run.err:
                return self.assertGreater(number, 50)
            yield run, before

    def assert_ends_well(self, faulty):
        run = self.complete(self.COMMAND, **self.SHORT)
        # The run with the fault has said what it could not keep.
        if run.status == REFUSED or "cannot put back" in run.err:
            return self.assertRegex(faulty.err, "warning: .*Input/output")
        # What the disk would not take cannot be printed, and the run says so.
        is_cut = "earlier output cannot be printed again" in run.err
        if is_cut:
            self.assertRegex(faulty.err, "cannot (?!open).*/output'.*Input")
        count = 1 if is_cut else 2
        self.assertEqual(
            run[:count], self.wanted[0][:count], faulty.err + run.err
        )
        self.assert_files(self.wanted[1], faulty.err + run.err)

    def setUp(self):
        super().setUp()
        self.wanted = self.undisturbed(self.COMMAND, **self.SHORT)

    def fail_each(self, way):
        for run, before in self.each_fault(way):
            self.assertIn(run.status, (STOPPED, REFUSED, 74), run.err)
            if run.status == REFUSED:
                self.assert_files(before, run.err)
            self.assert_ends_well(run)

    def kill_at_each(self, way):
        for run, _ in self.each_fault(way, FAULT_KILLS=1):
            self.assert_ends_well(run)

    def test_failures_in_a_fast_forward(self):
        self.fail_each("fast-forward")

    def test_failures_in_a_jump(self):
        self.fail_each("marks alone")

    def test_kills_in_a_fast_forward(self):
        self.kill_at_each("fast-forward")

    def test_kills_in_a_jump(self):
        self.kill_at_each("marks alone")
