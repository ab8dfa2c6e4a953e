"""What a snapshot writes, and when: see Bulk.cu for the steps."""

import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import HERE, ON_GPU, STOPPED, JobTest
from harness import after_launches, needs, stand_in_only
from processes import wait_until

MIB = 1 << 20
SLOW_DISK = {"STAND_IN_WRITER_DELAY": 300}


def written(run):
    """The MiB of each save."""
    found = re.findall(r"saved .*: ([\d.]+) (MiB|bytes) in", run.err)
    return [round(float(n) / (MIB if u == "bytes" else 1)) for n, u in found]


class BulkTest(JobTest):
    program = "Bulk"

    def stop_at_point(self, command, point=0, **settings):
        run = self.complete(command, STOP_AT=point, **settings)
        self.assertEqual(run.status, STOPPED, run.err)
        return run

    def assert_resume(self, command, **settings):
        options = {"stdin": subprocess.DEVNULL}
        run = self.complete(
            command, options=options, CUINT_RESUME="must", **settings
        )
        self.assertIn("resuming", run.err)
        self.assert_plain(run, command)
        self.assertEqual(self.files(), {})
        return run

    def assert_writes(self, command, sizes, **settings):
        run = self.stop_at_point(command, **settings)
        self.assertEqual(written(run), sizes, run.err)
        return self.assert_resume(command, **settings)

    def data(self):
        return sorted(self.folder.glob("*.data"))


class Changes(BulkTest):
    def test_only_changed_chunks_are_written(self):
        self.assert_writes(
            "new=24 stir=20 snapshot at=3 stir=2 snapshot at=9 skip=8 stir=1 "
            "point",
            [20, 2, 2],
        )

    def test_least_changes_are_seen(self):
        nudges = " ".join(f"at={kind} nudge={kind}" for kind in range(9))
        self.assert_writes(f"new=12 stir=12 snapshot {nudges} point", [12, 9])

    def test_equal_chunks_are_written_once(self):
        self.assert_writes(
            "new=8 same=2 at=2 same=2 snapshot at=6 same=2 point", [2, 0]
        )

    def test_equal_values_at_other_offsets_are_other_chunks(self):
        self.assert_writes("new=4 same=1 at=2 skip=2 same=1 point", [3])

    def test_resumed_job_writes_only_its_changes(self):
        command = "new=8 stir=8 point=1 stir=1 point=2 stir=2 point"
        for point, size in ((1, 8), (2, 1)):
            run = self.stop_at_point(command, point)
            self.assertEqual(written(run), [size])
        self.assert_writes(command, [2])

    def test_many_small_allocations(self):
        count = 40000 if ON_GPU else 3000
        command = f"small={count} nudge=0 new=1 stir=1 small=900 snapshot "
        command += "small=50 point"
        self.stop_at_point(command)
        self.assert_resume(command)

    @stand_in_only
    def test_launch_of_a_program_that_is_not_replayable(self):
        command = "new=20 slow=20"
        run = self.complete(
            command,
            NOT_REPLAYABLE=1,
            CUINT_INTERVAL=0.03,
            CUINT_KEEP=1,
            CUINT_LATENCY=0,
        )
        self.assertGreater(len(written(run)), 1, run.err)
        self.assertLess(max(written(run)), 10)
        self.assert_resume(command, NOT_REPLAYABLE=1)

    def test_address_in_a_large_array_is_found(self):
        run = self.complete("new=8 stir=8 at=5 skip=77 store=1 snapshot")
        self.assertRegex(run.err, "holds addresses.*setarch")
        self.assertEqual(written(run), [])


class NoLoans(BulkTest):
    def test_limit_on_spare_memory(self):
        command = "new=40 stir=40 snapshot stir=9 download=20 point"
        for limit, staged in (("0", 2), ("10M", 10)):
            run = self.stop_at_point(command, CUINT_SPARE_LIMIT=limit)
            self.assertIn(f"spare memory for {staged} of 40", run.err)
            self.assertEqual(written(run), [40, 9])
            self.assert_resume(command, CUINT_SPARE_LIMIT=limit)


class Marked(BulkTest):
    program = "Bulk.marked"
    command = "new=4 stir=4 loop=6 at=1 stir=1 snapshot point"

    def test_only_changed_chunks_are_written(self):
        for traits in ({}, {"MANAGED": 1}):
            run = self.stop_at_point(
                self.command, 3, STOP_GOES_ON=1, **traits
            )
            self.assertEqual(written(run)[:3], [4, 1, 1], run.err)
            self.assert_resume(self.command, **traits)

    def test_upload_is_not_left_to_a_rerun_that_jumps(self):
        command = "new=20 loop=3 stir=1 upload=20 point"
        run = self.stop_at_point(command, 1)
        self.assertEqual(written(run), [20])
        self.assert_resume(command)

    @stand_in_only
    def test_memory_is_given_back_if_allocations_are_unseen(self):
        command = "new=8 stir=8 loop=2 stir=1 snapshot free"
        routes = (("MANAGED", False), ("NOT_REPLAYABLE", True))
        for route, gives_back in routes:
            traits = {route: 1} | SLOW_DISK
            run = self.complete(command, **traits)
            self.assertEqual("giving spare" in run.err, gives_back, run.err)


class Uploads(BulkTest):
    late = "new=1 stir=1 new=24 skip=8 upload=20"

    def test_upload_after_a_launch_is_left_to_the_rerun(self):
        # Its two ends share their chunks with other bytes.
        self.assert_writes(f"{self.late} at=4 stir=1 point", [1 + 2 + 1])

    def test_it_stays_so_over_two_resumes(self):
        command = f"{self.late} point=1 at=4 stir=1 point"
        self.stop_at_point(command, 1)
        self.assert_writes(command, [1])

    def test_later_upload_over_an_earlier_one(self):
        self.assert_writes(
            "new=40 upload=40 stir=1 at=2 upload=20 at=12 skip=8 upload=17 "
            "at=30 upload=2 point",
            [1 + 2 + 2],
        )

    def test_other_contents_are_refused_even_under_force(self):
        command = f"{self.late} point"
        self.stop_at_point(command)
        self.assert_refused(command, "other contents", INPUT=1)
        self.assert_refused(
            command, "large array", INPUT=1, CUINT_RESUME="force"
        )

    def test_large_block_of_the_heap_starts_as_zeros(self):
        run = self.complete("reuse-heap=80")
        self.assertEqual(run.out.split()[:2], [str(80 * MIB)] * 2)

    def test_pointer_in_a_large_upload_is_found(self):
        run = self.complete("new=9 upload-pointer=9 store")
        self.assertIn("uploaded pointer to pinned", run.err)


class Downloads(BulkTest):
    both = "new=40 stir=40 download=17 stir=20 download=1 download=20 stir=3"

    def test_large_ones_reach_the_journal_for_a_save(self):
        self.stop_at_point(f"{self.both} point download=20")
        self.assert_resume(f"{self.both} point download=20")

    def test_they_are_not_written_before(self):
        process = self.start(f"{self.both} wait")
        process.wait_for_line("waiting")
        self.assertEqual(list(self.folder.glob("*.journal")), [])
        process.child.stdin.close()
        self.assert_plain(process.finish(), f"{self.both} wait")

    @stand_in_only
    def test_none_is_held_while_another_stream_may_write_it(self):
        process = self.start("new=17 new=300 download-beside-work=17 wait")
        process.wait_for_line("waiting")
        self.assertTrue(list(self.folder.glob("*.journal")))
        process.child.stdin.close()
        self.assertEqual(process.finish().status, 0)

    def test_they_count_towards_the_limit(self):
        command = "new=20 stir=20 download=17 download=17 exit"
        for limit in ("8M", "30M"):
            run = self.complete(command, CUINT_JOURNAL_LIMIT=limit)
            self.assertIn("fills its journal", run.err)
            self.assert_plain(run, command)

    def test_they_outlast_a_reset(self):
        command = f"{self.both} reset new=1 stir=1 point"
        self.stop_at_point(command)
        self.assert_resume(command)


@stand_in_only
class SpareMemory(BulkTest):
    def test_job_goes_on_while_the_snapshot_is_written(self):
        command = "new=8 stir=8 snapshot stir=8 download=1 say wait"
        process = self.start(command, **SLOW_DISK)
        process.wait_for("written", after_launches(1))
        process.child.kill()
        log = process.finish().err
        self.assertRegex(log, "(?s)here.*saved the job after 1 launch")
        self.assert_resume(command)

    def test_too_little_of_it(self):
        command = "new=40 stir=40 snapshot stir=40 download=1 point"
        for capacity, staged in ((40, "2"), (60, "1\\d")):
            traits = {"STAND_IN_CAPACITY": capacity * MIB + 4 * MIB}
            process = self.start(command, STOP_AT=0, STOP_DELAY=9000, **traits)
            process.wait_for("written", after_launches(1))
            process.child.kill()
            self.assertRegex(process.finish().err, f"for {staged}.* of 40")
            self.assert_resume(command, **traits)

    def test_it_is_given_back(self):
        traits = {"STAND_IN_CAPACITY": 100 * MIB} | SLOW_DISK
        for holder in ("snapshot", "download=30"):
            command = f"new=30 stir=30 free {holder} free new=60 stir=1 point"
            run = self.stop_at_point(command, **traits)
            before, during = map(int, re.findall(r"(\d+) MiB are", run.err))
            self.assertAlmostEqual(before, during, delta=1)
            self.assertIn("giving spare", run.err)
            self.assertNotIn("warning", run.err)
            self.assert_resume(command, **traits)

    def test_preloaded_checkpoint_gives_way(self):
        command = "new=90 stir=1 reset new=20 stir=20 point"
        self.stop_at_point(command)
        run = self.assert_resume(command, STAND_IN_CAPACITY=100 * MIB)
        self.assertIn("giving spare", run.err)


@stand_in_only
class SlowDisk(BulkTest):
    def test_snapshots_do_not_pile_up(self):
        command = "new=4 " + "stir=4 nap=20 " * 50
        began = time.monotonic()
        run = self.complete(command, CUINT_INTERVAL="1ms", **SLOW_DISK)
        most = (time.monotonic() - began) / 0.3
        self.assertTrue(1 <= len(written(run)) <= most, run.err)
        self.assert_plain(run, command)

    def test_stop_saves_what_has_changed_since(self):
        self.assert_writes(
            "new=8 stir=8 snapshot stir=1 point", [8, 1], **SLOW_DISK
        )

    def test_failing_program_keeps_the_snapshot(self):
        run = self.complete("new=8 stir=8 snapshot exit=3", **SLOW_DISK)
        self.assertEqual((run.status, written(run)), (3, [8]), run.err)

    def test_finished_program_waits_only_for_its_first_snapshot(self):
        command = "new=80 stir=80 snapshot stir=80 snapshot exit"
        run = self.complete(command, **SLOW_DISK)
        self.assertEqual((run.status, written(run)), (0, [80]), run.err)
        self.assertNotIn("warning", run.err)
        self.assertEqual(self.files(), {})

    def test_snapshot_is_kept_if_the_output_fails(self):
        command = "new=80 stir=80 snapshot download=1 exit"
        with open("/dev/full", "w") as full:
            run = self.complete(command, options={"stdout": full}, **SLOW_DISK)
        self.assertIn("so the checkpoint is kept", run.err)

    def test_stop_does_not_count_on_a_write_that_fails(self):
        command = "new=8 stir=8 snapshot wait"
        process = self.start(command, **SLOW_DISK)
        process.wait_for_line("waiting")
        wait_until(self.data, "the write to begin")
        shutil.rmtree(self.folder)
        process.child.send_signal(signal.SIGTERM)
        run = process.finish()
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertIn("warning: no checkpoint was saved", run.err)
        self.assert_resume(command)

    def test_threads_under_the_sanitizer(self):
        self.program = "Bulk.thread"
        command = (
            "new=20 stir=20 snapshot download=17 stir=2 upload=17 snapshot "
            "new=1 stir=1 snapshot point"
        )
        self.assertNotIn("Sanitizer", self.stop_at_point(command).err)
        self.assertNotIn("Sanitizer", self.assert_resume(command).err)


class SharedFiles(BulkTest):
    command = "new=20 stir=20 snapshot stir=1 snapshot stir=1 point"

    def damage(self, path):
        with open(path, "r+b") as file:
            file.seek(-5, 2)
            file.write(b"wrong")

    def test_damage_to_the_newest_costs_one_generation(self):
        self.stop_at_point(self.command)
        self.damage(self.data()[-1])
        run = self.assert_resume(self.command)
        self.assertRegex(run.err, "(?s)is damaged.*skipped 2 launches")

    def test_damage_to_what_both_share_is_refused(self):
        self.stop_at_point(self.command)
        self.damage(self.data()[0])
        self.assert_refused(self.command, "damaged")

    def test_file_that_is_gone_or_changed_is_written_again(self):
        command = "new=8 stir=8 snapshot wait stir=1 point"
        for harm in (Path.unlink, self.damage):
            process = self.start(command, STOP_AT=0)
            process.wait_for("written")
            time.sleep(0.05)  # File times are coarse.
            harm(self.data()[0])
            process.child.stdin.close()
            self.assertEqual(written(process.finish()), [8, 8])
            self.assert_resume(command)


class Profiling(BulkTest):
    @needs("libtracer.so")
    def test_work_shows_as_nvtx_ranges(self):
        command = "new=20 stir=20 snapshot stir=1 point"
        tracer = {"NVTX_INJECTION64_PATH": HERE / "libtracer.so"}
        log = self.stop_at_point(command, **tracer).err
        log += self.assert_resume(command, **tracer).err
        self.assertLessEqual(
            {"drain", "digest", "stage", "write", "verify", "restore"},
            set(re.findall(r"range .* cuint:(.*)", log)),
        )
