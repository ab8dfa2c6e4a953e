"""A stop saves before all else ends the job, and tells if it is futile."""

import os
import signal
import subprocess

from files_harness import FilesTest
from harness import FAILED, SLOW_SYNC, STOPPED
from processes import wait_until

HANDLER, EXITS, BLOCKS, SIGWAIT, SIGNALFD = range(1, 6)


class OwnHandlers(FilesTest):
    def interrupt(self, command, send, after="working", **settings):
        settings = {"STOP_SIGNAL": int(send), "STEP_TIME": 50} | settings
        job = self.start(command, **settings)
        job.wait_for(after)
        wait_until((self.work / "log").read_text, "the first step")
        job.child.send_signal(send)
        return job.finish()

    def assert_resumes(self, command):
        run = self.complete(command)
        self.assertIn("resuming", run.err)
        self.assert_undisturbed(run, command)

    def test_a_stop_saves_and_then_the_program_gets_the_signal(self):
        for how in (HANDLER, EXITS, SIGWAIT, SIGNALFD):
            command = f"ends-on-signal {how}"
            # In the second way, the driver's threads come before the mask.
            ways = ["fast-forward"] + ["marks alone"] * (how < SIGWAIT)
            for way in self.each_way(*ways):
                with way:
                    run = self.interrupt(command, signal.SIGTERM)
                    self.assertEqual(run.status, 0, run.err)
                    self.assertRegex(run.err, "(?s)saved .*now gets it")
                    log = (self.work / "log").read_text()
                    self.assertEqual("ended early" in log, how != EXITS)
                    self.assert_resumes(command)

    def test_a_signal_that_all_threads_block(self):
        run = self.interrupt(f"ends-on-signal {BLOCKS}", signal.SIGTERM)
        self.assertEqual(run.status, STOPPED, run.err)
        self.assert_resumes(f"ends-on-signal {BLOCKS}")

    def test_ending_on_another_signal_keeps_the_checkpoint(self):
        for name in ("USR1", "USR2", "INT", "HUP", "XCPU"):
            self.begin()
            send = signal.Signals[f"SIG{name}"]
            run = self.interrupt(
                "ends-on-signal", send, "saved", CUINT_INTERVAL=0.05
            )
            self.assertEqual(run.status, 0, run.err)
            self.assertIn("is kept", run.err)
            self.assert_resumes("ends-on-signal")

    def test_such_an_end_before_any_save_is_rolled_back(self):
        self.interrupt("ends-on-signal", signal.SIGUSR1)
        earlier = (self.work / "log").read_bytes()
        run = self.complete("ends-on-signal")
        self.assert_files(self.undisturbed("ends-on-signal")[1], run.err)
        # The signal may only have asked for a report.
        self.assertIn("may have finished", run.err)
        self.assertEqual(list(filter(None, self.files().values())), [earlier])


class OtherDeaths(FilesTest):
    ENDLESS = {"STEPS": 10**8, "CUINT_LOG": "info"}

    def test_a_pipe_whose_reader_gets_the_signal_first(self):
        for _ in range(5):
            self.begin()
            reader = subprocess.Popen(
                ["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            )
            with reader:
                options = {"stdout": reader.stdin}
                job = self.start("prints", (), options, **self.ENDLESS)
                job.wait_for("working")
                reader.terminate()
                reader.wait()
            job.child.terminate()
            run = job.finish()
            self.assertEqual(run.status, STOPPED, run.err)
            self.assertIn("saved", run.err)

    def test_a_broken_pipe_alone_still_ends_the_program(self):
        reading, writing = os.pipe()
        os.close(reading)
        run = self.complete("prints", options={"stdout": writing})
        os.close(writing)
        self.assertEqual(run.status, -signal.SIGPIPE, run.err)

    def test_signals_that_follow_the_stops(self):
        job = self.start("prints", STEP_TIME=5, **self.ENDLESS | SLOW_SYNC)
        job.wait_for("working")
        stopping = self.start_cuint("stop")
        wait_until(lambda: any(self.folder.glob("*.data")), "the save")
        for name in ("SIGHUP", "SIGINT", "SIGUSR1", "SIGXCPU"):
            job.child.send_signal(signal.Signals[name])
        self.assertEqual(job.finish().status, STOPPED)
        self.assertEqual(stopping.finish().status, 0)


class KeepingNothing(FilesTest):
    not_replayable = 1

    def test_a_stop_that_no_run_would_profit_from(self):
        run = self.complete("prints", STOP_AT=50, STOP_WAITS=1)
        self.assertEqual(run.status, FAILED, run.err)
        self.assertRegex(run.err, "does not keep its progress.*cuint_mark")

    def test_a_stop_that_merely_comes_early(self):
        for command, point in (("prints", 0), ("prints", 2), ("sets-up", 0)):
            run = self.complete(command, STOP_AT=point, STOP_WAITS=1)
            self.assertEqual(run.status, STOPPED, run.err)

    def test_status_tells(self):
        for reason in (None, "a resume would repeat its launches"):
            self.not_replayable = reason and 1
            job = self.start("appends", LOG="log", STEPS=10**6, STEP_TIME=1)
            job.wait_for("working")
            wait_until(
                lambda: self.ask("status")["processes"][0]["launches"] > 20,
                "some launches",
            )
            status = self.ask("status")
            self.assertEqual(status["keeps_progress"], not reason)
            if reason:
                self.assertIn(reason, status["why_not"])
                text = self.cuint("status")
                self.assertIn(f"NOT being kept: {reason}", text)
            else:
                self.assertIsNone(status["why_not"])
                self.assertIn("progress is being kept", self.cuint("status"))
            job.child.kill()
            job.finish()

    def test_strict_allows_one_short_set_up_kernel(self):
        run = self.complete("sets-up 3500", CUINT_STRICT=1, CUINT_INTERVAL=1)
        self.assertEqual(run.status, 0, run.err)
        self.assertIn("runs unprotected", run.err)
