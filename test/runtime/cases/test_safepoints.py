"""Blocks that stop inside their loops."""

import collections
import re
import shutil
import signal
import subprocess
import time
import unittest

from harness import (
    HERE,
    OFTEN,
    ON_GPU,
    SLOW_SYNC,
    STOPPED,
    FallingBack,
    JobTest,
    is_suspended,
    kernel_of,
    plain,
    stand_in_only,
)
from processes import environment

SUSPENDED = r"'(\w+)' .* of \d+ blocks done and (\d+) suspended"
SAVED = "saved " + SUSPENDED
GENERATED = sorted(p.stem for p in HERE.glob("Generated*.plain"))
ALWAYS = {"CUINT_INTERVAL": "1ms", "CUINT_LATENCY": 0}


class LoopsTest(JobTest):
    program = "Loops"

    def suspend(self, command, **settings):
        """Gives the number of blocks that were suspended."""
        # Short blocks may all end before they are asked to suspend.
        for _ in range(5):
            process = self.start(command, **OFTEN | self.pausing() | settings)
            # The kernel could end before the disk has taken the snapshot.
            process.wait_for("captured", is_suspended)
            process.child.send_signal(signal.SIGTERM)
            run = process.finish()
            self.assertEqual(run.status, STOPPED, run.err)
            last = re.search(SUSPENDED, re.findall("saved '.*", run.err)[-1])
            if last:
                return int(last[2])
        self.fail(f"no stop suspended a block:\n{run.err}")

    def assert_continues(self, command, **settings):
        for _ in range(2):
            count = self.suspend(command, **settings)
        run = self.complete(command, **settings)
        self.assertRegex(run.err, f"resuming .* and {count} suspended")
        self.assertNotIn("from its first block", run.err)
        self.assert_plain(run, command)
        self.assertEqual(self.files(), {})


class Replayable(LoopsTest):
    def test_threads_on_their_own(self):
        self.assert_continues("alone")

    def test_a_block_in_step(self):
        self.assert_continues("in-step")

    def test_pointers_to_variables(self):
        self.assert_continues("variables")

    def test_odd_habits(self):
        self.assert_continues("odd")

    def test_odd_types(self):
        self.assert_continues("types")

    def test_after_a_mark(self):
        self.assert_continues("marked")

    def test_only_resident_blocks_have_frames(self):
        self.assert_continues("waves")
        count = self.suspend("waves")
        run = self.complete("waves", **OFTEN | SLOW_SYNC)
        self.assertLess(count, self.blocks(run, "resuming")[1] / 10)
        self.assert_plain(run, "waves")

    def test_a_stop_waits_until_no_thread_holds_a_host_pointer(self):
        self.assert_continues("host-pointer")

    def test_or_a_number_that_is_one(self):
        self.assert_continues("host-number")

    def test_or_a_pointer_to_host_memory_that_is_gone(self):
        self.assert_continues("host-freed")

    def test_or_a_number_that_equals_a_good_pointer(self):
        self.assert_continues("pointer-and-number")

    def test_a_pointer_to_a_variable_may_be_in_a_struct(self):
        self.assert_continues("variable-in-struct")

    def test_no_blocks_start_while_a_stop_waits_for_that(self):
        self.assert_resumes("host-in-waves", kernel="carry")

    def test_blocks_that_never_let_go_of_one_run_to_their_end(self):
        for command in ("host-in-shared", "host-measured"):
            run = self.complete(command, **OFTEN)
            self.assertRegex(run.err, "warning: threads of .* hold an address")
            self.assertNotRegex(run.err, SAVED)
            self.assert_plain(run, command)

    def test_a_kill(self):
        job = self.start("in-step", **OFTEN | self.pausing())
        job.wait_for("captured", is_suspended)
        job.wait_for("written")
        job.child.kill()
        self.assertEqual(job.finish().status, -signal.SIGKILL)
        run = self.complete("in-step")
        self.assertRegex(run.err, "resuming " + SUSPENDED)
        self.assert_plain(run, "in-step")

    def test_blocks_that_have_begun_end_in_a_cancelled_launch(self):
        run = self.complete("cancelled", **ALWAYS)
        self.assertRegex(run.err, SAVED)
        self.assertEqual(run[:2], plain("Loops", "alone")[:2])

    def test_a_build_without_safepoints_is_refused(self):
        self.suspend("alone")
        self.program = "Loops.gated"
        self.assert_refused("alone", "--safepoints=all", CUINT_RESUME="force")

    def test_safepoints_can_be_added_between_runs(self):
        self.program = "Loops.gated"
        self.stop("waves", kernel="reduce")
        self.program = "Loops"
        self.assert_continues("waves")

    @stand_in_only
    def test_shared_memory_may_lie_otherwise_on_another_gpu(self):
        self.suspend("alone")
        self.assert_refused("alone", "another way", STAND_IN_ARCHITECTURE=80)
        self.folder = self.folder.with_name("one object")
        self.suspend("in-step")
        run = self.complete("in-step", STAND_IN_ARCHITECTURE=80)
        self.assertRegex(run.err, "resuming " + SUSPENDED)
        self.assert_plain(run, "in-step")

    def test_slow_blocks_are_warned_of_before_any_stop(self):
        process = self.start("slow 20")
        began = time.monotonic()
        process.wait_for_line(
            "warning: blocks of 'linger'.*clock.*--safepoints"
        )
        self.assertGreater(time.monotonic() - began, 5)
        process.child.kill()
        process.finish()


class NotReplayable(Replayable):
    not_replayable = 1

    def test_pointers_to_managed_memory(self):
        self.assert_continues("managed")

    def test_a_host_address_that_was_written_to_managed_memory(self):
        self.assert_continues("host-number", MANAGED=1)


# A GPU's first image can take so long that no other save falls in the launch.
@stand_in_only
class AfterAnImageThatDoesNotFit(FallingBack, LoopsTest):
    def test_pointers_to_managed_memory(self):
        self.assert_continues("managed")

    def test_a_host_address_that_was_written_to_managed_memory(self):
        self.assert_continues("host-number", MANAGED=1)


class TwoDevices(LoopsTest):
    @stand_in_only
    def test_one_stays_at_rest_while_the_other_drops_an_address(self):
        run = self.stop("host-beside", kernel="carry", STAND_IN_DEVICES=2)
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertRegex(run.err, "saved .*'linger'.* 1 of 20 blocks done")


class Generated(JobTest):
    """Random kernels: see generate_loops.py."""

    trips = 60000 if ON_GPU else 160
    # In the plain build, nvcc 13.0 gives the stack slot of a live array to a
    # variable of an inlined lambda. The protected build agrees with the host.
    miscompiled = {"k27"} if ON_GPU else set()

    @staticmethod
    def next_saved(process, stopped):
        """Waits for a durable snapshot that suspends one more kernel."""
        captured = process.next_event(
            "captured",
            lambda it: is_suspended(it) and kernel_of(it) not in stopped,
        )
        return captured and process.next_event("written") and captured

    def interrupt_each_kernel(self, saves):
        """Gives the last run. Counts how often each kernel was suspended."""
        stopped = set()
        while True:
            process = self.start("", TRIPS=self.trips, **ALWAYS)
            if event := self.next_saved(process, stopped):
                stopped.add(kernel_of(event))
                process.child.send_signal(signal.SIGTERM)
            run = process.finish()
            saves.update(it for it, _ in re.findall(SAVED, run.err))
            if run.status != STOPPED:
                return run

    def interrupt_alone(self, kernel):
        """For a kernel that ran from end to end between two saves."""
        settings = {"ONLY": kernel, "TRIPS": 10 * self.trips}
        settings["STAND_IN_PAUSE_TURNS"] = 3
        whole = self.complete("", CUINT_DIR=None, **settings)
        self.assertRegex(self.stop("", kernel=kernel, **settings).err, SAVED)
        run = self.complete("", **settings)
        self.assertEqual(run[:2], whole[:2], run.err)

    def check(self, program):
        self.program = program
        whole = self.complete("", TRIPS=self.trips, CUINT_DIR=None)
        self.assertEqual(whole.status, 0, whole.err)
        integers = re.compile(r"(k\d+) integers (\w+)")
        wanted = integers.findall(plain(program, TRIPS=self.trips).out)
        self.assertEqual(len(wanted), 20)
        found = integers.findall(whole.out)
        differing = {name for name, _ in set(found) ^ set(wanted)}
        self.assertLessEqual(differing, self.miscompiled)
        saves = collections.Counter()
        run = self.interrupt_each_kernel(saves)
        self.assertEqual(run[:2], whole[:2], run.err[-2000:])
        for kernel in sorted(dict(wanted).keys() - saves.keys()):
            self.interrupt_alone(kernel)
        print(f"{program}: suspended {sorted(saves.values())} times")

    @unittest.skipUnless(
        ON_GPU and shutil.which("compute-sanitizer"), "no compute-sanitizer"
    )
    def test_sanitizers(self):
        # The runtime counts a kernel's parameters by asking for one too many.
        for tool in (["memcheck", "--report-api-errors", "no"], ["synccheck"]):
            settings = {"CUINT_DIR": self.folder, "TRIPS": 4500} | ALWAYS
            run = subprocess.run(
                ["compute-sanitizer", "--tool", *tool, HERE / GENERATED[0]],
                env=environment(settings),
                capture_output=True,
                text=True,
                timeout=300,
            )
            self.assertRegex(run.stderr, SAVED)
            self.assertIn("ERROR SUMMARY: 0 errors", run.stdout)


for each in GENERATED:
    setattr(Generated, f"test_{each}", lambda self, it=each: self.check(it))
