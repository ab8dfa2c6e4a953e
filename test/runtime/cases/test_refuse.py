"""A checkpoint is never given to a run that it does not fit."""

import resource

from harness import FAILED, REFUSED, STOPPED, JobTest, plain


class OtherInputs(JobTest):
    def test_argument(self):
        self.assert_input_counts("one-launch", "argument 2 differs")

    def test_field_of_a_struct(self):
        self.assert_input_counts("pointers", "argument 1 differs")

    def test_upload(self):
        self.assert_input_counts("small-table", "upload of 800 .* contents")

    def test_asynchronous_upload(self):
        self.assert_input_counts("pinned-upload", "other contents")

    def test_allocation_size(self):
        self.assert_input_counts("table-size", "1600 bytes, was .* 800 bytes")

    def test_argument_of_a_launch_long_before(self):
        # A redo gains nothing if the short launches outlast the long one.
        allowed = (STOPPED, FAILED) if self.not_replayable else (STOPPED,)
        self.assertIn(self.stop("warm-up 1").status, allowed)
        self.assert_refused("warm-up 2", "one of GPU calls \\d+ to 2000")

    def test_another_kernel(self):
        self.save("one-launch")
        self.assert_refused("with-config", "another kernel")

    def test_seed_that_looks_like_a_host_pointer(self):
        self.assert_input_counts("address-as-seed", "argument 2 differs")

    def test_distance_between_host_pointers(self):
        self.skip_if_host_is_reachable()
        self.assert_input_counts("host-pointers", "argument 3 differs")
        self.assert_resumes("host-pointers 1")

    def test_distance_between_uploaded_host_pointers(self):
        self.skip_if_host_is_reachable()
        self.assert_input_counts("uploaded-host-pointers", "other contents")

    def test_force_resumes_despite_other_inputs(self):
        for scenario in ["small-table", "one-launch"]:
            done = self.save(f"{scenario} 1")
            run = self.complete(f"{scenario} 2", CUINT_RESUME="force")
            self.assertEqual(self.blocks(run, "resuming")[0], done)
            self.assertEqual(run.status, 0)

    def test_force_cannot_restore_what_was_not_stored(self):
        self.save("large-table 1")
        self.assert_refused("large-table 2", "large", CUINT_RESUME="force")

    def test_force_does_not_cover_another_kernel(self):
        self.save("one-launch")
        self.assert_refused("with-config", "kernel", CUINT_RESUME="force")

    def test_never_starts_over(self):
        self.save("one-launch 1")
        run = self.complete("one-launch 2", CUINT_RESUME="never")
        self.assert_plain(run, "one-launch 2")
        self.assertEqual(self.files(), {})


class OtherInputsIfNotReplayable(OtherInputs):
    not_replayable = 1


class OtherMemory(JobTest):
    not_replayable = 1

    def test_unrepeatable_earlier_work_starts_the_launch_over(self):
        self.save("unrepeatable")
        self.assert_refused("unrepeatable", "contents", CUINT_RESUME="must")
        run = self.complete("unrepeatable")
        self.assertRegex(run.err, "warning: cannot resume .* first block")
        self.assert_plain(run, "unrepeatable")

    def test_stored_address_that_moved_is_not_restored(self):
        self.save("stored-address")
        run = self.complete("stored-address")
        self.assert_plain(run, "stored-address")
        # Without address randomisation, nothing moves.
        self.assertRegex(run.err, "moved since.*setarch -R|cuint: resuming")

    def test_stored_host_pointer_is_not_restored(self):
        self.skip_if_host_is_reachable()
        self.save("stored-host-pointer")
        run = self.complete("stored-host-pointer")
        self.assert_plain(run, "stored-host-pointer")

    def test_stored_address_resumes_under_setarch(self):
        still = self.without_randomisation()
        self.assert_resumes("stored-address", prefix=still)


class OtherMemoryIfReplayable(JobTest):
    def test_unrepeatable_earlier_work_is_no_obstacle(self):
        self.assert_resumes("unrepeatable")

    def test_stored_addresses_are_not_saved(self):
        self.skip_if_host_is_reachable()
        for command in ["stored-address", "stored-host-pointer"]:
            run = self.stop(command)
            # Without address randomisation, nothing moves.
            self.assertRegex(run.err, "holds addresses.*setarch|cuint: saved")
            self.assert_plain(self.complete(command), command)

    def test_stored_address_resumes_under_setarch(self):
        OtherMemory.test_stored_address_resumes_under_setarch(self)


class Store(JobTest):
    def damage(self, index):
        path = sorted(self.folder.glob("*.data"))[index]
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)

    def test_damaged_generation_gives_way_to_the_one_before(self):
        first = self.save("one-launch")
        self.save("one-launch")
        self.damage(1)
        run = self.complete("one-launch")
        self.assertIn("generation 3 is damaged", run.err)
        self.assertEqual(self.blocks(run, "resuming")[0], first)
        self.assert_plain(run, "one-launch")

    def test_only_generation_damaged(self):
        self.save("one-launch")
        self.damage(0)
        self.assert_refused("one-launch", "damaged")

    def test_second_job_is_turned_away(self):
        first = self.start_in_launch("then-block")
        second = self.complete("one-launch")
        self.assertEqual(second.status, REFUSED)
        self.assertIn("another job is using", second.err)
        self.release()
        first.child.stdin.close()
        self.assert_plain(first.finish(), "one-launch")

    def test_failed_saves(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        full = {"preexec_fn": limit_files}
        self.save("one-launch")
        before = self.checkpoint()
        run = self.stop("one-launch", options=full)
        self.assertEqual(run.status, FAILED)
        self.assertIn("could not save", run.err)
        self.assertEqual(self.checkpoint(), before)
        run = self.complete("one-launch", options=full, CUINT_INTERVAL=0.05)
        self.assertIn("warning: no checkpoint was saved", run.err)
        self.assertEqual(run[:2], plain("Scenarios", "one-launch")[:2])
