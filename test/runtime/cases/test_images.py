"""Jobs that resume from an image of their process."""

import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import (
    FAILED, HERE, ON_GPU, QUICK, REFUSED, STOPPED, JobTest, SteppingTest,
    is_long, plain, stand_in_only
)
from processes import environment, run_to_end

BEGUN = "main has begun"
NO_RERUN = {"NOT_REPLAYABLE": 1}
PARTS = (
    "locks threads memory libraries signals waits descriptors files children"
    " itself openmp"
)


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.startswith("hold-")
    }


class ImageTest(JobTest):
    program = "Hosted"
    has_arguments = True
    way = None

    def setUp(self):
        super().setUp()
        self.begin_anew()

    def begin_anew(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.work = self.workplace("work")

    def workplace(self, name):
        folder = self.folder.with_name(name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        numbers = "".join(f"{n * n}\n" for n in range(3000))
        (folder / "input.txt").write_text(numbers)
        return folder

    def start(self, command, prefix=(), options=None, **settings):
        options = {"cwd": self.work} | (options or {})
        return super().start(command, prefix, options, **settings)

    @contextlib.contextmanager
    def holding(self, step):
        sign = self.work / f"hold-{step}"
        sign.touch()
        yield
        sign.unlink()

    def stop_at(self, command, step, status=STOPPED, **settings):
        with self.holding(step):
            job = self.start(command, **settings)
            job.wait_for_line(f"^step {step}$")
            job.child.terminate()
            run = job.finish()
        self.assertEqual(run.status, status, run.err)
        return run

    def assert_as_plain(self, run, command, stdin=None, **settings):
        folder = self.workplace("plain")
        wanted = run_to_end(
            [HERE / "Hosted.plain", *command.split()],
            cwd=folder,
            env=environment(QUICK | settings),
            stdin=stdin or subprocess.DEVNULL,
        )
        self.assertEqual(wanted.status, 0, wanted.err)
        self.assertEqual(run[:2], wanted[:2], run.err)
        self.assertEqual(contents(self.work), contents(folder))
        self.assertEqual(self.files(), {})

    def assert_saves_image(self, run):
        self.assertNotIn("hold no image", run.err)
        self.assertRegex(run.err, "saved .* as an image")

    def assert_from_image(self, run):
        self.assertRegex(run.err, "resuming .* as an image")
        self.assertNotIn(BEGUN, run.err)

    def assert_carries(self, command, **settings):
        self.assert_saves_image(self.stop_at(command, 20, **settings))
        run = self.stop_at(command, 60, **settings)
        self.assert_from_image(run)
        self.assert_saves_image(run)
        run = self.complete(command, **settings)
        self.assert_from_image(run)
        self.assertNotIn("warning", run.err)
        self.assert_as_plain(run, command, **settings)


class Host(ImageTest):
    def test_each_part(self):
        for part in PARTS.split():
            with self.subTest(part):
                self.begin_anew()
                self.assert_carries("parts 1", PARTS=part)

    def test_random_programs_killed_at_random_points(self):
        first = int(os.getenv("FIRST_SEED", 0))
        for seed in range(first, first + int(os.getenv("RANDOM_SEEDS", 3))):
            with self.subTest(seed):
                self.begin_anew()
                self.disturb(f"parts {seed}", random.Random(seed))

    def disturb(self, command, chance):
        settings = NO_RERUN | {"SLURM_PACE": 5}
        self.stop_at(command, 3, **settings)
        with self.holding(99):
            for _ in range(6):
                job = self.start(command, CUINT_INTERVAL=0.02, **settings)
                if chance.random() < 0.8:
                    job.wait_for("resumed")
                time.sleep(chance.uniform(0, 0.2))
                job.child.send_signal(
                    chance.choice([signal.SIGKILL, signal.SIGTERM])
                )
                run = job.finish()
                self.assertIn(run.status, (STOPPED, -9, -15), run.err)
        run = self.complete(command, **NO_RERUN)
        self.assert_from_image(run)
        self.assert_as_plain(run, command)

    def test_saves_do_not_disturb_a_run(self):
        with self.holding(99):
            job = self.start("parts 2", PARTS=PARTS, SLURM_PACE=10)
            for step in (10, 30, 50):
                job.wait_for_line(f"^step {step}$")
                self.assertIn("as an image", self.cuint("snapshot"))
        self.assert_as_plain(job.finish(), "parts 2", PARTS=PARTS)

    def test_nothing_grows_with_the_number_of_stops(self):
        sizes = []
        for step in range(5, 20):
            with self.holding(step):
                job = self.start("large")
                job.wait_for_line(f"^step {step}$")
                own = Path(f"/proc/{job.child.pid}")
                pages = int((own / "statm").read_text().split()[1])
                count = len(list((own / "fd").iterdir()))
                job.child.terminate()
                self.assertEqual(job.finish().status, STOPPED)
            sizes.append((count, pages, self.ask("inspect")["bytes"]))
        # One reading of the resident pages can be several MiB too low.
        count, pages, size = map(max, zip(*sizes[:5]))
        last = sizes[-1]
        self.assertLessEqual(last[0], count + 4, sizes)
        self.assertLess(last[1], pages * 1.2, sizes)
        self.assertLess(last[2], size * 1.2 + (12 << 20), sizes)

    def test_on_a_machine_whose_clocks_and_ids_are_others(self):
        """In a container, new threads would get the IDs of the old ones."""
        def boxed(uptime):
            return ["unshare", "-UrpfT", "--mount-proc", "--kill-child",
                    f"--monotonic={uptime}", "sh", "-c", '"$@"', "-"]

        if run_to_end([*boxed(1), "true"]).status != 0:
            self.skipTest("namespaces are not allowed here")
        for step, uptime in ((20, 10**6), (40, 0), (60, 10**7)):
            with self.holding(step):
                job = self.start("parts 1", prefix=boxed(uptime), PARTS=PARTS)
                job.wait_for_line(f"^step {step}$")
                self.cuint("stop")
                self.assertEqual(job.finish().status, STOPPED)
        run = self.complete("parts 1", prefix=boxed(0), PARTS=PARTS)
        self.assert_from_image(run)
        self.assert_as_plain(run, "parts 1", PARTS=PARTS)

    def test_output_in_a_file_has_each_line_once(self):
        log = self.folder.with_name("log")
        for step in (20, 60, None):
            with log.open("a") as out:
                options = {"stdout": out}
                run = (
                    self.stop_at("simple", step, options=options)
                    if step
                    else self.complete("simple", options=options)
                )
        self.assert_as_plain(run._replace(out=log.read_text()), "simple")

    def test_an_input_that_the_job_overwrites_after_the_save(self):
        settings = NO_RERUN | {"OVERWRITES": 1}
        self.stop_at("inputs", 20, **settings)
        with self.holding(40):
            job = self.start("inputs", **settings)
            job.wait_for_line("^step 40$")
            job.child.kill()
            job.finish()
        run = self.complete("inputs", **settings)
        self.assert_from_image(run)
        self.assert_as_plain(run, "inputs", OVERWRITES=1)

    def test_in_the_middle_of_a_sort(self):
        self.stop_at("sorts", 200, **NO_RERUN)
        run = self.complete("sorts", **NO_RERUN)
        self.assert_from_image(run)
        self.assert_as_plain(run, "sorts")

    def test_discarded_output_is_told_from_what_the_job_discards(self):
        for step in (5, 20, 40):
            with self.subTest(step), open(os.devnull, "w") as out:
                self.begin_anew()
                self.stop_at("muted", step, options={"stdout": out})
                run = self.complete("muted")
                self.assert_from_image(run)
                self.assert_as_plain(run, "muted")

    def test_a_resume_under_nohup(self):
        self.stop_at("simple", 20)
        with self.holding(40):
            job = self.start("simple", prefix=["nohup"])
            job.wait_for_line("^step 40$")
            job.child.send_signal(signal.SIGHUP)
        self.assert_as_plain(job.finish(), "simple")

    def test_a_first_stop_with_much_memory_saves_for_a_rerun_first(self):
        run = self.stop_at("bulky", 20)
        saves = re.findall("saved the job after 20 launches(.*):", run.err)
        self.assertEqual(saves, ["", ", as an image"])

    @stand_in_only
    def test_a_host_without_room_for_a_copy(self):
        figures = self.folder.with_name("meminfo")
        figures.write_text("MemAvailable: 1000 kB\n")
        script = 'mount --bind "$0" /proc/meminfo && exec "$@"'
        tight = ["unshare", "-Urm", "sh", "-c", script, figures]
        if run_to_end([*tight, "true"]).status != 0:
            self.skipTest("namespaces are not allowed here")
        with self.holding(20):
            job = self.start("large", prefix=tight)
            job.wait_for_line("^step 20$")
            self.cuint("snapshot")
            job.child.kill()
            self.assertIn("no room for a copy", job.finish().err)
        run = self.complete("large")
        self.assert_from_image(run)
        self.assert_as_plain(run, "large")

    def test_redirected_output(self):
        self.assert_carries("redirected")

    def test_a_handler_gets_the_signal_after_the_save(self):
        with self.holding(30):
            job = self.start("handler", **NO_RERUN)
            job.wait_for_line("^step 30$")
            job.child.terminate()
            job.wait_for_line("now gets it")
            time.sleep(0.1)
        self.assertEqual(job.finish().status, 0)
        run = self.complete("handler", **NO_RERUN)
        self.assert_from_image(run)
        self.assert_as_plain(run, "handler")

    def test_settings_come_from_the_new_run(self):
        self.stop_at("simple", 20)
        self.folder = self.folder.rename(self.folder.with_name("moved"))
        with self.holding(40):
            job = self.start("simple", CUINT_SIGNALS="URG", CUINT_EXIT_CODE=7)
            job.wait_for_line("^step 40$")
            self.assertIn(str(job.child.pid), self.cuint("status"))
            job.child.send_signal(signal.SIGURG)
            self.assertEqual(job.finish().status, 7)
        self.assert_as_plain(self.complete("simple"), "simple")


class Gpu(ImageTest):
    def test_large_memory(self):
        self.assert_carries("large")

    def test_managed_memory(self):
        self.assert_carries("managed", CUINT_STRICT=1)

    def test_managed_memory_after_saves_that_the_job_outlives(self):
        with self.holding(99):
            job = self.start("managed", SLURM_PACE=10)
            for step in (10, 40):
                job.wait_for_line(f"^step {step}$")
                self.assertIn("as an image", self.cuint("snapshot"))
        self.assert_as_plain(job.finish(), "managed")

    def test_graphs(self):
        self.assert_carries("graph", CUINT_STRICT=1)

    def test_several_launching_threads(self):
        self.assert_carries("launchers", CUINT_STRICT=1)

    def test_only_the_image(self):
        self.assert_carries("large", CUINT_WAY="image")

    def test_input_that_never_repeats(self):
        self.assert_carries("unrepeatable")

    def test_images_take_over_from_a_large_journal(self):
        with self.holding(60):
            with self.holding(40):
                job = self.start("downloads", CUINT_STRICT=1)
                job.wait_for("written")
            job.wait_for_line("^step 60$")
            job.child.terminate()
            run = job.finish()
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertNotIn("warning", run.err)
        self.assertFalse(self.ask("inspect")["image"]["can_replay"])
        self.assert_as_plain(self.complete("downloads"), "downloads")

    def test_in_the_middle_of_a_kernel(self):
        for command, settings in (
            ("long-launch", {}),
            ("long-launch", NO_RERUN),
            ("long-launch", {"CUINT_WAY": "image"}),
            ("beyond-rerun", {}),
        ):
            with self.subTest(command, **settings):
                run = self.stop(command, **settings)
                self.assertEqual(run.status, STOPPED, run.err)
                done, total = self.blocks(run, "saved")
                self.assertTrue(0 < done < total, run.err)
                # The stand-in's variables count as the program's inputs.
                same = self.pausing() | settings
                self.release()
                run = self.complete(command, **same)
                self.assert_from_image(run)
                self.assert_as_plain(run, command)

    def test_a_job_can_be_parked_after_an_image(self):
        with self.holding(50):
            job = self.start("large")
            job.wait_for_line("^step 50$")
            for verb in ("snapshot", "park", "continue", "snapshot"):
                self.cuint(verb)
        self.assert_as_plain(job.finish(), "large")

    def test_a_paused_job_resumes_running(self):
        with self.holding(50):
            job = self.start("large", **NO_RERUN)
            job.wait_for_line("^step 50$")
            self.cuint("pause")
            self.cuint("stop")
            self.assertEqual(job.finish().status, STOPPED)
        self.assert_as_plain(self.complete("large", **NO_RERUN), "large")

    @stand_in_only
    def test_on_another_gpu(self):
        self.stop_at("large", 20)
        run = self.complete("large", STAND_IN_SERIAL=2)
        self.assert_from_image(run)
        self.assert_as_plain(run, "large")


class SeveralGpus(SteppingTest):
    way = None

    def assert_carries(self, **settings):
        two = {"STAND_IN_DEVICES": 2}
        settings |= two | {"STOP_AT": 1, "STOP_DELAY": 30, "STOP_GOES_ON": 1}
        run = self.complete("two-devices", **settings)
        self.assertEqual(run.status, STOPPED, run.err)
        run = self.complete("two-devices", **settings)
        self.assertRegex(run.err, "resuming .* as an image")
        self.assertEqual(run[:2], plain("Stepping", "two-devices", **two)[:2])

    @stand_in_only
    def test_replayable(self):
        self.assert_carries()

    @stand_in_only
    def test_not_replayable(self):
        self.assert_carries(**NO_RERUN)


class HiddenState(JobTest):
    way = None

    def test_kernels_that_use_it_stop_in_their_middle(self):
        for command in ("static-local", "heap-bins", "static-bins"):
            with self.subTest(command):
                self.save(command)
                same = self.pausing()
                self.release()
                run = self.complete(command, **same)
                self.assertIn("blocks done, as an image", run.err)
                self.assertNotIn("warning", run.err)
                self.assert_plain(run, command)


class Misfits(ImageTest):
    def assert_misfit(self, command, reason, **settings):
        before = self.checkpoint(), contents(self.work)
        run = self.complete(command, **settings)
        self.assertEqual(run[:2], (REFUSED, ""), run.err)
        self.assertRegex(run.err, "image does not fit.*" + reason)
        self.assertEqual((self.checkpoint(), contents(self.work)), before)

    def test_other_inputs(self):
        self.stop_at("inputs", 20, **NO_RERUN)
        self.assert_misfit("inputs", "FACTOR has", FACTOR=2, **NO_RERUN)
        path = self.work / "input.txt"
        text = path.read_text()
        path.write_text(text.replace("49", "94"))
        self.assert_misfit("inputs", "input.txt' has changed", **NO_RERUN)
        path.write_text(text)
        elsewhere = {"cwd": self.folder.parent}
        self.assert_misfit("inputs", "started", options=elsewhere, **NO_RERUN)
        run = self.complete("inputs", UNREAD=1, SLURM_PACE=1, **NO_RERUN)
        self.assert_from_image(run)
        self.assert_as_plain(run, "inputs")

    def test_an_input_that_is_open_for_writing(self):
        (self.work / "control.txt").touch()
        self.stop_at("sundry-inputs", 20, **NO_RERUN)
        path = self.work / "input.txt"
        path.write_text(path.read_text().replace("0", "7", 1))
        self.assert_misfit("sundry-inputs", "input.txt' has", **NO_RERUN)

    def test_a_doubt_leads_to_a_replay_or_else_to_a_warning(self):
        for name, doubt, status in (
            ("optional.txt", "optional.txt', which .* is there now", REFUSED),
            ("more/one", "more' has other files", REFUSED),
            ("control.txt", "control.txt' has changed", 0),
        ):
            for settings in ({}, NO_RERUN):
                with self.subTest(name, **settings):
                    self.begin_anew()
                    (self.work / "more").mkdir()
                    (self.work / "control.txt").touch()
                    self.stop_at("sundry-inputs", 20, **settings)
                    (self.work / name).write_text("5")
                    run = self.complete("sundry-inputs", **settings)
                    how = "warning: .* although" if settings else "by replay"
                    self.assertRegex(run.err, f"{how}.*{doubt}")
                    self.assertEqual(run.status, 0 if settings else status)

    def test_other_standard_input(self):
        def given(text):
            read, write = os.pipe()
            os.write(write, text), os.close(write)
            self.addCleanup(os.close, read)
            return {"stdin": read}

        self.stop_at("inputs", 20, options=given(b"1 2"), FROM_STDIN=1)
        for other in (b"1 3", b"1 2 3", b"1"):
            self.assert_misfit(
                "inputs", "standard input", options=given(other), FROM_STDIN=1
            )
        run = self.complete("inputs", options=given(b"1 2"), FROM_STDIN=1)
        self.assert_as_plain(run, "inputs", **given(b"1 2"), FROM_STDIN=1)

    def test_a_restart_file_that_the_user_has_replaced(self):
        self.stop_at("parts", 20, PARTS="files", **NO_RERUN)
        (self.work / "results/restart.txt").write_text("5")
        for _ in range(2):
            self.assert_misfit("parts", "restart", PARTS="files", **NO_RERUN)

    def test_output_that_is_gone(self):
        self.stop_at("parts", 20, PARTS="files", **NO_RERUN)
        (self.work / "results/log.txt").unlink()
        self.assert_misfit("parts", "log.txt", PARTS="files", **NO_RERUN)

    def test_force_takes_the_image_if_there_is_nothing_else(self):
        self.stop_at("inputs", 20, **NO_RERUN)
        run = self.complete(
            "inputs", FACTOR=2, CUINT_RESUME="force", **NO_RERUN
        )
        self.assert_as_plain(run, "inputs")

    def test_after_a_rebuild_it_replays(self):
        self.program = self.folder.with_name("Hosted")
        shutil.copy(HERE / "Hosted", self.program)
        self.program = str(self.program)
        self.stop_at("large", 20)
        self.assert_from_image(self.stop_at("large", 40))
        with open(self.program, "ab") as program:
            program.write(b"rebuilt")
        run = self.stop_at("large", 60)
        self.assertRegex(run.err, "by replay.*another '.*Hosted'")
        self.assertIn("skipped 40 launches", run.err)
        self.assert_as_plain(self.complete("large"), "large")

    def test_replay_can_be_chosen(self):
        self.stop_at("simple", 20)
        run = self.complete("simple", CUINT_WAY="replay")
        self.assertIn("skipped 20 launches", run.err)
        self.assert_as_plain(run, "simple")
        self.stop_at("simple", 20, **NO_RERUN)
        self.assert_misfit("simple", "WAY", CUINT_WAY="replay", **NO_RERUN)

    def test_an_image_that_others_could_have_written(self):
        self.stop_at("simple", 20, **NO_RERUN)
        for path in self.folder.glob("cuint-*"):
            if path.suffix != ".journal":
                path.chmod(0o620)
                self.assert_misfit("simple", "another user", **NO_RERUN)
                path.chmod(0o600)

    @stand_in_only
    def test_other_gpus(self):
        self.stop_at("simple", 20, **NO_RERUN)
        self.assert_misfit(
            "simple", "kind of GPU", STAND_IN_ARCHITECTURE=80, **NO_RERUN
        )
        self.assert_misfit("simple", "see 2", STAND_IN_DEVICES=2, **NO_RERUN)

    @stand_in_only
    def test_the_driver_refuses(self):
        taken = self.folder.with_name("taken")
        settings = {"STAND_IN_TAKEN": taken, "PARTS": "files"}
        with self.holding(30):
            with self.holding(20):
                job = self.start("parts", **settings)
                job.wait_for_line("^step 20$")
                self.cuint("snapshot")
            job.wait_for_line("^step 30$")
            job.child.kill()
            job.finish()
        taken.touch()
        self.assert_misfit("parts", "GPU again", CUINT_WAY="image", **settings)
        run = self.complete("parts", **settings)
        self.assertRegex(run.err, "by replay.*GPU again")
        self.assert_as_plain(run, "parts", PARTS="files")

    def test_a_damaged_image_gives_way_to_the_one_before(self):
        self.stop_at("parts", 20, PARTS="files", **NO_RERUN)
        self.stop_at("parts", 40, PARTS="files", **NO_RERUN)
        self.damage(max(self.folder.glob("*.data")))
        self.assertIn("damaged", self.cuint("verify", status=1))
        run = self.complete("parts", PARTS="files", **NO_RERUN)
        self.assertIn("step 21\n", run.err)
        self.assert_from_image(run)
        self.assert_as_plain(run, "parts", PARTS="files")

    def test_the_only_image_is_damaged(self):
        self.stop_at("simple", 20, **NO_RERUN)
        self.damage(max(self.folder.glob("*.data")))
        self.assert_misfit("simple", "damaged", **NO_RERUN)


class Obstacles(ImageTest):
    REASONS = {
        "child": "a child process",
        "network": "a network socket",
        "pair": "a Unix socket",
        "timer": "timer_create",
        "device": "ptmx",
    }

    def test_a_replayable_job_replays(self):
        for kind, reason in self.REASONS.items():
            with self.subTest(kind):
                run = self.stop_at("obstructed", 20, OBSTACLE=kind)
                self.assertRegex(run.err, "hold no image.*" + reason)
                run = self.complete("obstructed", OBSTACLE=kind)
                self.assertIn("skipped 20 launches", run.err)
                self.assert_as_plain(run, "obstructed", OBSTACLE=kind)

    def test_any_other_runs_on_and_says_so(self):
        for kind in ("pair", "timer"):
            with self.subTest(kind), self.holding(50):
                job = self.start("obstructed", OBSTACLE=kind, **NO_RERUN)
                job.wait_for_line("^step 50$")
                self.cuint("snapshot", status=1)
                job.child.terminate()
                run = job.finish()
                self.assertIn(run.status, (STOPPED, FAILED), run.err)
                self.assertRegex(run.err, "no image.*" + self.REASONS[kind])

    @stand_in_only
    def test_a_launch_alone_does_not_replace_an_image(self):
        command = "child-then-launch"
        settings = NO_RERUN | self.pausing("fillBins") | {"SLURM_PACE": 20}
        self.stop_at(command, 95, **settings)
        job = self.start(command, **settings)
        job.wait_for("supervising", is_long)
        job.child.terminate()
        self.assertIn("last one keeps more", job.finish().err)
        self.assertEqual(self.ask("inspect")["resumes"], "image")

    @stand_in_only
    def test_an_old_driver(self):
        run = self.stop_at("simple", 20, STAND_IN_DRIVER=560)
        self.assertNotRegex(run.err, "as an image|warning")
        run = self.complete("simple", STAND_IN_DRIVER=560)
        self.assert_as_plain(run, "simple")


class Tool(ImageTest):
    def test_inspect_says_what_an_image_needs(self):
        self.stop_at("large", 20, **NO_RERUN)
        found = self.ask("inspect")
        self.assertEqual(found["resumes"], "image")
        self.assertEqual(found["image"]["device_bytes"], 40 << 20)
        self.assertIn(str(HERE / "Hosted"), found["image"]["code"])
        self.assertFalse(found["image"]["can_replay"])
        text = self.cuint("inspect")
        gpu = "NVIDIA" if ON_GPU else "Stand-in"
        self.assertRegex(text, f"needs +a GPU like {gpu}")
        self.assertRegex(text, "otherwise +the run is refused")

    def test_a_rehearsal(self):
        run = run_to_end(
            [HERE / "cuint", "rehearse", "--", HERE / "Hosted", "graph"],
            # It starts the job ten times, perhaps on a shared GPU.
            timeout=180,
            cwd=self.work,
            env=environment({"SLURM_PACE": 60 if ON_GPU else 20}),
        )
        self.assertEqual(run.status, 0, run.out + run.err)
        self.assertIn("image", run.out)
