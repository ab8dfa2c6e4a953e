"""A resumed job leaves the files that an undisturbed run leaves."""

import os
import shutil
import tempfile
import time

from files_harness import (
    WAYS,
    FilesTest,
    lose_the_machine,
    replace_by_copy,
    tree,
)
from harness import HERE, REFUSED, STOPPED, stand_in_only
from processes import environment, run_to_end


class Rollback(FilesTest):
    def test_appends_spools_exclusive_files_and_a_result_that_exists(self):
        self.assert_survives("records")

    def test_a_log_that_is_opened_for_each_line(self):
        self.assert_survives("appends 2", LOG="log")

    def test_a_table_that_is_updated_in_place(self):
        self.assert_survives("updates 1")

    def test_a_mapping_that_lasts(self):
        self.assert_survives("updates 2")

    @stand_in_only
    def test_a_clock_that_is_behind_the_file_systems(self):
        self.kill_at("updates 2", 48, LD_PRELOAD=self.clock_library(600))
        self.assert_undisturbed(self.complete("updates 2"), "updates 2")

    @stand_in_only
    def test_a_file_server_whose_clock_is_ahead_of_all_others(self):
        behind = {"LD_PRELOAD": self.clock_library(600, server_lag=600)}
        self.kill_at("updates 2", 48, **behind)
        run = self.complete("updates 2", **behind)
        self.assert_undisturbed(run, "updates 2")

    def test_a_log_that_takes_both_standard_streams(self):
        self.assert_survives("redirects 1")

    def test_a_log_in_place_of_standard_output_which_goes_on_in_a_copy(self):
        self.assert_survives("redirects 2")

    def assert_marks_passed_over(self, command, reason):
        self.assert_survives(command, "marks", "image")
        self.program, self.settings = WAYS["marks"]
        self.begin()
        self.assertIn(reason, self.stop_at(command, 25).err)

    def test_a_loop_that_turns_to_other_files(self):
        for command in ("rotates 1", "rotates 2", "rotates 3", "descends"):
            self.assert_marks_passed_over(command, "other files open")

    def test_a_loop_that_swaps_two_files(self):
        self.assert_marks_passed_over("rewires 1", "other files open")

    def test_a_loop_that_closes_its_standard_streams(self):
        self.assert_marks_passed_over("rewires 2", "other files open")

    def test_a_file_that_is_written_at_two_offsets(self):
        self.assert_marks_passed_over("halves", "at two offsets")

    def test_a_loop_that_reads_what_its_set_up_has_written(self):
        for how in (1, 2, 3):
            self.assert_survives(f"streams {how}", "marks", "marks alone")
        for how in (4, 5):
            self.assert_survives(f"streams {how}", "marks")

    def test_a_loop_that_reads_and_writes_one_stream(self):
        self.assert_survives("revises")

    def test_a_fortran_unit_that_stays_open(self):
        if not (library := self.fortran()):
            self.skipTest("there is no gfortran")
        self.assert_survives("fortran-unit", **library)

    def test_names_that_differ_in_each_run(self):
        self.assert_survives("temporary", "fast-forward", "marks", "image")

    def test_a_program_that_closes_all_descriptors(self):
        for command in ("closes-all 1", "closes-all 2"):
            # The way "image" starts the driver first, whose descriptors count.
            self.assert_survives(
                command, "fast-forward", "marks", "image with marks"
            )

    def test_a_writer_thread(self):
        self.assert_survives(
            "writer-thread 1", "marks", "marks alone", "image"
        )

    def test_a_writer_thread_that_polls(self):
        self.assert_survives("writer-thread 2", "marks alone")

    def test_a_file_that_the_shell_opens(self):
        shell = {"prefix": ["sh", "-c", 'exec "$@" 3>>log', "sh"]}
        wanted = self.undisturbed("appends", LOG="log")[1]
        for way in self.each_way():
            with way:
                self.assert_files(wanted, self.disturb("appends", **shell))

    def test_checkpoint_on_another_file_system(self):
        link = self.folder
        self.keep_checkpoint_in_memory()
        self.folder.mkdir()
        link.symlink_to(self.folder)
        self.folder = link
        self.assert_survives("records")

    def test_a_job_that_is_copied_leaves_the_original_alone(self):
        self.program = "Files.marked"
        self.stop_at("records", 55)
        original, before = self.work, tree(self.work)
        self.work = shutil.copytree(original, original.with_name("copy"))
        self.assert_undisturbed(self.complete("records"), "records")
        self.assertEqual(tree(original), before)

    def unpack_with_inode(self, path, inode):
        # This frees the inode, if the checkpoint still has a link to it.
        copy = shutil.copytree(self.folder, self.folder.with_name("copy"))
        shutil.rmtree(self.folder)
        copy.rename(self.folder)
        with tempfile.TemporaryDirectory(dir=self.work) as spare:
            for number in range(2000):
                copy = shutil.copy2(path, f"{spare}/{number}")
                if os.stat(copy).st_ino == inode:
                    return os.replace(copy, path)
        self.skipTest("the inode was not given out again")

    def test_an_unpacked_file_that_has_the_inode_of_its_predecessor(self):
        restart = self.work / "restart"
        for way in self.each_way("image"):
            with way:
                self.stop_at("records", 15)
                inode = restart.stat().st_ino
                self.stop_at("records", 25)
                self.unpack_with_inode(restart, inode)
                run = self.complete("records")
                self.assertNotIn("someone else", run.err)
                self.assert_undisturbed(run, "records")


class PutBack(FilesTest):
    def test_the_open_files_of_a_killed_job_that_is_copied(self):
        for way in self.each_way("marks alone", "image"):
            with way:
                self.stop_at("records", 25)
                self.kill_at("records", 55)
                replace_by_copy(self.work)
                run = self.complete("records")
                self.assertNotIn("someone else", run.err)
                self.assert_undisturbed(run, "records")

    def test_a_file_has_no_second_link_for_which_gzip_would_refuse_it(self):
        for way in self.each_way("marks alone", "image"):
            with way:
                self.stop_at("records", 55)
                self.kill_at("records", 75)
                self.stop_at("records", 58)
                files = [it for it in self.work.rglob("*") if it.is_file()]
                self.assertIn(self.work / "steps/19", files)
                links = {it.name: it.stat().st_nlink for it in files}
                self.assertEqual(links, dict.fromkeys(links, 1))


@stand_in_only
class MadeByChild(FilesTest):
    def each_job(self, *commands):
        for prepare in ("echo head >form", "echo head >new; mv new form"):
            for command in commands:
                for way in self.each_way("marks alone"):
                    yield way, command, {"PREPARE": prepare}

    def test_a_jump_does_not_go_on_without_what_the_loop_has_written(self):
        for way, command, child in self.each_job("fills-in 1", "fills-in 2"):
            with way:
                self.stop_at(command, 25, **child)
                for _ in range(2):
                    run = self.complete(command, **child)
                    self.assertEqual(run.status, REFUSED, run.err)
                    self.assertIn("'form'", run.err)

    def test_what_the_set_up_writes_again_is_no_loss(self):
        for way, command, child in self.each_job("fills-in 3"):
            with way:
                self.stop_at(command, 25, **child)
                run = self.complete(command, **child)
                self.assert_undisturbed(run, command, **child)

    def test_nor_is_a_file_that_the_child_makes_only_once(self):
        child = {"PREPARE": "[ -f form ] || echo head >form"}
        for command in ("fills-in 1", "fills-in 2", "fills-in 4"):
            for way in self.each_way("marks alone"):
                with way:
                    self.stop_at(command, 25, **child)
                    self.kill_at(command, 35, **child)
                    run = self.complete(command, **child)
                    self.assert_undisturbed(run, command, **child)


class WithEarlierFiles(Rollback):
    def lay_out(self, folder):
        (folder / "restart").write_text("700")
        (folder / "energies").write_text("of an earlier job\n")
        (folder / "frames").write_text("old " * 50000)
        (folder / "table").write_bytes(bytes(range(256)) * 1000)
        (folder / "log").write_text("first\n")


class Inputs(FilesTest):
    def lay_out(self, folder):
        (folder / "input.solver").write_text("5")
        (folder / "other").write_text("60")

    def test_a_mark_is_tied_to_a_file_that_a_skipped_trip_has_read(self):
        for way in self.each_way("marks", "marks alone", "image with marks"):
            with way:
                self.stop_at("parameters", 25)
                self.stop_at("parameters", 50)
                (self.work / "input.solver").write_text("6")
                run = self.complete("parameters")
                self.assertEqual(run.status, REFUSED, run.err)
                self.assertIn("has changed since the job read it", run.err)
                self.lay_out(self.work)
                run = self.complete("parameters")
                self.assertIn("resuming", run.err)
                self.assert_undisturbed(run, "parameters")

    def test_it_is_tied_to_one_that_the_job_could_have_written(self):
        for change in (lambda path: path.write_text("6"), os.remove):
            for way in self.each_way("marks", "image with marks"):
                with way:
                    self.stop_at("parameters 2", 25)
                    change(self.work / "input.solver")
                    run = self.complete("parameters 2")
                    self.assertEqual(run.status, REFUSED, run.err)

    def test_it_is_tied_to_where_the_set_ups_link_leads(self):
        self.program = "Files.marked"
        for command in ("follows", "follows 3"):
            self.begin()
            self.stop_at(command, 25)
            run = self.complete(command, MESH="other")
            self.assertIn("mesh' has changed since", run.err)
            self.assert_undisturbed(self.complete(command), command)

    def test_it_is_tied_to_what_was_read_through_the_loops_link(self):
        self.program = "Files.marked"
        self.stop_at("follows 2", 50, SAVE_AT=10)
        self.assert_undisturbed(self.complete("follows 2"), "follows 2")
        self.begin()
        self.stop_at("follows 2", 25)
        self.edit("other", "0")
        self.assertIn("other' has changed", self.complete("follows 2").err)

    def test_a_scratch_file_of_the_set_up_stays_removed(self):
        self.assert_survives("scratch")

    def test_an_input_that_stays_open_after_it_is_replaced(self):
        self.assert_survives("outlives", "image")

    def test_such_a_file_gets_no_image_if_the_job_writes_to_it(self):
        run = self.complete("outlives 2", STOP_AT=25, CUINT_WAY="auto")
        self.assertIn("which has another name", run.err)
        self.assert_undisturbed(self.complete("outlives 2"), "outlives 2")

    def test_nor_if_the_job_can_reach_it_by_another_name(self):
        self.settings = {"CUINT_WAY": "auto"}
        run = self.stop_at("outlives 3", 25)
        self.assert_undisturbed(self.complete("outlives 3"), "outlives 3")
        self.assertIn("which has another name", run.err)

    def test_a_lock_stays_taken_on_a_file_that_is_put_back_in_place(self):
        lines = self.undisturbed("locks")[0].out.splitlines()
        self.assertEqual(set(lines), {"locked"})
        self.assert_survives("locks")

    def test_a_lock_outlasts_the_runtimes_own_use_of_its_file(self):
        for command in ("locks 2", "locks 3", "locks 4"):
            self.assert_survives(command, "image", "image with marks")


class Special(FilesTest):
    def lay_out(self, folder):
        (folder / "elsewhere").mkdir()
        (folder / "elsewhere/real").write_text("first\n")
        (folder / "link").symlink_to("elsewhere/real")
        (folder / "folder-link").symlink_to("elsewhere")
        os.mkfifo(folder / "fifo")
        self.addCleanup(os.close, os.open(folder / "fifo", os.O_RDWR))

    def test_links_devices_and_fifos(self):
        self.assert_survives("special")


class OthersChanges(FilesTest):
    def lines(self):
        return (self.work / "log").read_text().splitlines()

    def test_a_file_that_the_user_edits_between_attempts(self):
        for end in (self.stop_at, self.kill_at):
            self.begin()
            end("records", 55)
            self.edit("energies", "a note\n")
            edited = (self.work / "energies").read_bytes()
            run = self.complete("records")
            self.assertIn("someone else has changed 'energies'", run.err)
            wanted = self.undisturbed("records")[1]
            wanted["energies"] = edited + wanted["energies"]
            self.assert_files(wanted)

    def test_an_edit_that_keeps_the_size(self):
        self.stop_at("appends", 55, LOG="log")
        time.sleep(0.02)
        with open(self.work / "log", "r+") as file:
            file.write("#")
        run = self.complete("appends", LOG="log")
        self.assertIn("someone else has changed 'log'", run.err)
        self.assertEqual(self.lines()[0], "# 1")

    @stand_in_only
    def test_such_an_edit_long_after_a_kill(self):
        long_ago = self.clock_library(600, server_lag=600)
        self.kill_at("appends", 55, LOG="log", LD_PRELOAD=long_ago)
        with open(self.work / "log", "r+") as file:
            file.write("#")
        run = self.complete("appends", LOG="log")
        self.assertIn("someone else has changed 'log'", run.err)
        self.assertEqual(self.lines()[0], "# 1")

    def test_the_users_file_in_the_jobs_directory(self):
        self.stop_at("records", 55)
        self.edit("steps/notes", "mine")
        run = self.complete("records")
        self.assertIn("cannot put back 'steps'", run.err)
        wanted = self.undisturbed("records")[1] | {"steps/notes": b"mine"}
        self.assert_files(wanted, run.err)

    def test_a_jump_needs_the_output_before_its_mark(self):
        self.program = "Files.marked"
        self.stop_at("records", 55)
        energies = self.work / "energies"
        aside = shutil.copy2(energies, self.work.with_name("aside"))
        for harm in (lambda: energies.write_text("header\n"), energies.unlink):
            harm()
            before = tree(self.work)
            run = self.complete("records")
            self.assertEqual(run.status, REFUSED, run.err)
            self.assertIn("removed or shortened 'energies'", run.err)
            self.assert_files(before)
        shutil.copy2(aside, energies)
        self.assert_undisturbed(self.complete("records"), "records")

    def test_so_does_a_jump_to_the_only_mark_that_was_taken(self):
        for way in self.each_way("marks alone"):
            with way:
                self.stop_at("records", 55)
                (self.work / "energies").unlink()
                run = self.complete("records")
                self.assertEqual(run.status, REFUSED, run.err)

    def test_a_refused_image_leaves_the_loss_to_be_found_again(self):
        for way in self.each_way("image", "image with marks"):
            with way:
                self.stop_at("records", 25)
                self.stop_at("records", 55)
                (self.work / "frames").unlink()
                for _ in range(2):
                    run = self.complete("records")
                    self.assertEqual(run.status, REFUSED, run.err)
                    self.assertIn("removed or shortened", run.err)

    def test_so_does_a_replay_that_is_refused(self):
        self.settings = {"CUINT_WAY": "auto"}
        self.stop_at("records", 25)
        self.stop_at("records", 55)
        (self.work / "spool").unlink()
        self.assertEqual(self.complete("records", DRIVE=2).status, REFUSED)
        run = self.complete("records")
        self.assertIn("by replay", run.err)
        self.assert_undisturbed(run, "records")

    def test_an_image_warns_of_a_finished_file_that_is_gone(self):
        for way in self.each_way("image"):
            with way:
                self.stop_at("records", 55)
                (self.work / "steps/19").unlink()
                run = self.complete("records")
                self.assertIn("cannot put back 'steps/19'", run.err)
                self.assertEqual(run.status, 0, run.err)

    def test_an_image_does_without_a_file_that_an_earlier_one_had_open(self):
        self.program, self.settings = WAYS["image"]
        self.stop_at("rotates 2", 25)
        self.stop_at("rotates 2", 35)
        (self.work / "20").unlink()
        run = self.complete("rotates 2")
        self.assertIn("as an image; restored", run.err)
        wanted = self.undisturbed("rotates 2")[1]
        del wanted["20"]
        self.assert_files(wanted, run.err)

    def test_and_without_a_log_that_a_child_has_removed_before_it(self):
        self.program, self.settings = WAYS["image"]
        self.stop_at("archives", 25)
        self.assertNotIn("a resume cannot", self.stop_at("archives", 35).err)
        run = self.complete("archives")
        self.assertIn("as an image; restored", run.err)
        self.assert_undisturbed(run, "archives")

    def test_but_the_image_before_that_still_needs_the_log(self):
        self.program, self.settings = WAYS["image"]
        self.stop_at("archives", 25)
        self.stop_at("archives", 35)
        max(self.folder.glob("*.manifest")).unlink()
        run = self.complete("archives")
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertIn("removed or shortened 'log2'", run.err)

    def each_segmenting_job(self):
        for command in ("segments 1", "segments 2"):
            for way in self.each_way("image", "marks alone"):
                yield way, command

    def test_a_new_log_is_not_taken_for_the_one_that_a_save_needs(self):
        for way, command in self.each_segmenting_job():
            with way:
                self.stop_at(command, 25)
                self.kill_at(command, 35)
                before = tree(self.work)
                run = self.complete(command)
                self.assertEqual(run.status, REFUSED, run.err)
                self.assertIn("removed or shortened 'log'", run.err)
                self.assert_files(before)

    def test_a_later_save_does_not_need_the_old_log(self):
        for way, command in self.each_segmenting_job():
            with way:
                for point in (25, 35, 40):
                    self.stop_at(command, point)
                self.assert_undisturbed(self.complete(command), command)

    def test_a_jump_does_without_a_finished_file_that_is_gone(self):
        self.program = "Files.marked"
        self.stop_at("records", 55)
        for name in ("steps/19", "summary"):
            (self.work / name).unlink()
        run = self.complete("records")
        self.assertIn("cannot put back 'steps/19'", run.err)
        wanted = self.undisturbed("records")[1]
        del wanted["steps/19"]
        self.assert_files(wanted, run.err)

    def test_the_same_command_in_another_directory_leaves_these_files(self):
        self.stop_at("appends", 55, LOG="log")
        other = self.work.with_name("other")
        other.mkdir()
        elsewhere = {"options": {"cwd": other}, "DRIVE": 2}
        run = self.complete("appends", LOG="log", **elsewhere)
        self.assertEqual((run.status, tree(other)), (REFUSED, {}), run.err)
        run = self.complete("appends", LOG="log")
        self.assert_undisturbed(run, "appends", LOG="log")

    def test_two_jobs_that_append_to_one_log(self):
        for reopens, end in ((1, "kill"), (1, "terminate"), (2, "kill")):
            self.begin()
            command = f"appends {reopens}"
            first = self.start(command, LOG="log", STEP_TIME=5, STEPS=2000)
            first.wait_for("working")
            other = self.folder.with_name("other")
            self.complete(command, LOG="log", DRIVE=7, CUINT_DIR=other)
            getattr(first.child, end)()
            first.finish()
            before = self.lines()
            run = self.complete(command, LOG="log", STEPS=2000)
            self.assertIn("someone else has changed 'log'", run.err)
            self.assertEqual(self.lines()[: len(before)], before)

    def test_writes_that_the_log_lost_with_its_machine(self):
        self.kill_at("appends", 55, LOG="log")
        self.edit("log", "55 perhaps the job's\n")
        doubtful = (self.work / "log").read_bytes()
        lose_the_machine(self.folder)
        run = self.complete("appends", LOG="log")
        self.assertIn("may have failed", run.err)
        self.assert_files(self.undisturbed("appends", LOG="log")[1])
        self.assertEqual(list(filter(None, self.files().values())), [doubtful])


class Endings(FilesTest):
    def lay_out(self, folder):
        (folder / "restart").write_text("700")

    def test_a_refused_resume_leaves_the_files_as_it_found_them(self):
        for way in self.each_way("fast-forward", "marks", "marks alone"):
            with way:
                self.stop_at("records", 55)
                self.kill_at("records", 75)
                before = tree(self.work)
                change = {"DRIVE": 2}
                if self.program != "Files":
                    change = {"NOT_REPLAYABLE": None if self.settings else 1}
                run = self.complete("records", **change)
                self.assertEqual(run.status, REFUSED, run.err)
                self.assert_files(before, run.err)
                self.assert_undisturbed(self.complete("records"), "records")

    def test_a_stop_before_the_resume_has_caught_up(self):
        self.stop_at("records", 55)
        before = tree(self.work)
        self.stop_at("records", 15)
        self.assert_files(before)

    def test_what_a_rollback_takes_is_kept_until_the_end(self):
        self.kill_at("records", 55)
        taken = (self.work / "spool").read_bytes()
        for point in (5, 6):
            self.kill_at("records", point)
            self.assertIn(taken, self.files().values())

    def test_a_job_that_has_ended_by_itself_is_not_rolled_back(self):
        once = self.undisturbed("appends", LOG="log")[1]["log"]
        for settings in (
            {"STATUS": 1},
            {"CUINT_KEEP": 1, "CUINT_RESUME": "never", "CUINT_INTERVAL": 0.01},
        ):
            self.begin()
            for _ in range(2):
                self.complete("appends", LOG="log", STEP_TIME=1, **settings)
            self.assertEqual((self.work / "log").read_bytes(), 2 * once)

    def test_starting_over_by_choice(self):
        self.stop_at("records", 55)
        run = self.complete("records", CUINT_RESUME="never", DRIVE=2)
        self.assert_undisturbed(run, "records", DRIVE=2)

    def test_an_earlier_cases_output_outlasts_a_run_that_starts_over(self):
        self.stop_at("appends", 55, LOG="first")
        earlier = (self.work / "first").read_bytes()
        self.stop_at("appends", 55, LOG="second", CUINT_RESUME="never")
        run = self.complete("appends", LOG="second")
        self.assertRegex(run.err, "earlier attempt wrote '.*/first'")
        self.assertEqual(list(filter(None, self.files().values())), [earlier])

    def test_rollback_can_be_turned_off(self):
        self.stop_at("appends", 55, LOG="log", CUINT_FILES=0)
        self.complete("appends", LOG="log", CUINT_FILES=0)
        self.assertEqual((self.work / "log").read_text().count("\n"), 155)

    def test_a_damaged_log_is_refused(self):
        self.stop_at("records", 55)
        with open(self.folder / "cuint.files/log", "r+b") as log:
            log.seek(60)
            log.write(b"damage")
        before = tree(self.work)
        run = self.complete("records")
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertRegex(run.err, "is damaged.*CUINT_FILES=0")
        self.assert_files(before)

    def test_a_mark_needs_its_records(self):
        self.program = "Files.marked"
        self.stop_at("appends", 55, LOG="log")
        shutil.rmtree(self.folder / "cuint.files")
        run = self.complete("appends", LOG="log")
        self.assertEqual(run.status, REFUSED, run.err)


class Room(FilesTest):
    def lay_out(self, folder):
        (folder / "log").write_bytes(b"x" * (8 << 20))
        (folder / "table").write_bytes(b"y" * (1 << 19))
        (folder / "frames").write_bytes(b"z" * (1 << 19))

    def stashed(self):
        kept = (self.folder / "cuint.files").glob("[0-9]*")
        return sum(path.stat().st_size for path in kept)

    def test_an_append_costs_no_copy(self):
        self.stop_at("appends", 55, LOG="log")
        self.assertEqual(self.stashed(), 0)

    def test_the_marks_that_are_not_saved_keep_nothing(self):
        self.program = "Files.marked"
        self.stop_at("updates", 95, STEP_TIME=1)
        self.assertLessEqual(self.stashed(), 2 << 19)

    def test_a_file_too_large_to_keep_that_the_job_replaces(self):
        run = self.stop_at("records", 55, CUINT_FILES_LIMIT="100K")
        self.assertRegex(run.err, "cannot put .* pass CUINT_FILES_LIMIT")
        self.assertLess(self.stashed(), 100 << 10)
        self.assert_undisturbed(self.complete("records"), "records")

    def test_a_file_too_large_to_keep_that_the_job_patches(self):
        self.stop_at("updates", 55, CUINT_FILES_LIMIT="100K")
        before = tree(self.work)
        run = self.complete("updates")
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertIn("overwritten more of 'table'", run.err)
        self.assert_files(before)
        run = self.complete("updates", CUINT_RESUME="force", STOP_AT=60)
        self.assertEqual(run.status, STOPPED, run.err)


class Rehearsal(FilesTest):
    def lay_out(self, folder):
        (folder / "restart").write_text("700")

    def rehearse(self, command, status, **settings):
        words = [HERE / "cuint", "rehearse", "--stops=2", "--", *command]
        settings = environment({"STEP_TIME": 6, **settings})
        run = run_to_end(words, cwd=self.work, env=settings)
        self.assertEqual(run.status, status, run.out + run.err)
        return run.out

    def test_files_are_compared_and_put_back_between_the_runs(self):
        report = self.rehearse([HERE / "Files.marked", "records"], 0)
        self.assertIn("the output matched", report)
        self.assert_files(self.undisturbed("records")[1])

    def test_a_file_that_differs_is_found_without_being_named(self):
        command = [HERE / "Files.marked", "counts"]
        self.assertRegex(self.rehearse(command, 1), "(?s)of 'count'.*FAIL")

    def test_a_file_that_never_repeats_is_left_out(self):
        report = self.rehearse([HERE / "Files.marked", "counts", "2"], 0)
        self.assertRegex(report, "Not compared: 1 file .*'count'")
