"""'cuint inspect' and 'cuint verify'."""

import json
import os
import shutil
import time

from harness import HERE, OFTEN, STOPPED, JobTest


class Inspect(JobTest):
    def test_a_launch_that_is_half_done(self):
        for self.not_replayable, way in ((None, "fast-forward"), (1, "redo")):
            done = self.save("one-launch", CUINT_RESUME="never")
            for path in self.folder.glob("*.manifest"):
                os.utime(path, (0, time.time() - 7200))
            before = self.checkpoint()
            found = self.ask("inspect")
            (kernel,) = found["kernels"]
            self.assertEqual(
                (found["program"], found["resumes"], found["ranks"]),
                ("Scenarios", way, []),
            )
            self.assertAlmostEqual(found["age_seconds"], 7200, delta=60)
            self.assertGreater(found["bytes"], kernel["blocks"])
            self.assertEqual(kernel["name"], "tally")
            self.assertEqual(kernel["blocks_done"], done)
            site = f"{kernel['file']}:{kernel['line']}"
            self.assertRegex(site, r"Scenarios\.cu:45$")
            text = self.cuint("inspect")
            for part in (site, f"{done} of", "2 h 00 min ago", f"by {way}"):
                self.assertIn(part, text)
            self.assertEqual(self.checkpoint(), before)

    def test_marks(self):
        self.program = "Bulk.marked"
        run = self.complete("new=1 loop=9 stir=1 point", STOP_AT=4)
        self.assertEqual(run.status, STOPPED, run.err)
        found = self.ask("inspect")
        self.assertEqual((found["resumes"], found["mark"]), ("marks", 5))

    def test_every_released_format(self):
        manifests = (HERE / "format-6").rglob("*.manifest")
        folders = {path.parent for path in manifests}
        self.assertTrue(folders)
        for self.folder in folders:
            self.assertEqual(self.ask("inspect")["format"], 6)
            self.assertTrue(self.ask("verify")["good"])

    def test_a_name_stays_text(self):
        name = b'a"\\\n\x1b\xff\xc3\xa9'
        link = os.path.join(os.fsencode(self.folder.parent), name)
        os.symlink(HERE / self.program, link)
        self.program = os.fsdecode(link)
        self.save("one-launch")
        found = self.ask("inspect")
        self.assertEqual(found["program"], name.decode(errors="replace"))
        text = self.cuint("inspect", errors="replace")
        self.assertIn('a"\\??', text)

    def test_no_checkpoint_and_bad_usage(self):
        for verb in ("inspect", "verify", "status", "stop"):
            self.assertIn("No such file", self.cuint(verb, status=2))
            self.assertIn("name one", self.cuint(verb, "other", status=2))
            self.assertIn(f"usage: cuint {verb}", self.cuint(verb, "--help"))
        self.assertFalse(self.folder.exists())
        self.folder.mkdir()
        self.assertIn("unknown option", self.cuint("stop", "--json", status=2))
        for verb in ("inspect", "verify"):
            self.assertIn("no checkpoint", self.cuint(verb, status=1))


class Verify(JobTest):
    program = "Bulk"

    def test_damage_in_any_file(self):
        command = "new=3 stir=3 download=1 snapshot stir=3 download=1 point"
        self.assertEqual(self.complete(command, STOP_AT=0).status, STOPPED)
        good = self.ask("verify")["generations"]
        self.assertEqual([each["damage"] for each in good], [None, None])
        backup = self.folder.with_name("backup")
        shutil.copytree(self.folder, backup)
        for path in backup.glob("cuint-*"):
            self.damage(self.folder / path.name)
            found = self.ask("verify", status=1)
            self.assertFalse(found["good"])
            self.assertIn("checksum", json.dumps(found))
            shutil.copy(path, self.folder)

        older = good[1]["generation"]
        self.damage(max(self.folder.glob("*.manifest")))
        text = self.cuint("verify", status=1)
        self.assertIn(f"would use generation {older}", text)
        self.assertRegex(self.cuint("inspect"), f"generation +{older},")
        min(self.folder.glob("*.data")).unlink()
        self.assertIn("would be refused", self.cuint("verify", status=1))
        self.cuint("inspect", status=1)

    def test_beside_a_job_that_is_saving(self):
        job = self.start("new=2" + " slow=1 nap=5" * 8 + " wait", **OFTEN)
        job.wait_for("saved")
        for _ in range(30):
            self.cuint("verify")
        job.child.kill()
        job.finish()
