"""A replayable program resumes without running its finished launches again."""

import re
import signal
import unittest
from pathlib import Path

from harness import FAILED, HERE, ON_GPU, REFUSED, STOPPED
from harness import SteppingTest, plain, stand_in_only


class Skipping(SteppingTest):
    def test_through_many_stops(self):
        run = self.assert_skips("time-steps", [10, 11, 40, 99])
        self.assertRegex(run.err, r"skipped 24750 launches in [\d.]+ m?s")

    @stand_in_only
    def test_no_finished_launch_runs_again(self):
        run = self.assert_skips("no-downloads 3", STAND_IN_COUNT=1)
        self.assertIn("stand-in: 75 launches", run.err)

    def test_stop_while_catching_up_keeps_the_checkpoint(self):
        self.stop_at("time-steps", 50)
        before = self.checkpoint()
        run = self.stop_at("time-steps", 20)
        self.assertIn("the earlier checkpoint is kept", run.err)
        self.assertEqual(self.checkpoint(), before)

    def test_periodic_checkpoint_while_the_host_is_busy(self):
        run = self.complete(
            "time-steps",
            STOP_AT=30,
            STOP_DELAY=700,
            STOP_SIGNAL=int(signal.SIGKILL),
            CUINT_INTERVAL=0.1,
        )
        # One is enough while nothing changes.
        saves = run.err.count("saved the job after 7500 launches")
        self.assertEqual(saves, 1, run.err)
        run = self.complete("time-steps")
        self.assertIn("skipped 7500 launches", run.err)
        self.assert_plain(run, "time-steps")

    def test_copies_keep_their_place_among_callbacks(self):
        self.assert_skips("held-upload")

    def test_skipped_work_still_orders_callbacks(self):
        self.assert_skips("ordered-by-default-stream")

    def test_download_that_the_host_clears_at_once(self):
        self.assert_skips("spin-on-download")

    def test_event_that_is_done_while_a_launch_is_not(self):
        run = self.stop_at("event-beside-launch", 0, STOP_DELAY=20)
        self.assertIn("saved 'tally'", run.err)
        run = self.complete("event-beside-launch")
        self.assert_plain(run, "event-beside-launch")

    def test_read_only_texture(self):
        self.assert_skips("texture")
        run = self.stop_at("texture", 51, STOP_DELAY=30, CUINT_LATENCY=0)
        done, total = self.blocks(run, "saved")
        self.assertTrue(0 < done < total)
        self.assert_plain(self.complete("texture"), "texture")

    def test_downloaded_host_pointer_is_this_runs(self):
        self.assert_skips("labelled")

    def test_errors_come_again(self):
        self.assert_skips("errors", [11, 21, 31, 50])

    def test_failed_allocation_empties_the_pool_again(self):
        self.assert_skips("fails-beside-pool")

    def test_callback_behind_a_left_alone_kernel_that_does_not_wait(self):
        self.assert_skips("callback-behind-kernel 0")

    @stand_in_only
    def test_event_behind_an_interrupted_launch_times_all_of_it(self):
        two = {"STAND_IN_DEVICES": 2}
        self.stop_at("timed-beside-call", 0, STOP_DELAY=30, **two)
        run = self.complete("timed-beside-call", **two)
        self.assertIn("resuming 'tally'", run.err)
        by_events, by_clock = map(float, run.out.split())
        self.assertGreater(by_events, by_clock / 2)

    @stand_in_only
    def test_allocation_fails_again_on_a_larger_gpu(self):
        small = {"STAND_IN_CAPACITY": 32 << 20}
        self.stop_at("try-large", 50, **small)
        run = self.complete("try-large")
        self.assertEqual(run[:2], plain("Stepping", "try-large", **small)[:2])

    @stand_in_only
    def test_restore_can_be_tried_again_after_too_little_memory(self):
        self.stop_at("try-large", 50)
        self.assert_refused("try-large", "fails", STAND_IN_CAPACITY=32 << 20)
        self.assert_plain(self.complete("try-large"), "try-large")

    @stand_in_only
    def test_two_devices_both_in_mid_launch(self):
        two = {"STAND_IN_DEVICES": 2}
        for point in [0, 1, 1, 2]:
            run = self.stop_at("two-devices", point, STOP_DELAY=30, **two)
            if point == 1:
                self.assertRegex(run.err, "saved .* done, .* done, after 2")
        run = self.complete("two-devices", **two)
        self.assertEqual(run[:2], plain("Stepping", "two-devices", **two)[:2])

    @stand_in_only
    def test_left_alone_kernels_cannot_wait_for_an_unlinked_device(self):
        two = {"STAND_IN_DEVICES": 2}
        run = self.resume_through("two-pipelines 0", **two)
        wanted = plain("Stepping", "two-pipelines", "0", **two)
        self.assertEqual(run[:2], wanted[:2])
        run = self.complete("two-pipelines 1", **two)
        self.assertIn("waiting for another", run.err)


class OtherInputs(SteppingTest):
    def assert_stops_before(self, command, step, reason):
        """No old answer from that step on may be printed."""
        before = self.checkpoint()
        run = self.complete(command)
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertRegex(run.err, "refusing .*" + reason)
        self.assertEqual(len(run.out.splitlines()), step)
        self.assertEqual(self.checkpoint(), before)

    def test_argument_is_checked_before_the_next_answer(self):
        self.stop_at("time-steps 1", 90)
        self.assert_stops_before("time-steps 2", 70, "17503 to 17752 has")

    def test_upload_is_digested_in_stream_order(self):
        self.stop_at("held-upload 1", 50)
        self.assert_stops_before("held-upload 2", 20, "asynchronous upload")

    @stand_in_only
    def test_initial_value_of_a_variable(self):
        self.stop_at("after-reset", 50)
        self.assert_refused("after-reset", "'Carried'", STAND_IN_Carried=12)

    def test_run_that_ends_with_its_launches_skipped(self):
        self.stop_at("fewer-steps 30000", 25000)
        self.assert_refused("fewer-steps 20000", "20000 launches did not run")

    def test_inputs_that_cannot_repeat_get_a_warning(self):
        self.assertIn("not journaled", self.complete("seeded-on-worker").err)
        run = self.complete("many-labels")
        if Path("/proc/sys/kernel/randomize_va_space").read_text() != "0\n":
            self.assertIn("a rerun will be refused", run.err)

    def test_texture_contents(self):
        self.stop_at("texture 1", 20)
        self.assert_refused("texture 2", "other contents")

    def test_force_takes_other_arguments_but_no_other_calls(self):
        self.stop_at("time-steps 1", 90)
        force = {"CUINT_RESUME": "force", "CUINT_KEEP": 1}
        self.assert_refused("no-downloads 250", "another call", **force)
        run = self.complete("time-steps 2", **force)
        self.assert_plain(run, "time-steps 1")


class CeasingToBeReplayable(SteppingTest):
    def assert_ceases(self, way, reason, **settings):
        command = f"ends-replay {way}"
        # The stop may fall within the fortieth.
        saved = self.launches(self.stop_at(command, 40, **settings), "saved")
        self.assertIn(saved, (39, 40))
        before = self.checkpoint()
        run = self.stop_at(command, 80, FAILED, **settings)
        found = re.findall("cannot skip this program's launches.*", run.err)
        self.assertEqual(len(found), 1, run.err)
        self.assertIn(reason, found[0])
        self.assertEqual(self.checkpoint(), before)
        run = self.complete(command, **settings)
        self.assertIn(f"skipped {saved} launches", run.err)
        self.assert_plain(run, command)

    def test_managed_memory(self):
        self.assert_ceases(1, "managed memory")

    def test_pinned_argument(self):
        self.assert_ceases(2, "pinned host memory")

    def test_uploaded_pointer_to_pinned_memory(self):
        self.assert_ceases(3, "uploaded pointer to pinned")

    def test_biased_pointer_among_numbers_under_setarch(self):
        still = self.without_randomisation()
        self.assert_ceases(8, "uploaded pointer to pinned", prefix=still)

    @stand_in_only
    def test_host_pointer_among_numbers_under_setarch(self):
        still = self.without_randomisation()
        self.assert_ceases(
            10, "can reach", prefix=still, STAND_IN_REACHES_HOST=1
        )

    def test_pointer_in_an_asynchronous_upload(self):
        self.assert_ceases(9, "asynchronously, from pinned memory")

    def test_downloaded_address(self):
        self.assert_ceases(4, "downloads an address")

    def test_callback_behind_a_kernel_that_waits_for_another_stream(self):
        command = "callback-behind-kernel 1"
        self.stop_at(command, 40)
        run = self.stop_at(command, 75, FAILED)
        self.assertIn("waiting for another", run.err)
        self.assert_plain(self.complete(command), command)

    def test_large_download_that_the_host_changes_at_once(self):
        for command in ["marks-download 1", "marks-download 125"]:
            run = self.complete(command, STOP_AT=90)
            self.assertIn(run.status, (STOPPED, FAILED), run.err)
            # The runtime may also win all ninety races.
            self.assertRegex(run.err, "changes before CUDA|after 90 launches")
            self.assert_plain(self.complete(command), command)

    def test_threads(self):
        self.assert_ceases(5, "several of its threads")

    def test_driver_api(self):
        self.assert_ceases(6, "driver API")

    def test_library_with_kernels(self):
        self.assert_ceases(7, "module.so", GPU_LIBRARY=HERE / "module.so")

    def test_redo_takes_over_once_it_saves_more(self):
        self.stop_at("ends-replay 1", 1, CUINT_LATENCY=0)
        run = self.stop("ends-replay 1", CUINT_LATENCY=0)
        self.assertIn("less time than the checkpoint saves", run.err)
        self.stop_after_save("ends-replay 1", CUINT_INTERVAL=0.1)
        run = self.complete("ends-replay 1")
        self.assertRegex(run.err, "resuming 'tally'.* blocks done\n")
        self.assert_plain(run, "ends-replay 1")


@unittest.skipUnless(ON_GPU, "it needs a GPU")
class PerThreadStreams(SteppingTest):
    program = "Stepping.rdc"

    def test_resumes(self):
        for command in ["time-steps", "held-upload", "texture"]:
            self.assert_skips(command)

    def test_launch_returns_at_once(self):
        run = self.complete("overlap", CUINT_INTERVAL=0.05)
        self.assert_plain(run, "overlap")
