"""Each thing that makes a program not replayable is resumed, or named."""

import re
import shutil

from harness import FAILED, STOPPED, UNPROTECTED, JobTest, needs, plain


@needs("Libraries")
class Redo(JobTest):
    """No marks: only the long launch can keep its progress."""

    program = "Libraries"

    def assert_redone(self, command, **settings):
        done = self.save(command, **settings)
        run = self.complete(command, **settings)
        self.assertEqual(self.blocks(run, "resuming")[0], done)
        self.assert_plain(run, command)
        self.assertEqual(run.err.count("launches from here on"), 1)
        return run

    def test_cublas(self):
        self.assert_redone("blas")

    @needs("Libraries.static")
    def test_static_cublas(self):
        self.program = "Libraries.static"
        self.assert_redone("blas")

    def test_graph(self):
        run = self.assert_redone("graph")
        self.assertIn("graphs run unprotected", run.err)

    def test_managed_variable(self):
        self.assert_redone("managed-variable")

    def test_registered_memory(self):
        self.assert_redone("registered")

    def test_memory_from_the_driver(self):
        self.assert_unprotected("driver-api", "did not come from")
        self.assert_redone("driver-api", ASSUME=1)

    def test_state_outside_checkpoints_is_redone_and_named(self):
        for command in ("surface", "heap", "static"):
            run = self.assert_redone(command)
            self.assertRegex(run.err, "unprotected: .*" + command)

    def test_moved_address(self):
        self.save("stored-address")
        run = self.complete("stored-address")
        self.assertRegex(run.err, "cannot resume .*setarch -R")
        self.assert_plain(run, "stored-address")
        still = self.without_randomisation()
        self.assert_redone("stored-address", prefix=still)

    def test_threads(self):
        self.assert_unprotected("threads", "several threads")

    def test_printf(self):
        self.stop("printf")
        self.assert_plain(self.complete("printf"), "printf")

    def test_strict(self):
        for command in ("blas", "graph", "heap", "threads"):
            run = self.complete(command, CUINT_STRICT=1, SHORT=1)
            self.assertEqual(run[:2], (UNPROTECTED, ""), run.err)


@needs("Libraries.marked")
class Marked(JobTest):
    program = "Libraries.marked"

    def stop_in_loop(self, command, status=STOPPED, **settings):
        shutil.rmtree(self.folder, ignore_errors=True)
        settings["SHORT"] = 1
        first = self.complete(command, STOP_AT=50, STOP_GOES_ON=1, **settings)
        self.assertEqual(first.status, status, first.err)
        run = self.complete(command, **settings)
        wanted = plain("Libraries", command, SHORT=1)
        self.assertEqual(run[:2], (0, wanted.out), run.err)
        return first.err + run.err

    def assert_jumps(self, command, **settings):
        log = self.stop_in_loop(command, **settings)
        self.assertIn("resuming the job at mark 52", log)

    def assert_named(self, command, reason):
        log = self.stop_in_loop(command, FAILED)
        self.assertEqual(len(re.findall("not used .*" + reason, log)), 2, log)
        self.assertIn("does not keep its progress", log)

    def test_cublas(self):
        self.assert_jumps("blas")

    @needs("Libraries.marked.static")
    def test_static_cublas(self):
        self.program = "Libraries.marked.static"
        self.assert_named("blas", "cuint_assume_stateless")
        self.assert_jumps("blas", ASSUME=1)

    def test_memory_that_the_host_can_reach(self):
        self.assert_jumps("managed-variable")
        self.assert_jumps("registered")

    def test_driver_api(self):
        self.assert_named("driver-api", "driver API")
        self.assert_jumps("driver-api", ASSUME=1)

    def test_graph(self):
        self.assert_named("graph", "a graph may run the kernel")
        self.assert_jumps("graph", ASSUME=1)

    def test_state_outside_checkpoints(self):
        for command in ("surface", "heap", "static"):
            self.assert_named(command, command)

    def test_threads(self):
        self.assert_jumps("threads")

    def test_moved_address(self):
        log = self.stop_in_loop("stored-address", FAILED)
        self.assertIn("setarch -R", log)
        still = self.without_randomisation()
        self.assert_jumps("stored-address", prefix=still)


@needs("ByHand")
class ByHand(JobTest):
    program = "ByHand"

    def test_resumes(self):
        for command in ("ordinary", "unmangled", "instance"):
            self.assert_resumes(command)

    def test_other_argument_is_refused(self):
        self.assert_input_counts("ordinary", "argument 2 differs")

    def test_other_build_is_refused(self):
        self.save("ordinary")
        self.program = "ByHand.rdc"
        self.assert_refused("ordinary", "code that has changed")

    def test_kernel_without_the_macro(self):
        self.assert_unprotected("ungated", "not seen its source")

    def test_with_the_rewriter_too(self):
        self.program = "ByHand.rewritten"
        self.assert_resumes("ordinary")

    def test_relocatable(self):
        self.program = "ByHand.rdc"
        for command in ("ordinary", "instance"):
            self.assert_resumes(command)
