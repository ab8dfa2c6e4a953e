"""What is not protected runs as it would have, and the user is told."""

import unittest

from harness import ON_GPU, STOPPED, JobTest


class Unprotected(JobTest):
    def test_pointer_to_just_before_pinned_memory(self):
        self.assert_unprotected("biased-pointer", "pinned")

    def test_blocking_launches(self):
        self.assert_unprotected(
            "one-launch", "CUDA_LAUNCH_BLOCKING", CUDA_LAUNCH_BLOCKING=1
        )

    def test_host_memory_among_the_runtimes_addresses(self):
        legacy = [*self.without_randomisation(), "-L"]
        self.assert_unprotected("managed", "setarch -L", prefix=legacy)

    def test_static_local(self):
        self.assert_unprotected("static-local", "static local")

    def test_producer_for_a_spinning_consumer(self):
        self.assert_unprotected("producer-and-consumer", "may be waiting")

    def test_launch_behind_a_waiting_callback(self):
        self.assert_unprotected("waiting-callback", "may be waiting")

    def test_two_launching_threads(self):
        self.assert_unprotected("two-threads", "several threads")

    @unittest.skipIf(ON_GPU, "it chooses the stand-in's kind of device")
    def test_device_that_reaches_host_memory(self):
        self.assert_unprotected(
            "host-pointers", "this GPU can reach", STAND_IN_REACHES_HOST=1
        )
        self.assert_resumes("pointers", STAND_IN_REACHES_HOST=1)

    def test_stop_says_that_it_saved_nothing(self):
        run = self.complete("biased-pointer", STOP_AT=0)
        self.assertEqual(run.status, STOPPED)
        self.assertRegex(run.err, "no new progress saved.*starts over")


class Transparent(JobTest):
    def test_without_a_folder(self):
        run = self.complete("pointers", CUINT_DIR=None)
        self.assert_plain(run, "pointers")
        self.assertEqual(run.err, "")

    def test_undisturbed_run_says_nothing(self):
        run = self.complete("pointers", CUINT_LOG=None)
        self.assert_plain(run, "pointers")
        self.assertEqual((run.err, self.files()), ("", {}))

    def test_errors_are_neither_lost_nor_invented(self):
        self.assert_plain(self.complete("errors", CUINT_LATENCY=0), "errors")

    def test_children_neither_stop_nor_finish_the_job(self):
        self.save("after-fork")
        self.assert_plain(self.complete("after-fork"), "after-fork")
        self.assertIn("resuming", self.complete("after-fork").err)

    def test_a_handlers_exit_waits_until_the_kernel_is_launched_again(self):
        # A launch that comes while CUDA shuts down may hang the process.
        source = """
            static volatile int is_sending;
            int kill(int process, int signal) {
              int (*real)(int, int) = dlsym(RTLD_NEXT, __func__);
              is_sending = signal == 15;
              int result = real(process, signal);
              usleep(is_sending * 900000);
              is_sending = 0;
              return result;
            }
            __attribute__((destructor)) void end(void) {
              if (is_sending)
                _exit(9);
            }"""
        slow = self.library("slow.so", source, "-include", "unistd.h")
        run = self.stop("own-handler", LD_PRELOAD=slow)
        self.assertEqual(run.status, 0, run.err)
        self.assert_plain(self.complete("own-handler"), "own-handler")

    def test_own_handler_is_reported_and_loses_nothing(self):
        run = self.stop_after_save("own-handler", CUINT_INTERVAL=0.02)
        self.assertIn("the program handles SIGTERM itself", run.err)
        run = self.complete("own-handler")
        self.assertIn("resuming", run.err)
        self.assert_plain(run, "own-handler")
