"""A stopped or killed job goes on where it was, to the plain result."""

import random
import re
import signal
import time

from harness import SLOW_SYNC, STOPPED, FallingBack, JobTest, stand_in_only


class Resume(JobTest):
    def test_one_launch(self):
        self.assert_resumes("one-launch")

    def test_pointers_variables_pitches_and_noise(self):
        self.assert_resumes("pointers")

    def test_long_launch_after_many_short_ones(self):
        # On a shared GPU, even a short launch can take tens of milliseconds.
        self.head_start = 0.2
        self.assert_resumes("warm-up")

    def test_launch_through_a_pointer(self):
        self.assert_resumes("through-pointer")

    def test_template_launched_with_a_config(self):
        self.assert_resumes("with-config")

    def test_managed_memory(self):
        self.assert_resumes("managed")

    def test_pinned_memory_behind_a_stored_pointer(self):
        self.assert_resumes("pinned-behind-pointer")

    def test_stream_with_a_pinned_upload(self):
        self.assert_resumes("pinned-upload")

    def test_after_a_device_reset(self):
        self.assert_resumes("after-reset")

    def test_launch_from_a_worker_thread(self):
        self.assert_resumes("on-worker")

    def test_host_pointers_that_are_never_followed(self):
        self.skip_if_host_is_reachable()
        self.assert_resumes("idle-host-pointers")

    def test_uploaded_addresses_are_those_of_the_new_run(self):
        self.skip_if_host_is_reachable()
        self.assert_resumes("uploaded-addresses")
        self.assert_input_counts("uploaded-addresses", "other contents")

    def test_uploads_from_threads_in_any_order(self):
        self.assert_resumes("threaded-uploads")
        self.assert_input_counts("threaded-uploads", "other contents")

    def test_unchanged_table_is_not_stored(self):
        self.save("large-table")
        self.assertLess(sum(map(len, self.files().values())), 10 << 20)
        self.assert_plain(self.complete("large-table"), "large-table")

    def test_second_of_two_launches(self):
        self.save("two-launches", kernel="typed")
        run = self.complete("two-launches")
        self.assertIn("resuming 'typed'", run.err)
        self.assert_plain(run, "two-launches")

    def test_kills_at_random_moments(self):
        moments = random.Random(1)
        progress = []
        for _ in range(4):
            interval = f"{moments.randint(1, 20)}ms"
            job = self.start(
                "pointers", CUINT_INTERVAL=interval, **self.pausing()
            )
            job.wait_for("captured")
            job.wait_for("written")
            # The kill falls anywhere in the rounds and saves that follow.
            time.sleep(moments.uniform(0, 0.03))
            job.child.kill()
            run = job.finish()
            self.assertEqual(run.status, -signal.SIGKILL, run.err)
            progress.append(self.blocks(run, "saved")[0])
        self.assertEqual(progress, sorted(set(progress)))
        run = self.complete("pointers")
        self.assertGreaterEqual(self.blocks(run, "resuming")[0], progress[-1])
        self.assert_plain(run, "pointers")

    def assert_rounds_advance(self, **settings):
        settings["CUINT_INTERVAL"] = "0.000001"
        # Only a run's first round is interrupted at once. Each later one lasts
        # as long as the disk takes for the save before it.
        for _ in range(10):
            self.assert_advances(
                self.stop_after_save("one-launch", signal.SIGKILL, **settings)
            )
        run = self.complete("one-launch", **settings)
        self.assert_advances(run)
        self.assert_plain(run, "one-launch")

    def assert_advances(self, run):
        done = re.findall(r"(?:resuming|saved) .* (\d+) of", run.err)
        self.assertGreater(self.blocks(run, "saved")[0], 0, run.err)
        self.assertEqual(done, sorted(set(done), key=int), run.err)

    def test_every_round_advances_however_short_the_interval(self):
        self.assert_rounds_advance()

    @stand_in_only
    def test_and_however_slow_the_disk(self):
        self.assert_rounds_advance(**SLOW_SYNC)

    def test_relative_folder_survives_chdir(self):
        self.assert_resumes(
            "change-directory",
            CUINT_DIR=self.folder.name,
            options={"cwd": self.folder.parent},
        )


class AfterAnImageThatDoesNotFit(FallingBack, JobTest):
    def test_managed_memory(self):
        self.assert_resumes("managed")

    def test_managed_memory_that_the_driver_places_in_the_rerun(self):
        self.save("managed")
        run = self.complete("managed", CUINT_WAY="replay")
        self.assertGreater(self.blocks(run, "resuming")[0], 0)
        self.assert_plain(run, "managed")


class Redo(Resume):
    not_replayable = 1

    def test_stop_before_the_position_keeps_the_checkpoint(self):
        self.save("two-launches", kernel="typed")
        before = self.checkpoint()
        job = self.start("two-launches")
        job.wait_for("opened")
        job.child.terminate()
        run = job.finish()
        self.assertEqual(run.status, STOPPED)
        self.assertIn("the earlier checkpoint is kept", run.err)
        self.assertEqual(self.checkpoint(), before)

    def test_checkpoint_is_not_replaced_by_one_that_saves_less(self):
        run = self.stop("two-launches", kernel="typed", CUINT_INTERVAL=0.2)
        self.assertIn("less time than the checkpoint saves", run.err)
        done, total = self.blocks(run, "saved 'tally'")
        self.assertEqual(done, total, run.err)
        run = self.complete("two-launches")
        self.assertEqual(self.blocks(run, "resuming 'tally'"), (done, total))
        self.assert_plain(run, "two-launches")
