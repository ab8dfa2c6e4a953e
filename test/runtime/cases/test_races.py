"""The runtime's threads under TSan. Any report fails Process.finish."""

from harness import OFTEN, STOPPED, JobTest, plain, stand_in_only
from mpi_harness import RanksTest
from test_steer import SteerTest


@stand_in_only
class Steering(SteerTest):
    program = "Scenarios.thread"

    def test_status_pause_snapshot_park_and_continue(self):
        job = self.start_in_launch("one-launch", CUINT_INTERVAL=0.2)
        self.kernel("running")
        for verb, state in (
            ("pause", "paused"),
            ("snapshot", "paused"),
            ("park", "parked"),
            ("continue", "running"),
        ):
            self.cuint(verb)
            self.kernel(state)
        self.release()
        self.assert_finishes(job)

    def test_stop_while_paused_and_resume(self):
        job = self.paused()
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED)
        run = self.assert_finishes(self.start("one-launch", **OFTEN))
        self.assertIn("resuming", run.err)


class SteeringIfNotReplayable(Steering):
    not_replayable = 1


@stand_in_only
class Cancel(JobTest):
    program = "Marks.thread"

    def test_beside_snapshots(self):
        for managed in (None, 1):
            with self.subTest(managed=managed):
                run = self.complete("cancel", MANAGED=managed, **OFTEN)
                self.assertEqual(run[:2], (0, "-1 0 1 1 5\n"), run.err)


@stand_in_only
class TwoDevices(JobTest):
    program = "Stepping.thread"

    def test_a_thread_for_each(self):
        two = {"STAND_IN_DEVICES": 2}
        run = self.complete("thread-per-device", **two | OFTEN)
        wanted = plain("Stepping", "thread-per-device", **two)
        self.assertEqual(run[:2], (0, wanted.out), run.err)

    def test_a_thread_starts_the_second_in_mid_launch(self):
        command = "joined-in-mid-launch 1"
        run = self.complete(command, STAND_IN_DEVICES=2, **OFTEN)
        self.assert_plain(run, command)


@stand_in_only
class Ranks(RanksTest):
    program = "Ranks.thread"
    ranks = 2

    def start(self, command, **settings):
        # TSan cannot see the locks inside the MPI library.
        quiet = {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
        return super().start(command, **quiet | settings)

    def test_snapshots_a_stop_and_a_resume(self):
        self.stopped("halo", STOP_AT=50, **OFTEN)
        self.assert_resumes("halo", **OFTEN)

    def test_steering(self):
        job = self.start_in_launch("blocked")
        for verb in ("status", "pause", "snapshot", "continue", "stop"):
            self.cuint(verb)
        self.assertEqual(job.finish().status, STOPPED, job.log)
        self.assert_resumes("blocked", 2)
