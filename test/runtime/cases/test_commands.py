"""Several commands in one CUINT_DIR."""

import json

from files_harness import FilesTest
from harness import HERE, REFUSED, STOPPED
from processes import Process

SCRIPT = """
env -u STOP_AT "$0" prints >first || exit
"$0" records >second
"""


class Commands(FilesTest):
    def script(self, **settings):
        words = ["sh", "-c", SCRIPT, HERE / "Files"]
        settings |= {"CUINT_DIR": self.folder, "CUINT_WAY": self.way}
        return Process(words, settings, cwd=self.work).finish()

    def test_the_second_command_of_a_script(self):
        self.assertEqual(self.script(STOP_AT=55).status, STOPPED)
        run = self.script()
        self.assertEqual(run.status, 0, run.err)
        self.assertRegex(run.err, "(?s)another command.*skipped 55 launches")
        second, wanted = self.undisturbed("records")
        wanted["second"] = second.out.encode()
        wanted["first"] = self.undisturbed("prints")[0].out.encode()
        self.assert_files(wanted)
        self.assertEqual(self.files(), {})

    def test_a_protected_child(self):
        self.stop_at("parent", 25)
        self.assert_undisturbed(self.complete("parent"), "parent")

    def test_other_arguments_after_a_failure(self):
        often = {"CUINT_INTERVAL": 0.01, "STEP_TIME": 1}
        run = self.complete("appends", LOG="log", STATUS=1, **often)
        self.assertEqual(run.status, 1, run.err)
        before = self.files()
        self.assertEqual(self.complete("prints").status, 0)
        self.assertEqual(self.files(), before)

    def test_each_resumes_its_own(self):
        self.stop_at("prints", 25)
        self.stop_at("records", 55)
        found = self.cuint("inspect", "--json").splitlines()
        launches = [json.loads(each)["launches"] for each in found]
        self.assertEqual(launches, [25, 55])
        self.assertRegex(self.cuint("verify"), "(?s)Files prints.*Files rec")
        self.assertIn("skipped 25 launches", self.complete("prints").err)
        # The tool needs no more than before to find the one that is left.
        self.assertEqual(self.ask("inspect")["launches"], 55)
        self.assert_undisturbed(self.complete("records"), "records")

    def test_the_tool_reaches_a_job_beside_another(self):
        self.stop_at("prints", 25)
        job = self.start("records", STEP_TIME=100)
        job.wait_for("working")
        self.assertRegex(self.cuint("status"), "(?s)prints.*dead.*rec.*runn")
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED)

    def test_force_takes_over_a_lone_checkpoint(self):
        self.stop_at("prints", 25)
        run = self.stop_at("prints 1 more", 55, CUINT_RESUME="force")
        self.assertIn("skipped 25 launches", run.err)
        run = self.complete("prints 1 more")
        self.assertIn("skipped 55 launches", run.err)
        self.assertEqual(self.files(), {})

    def test_must_finds_no_checkpoint_of_another_command(self):
        self.stop_at("prints", 25)
        before = self.files()
        run = self.complete("records", CUINT_RESUME="must")
        self.assertEqual((run.status, self.files()), (REFUSED, before))

    def test_the_same_command_twice_leaves_the_first_ones_files(self):
        job = self.start("appends", LOG="log", STEP_TIME=20)
        job.wait_for("working")
        self.assertEqual(self.complete("appends", LOG="log").status, REFUSED)
        self.assert_undisturbed(job.finish(), "appends", LOG="log")
