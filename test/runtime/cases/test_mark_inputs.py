"""A jump needs the inputs of the run that was saved, and no more than that."""

import subprocess

from files_harness import FilesTest
from harness import REFUSED

MARKED = ("marks", "marks alone", "image with marks")
# An image would go on with what it had read, and make no new set-up.
NO_IMAGE = {"CUINT_WAY": "replay"}
# Each names a file that the set-up looks for with another call.
OTHER_WAYS = "inspected reached permitted resolved matched touched".split()


class SetUp(FilesTest):
    def lay_out(self, folder):
        for name in ("input.solver", "other", "control", "1.case", "examined"):
            (folder / name).write_text(str(len(name)))
        (folder / "packed").write_text("1")
        self.staged = self.stage("first", "4")
        self.typed = folder.with_name("typed")
        self.typed.write_text(("1" + " " * 200) * 101)

    def stage(self, name, text):
        """Writes an input outside the job's directory."""
        path = self.work.with_name(name) / "mesh"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text + " " * (2 << 20))
        return path

    def start(self, command, prefix=(), options=None, **settings):
        with open(self.typed) as typed:
            options = {"stdin": typed} | (options or {})
            settings = {"TMPDIR": self.staged.parent} | settings
            return super().start(command, prefix, options, **settings)

    def replace(self, name, text):
        (self.work / name).unlink(missing_ok=True)
        (self.work / name).write_text(text)

    def assert_refused_after(self, change, reason, command="sources", **other):
        for way in self.each_way(*MARKED):
            with way:
                self.stop_at(command, 25)
                self.stop_at(command, 50)
                change()
                run = self.complete(command, **other)
                self.assertEqual(run.status, REFUSED, run.err)
                self.assertRegex(run.err, f"refusing.*{reason}")

    def assert_jumps_after(self, change, command="sources", **other):
        for way in self.each_way(*MARKED):
            with way:
                wanted = self.complete(command, CUINT_DIR="")
                self.begin()
                self.stop_at(command, 25)
                change()
                self.stop_at(command, 50, **other)
                run = self.complete(command)
                self.assertIn("resuming", run.err)
                self.assertEqual(run[:2], (0, wanted.out), run.err)

    def test_a_variable(self):
        self.assert_refused_after(lambda: None, "SCALE has", SCALE=2)

    def test_a_variable_that_only_a_skipped_trip_has_read(self):
        self.assert_refused_after(lambda: None, "LATE has", LATE=2)

    def test_standard_input(self):
        self.assert_refused_after(
            lambda: self.typed.write_text("2"), "standard input"
        )

    def test_standard_input_that_a_skipped_trip_has_read(self):
        def change():
            text = self.typed.read_text()
            self.typed.write_text(text[:6030] + "2" + text[6031:])

        self.assert_refused_after(change, "(stdin|standard in)", "sources 2")

    def test_a_file_that_the_set_up_reads_and_then_changes(self):
        self.assert_refused_after(
            lambda: self.replace("input.solver", "9" * 30), "solver' has"
        )

    def test_a_file_that_the_loop_polls_too(self):
        self.assert_refused_after(
            lambda: self.replace("control", "9"), "control' has changed"
        )

    def test_a_file_that_is_read_through_a_hard_link(self):
        self.assert_refused_after(
            lambda: self.replace("other", "9"), "linked' has", **NO_IMAGE
        )

    def test_an_optional_file_that_has_come(self):
        self.assert_refused_after(
            lambda: self.replace("optional", "99"), "optional' is", **NO_IMAGE
        )

    def test_a_file_that_the_set_up_only_looks_for(self):
        for name in ("asked", "accessed", "queried"):
            self.assert_refused_after(
                lambda: self.replace(name, ""), f"{name}', which", **NO_IMAGE
            )

    def test_the_other_ways_to_look_for_it(self):
        self.program = "Files.marked"
        self.stop_at("sources", 25)
        for name in OTHER_WAYS:
            with self.subTest(name):
                self.replace(name, "")
                run = self.complete("sources", **NO_IMAGE)
                (self.work / name).unlink()
                self.assertEqual(run.status, REFUSED, run.err)
                self.assertRegex(run.err, f"has found '.*{name}'")

    def test_such_a_directory(self):
        for name in ("asked", "entered"):
            self.assert_refused_after(
                lambda: (self.work / name).mkdir(),
                f"has found '.*{name}'",
                **NO_IMAGE,
            )

    def repack(self):
        self.replace("packed", "2")

    def test_what_a_child_prints(self):
        self.assert_refused_after(self.repack, "pipe", "sources 5", **NO_IMAGE)

    def test_what_comes_through_a_fifo(self):
        self.assert_refused_after(self.repack, "pipe", "sources 6", **NO_IMAGE)

    def test_a_further_file_that_only_a_child_reads(self):
        self.assert_refused_after(
            lambda: self.replace("1.part", "2"),
            "pipe",
            "sources 8",
            **NO_IMAGE,
        )

    def test_threads_may_read_their_pipes_in_any_order(self):
        self.assert_jumps_after(
            lambda: None, "sources 7", SLURM_SWAPPED=1, **NO_IMAGE
        )

    def test_a_signal_handler_may_read_files_during_the_set_up(self):
        self.assert_jumps_after(lambda: None, "glances")

    def test_the_same_bytes_in_a_pipe_will_do(self):
        for command in ("sources 5", "sources 6"):
            self.assert_jumps_after(lambda: None, command, **NO_IMAGE)

    def test_such_a_file_that_has_gone(self):
        self.assert_refused_after(
            (self.work / "examined").unlink, "missed '.*examined'", **NO_IMAGE
        )

    def test_a_file_that_a_child_makes_if_it_is_missing(self):
        self.assert_jumps_after(lambda: None, "sources 4", **NO_IMAGE)

    def test_a_file_that_has_gone(self):
        self.assert_refused_after(
            (self.work / "control").unlink, "not found '.*control'"
        )

    def test_another_name_in_a_listing(self):
        self.assert_refused_after(
            lambda: self.replace("2.case", "6"), "has other files"
        )

    def test_other_contents_in_a_new_place(self):
        def change():
            self.staged.unlink()
            self.staged = self.stage("second", "5")

        self.assert_refused_after(change, "second/mesh' is an input")

    def test_the_same_contents_in_a_new_place_will_do(self):
        def change():
            self.staged.unlink()
            self.staged = self.stage("second", "4")

        self.assert_jumps_after(change)

    def test_so_will_other_logs_and_variables(self):
        self.assert_jumps_after(
            lambda: self.replace("slurm-2.out", "text"), "sources 2", UNREAD=1
        )

    def test_an_optional_file_that_is_a_copy_of_another(self):
        self.assert_refused_after(
            lambda: self.replace("optional", "7"), "optional' is", **NO_IMAGE
        )

    def test_a_file_that_has_taken_the_name_of_an_optional_one(self):
        self.assert_refused_after(
            lambda: (self.work / "control").rename(self.work / "optional"),
            "optional' is",
            "sources 3",
            **NO_IMAGE,
        )

    def test_the_schedulers_list_of_nodes_is_no_input(self):
        self.program = "Files.marked"
        self.stop_at("sources", 25, PBS_NODEFILE=self.stage("nodes", "a"))
        run = self.complete("sources", PBS_NODEFILE=self.stage("hosts", "b"))
        self.assertEqual(run.status, 0, run.err)

    def test_a_copied_job_is_tied_to_its_own_files(self):
        self.program = "Files.marked"
        self.stop_at("sources", 25)
        original, self.work = self.work, self.work.with_name("copy")
        subprocess.run(["cp", "-a", original, self.work], check=True)
        text = (self.work / "1.case").read_text()
        self.replace("1.case", "99")
        self.assertRegex(self.complete("sources").err, "copy/.*case' has")
        self.replace("1.case", text)
        (original / "1.case").write_text("99")
        run = self.complete("sources")
        self.assertEqual(run.status, 0, run.err)

    def test_a_mark_that_was_saved_for_images_alone(self):
        self.program = "Files.marked"
        self.stop_at("sources", 25, CUINT_WAY="image")
        run = self.complete("sources")
        self.assertIn("resuming", run.err)
        self.assertEqual(run.status, 0, run.err)

    def test_force_accepts_other_inputs(self):
        self.program = "Files.marked"
        self.stop_at("sources", 25)
        self.replace("optional", "99")
        run = self.complete("sources", SCALE=2, CUINT_RESUME="force")
        self.assertIn("resuming", run.err)
        self.assertEqual(run.status, 0, run.err)
