"""The user is told the truth about whether a job keeps its progress."""

import re

from harness import HERE, UNPROTECTED, JobTest
from harness import FAILED, stand_in_only
from processes import environment, run_to_end


class NotReplayableWithoutMarks(JobTest):
    program = "Stepping"
    not_replayable = 1

    def test_is_warned_once_with_the_remedy(self):
        run = self.complete("time-steps", CUINT_LOG="info")
        self.assertEqual(run.status, 0)
        for warning in ("cannot skip", "not keeping its progress"):
            found = re.findall(warning + ".*cuint_mark", run.err)
            self.assertEqual(len(found), 1, run.err)

    def test_stop_says_that_the_job_would_never_finish(self):
        run = self.complete("time-steps", STOP_AT=5)
        self.assertEqual(run.status, FAILED)
        self.assertRegex(run.err, "no new progress .* would get no further")

    @stand_in_only
    def test_and_so_does_a_stop_during_a_slow_call(self):
        slow = {"STAND_IN_ALLOCATION_DELAY": 50, "STOP_GOES_ON": 1}
        run = self.complete("allocates-late", STOP_AT=20, **slow)
        self.assertEqual(run.status, FAILED, run.err)

    def test_strict_ends_it_at_once(self):
        run = self.complete("time-steps", CUINT_STRICT=1, CUINT_LOG="quiet")
        self.assertEqual(run[:2], (UNPROTECTED, ""))
        self.assertRegex(run.err, "error: .*CUINT_STRICT.* 100 launches")

    def test_strict_lets_one_long_launch_run(self):
        self.program = "Scenarios"
        self.assert_resumes("managed", CUINT_STRICT=1)

    @stand_in_only
    def test_strict_ends_a_job_with_a_long_unprotected_launch(self):
        self.program = "Scenarios"
        slow = {"STAND_IN_CLOCK_SPEED": 0.1, "CUINT_INTERVAL": 1}
        for command in ("biased-pointer", "two-threads"):
            run = self.complete(command, CUINT_STRICT=1, **slow)
            self.assertEqual(run[:2], (UNPROTECTED, ""), run.err)


class Rehearsals(JobTest):
    def rehearse(self, command, status, **traits):
        program, *words = command.split()
        run = run_to_end(
            [HERE / "cuint", "rehearse", "--stops=2", "--"]
            + [HERE / program, *words],
            env=environment(traits),
        )
        self.assertEqual(run.status, status, run.out + run.err)
        return run.out.splitlines()[-1]

    def test_fast_forward(self):
        verdict = self.rehearse("Marks waves", 0)
        self.assertRegex(verdict, r"PASS.*\(fast-forward\)")

    def test_redo(self):
        verdict = self.rehearse("Marks waves", 0, MANAGED=1, TRIPS=1)
        self.assertRegex(verdict, r"PASS.*\(redo\)")

    def test_marks(self):
        traits = {"MANAGED": 1, "NAP": 10, "PRINT": 1}
        verdict = self.rehearse("Marks loop", 0, **traits)
        self.assertRegex(verdict, r"PASS.*\(marks\)")

    def test_work_after_the_last_mark(self):
        verdict = self.rehearse("Marks tail", 0, MANAGED=1, NAP=10, TAIL=450)
        self.assertRegex(verdict, "partly kept .* after the last mark")

    def test_saves_nothing(self):
        verdict = self.rehearse("Marks waves", 1, MANAGED=1)
        self.assertRegex(verdict, "FAIL")
