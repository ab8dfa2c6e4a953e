"""The CUINT_ variables, signals, and the end of a job."""

import os
import shutil
import signal
import stat

from harness import BAD_SETTING, REFUSED, STOPPED, JobTest


class Settings(JobTest):
    def test_bad_value(self):
        run = self.complete("one-launch", CUINT_INTERVAL="soon")
        self.assertEqual(run[:2], (BAD_SETTING, ""))
        self.assertIn("cuint: error: CUINT_INTERVAL=soon is not", run.err)

    def test_mistyped_name(self):
        run = self.complete("help", CUINT_DIR=None, CUINT_DRI="x")
        self.assertIn("did you mean CUINT_DIR?", run.err)
        self.assert_plain(run, "help")

    def test_folder_that_is_a_file(self):
        self.folder.write_text("mine")
        run = self.complete("one-launch")
        self.assertEqual(run.status, BAD_SETTING)
        self.assertIn("Not a directory", run.err)

    def test_must_without_a_checkpoint(self):
        run = self.complete("one-launch", CUINT_RESUME="must")
        self.assertEqual(run[:2], (REFUSED, ""))

    def test_signals_and_exit_code(self):
        chosen = {"CUINT_SIGNALS": "USR1,INT", "CUINT_EXIT_CODE": 99}
        run = self.stop("one-launch", send=signal.SIGUSR1, **chosen)
        self.assertEqual(run.status, 99)
        self.assertIn("stopped by SIGUSR1", run.err)
        run = self.stop("one-launch", **chosen)
        self.assertEqual(run.status, -signal.SIGTERM)

    def test_latency(self):
        some = self.complete("warm-up").err.count("supervising")
        self.assertTrue(2 <= some < 10000, some)
        run = self.start("warm-up", CUINT_LATENCY=0)
        for _ in range(some + 1000):
            run.wait_for("supervising", lambda it: it.fields[0] == "2")
        run.child.kill()
        run.finish()

    def test_quiet(self):
        run = self.complete("one-launch", CUINT_LOG="quiet", CUINT_INTERVAL=.1)
        self.assertEqual((run.status, run.err), (0, ""))


class Stopping(JobTest):
    def test_repeated_signals_are_ignored(self):
        process = self.start_in_launch("one-launch")
        while process.child.poll() is None:
            process.child.terminate()
        self.assertEqual(process.finish().status, STOPPED)
        self.assert_plain(self.complete("one-launch"), "one-launch")

    def test_stop_when_nobody_reads_the_messages(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as broken:
            run = self.stop("one-launch", options={"stderr": broken})
        self.assertEqual(run.status, STOPPED)
        self.assertIn("resuming", self.complete("one-launch").err)

    def test_folder_is_made_again_if_removed(self):
        process = self.start_in_launch("one-launch")
        shutil.rmtree(self.folder)
        process.child.terminate()
        self.assertEqual(process.finish().status, STOPPED)
        self.assertIn("resuming", self.complete("one-launch").err)

    def test_stop_while_the_host_blocks(self):
        run = self.stop_when_blocked("then-block", "waiting for input")
        self.assertEqual(run.status, STOPPED)
        self.assertIn("saved the job after 1 launch", run.err)
        self.not_replayable = 1
        run = self.stop_when_blocked(
            "then-block", "waiting for input", CUINT_RESUME="never"
        )
        self.assertIn("no protected launch was running", run.err)


class Ending(JobTest):
    def test_keep(self):
        self.save("one-launch")
        self.complete("one-launch", CUINT_KEEP=1)
        run = self.complete("one-launch", CUINT_RESUME="must")
        self.assert_plain(run, "one-launch")

    def test_runs_that_end_early_keep_the_checkpoint(self):
        self.save("one-launch")
        before = self.checkpoint()
        self.assertEqual(self.complete("help")[:2], (0, "usage\n"))
        self.assertIn("before it reached", self.complete("allocate").err)
        self.assertEqual(self.checkpoint(), before)

    def test_lost_output_keeps_the_checkpoint(self):
        self.save("one-launch")
        with open("/dev/full", "w") as full:
            run = self.complete("one-launch", options={"stdout": full})
        self.assertIn("output could not be written", run.err)
        self.assertIn("resuming", self.complete("one-launch").err)

    def test_files_are_private_and_others_are_spared(self):
        self.save("one-launch")
        for path in [self.folder, *self.folder.iterdir()]:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o77, 0)
        (self.folder / "cuint-1.data").write_text("mine")
        self.complete("one-launch")
        self.assertEqual(self.files(), {"cuint-1.data": b"mine"})
