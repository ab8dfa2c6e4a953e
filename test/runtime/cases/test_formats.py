"""Checkpoints that a release has stored resume after a rebuild."""

import shutil

from harness import HERE, JobTest
from mpi_harness import RanksTest


class Frozen:
    def resume(self, program, checkpoint, words="", **settings):
        self.program = program
        shutil.copytree(HERE / "format-6" / checkpoint, self.folder)
        run = self.complete(words, **settings)
        self.assertEqual(run[:2], (0, "consistent\n"), run.err)
        self.assertNotIn("from its first block", run.err)
        return run

    def assert_in_mid_launch(self, run):
        self.assertTrue(0 < self.blocks(run, "resuming")[0] < 300)


class Format6(Frozen, JobTest):
    def test_fast_forward(self):
        run = self.resume("FrozenForward", "forward")
        self.assert_in_mid_launch(run)
        self.assertIn("skipped 20 launches", run.err)

    def test_fast_forward_from_a_mark(self):
        run = self.resume("FrozenMarks", "mark-forward")
        self.assert_in_mid_launch(run)
        self.assertIn("from mark 21", run.err)

    def test_redo_from_a_mark(self):
        run = self.resume("FrozenMarks", "mark-redo", "m")
        self.assert_in_mid_launch(run)
        self.assertIn("from mark 21", run.err)

    def test_jump(self):
        run = self.resume("FrozenMarks", "mark", "m")
        self.assertIn("resuming the job at mark 21", run.err)

    def test_safepoints_by_fast_forward(self):
        run = self.resume("FrozenSafepoints", "safepoint-forward")
        self.assertRegex(run.err, "resuming .* and 2 suspended")

    def test_safepoints_by_redo(self):
        run = self.resume("FrozenSafepoints", "safepoint-redo", "m")
        self.assertRegex(run.err, "resuming .* and 2 suspended")

    def test_shared_chunks_and_a_large_upload(self):
        run = self.resume("FrozenSharing", "sharing")
        self.assertIn("skipped 3 launches", run.err)

    def test_later_generations_build_on_it(self):
        settings = {"CUINT_KEEP": 1, "CUINT_INTERVAL": "20ms"}
        run = self.resume("FrozenMarks", "mark-redo", "m", **settings)
        self.assertIn("saved", run.err)
        run = self.complete("m")
        self.assertIn("resuming", run.err)
        self.assertEqual(run[:2], (0, "consistent\n"), run.err)


class Format6OfRanks(Frozen, RanksTest):
    def test_ranks(self):
        run = self.resume("FrozenRanks", "ranks", ranks=3)
        self.assertEqual(run.err.count("resuming"), 2, run.err)
