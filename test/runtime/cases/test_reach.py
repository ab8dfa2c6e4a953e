"""A launch is saved only if all that it can change is known to be saved."""

from harness import QUICK, STOPPED, FallingBack, JobTest


class UnsavedMemory(JobTest):
    def assert_safe(self, command, reason):
        """Equal addresses make the memory before the launch look the same."""
        still = {"prefix": self.without_randomisation()}
        job = self.start(command, **still)
        job.wait_for_line("'follow.* unprotected")
        job.child.terminate()
        first = job.finish()
        self.assertEqual(first.status, STOPPED, first.err)
        self.assert_plain(self.complete(command, **still | QUICK), command)
        self.assertRegex(first.err, "'follow.* runs unprotected: .*" + reason)

    def test_device_heap(self):
        self.assert_safe("heap-bins", "'takeFromHeap'.* device heap")

    def test_device_heap_that_a_graph_has_taken(self):
        self.assert_safe("heap-bins 2", "which a graph may run")

    def test_static_local(self):
        self.assert_safe("static-bins", "'publishStatic'.* static local")

    def test_pointer_just_before_memory_of_the_driver(self):
        self.assert_safe("before-driver-memory", "the driver has reserved")

    def test_heap_memory_whose_address_stays_in_its_kernel(self):
        self.assert_resumes("heap-scratch")


class AfterAnImageThatDoesNotFit(FallingBack, JobTest):
    def test_a_launch_that_only_the_image_holds_is_not_redone(self):
        for command in ("heap-bins", "static-bins", "before-driver-memory"):
            with self.subTest(command):
                self.folder = self.folder.with_name(command)
                self.save(command, kernel="follow")
                self.assert_refused(command, "holds nothing to replay")
