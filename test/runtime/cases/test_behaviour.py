"""A replayable program behaves as it does under plain CUDA."""

import shutil
import signal

from harness import FAILED, OFTEN, STOPPED
from harness import SteppingTest, stand_in_only


class LikePlainCuda(SteppingTest):
    def test_launch_returns_at_once_and_events_wait_for_all_of_it(self):
        run = self.complete("overlap", CUINT_INTERVAL=0.05)
        self.assertRegex(run.err, "saved 'tally'")
        self.assertTrue(run.out.startswith("600 600\n0\n0\n"), run.out)
        self.assert_plain(run, "overlap")

    def test_consumer_that_spins_for_a_later_launch(self):
        run = self.complete("relay", CUINT_INTERVAL=0.01, CUINT_KEEP=1)
        self.assertIn("saved", run.err)
        self.assert_plain(run, "relay")
        shutil.rmtree(self.folder)
        # The stop comes between the two, and must let the producer through.
        self.stop_at("relay", 140, STOP_GOES_ON=1)
        run = self.complete("relay")
        self.assertGreater(self.launches(run, "resuming"), 123)
        self.assert_plain(run, "relay")

    def test_checkpoint_does_not_hold_up_a_thread_that_a_call_needs(self):
        run = self.complete("released-by-helper", **OFTEN)
        self.assertEqual(run[:2], (0, "1\n"), run.err)

    def test_thread_that_joins_in_mid_launch_leaves_a_good_checkpoint(self):
        command = "joined-in-mid-launch 0"
        run = self.stop(command)
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertIn("several of its threads", run.err)
        self.assert_plain(self.complete(command), command)

    @stand_in_only
    def test_thread_that_starts_a_second_gpu_in_mid_launch(self):
        self.program = "Stepping.address"
        command = "joined-in-mid-launch 1"
        run = self.complete(command, STAND_IN_DEVICES=2)
        self.assertNotIn("Sanitizer", run.err)
        self.assert_plain(run, command)

    def test_what_follows_an_interrupted_sleep_is_not_saved(self):
        for command in ["interrupted-sleep 0", "interrupted-sleep 1"]:
            run = self.stop_when_blocked(command, "sleeping")
            self.assertEqual(run.status, STOPPED, run.err)
            self.assertIn("saved the job after 50 launches", run.err)
            self.assert_plain(self.complete(command), command)

    def test_reads_just_outside_an_array_do_not_fault(self):
        self.assertEqual(self.complete("stray-reads")[:2], (0, "111111"))

    def test_faulted_device_is_not_saved(self):
        self.stop_at("fault", 0)
        before = self.checkpoint()
        run = self.complete("fault", STOP_AT=1, CUINT_INTERVAL=0.02)
        self.assertEqual(run.status, FAILED)
        self.assertIn("could not save: the GPU has faulted", run.err)
        self.assertEqual(self.checkpoint(), before)
        self.assert_plain(self.complete("fault"), "fault")

    def test_exit_in_the_programs_handler_keeps_the_checkpoint(self):
        self.stop_at("exit-in-handler", 30)
        run = self.complete(
            "exit-in-handler",
            STOP_AT=60,
            STOP_SIGNAL=int(signal.SIGUSR1),
            CUINT_SIGNALS="USR1",
            CUINT_LATENCY=0,
        )
        self.assertEqual(run.status, 0)
        self.assertIn("the program handles SIGUSR1 itself", run.err)
        self.assertIn("skipped 60 ", self.complete("exit-in-handler").err)
