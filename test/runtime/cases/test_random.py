"""Random programs, stopped and killed at random points, against plain runs."""

import os
import random
import re
import signal
import unittest

from harness import ON_GPU, STOPPED, SteppingTest

CALLS = 400
# RANDOM_SEEDS=N tries more.
SEEDS = int(os.environ.get("RANDOM_SEEDS", 4 if ON_GPU else 12))


class RandomPrograms(SteppingTest):
    def disturb(self, seed):
        """Returns how many runs took up a checkpoint."""
        dice = random.Random(seed)
        command = f"random {seed}"
        durable = resumes = 0
        # In no order, so that some fall inside a fast-forward.
        for point in [*dice.sample(range(CALLS), 5), None]:
            send = dice.choice([signal.SIGTERM, signal.SIGKILL])
            run = self.complete(
                command,
                STOP_AT=point,
                STOP_SIGNAL=int(send),
                STOP_DELAY=dice.choice([0, 0, 3]),
                STOP_GOES_ON=dice.choice([None, 1]),
                CUINT_INTERVAL=dice.choice(["0.3ms", "2ms", "10ms"]),
                CUINT_LATENCY=dice.choice([0, None]),
                CUINT_KEEP=1,
            )
            self.assertIn(run.status, [0, STOPPED, -signal.SIGKILL], run.err)
            self.assertNotRegex(run.err, "Sanitizer|cannot skip|damaged")
            if "found a checkpoint" in run.err:
                self.assertGreaterEqual(self.launches(run, "found"), durable)
            elif "resuming" in run.err or run.status == 0:
                self.assertEqual(durable, 0, run.err)
            if re.search("cuint: saved", run.err):
                durable = self.launches(run, "saved")
            if run.status == 0:
                self.assert_plain(run, command)
            resumes += "resuming" in run.err
        self.assertEqual(run.status, 0, run.err)
        return resumes

    def try_seeds(self, seeds):
        resumes = 0
        for seed in seeds:
            self.folder = self.folder.with_name(str(seed))
            with self.subTest(seed=seed):
                resumes += self.disturb(seed)
        self.assertGreaterEqual(resumes, len(seeds))
        self.folder = self.folder.with_name("after")

    def test_seeds(self):
        self.try_seeds(range(SEEDS))

    @unittest.skipIf(ON_GPU, "the sanitizers are for the stand-in")
    def test_under_asan_and_ubsan(self):
        self.program = "Stepping.address"
        self.try_seeds(range(1000, 1000 + SEEDS // 6))
        self.assert_skips("held-upload")

    @unittest.skipIf(ON_GPU, "the sanitizers are for the stand-in")
    def test_under_tsan(self):
        self.program = "Stepping.thread"
        self.try_seeds(range(2000, 2000 + SEEDS // 6))
        self.assert_skips("held-upload")
