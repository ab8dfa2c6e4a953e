"""The examples with marks survive kills."""

import re
import time

from harness import JobTest, needs, plain

INTERVAL = 0.5


class Examples(JobTest):
    def assert_survives(self, program):
        self.program = program
        saved = 0
        for attempt in range(4):
            process = self.start("", CUINT_INTERVAL=INTERVAL, CUINT_LOG="info")
            if attempt < 3:
                process.wait_for("written")
                time.sleep(INTERVAL * attempt / 3)
                process.child.kill()
            run = process.finish()
            self.assertNotIn("warning", run.err)
            resumed = re.search(r"resuming .*mark (\d+)", run.err)
            self.assertGreaterEqual(int(resumed[1]) if resumed else 0, saved)
            if attempt < 3:
                last = int(re.findall(r"saved .*mark (\d+)", run.err)[-1])
                self.assertGreater(last, saved)
                saved = last
                size = sum(p.stat().st_size for p in self.folder.iterdir())
                self.assertLess(size, 100 << 20)
        self.assertEqual(run[:2], (0, plain(program).out), run.err)

    @needs("spectral")
    def test_cufft(self):
        self.assert_survives("spectral")

    @needs("jacobi")
    def test_managed_memory(self):
        self.assert_survives("jacobi")

    @needs("frames")
    def test_downloads(self):
        self.assert_survives("frames")
