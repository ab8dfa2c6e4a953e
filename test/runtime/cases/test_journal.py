"""What the journal holds, the room that it takes, and disks that fail."""

import resource
import shutil
import time

from harness import FAILED, OFTEN, STOPPED
from harness import after_launches
from harness import SteppingTest

SMALL_FILES = {
    "preexec_fn": lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (3 << 20, 3 << 20)
    )
}


class Readings(SteppingTest):
    def assert_consistent(self, command):
        self.assertEqual(self.resume_through(command)[:2], (0, "consistent\n"))

    def test_clocks_and_random_device(self):
        self.assert_consistent("clocks")

    def test_clock_read_while_the_restore_waits_for_a_callback(self):
        self.assert_consistent("clock-behind-callback")

    def test_clock_read_by_a_timers_handler(self):
        self.assert_consistent("ticking")
        self.assert_consistent("blocks-signal")

    def test_free_memory_and_event_times(self):
        self.assert_consistent("questions")

    def test_polls_repeat_and_take_little_room(self):
        self.assert_consistent("polling")
        self.stop_at("polling", 99)
        self.assertLess(self.size("*.journal"), 100_000)

    def test_sleeps_between_polls_are_skipped(self):
        self.stop_at("sleepy-polling", 0)
        polls, slept = map(int, self.complete("sleepy-polling").out.split())
        self.assertTrue(polls > 2 and slept == 0, (polls, slept))

    def test_time_carries_on_and_deadlines_hold(self):
        began = time.monotonic()
        self.stop_at("elapsed", 0)
        stopped = time.monotonic()
        time.sleep(1)
        resumed = time.monotonic()
        run = self.complete("elapsed")
        lines = run.out.split("\n")
        times, waits = [list(map(float, line.split())) for line in lines]
        running = time.monotonic() - resumed + stopped - began
        self.assertEqual((len(times), len(waits)), (3, 4))
        for seconds in times:
            self.assertTrue(0.5 <= seconds <= running, (times, running))
        self.assertGreaterEqual(min(waits), 0.099)


class Room(SteppingTest):
    def test_journal_does_not_grow_with_launches(self):
        self.stop_at("no-downloads 200", 90)
        first = self.size("*.journal")
        self.stop_at("no-downloads 200", 99)
        self.assertEqual(self.size("*.journal"), first)

    def test_old_generations_are_collected(self):
        for point in range(20, 100, 20):
            self.stop_at("large-downloads", point)
        state = (1 << 17) + 8192
        self.assertLess(self.size() - self.size("*.journal"), 3 * state)
        self.assertLess(self.size("*.journal"), 81 << 17)

    def test_full_journal_keeps_the_checkpoint_and_limit_can_be_raised(self):
        small = {"CUINT_JOURNAL_LIMIT": "4M"}
        self.stop_at("large-downloads", 20, **small)
        run = self.stop_at("large-downloads", 60, FAILED, **small)
        self.assertRegex(run.err, "fills its journal of 4.00 MiB; raise CUINT")
        self.assertIn("the earlier checkpoint is kept", run.err)
        run = self.stop_at("large-downloads", 60, CUINT_JOURNAL_LIMIT="1G")
        self.assertIn("skipped 40 launches", run.err)
        run = self.complete("large-downloads", **small)
        self.assertIn("skipped 120 launches", run.err)
        self.assert_plain(run, "large-downloads")


class Disk(SteppingTest):
    def test_full_disk_lets_the_job_run_on(self):
        full = {"options": SMALL_FILES}
        self.stop_at("large-downloads", 20)
        run = self.complete("large-downloads", STOP_AT=60, **full)
        self.assertEqual(run.status, FAILED, run.err)
        self.assertIn("the journal is held in memory", run.err)
        run = self.complete("large-downloads", **full)
        self.assertIn("skipped 40 launches", run.err)
        self.assert_plain(run, "large-downloads")

    def test_stop_after_the_journal_is_lost_is_a_failure(self):
        run = self.complete("huge-downloads", STOP_AT=80, options=SMALL_FILES)
        self.assertEqual(run.status, FAILED, run.err)
        self.assertIn("would not take the journal", run.err)

    def test_hold_is_taken_again_if_the_folder_is_removed(self):
        first = self.start("relay", STOP_AT=99, STOP_DELAY=60000, **OFTEN)
        first.wait_for("written")
        self.folder.rename(self.folder.with_name("gone"))
        first.wait_for("written", after_launches(299))
        self.assertIn("another job is using", self.complete("relay").err)
        first.child.kill()
        first.finish()

    def test_folder_that_cannot_be_locked_still_resumes(self):
        self.stop_at("no-downloads", 20)
        (self.folder / "cuint.lock").unlink()
        # Unlike a folder's permissions, this stops root too.
        (self.folder / "cuint.lock").mkdir()
        run = self.complete("no-downloads", STOP_AT=60)
        self.assertEqual(run.status, FAILED, run.err)
        run = self.complete("no-downloads")
        self.assertRegex(run.err, "warning: cannot open .* the job runs on")
        self.assertIn("skipped 20 launches", run.err)
        self.assert_plain(run, "no-downloads")

    def test_journal_is_written_again_if_the_folder_is_removed(self):
        process = self.start(
            "large-downloads", STOP_AT=60, STOP_DELAY=500, CUINT_INTERVAL="off"
        )
        while not list(self.folder.glob("*.journal")):
            self.assertIsNone(process.child.poll())
        shutil.rmtree(self.folder)
        self.assertEqual(process.finish().status, STOPPED)
        run = self.complete("large-downloads")
        self.assertIn("skipped 120 launches", run.err)
        self.assert_plain(run, "large-downloads")

    def test_foreign_files_are_spared_whatever_their_names(self):
        self.folder.mkdir()
        names = ["cuint.lock", "cuint-7.journal", "notes"]
        for name in names:
            (self.folder / name).write_text("mine")
        (self.folder / "cuint-000000000009.data").symlink_to("notes")
        before = self.checkpoint()
        self.stop_at("time-steps", 5)
        self.assert_plain(self.complete("time-steps"), "time-steps")
        self.assertEqual(self.checkpoint(), before)
