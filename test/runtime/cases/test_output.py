"""Standard output over a job's attempts has each line once."""

import re

from files_harness import FilesTest
from harness import REFUSED

COMMANDS = ("prints 1", "prints 2", "prints 4")


def redirected(how):
    return {"prefix": ["sh", "-c", f'exec "$@" {how}', "sh"]}


class Output(FilesTest):
    def text(self):
        return (self.work / "out").read_text()

    def each_case(self):
        for command in COMMANDS:
            wanted = self.undisturbed(command)[0].out
            for way in self.each_way():
                yield way, command, wanted

    def test_the_last_attempt_prints_all_to_a_new_pipe(self):
        for way, command, wanted in self.each_case():
            with way:
                last = self.disturb(command)[-1]
                self.assertEqual(last.out, wanted, command)

    def test_a_file_that_each_attempt_empties(self):
        for way, command, wanted in self.each_case():
            with way:
                self.disturb(command, **redirected(">out"))
                self.assertEqual(self.text(), wanted, command)

    def test_a_file_that_each_attempt_appends_to(self):
        for way, command, wanted in self.each_case():
            with way:
                self.edit("out", wanted)
                self.disturb(command, **redirected(">>out"))
                self.assertEqual(self.text(), 2 * wanted, command)

    def test_pipes_that_are_gathered(self):
        for way, command, wanted in self.each_case():
            with way:
                runs = self.disturb(command, CUINT_OUTPUT="new")
                self.assertEqual("".join(run.out for run in runs), wanted)

    def test_a_stop_in_the_middle_of_a_write(self):
        command = "chatters 2000"
        settings = {"CUINT_OUTPUT": "new", "NOT_REPLAYABLE": 1}
        runs = [
            self.complete(command, STOP_AT=step, **settings)
            for step in [*range(3, 60, 3), None]
        ]
        found = "".join(run.out for run in runs).split()
        self.assertEqual(len(found), 100 * 2000)
        self.assertEqual(len(set(found)), len(found))

    def test_a_log_that_has_the_messages_too(self):
        steps = [str(step) for step in range(100)]
        for way in self.each_way():
            with way:
                self.disturb("prints", **redirected(">>out 2>&1"))
                found = re.findall(r"^step (\d+): \d+$", self.text(), re.M)
                self.assertEqual(found, steps)
                self.assertEqual(self.text().count("stopped by SIGTERM"), 2)

    def test_lines_that_differ_from_run_to_run(self):
        wanted = self.undisturbed("prints 1")[0].out
        for way in self.each_way():
            with way:
                self.disturb("prints 3", **redirected(">>out"))
                self.assertEqual(re.sub(r" in \d+", "", self.text()), wanted)

    def test_a_run_that_starts_over_with_other_results(self):
        wanted = self.undisturbed("prints", DRIVE=2)[0].out
        self.kill_at("prints", 55, **redirected(">>out"))
        self.complete("prints", DRIVE=2, **redirected(">>out"))
        self.assertEqual(self.text(), wanted)

    def test_nothing_of_another_writers_is_cut_off(self):
        wanted = self.undisturbed("prints", DRIVE=2)[0].out
        self.kill_at("prints", 55, **redirected(">>out"))
        self.edit("out", "the scheduler says\n")
        before = self.text()
        self.complete("prints", DRIVE=2, **redirected(">>out"))
        self.assertTrue(self.text().startswith(before))
        found = set(self.text().splitlines())
        self.assertLess(set(wanted.splitlines()), found)

    def test_a_rerun_that_prints_a_line_less_or_more(self):
        wanted = self.undisturbed("prints")[0].out
        for first, second in ((1, None), (None, 1)):
            self.begin()
            self.stop_at("prints", 55, EXTRA=first, **redirected(">>out"))
            self.complete("prints", EXTRA=second, **redirected(">>out"))
            self.assertEqual(self.text().replace("extra\n", ""), wanted)

    def test_a_progress_bar_that_differs(self):
        self.stop_at("prints 5", 55, **redirected(">>out"))
        self.complete("prints 5", **redirected(">>out"))
        found = re.findall(r"step (\d+):", self.text())
        self.assertEqual(found, [str(step) for step in range(100)])

    def test_a_refused_resume_adds_nothing(self):
        self.stop_at("prints", 55, **redirected(">>out"))
        before = self.text()
        run = self.complete("prints", DRIVE=2, **redirected(">>out"))
        self.assertEqual((run.status, self.text()), (REFUSED, before))

    def test_output_that_was_not_kept_is_told_of(self):
        self.program = "Files.marked"
        self.stop_at("prints", 55)
        (self.folder / "cuint.files/output").unlink()
        run = self.complete("prints")
        self.assertIn("of earlier output cannot be printed again", run.err)
        self.assertRegex(run.out, r"(?s)^begin\nstep 5\d: .*end\n$")
