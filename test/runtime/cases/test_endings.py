"""The host's output, children and exit paths, around saves and stops."""

import os
import select
import shutil
import signal
import subprocess

from harness import OFTEN, STOPPED, SteppingTest, after_launches
from processes import TIMEOUT


class Endings(SteppingTest):
    program = "Endings"

    def assert_kept(self, launches):
        run = self.complete("print")
        self.assertIn(f"skipped {launches} launches", run.err)
        self.assert_plain(run, "print")

    def test_exit_in_a_handler_of_any_signal_keeps_the_checkpoint(self):
        self.stop_at("print", 30)
        run = self.complete(
            "exit-in-handler", STOP_AT=60, STOP_SIGNAL=int(signal.SIGINT)
        )
        self.assertEqual(run.status, 0)
        self.assertIn("may not have finished", run.err)
        self.assert_kept(30)

    def test_checkpoint_outlasts_the_destructors(self):
        self.stop_at("print", 30)
        run = self.complete("killed-in-destructor")
        self.assertEqual(run.status, -signal.SIGKILL)
        self.assert_kept(30)

    def test_lost_output_of_a_stream_keeps_the_checkpoint(self):
        self.stop_at("print", 30)
        with open("/dev/full", "w") as full:
            self.complete("unsynced-stream", options={"stdout": full})
        self.assert_kept(30)

    def test_muted_stream_is_no_lost_output(self):
        self.assert_skips("muted-stream")

    def test_stop_ends_a_program_that_is_stuck_in_its_last_flush(self):
        self.stop_at("print", 30)
        jobs = [
            self.start("ends-stuck 0"),
            self.start("ends-stuck 3", CUINT_DIR=self.folder.parent / "other"),
        ]
        for job in jobs:
            job.wait_for_line("exiting")
            # Its first output is that of the flush, which overfills the pipe.
            select.select([job.child.stdout], [], [])
            job.child.terminate()
        for job in jobs:
            self.assertEqual(job.child.wait(), STOPPED)
            job.finish()
        self.assert_kept(30)

    def test_save_leaves_the_programs_buffer_alone(self):
        run = self.complete("buffered", **OFTEN)
        self.assertIn("saved the job after 100 launches", run.err)
        self.assert_plain(run, "buffered")

    def test_stop_does_not_wait_for_a_stuck_reader(self):
        process = self.start("large-buffer", STOP_AT=30)
        self.assertEqual(process.child.wait(TIMEOUT / 2), STOPPED)
        process.finish()
        self.assert_kept(30)

    def test_closed_standard_streams(self):
        closed = {"preexec_fn": lambda: os.closerange(1, 3)}
        self.stop_at("print", 30, options=closed)
        self.assert_kept(30)

    def test_new_child_can_be_killed(self):
        self.assertEqual(self.complete("kills-children")[:2], (0, "0\n"))

    def test_stop_wins_over_the_programs_reaction_to_its_signal(self):
        self.stop_at("print", 30)
        for when in [0, 1, 2] * 5:
            run = self.complete(f"reacts-to-signal {when}", REACT=1)
            self.assertEqual(run.status, STOPPED, run.err)
        self.assert_kept(30)

    def test_stop_saves_again_if_the_checkpoint_is_gone(self):
        process = self.start(
            "print", STOP_AT=30, STOP_DELAY=60000, CUINT_INTERVAL=0.3
        )
        process.wait_for("written", after_launches(30))
        shutil.rmtree(self.folder)
        process.child.terminate()
        self.assertEqual(process.finish().status, STOPPED)
        self.assert_kept(30)

    def test_disk_that_is_full_at_the_end_keeps_the_checkpoint(self):
        self.folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "none", self.folder]
        if subprocess.run(mount, capture_output=True).returncode != 0:
            self.skipTest("it needs to mount a file system")
        self.addCleanup(subprocess.run, ["umount", self.folder])
        self.stop_at("print", 30)
        with self.assertRaises(OSError):
            (self.folder / "result").write_bytes(bytes(1 << 20))
        self.assertIn("may be cut short", self.complete("print").err)
        (self.folder / "result").unlink()
        self.assert_kept(30)
