"""Seeing and steering a running job with 'cuint'."""

import fcntl
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import (
    FAILED,
    HERE,
    ON_GPU,
    STOPPED,
    JobTest,
    plain,
    stand_in_only,
)
from processes import Child, environment, run_to_end, suspend, wait_until

NOBODY = 65534
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
root_only = unittest.skipUnless(os.geteuid() == 0, "it needs root")


class SteerTest(JobTest):
    def paused(self, command="one-launch", **settings):
        """Gives a job that 'cuint pause' has stopped in mid-launch."""
        job = self.start_in_launch(command, **settings)
        self.assertIn("is paused", self.cuint("pause"))
        self.release()
        return job

    def requests(self):
        return list(self.folder.glob("*.request"))

    def kernel(self, state):
        found = self.ask("status")
        self.assertEqual(found["state"], state)
        return found["processes"][0]["kernels"][0]

    def assert_finishes(self, job, command="one-launch"):
        run = job.finish()
        self.assert_plain(run, command)
        self.assertEqual(self.files(), {})
        return run


class Replayable(SteerTest):
    def test_pause_and_continue(self):
        job = self.paused(CUINT_INTERVAL=0.2)
        first = self.kernel("paused")
        self.assertEqual((first["name"], first["line"]), ("tally", 45))
        started = first["blocks_started"]
        self.assertTrue(0 < started < first["blocks"])
        self.assertGreater(first["seconds_left"], 0)
        time.sleep(0.7)
        self.cuint("pause")
        self.assertEqual(self.kernel("paused"), first)
        self.cuint("continue")
        wait_until(
            lambda: self.kernel("running")["blocks_started"] != started,
            "more blocks to start",
        )
        self.assert_finishes(job)
        self.assertEqual(self.ask("status", status=1)["state"], "none")

    def test_a_snapshot_is_durable_when_the_tool_returns(self):
        job = self.start_in_launch("one-launch")
        done = re.search(r"saved .* (\d+) of", self.cuint("snapshot"))[1]
        job.child.kill()
        job.finish()
        self.assertEqual(self.ask("status", status=1)["state"], "dead")
        self.assertIn("no job is running", self.cuint("stop", status=1))
        run = self.complete("one-launch")
        self.assertEqual(self.blocks(run, "resuming")[0], int(done))
        self.assert_plain(run, "one-launch")

    def test_snapshot_and_stop_while_paused(self):
        job = self.paused()
        started = self.kernel("paused")["blocks_started"]
        self.assertIn(f" {started} of", self.cuint("snapshot"))
        self.assertEqual(self.kernel("paused")["blocks_started"], started)
        self.assertIn("stopped by 'cuint stop'", self.cuint("stop"))
        run = self.complete("one-launch")
        self.assertEqual(job.finish().status, STOPPED)
        self.assertEqual(self.blocks(run, "resuming")[0], started)
        self.assert_plain(run, "one-launch")

    def test_park_and_continue(self):
        job = self.paused()
        self.assertIn("is parked", self.cuint("park"))
        parked = self.kernel("parked")
        self.assertIn("is parked", self.cuint("snapshot", status=1))
        self.cuint("pause")
        self.assertEqual(self.kernel("paused"), parked)
        self.cuint("park")
        self.cuint("continue")
        self.assert_finishes(job)

    def test_a_snapshot_beside_parking(self):
        job = self.paused()
        for _ in range(1 if ON_GPU else 6):
            words = [HERE / "cuint", "snapshot", self.folder]
            with Child(words, **SILENT):
                self.cuint("park")
            self.cuint("pause")
        self.cuint("continue")
        self.assert_finishes(job)

    def test_a_signal_while_parked(self):
        job = self.paused()
        self.cuint("park")
        started = self.kernel("parked")["blocks_started"]
        job.child.terminate()
        self.assertEqual(job.finish().status, STOPPED)
        run = self.complete("one-launch")
        self.assertEqual(self.blocks(run, "resuming")[0], started)
        self.assert_plain(run, "one-launch")

    @stand_in_only
    def test_the_gpu_is_taken(self):
        taken = self.folder.with_name("taken")
        taken.touch()
        job = self.paused(STAND_IN_TAKEN=taken)
        self.cuint("park")
        self.assertIn("cannot take", self.cuint("continue", status=1))
        self.kernel("parked")
        taken.unlink()
        self.cuint("pause")
        self.cuint("snapshot")
        self.cuint("park")
        taken.touch()
        self.assertIn("checkpoint is kept", self.cuint("stop", status=1))
        self.assertEqual(job.finish().status, STOPPED)
        self.assert_plain(self.complete("one-launch"), "one-launch")

    def test_blocks_that_are_suspended(self):
        self.program = "Loops"
        job = self.paused("in-step", kernel="relax")
        for verb in ("snapshot", "park", "continue"):
            self.cuint(verb)
        self.assert_finishes(job, "in-step")

    def test_a_kernel_that_waits_for_the_program(self):
        for command in ("producer-and-consumer", "waiting-callback"):
            job = self.start(command)
            while job.child.poll() is None:
                for verb in ("pause", "continue"):
                    run_to_end([HERE / "cuint", verb, self.folder])
            self.assert_finishes(job, command)


class NotReplayable(Replayable):
    not_replayable = 1


class Steps(SteerTest):
    program = "Bulk"
    LOOP = "new=1" + " stir=1 nap=4" * 150

    def launches(self):
        return self.ask("status")["processes"][0]["launches"]

    def paused_in_loop(self, command):
        job = self.start(command)
        job.wait_for("supervising")
        self.assertIn("is paused", self.cuint("pause"))
        return job

    def test_short_launches_wait(self):
        for self.not_replayable in (None, 1):
            job = self.paused_in_loop("new=1 say " + self.LOOP)
            before = self.launches()
            time.sleep(1)
            self.assertIsNone(job.child.poll())
            self.cuint("continue")
            self.assertLess(self.launches(), before + 100)
            self.assert_finishes(job, "new=1 say " + self.LOOP)

    def test_nothing_to_save(self):
        for command, self.not_replayable, reason in (
            ("new=1 wait", None, "not launched a kernel"),
            ("new=1 stir=1 wait", 1, "no protected launch"),
        ):
            job = self.start(command)
            job.wait_for_line("waiting")
            self.assertIn(reason, self.cuint("snapshot", status=1))
            self.assertIn("starts over", self.cuint("stop", status=1))
            self.assertEqual(job.finish().status, STOPPED)

    def test_a_stop_lets_a_paused_program_reach_its_mark(self):
        self.program, self.not_replayable = "Bulk.marked", 1
        command = "new=1 loop=150 say stir=1 nap=4"
        job = self.paused_in_loop(command)
        self.assertIn("stopped", self.cuint("stop"))
        self.assertRegex(job.finish().err, "saved the job at mark")
        self.assert_plain(self.complete(command), command)

    @stand_in_only
    def test_a_pause_is_no_cost_of_supervising(self):
        self.not_replayable = 1
        command = "new=32 slow=8 say slow=8 say slow=32"
        job = self.start(command, CUINT_LATENCY="2s")
        for _ in range(2):
            job.wait_for("supervising")
        self.assertIn("is paused", self.cuint("pause"))
        time.sleep(2)
        self.cuint("continue")
        run = self.assert_finishes(job, command)
        self.assertEqual(run.err.count("supervising 'stir'"), 3, run.err)

    def test_a_damaged_journal_is_not_built_on(self):
        for harm in (self.damage, lambda path: os.truncate(path, 100)):
            command = "new=1 stir=1 download=1 wait"
            job = self.start(command, CUINT_RESUME="never")
            job.wait_for_line("waiting")
            self.cuint("snapshot")
            harm(max(self.folder.glob("*.journal")))
            self.assertIn("is damaged", self.cuint("snapshot", status=1))
            self.cuint("stop", status=1)
            self.assertEqual(job.finish().status, FAILED)

    def test_a_closed_stream_stays_closed_after_parking(self):
        job = self.start("new=1 stir=1 close=1 wait write=1")
        job.wait_for_line("waiting")
        self.cuint("park")
        self.cuint("continue")
        job.child.stdin.write("\n")
        job.child.stdin.flush()
        self.assertIn("write failed", job.finish().err)

    def test_managed_memory_cannot_be_parked(self):
        command = "new=1 stir=1 say " + self.LOOP
        job = self.start(command, MANAGED=1)
        job.wait_for_line("here")
        text = self.cuint("park", status=1)
        self.assertRegex(text, "cannot be parked: .*managed.*job is running")
        self.assert_finishes(job, command)

    @stand_in_only
    def test_a_slow_stop_is_foretold(self):
        command = "new=16 stir=16 snapshot nap=1500 say new=700 wait"
        for delay in (0, 1000):
            job = self.start(
                command, STAND_IN_WRITER_DELAY=delay, CUINT_RESUME="never"
            )
            job.wait_for_line("waiting")
            seconds = self.ask("status")["stop_seconds"]
            time.sleep(1.1)
            job.child.kill()
            log = job.finish().err
            self.assertEqual("a stop may take" in log, delay != 0, log)
            self.assertEqual(seconds > 30, delay != 0)


class Channel(SteerTest):
    def test_watch(self):
        job = self.paused()
        words = [HERE / "cuint", "status", "--watch", self.folder]
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        drawn = Child(words, stdout=terminal)
        os.close(terminal)
        picture = b""
        while picture.count(b"paused") < 2:
            picture += os.read(screen, 4096)
        self.assertRegex(
            picture, rb"\[#*-+\] \d+% of \d+ blocks, .* (s|min) left"
        )
        self.assertIn(b"\033[4A", picture)
        with Child(
            [*words, "--json"], stdout=subprocess.PIPE
        ) as logged:
            first = json.loads(logged.stdout.readline())
            self.cuint("continue")
            last = json.loads(logged.stdout.readlines()[-1])
        self.assertEqual((first["state"], last["state"]), ("paused", "none"))
        self.assertEqual((drawn.wait(), logged.returncode), (0, 0))
        self.assert_finishes(job)

    def test_a_request_does_not_outlive_its_job_or_its_tool(self):
        job = self.paused()
        suspend(job.child.pid)
        for send in (signal.SIGINT, signal.SIGKILL):
            tool = Child([HERE / "cuint", "stop", self.folder])
            requests = wait_until(self.requests, "a request")
            tool.send_signal(send)
            self.assertEqual(tool.wait(), -send)
            self.assertEqual(requests[0].exists(), send == signal.SIGKILL)
        requests[0].write_bytes(b"ask\0stop\0")
        job.child.kill()
        job.finish()
        self.assert_finishes(self.start("one-launch"))

    def test_ranks_that_start_while_it_asks(self):
        """The first rank holds the job's directory before any of its own."""
        root = self.folder
        root.mkdir()
        with open(root / "cuint.lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            words = [HERE / "cuint", "status", "--json", root]
            tool = Child(words, stdout=subprocess.PIPE)
            wait_until(self.requests, "a request")
            self.folder = root / "rank-0"
            self.paused()
            found = json.loads(tool.communicate()[0])
        self.assertEqual((tool.returncode, found["state"]), (0, "paused"))

    def test_a_request_for_an_earlier_run(self):
        job = self.paused()
        draft = self.folder / "draft"
        draft.write_bytes(b"ask\0stop\0run\0earlier\0")
        draft.chmod(0o600)
        draft.rename(self.folder / "cuint-ask-1.request")
        self.kernel("paused")
        answer = self.folder / "cuint-ask-1.answer"
        self.assertIn(b"started again", answer.read_bytes())
        answer.unlink()
        self.cuint("continue")
        self.assert_finishes(job)

    def test_the_lock_of_a_paused_job_is_removed(self):
        job = self.paused()
        (self.folder / "cuint.lock").unlink()
        time.sleep(1.3)
        self.cuint("continue")
        self.assert_finishes(job)

    def test_a_request_cannot_be_written(self):
        job = self.paused()
        script = 'trap "" XFSZ; ulimit -f 0; exec "$0" continue "$1"'
        words = ["sh", "-c", script, HERE / "cuint", self.folder]
        run = run_to_end(words)
        self.assertEqual(run.status, 2)
        self.assertIn("cannot write a request", run.err)
        self.cuint("continue")
        self.assert_finishes(job)

    def test_nothing_listens(self):
        def sockets(process):
            files = Path(f"/proc/{process.child.pid}/fd").iterdir()
            return sum("socket" in os.readlink(each) for each in files)

        # The driver has sockets of its own.
        idle = self.start("then-block", CUINT_DIR=None)
        idle.wait_for_line("waiting for input")
        without_runtime = sockets(idle)
        idle.child.stdin.close()
        idle.finish()
        job = self.paused()
        self.assertEqual(sockets(job), without_runtime)
        self.cuint("continue")
        self.assert_finishes(job)

    @root_only
    def test_only_the_owner_steers(self):
        job = self.paused()
        for folder in (self.folder, self.folder.parent):
            folder.chmod(0o777)
        tool = shutil.copy(HERE / "cuint", self.folder.parent)
        text = self.cuint("continue", status=2, user=NOBODY, executable=tool)
        self.assertIn("only its owner", text)

        def plant(owner):
            draft = self.folder / "draft"
            draft.write_bytes(b"ask\0continue\0")
            draft.chmod(0o644)
            os.chown(draft, owner, -1)
            return draft.rename(self.folder / "cuint-ask-1.request")

        request = plant(NOBODY)
        time.sleep(0.2)
        self.kernel("paused")
        self.assertTrue(request.exists())
        plant(0)
        self.assert_plain(job.finish(), "one-launch")

    @root_only
    @unittest.skipUnless(os.getenv("CRIU"), "set CRIU to that program's path")
    def test_dump_and_restore(self):
        place = self.folder.parent
        # CRIU cannot restore the pipes of a Process, so these are files.
        report = place / "report"
        report.touch()
        settings = {"CUINT_DIR": self.folder, "INTERRUPTIFY_REPORT": report}
        with open(place / "out", "w") as out, open(place / "log", "w") as log:
            job = Child(
                [HERE / self.program, "one-launch"],
                env=environment(settings),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                start_new_session=True,
            )
        wait_until(lambda: " supervising " in report.read_text(), "the launch")
        self.cuint("park")
        parked = self.kernel("parked")
        criu = [os.environ["CRIU"], "--file-locks", "-D", place]
        subprocess.run([*criu, "dump", "-t", str(job.pid)], check=True)
        job.wait()
        self.assertEqual(self.ask("status", status=1)["state"], "dead")
        subprocess.run([*criu, "restore", "-d"], check=True)
        self.assertEqual(self.kernel("parked"), parked)
        self.cuint("continue")
        self.cuint("status", "--watch")
        wanted = plain(self.program, "one-launch").out
        self.assertEqual((place / "out").read_text(), wanted)
