"""The files that the ranks of a job share, through stops and kills."""

import itertools
import os
import random
import shutil

from files_harness import (
    KILL,
    SEEDS,
    lay_out_seeded,
    lose_the_machine,
    replace_by_copy,
    tree,
)
from harness import HERE, REFUSED, STOPPED, stand_in_only
from mpi_harness import LAUNCHER, OPEN_MPI, MarksTest, RanksTest
from processes import environment, run_to_end


def preloading(library, redirection=""):
    """Gives a wrapper that preloads a library in the second rank."""
    script = f"""[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 1 ] &&
        export LD_PRELOAD="$0"; exec "$@" {redirection}"""
    return ["sh", "-c", script, library]


def with_a_jumping_clock(test):
    """Gives a wrapper that sets the second rank back by up to 15 minutes."""
    return preloading(test.clock_library("++count * 7 % 16 * 60"))


class SharedFilesTest(RanksTest):
    command = "outputs"

    def setUp(self):
        super().setUp()
        self.work = self.lay_out("work")
        reference = self.lay_out("plain")
        words = [LAUNCHER, "-n", "4", HERE / "Ranks.plain", self.command]
        settings = environment(OPEN_MPI)
        self.plain = run_to_end(words, cwd=reference, env=settings)
        self.wanted = tree(reference)

    def lay_out(self, name):
        folder = self.pause_sign.with_name(name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "log").write_text("first\n")
        (folder / "table").write_bytes(bytes(range(250)) * 4)
        return folder

    def start(self, command, wrapper=(), **settings):
        wrapper = ["-wdir", self.work, *wrapper]
        return super().start(command, wrapper, **settings)

    def kill_at(self, step, **settings):
        run = self.complete(self.command, STOP_AT=step, **KILL | settings)
        self.assertNotEqual(run.status, 0)
        return run

    def assert_ends_as_plain(self):
        run = self.complete(self.command)
        self.assertEqual(run[:2], (0, self.plain.out), run.err)
        self.assertEqual(tree(self.work), self.wanted, run.err)
        self.assertNotRegex(run.err, "someone else|cannot put")
        self.assertEqual(self.files(), {})


class RotatedLog(SharedFilesTest):
    command = "rotates"

    def survive_kills(self):
        # The log is missing after steps 9 and 29, and made again by the next.
        for step in (9, 12, 22, 29, 42):
            with self.subTest(step):
                shutil.rmtree(self.folder, ignore_errors=True)
                self.work = self.lay_out("work")
                self.kill_at(step)
                self.assert_ends_as_plain()

    def test_kills(self):
        self.survive_kills()

    def test_kills_with_the_checkpoint_on_another_file_system(self):
        self.keep_checkpoint_in_memory()
        self.survive_kills()


class ChangesAtOnce(SharedFilesTest):
    command = "crowds"

    def test_kills(self):
        for step in (3, 12):
            self.assertNotIn("warning", self.kill_at(step).err)
        self.assert_ends_as_plain()

    @stand_in_only
    def test_a_kill_with_a_clock_that_jumps(self):
        self.kill_at(3, wrapper=with_a_jumping_clock(self))
        self.assert_ends_as_plain()


@stand_in_only
class Dumps(SharedFilesTest):
    command = "dumps"

    def survive_a_kill(self, **settings):
        self.assertNotIn("warning", self.kill_at(39, **settings).err)
        self.assert_ends_as_plain()

    def test_they_leave_room_to_keep_the_users_file(self):
        self.survive_a_kill(CUINT_FILES_LIMIT="16K")

    def test_another_process_removes_them(self):
        self.survive_a_kill(CHILD=1)


class Files(SharedFilesTest):
    def test_own_and_shared_files_through_stops_and_kills(self):
        kill = KILL | {"STOP_RANK": 2}
        self.complete("outputs", STOP_AT=15, **kill)
        self.stopped("outputs", STOP_AT=30)
        self.complete("outputs", STOP_AT=60, **kill)
        self.stopped("outputs", STOP_AT=70, STOP_RANK=3)
        self.assert_ends_as_plain()

    def test_a_refusal_leaves_them_as_they_were(self):
        self.stopped("outputs", STOP_AT=30)
        before = tree(self.work)
        for command, ranks in (("outputs 2", 4), ("outputs", 3)):
            run = self.complete(command, ranks=ranks)
            self.assertEqual(run.status, REFUSED, run.err)
            self.assertEqual(tree(self.work), before, run.err)
        self.assert_ends_as_plain()

    def test_ranks_with_different_commands_are_one_job(self):
        def run(**settings):
            own = [HERE / "Ranks", "outputs", "1"]
            last = [":", "-n", "1", "-wdir", self.work]
            wrapper = ["-wdir", self.work, *own, *last]
            job = RanksTest.start(self, "outputs", wrapper, 3, **settings)
            return job.finish()

        self.assertIn("saved all 4 ranks", run(STOP_AT=30).err)
        self.assertEqual(run().err.count("resuming"), 4)
        self.assertEqual(tree(self.work), self.wanted)


class Scratch(MarksTest):
    command, ranks = "scratch", 2

    def test_a_file_of_the_set_up_stays_removed(self):
        self.survive_stops()

    def test_a_lock_of_the_set_up_stays_taken(self):
        self.command = "scratch 2"
        self.survive_stops()

    def survive_stops(self):
        for trip in (10, 50):
            self.assertEqual(self.stop_at(trip, NAP=20).status, STOPPED)
        self.assertTrue(self.jumps(self.assert_ends_as_plain()))


@stand_in_only
class Segments(MarksTest):
    ranks = 2

    def try_jobs(self, kinds, check):
        """Checks each job once it has been saved in its third log."""
        for kind, traits in itertools.product(kinds, ({}, {"ONE_WRITER": 1})):
            with self.subTest(kind=kind, **traits):
                self.command = f"segments {kind}"
                shutil.rmtree(self.folder, ignore_errors=True)
                self.work = self.lay_out("work")
                self.save_at(41, traits)
                check(traits)

    def save_at(self, trip, traits):
        run = self.stop_at(trip, SLOW_FROM=trip, **traits)
        self.assertEqual(run.status, STOPPED, run.err)

    def kill_in_next_log(self, traits):
        self.complete(self.command, STOP_AT=78, **KILL | traits)

    def assert_jumps(self, traits):
        self.assertTrue(self.jumps(self.assert_ends_as_plain(**traits)))

    def assert_refused(self, traits):
        before = tree(self.work)
        run = self.complete(self.command, **traits)
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertIn("removed or shortened 'notes'", run.err)
        self.assertEqual(tree(self.work), before)

    def test_a_new_log_is_not_taken_for_one_that_a_child_took(self):
        def check(traits):
            self.kill_in_next_log(traits)
            self.assert_refused(traits)

        self.try_jobs((1, 2, 5), check)

    def test_nor_is_it_taken_for_what_a_failed_machine_has_left(self):
        def check(traits):
            self.kill_in_next_log(traits)
            lose_the_machine(self.folder)
            self.assert_refused(traits)

        self.try_jobs((2,), check)

    def test_a_later_save_does_not_need_the_old_log(self):
        def check(traits):
            self.save_at(61, traits)
            self.assert_jumps(traits)

        self.try_jobs((1, 2, 5), check)

    def test_a_ranks_own_doing_or_a_finished_file_is_no_loss(self):
        def check(traits):
            self.kill_in_next_log(traits)
            self.assert_jumps(traits)

        self.try_jobs((3, 4, 6), check)

    def test_a_killed_job_that_is_copied(self):
        def check(traits):
            self.complete(self.command, STOP_AT=61, **KILL | traits)
            replace_by_copy(self.work)
            self.assert_jumps(traits)

        self.try_jobs((3,), check)


@stand_in_only
class EachLogOperation(MarksTest):
    """One rank is killed at each operation on its log of changed files."""

    ranks = 2
    has_own_file = True

    def lay_out(self, name):
        folder = super().lay_out(name)
        if not self.has_own_file:
            (folder / "rank-1").symlink_to(os.devnull)
        return folder

    def kill_at_each(self, least, is_resumed, redirection=""):
        faults = {"FAULT_KILLS": 1, "FAULT_IN": "/log-"}
        wrapper = preloading(self.fault_library(), redirection)
        for number in itertools.count(1):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.work = self.lay_out("work")
            if is_resumed:
                self.assertEqual(self.stop_at(3).status, STOPPED)
            run = self.stop_at(30, wrapper=wrapper, FAULT_AT=number, **faults)
            if "fault\n" not in run.err:
                return self.assertGreater(number, least)
            with self.subTest(number):
                self.assertNotIn("warning", self.assert_ends_as_plain().err)

    def test_a_file_of_its_own(self):
        self.kill_at_each(12, is_resumed=True)

    def test_the_users_file_that_ranks_open_in_turn(self):
        self.has_own_file = False
        self.kill_at_each(5, is_resumed=True)

    def test_the_users_file_that_all_ranks_have_open(self):
        self.kill_at_each(8, is_resumed=False, redirection="3>>log")


class RandomChanges(MarksTest):
    """The ranks take turns at random changes to the same few files."""

    ranks = 3

    def lay_out(self, name):
        folder = super().lay_out(name)
        lay_out_seeded(folder)
        return folder

    def survive(self, **settings):
        for seed in range(SEEDS // 2):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.work = self.lay_out("work")
            self.command, dice = f"shuffles {seed}", random.Random(seed)
            runs = [
                self.complete(
                    self.command,
                    SAVE_AT=step - dice.randint(1, 3),
                    KILL_AT=step,
                    KILL_AFTER=dice.randint(1, 10000),
                    STOP_RANK=dice.randrange(self.ranks),
                    **settings,
                )
                for step in (5, 12)
            ]
            with self.subTest(seed=seed):
                for run in runs:
                    self.assertNotIn(run.status, (0, REFUSED), run.err)
                for run in (*runs, self.assert_ends_as_plain()):
                    self.assertNotRegex(run.err, "someone else|cannot put")

    def test_without_marks(self):
        self.program = "Ranks"
        self.survive()

    def test_with_marks(self):
        self.survive()

    def test_with_the_checkpoint_on_another_file_system(self):
        self.keep_checkpoint_in_memory()
        self.survive()

    @stand_in_only
    def test_with_a_clock_that_jumps(self):
        self.survive(wrapper=with_a_jumping_clock(self))
