"""What only a real GPU can show."""

import unittest

from harness import ON_GPU, JobTest, SteppingTest


@unittest.skipUnless(ON_GPU, "it needs a GPU")
class Features(JobTest):
    program = "GpuOnly"

    def test_barriers_and_full_shared_memory(self):
        self.assert_resumes("barriers")

    def test_lambda_between_thrust_calls(self):
        self.assert_resumes("lambda-and-thrust")
        self.assert_input_counts("lambda-and-thrust", "other contents")

    def test_host_device_lambda(self):
        self.assert_resumes("host-device-lambda")
        self.assert_input_counts("host-device-lambda", "argument 1 differs")

    def test_launch_between_graphs(self):
        self.assert_resumes("after-graph")

    def test_three_dimensional_memory(self):
        self.assert_resumes("volume")
        self.assert_input_counts("volume", "upload .* other contents")

    def test_fault_reaches_the_program(self):
        run = self.complete("illegal-address", CUINT_INTERVAL="10ms")
        self.assertIn("saved", run.err)
        self.assert_plain(run, "illegal-address")
        self.assertTrue(list(self.folder.glob("*.manifest")))

    def test_allocation_while_a_waiting_kernel_fills_the_gpu(self):
        self.assert_unprotected("allocate-beside-waiter", "may wait")

    def test_block_barrier(self):
        self.assert_resumes("block-barrier")

    def test_function_table(self):
        self.assert_resumes("table")

    def test_virtual_calls_on_local_objects(self):
        self.assert_resumes("local-objects")

    def test_virtual_table_in_device_memory(self):
        self.assert_unprotected("stored-object", "leads out of the check")

    def test_texture(self):
        self.assert_resumes("texture")
        self.assert_unprotected("texture", "texture", NOT_REPLAYABLE=1)

    def test_stream_ordered_allocation(self):
        self.assert_resumes("from-pool")
        self.assert_resumes("from-pool", NOT_REPLAYABLE=1)


@unittest.skipUnless(ON_GPU, "it needs a GPU")
class WithImages(JobTest):
    program = "GpuOnly"
    way = None

    def test_kernels_stop_in_their_middle(self):
        for command in ("for-each", "stored-object"):
            with self.subTest(command):
                self.save(command)
                run = self.complete(command)
                self.assertRegex(run.err, "blocks done, .*as an image")
                self.assertNotIn("warning", run.err)
                self.assert_plain(run, command)


@unittest.skipUnless(ON_GPU, "it needs a GPU")
class ManyLaunches(SteppingTest):
    program = "GpuOnly"

    def test_thrust_and_cub(self):
        self.assert_skips("algorithms")
        self.stop_at("algorithms 1", 50)
        self.assert_refused("algorithms 2", "other arguments")

    def test_another_instance_of_a_librarys_kernel(self):
        self.stop_at("algorithms 1", 50)
        self.assert_refused("algorithms 1", "other code", OTHER_OPERATOR=1)

    def test_rarer_copies(self):
        self.assert_skips("rarer-copies")

    def test_capture_beside_supervised_launches(self):
        run = self.complete("after-graph", CUINT_INTERVAL="10ms")
        self.assertRegex(run.err, "cannot skip .* captures a stream")
        self.assert_plain(run, "after-graph")


@unittest.skipUnless(ON_GPU, "it needs a GPU")
class OtherBuild(JobTest):
    """Relocatable device code and per-thread default streams."""

    program = "Scenarios.rdc"

    def test_resumes(self):
        self.assert_resumes("pointers")

    def test_template_resumes(self):
        self.assert_resumes("with-config")

    def test_rebuild_is_no_difference(self):
        self.save("pointers")
        self.program = "Scenarios"
        run = self.complete("pointers", CUINT_RESUME="must")
        self.assert_plain(run, "pointers")
