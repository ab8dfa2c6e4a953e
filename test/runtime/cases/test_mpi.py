"""Ranks that save, stop and resume as one job, under a real mpirun."""

import os
import random
import re
import shutil
import signal
import subprocess
import unittest

from files_harness import tree
from harness import (
    BRIEF_SYNC,
    FAILED,
    HERE,
    ON_GPU,
    REFUSED,
    STOPPED,
    needs,
    stand_in_only,
)
from mpi_harness import LAUNCHER, MarksTest, RanksTest
from processes import environment, suspend

NETWORK_DISK = HERE / "libnetwork-disk.so"


class Stops(RanksTest):
    def test_a_signal_to_any_rank(self):
        for rank, point in ((3, 20), (1, 50)):
            self.stopped("halo", STOP_RANK=rank, STOP_AT=point)
            found = self.ask("inspect")["ranks"]
            self.assertEqual(found[rank]["launches"], point)
        self.assert_resumes("halo")

    def test_ranks_that_wait_in_a_receive(self):
        job = self.start_in_launch("blocked")
        os.kill(self.pids()[2], signal.SIGTERM)
        self.assertEqual(job.finish().status, STOPPED, job.log)
        (kernel,) = self.ask("inspect")["ranks"][0]["kernels"]
        self.assertTrue(0 < kernel["blocks_done"] < kernel["blocks"])
        self.assert_resumes("blocked")

    @stand_in_only
    @unittest.skipIf(LAUNCHER != "mpirun", "this is Open MPI's behaviour")
    def test_signals_to_mpirun_with_a_slow_disk(self):
        slow = {"STAND_IN_WRITER_DELAY": 1500, "CUINT_SIGNALS": "TERM,USR1"}
        for send, timeout, is_saved in (
            (signal.SIGTERM, 1, False),
            (signal.SIGUSR1, 1, True),
            (signal.SIGTERM, 3, True),
        ):
            shutil.rmtree(self.folder, ignore_errors=True)
            job = self.start(
                "noisy 100000",
                OMPI_MCA_odls_base_sigkill_timeout=timeout,
                **slow,
            )
            self.wait_for_all_ranks(job, "supervising")
            job.child.send_signal(send)
            run = job.finish()
            self.cuint("inspect", status=0 if is_saved else 1)
            if send == signal.SIGUSR1:
                self.assertEqual(run.status, STOPPED, run.err)

    def test_the_programs_own_request(self):
        self.stopped("halo", ASK_AT=30)
        self.assert_resumes("halo", ASK_AT=30)

    def test_a_request_that_is_dropped_just_as_its_thread_begins_to_wait(self):
        source = r"""
            #include <pthread.h>
            #include <stdlib.h>
            #include <sys/syscall.h>
            #include <time.h>
            #include <unistd.h>
            /* After the request, the main thread dawdles once within a lock:
               as it takes a second, or lets go of the first to wait. */
            static __thread int held, has_dawdled;
            static void dawdle(void) {
              if (held && gettid() == getpid() && getenv("HAS_ASKED") &&
                  !has_dawdled++)
                syscall(SYS_nanosleep, &(struct timespec){0, 300000000}, 0);
            }
            #define REAL(name) ({ static __typeof__(name) *real; \
              real ? real : (real = dlsym(RTLD_NEXT, #name)); })
            int pthread_mutex_lock(pthread_mutex_t *mutex) {
              dawdle();
              held = 1;
              return REAL(pthread_mutex_lock)(mutex);
            }
            int pthread_mutex_unlock(pthread_mutex_t *mutex) {
              held = 0;
              return REAL(pthread_mutex_unlock)(mutex);
            }
            int pthread_cond_wait(pthread_cond_t *on, pthread_mutex_t *mutex) {
              dawdle();
              return REAL(pthread_cond_wait)(on, mutex);
            }"""
        slow = self.library("slow.so", source, "-D_GNU_SOURCE")
        for command in ("apart 0", "apart 1"):
            self.stopped(command, STOP_AT=10)
            # Rank 0 is still catching up when the last rank asks.
            self.assert_resumes(
                command,
                wrapper=["env", f"LD_PRELOAD={slow}"],
                ASK_AT=30,
                STOP_AT=5,
                STOP_DELAY=1000,
                STOP_SIGNAL=0,
                STOP_GOES_ON=1,
            )

    def test_steering(self):
        command = f"noisy {1500 if ON_GPU else 500}"
        job = self.start(command)
        self.wait_for_all_ranks(job, "supervising")
        for verb, state in (("pause", "paused"), ("park", "parked")):
            self.cuint(verb)
            found = self.ask("status")["processes"]
            self.assertEqual([p["state"] for p in found], [state] * 4)
            if verb == "pause":
                self.assertIn("saved all 4", self.cuint("snapshot"))
        self.cuint("continue")
        self.cuint("park")
        self.cuint("stop")
        self.assertEqual(self.ask("status", status=1)["state"], "dead")
        self.assertEqual(job.finish().status, STOPPED, job.log)
        self.assertEqual(self.complete(command)[:2], (0, "0\n"))

    @stand_in_only
    def test_a_rank_that_stays_parked(self):
        taken = self.folder.with_name("taken")
        taken.touch()
        script = """[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 2 ] &&
            export STAND_IN_TAKEN="$0"; exec "$@" """
        wrapper = ["sh", "-c", script, taken]
        job = self.start("noisy 100000", wrapper=wrapper)
        self.wait_for_all_ranks(job, "supervising")
        self.cuint("park")
        self.assertIn("rank 2: ", self.cuint("continue", status=1))
        self.assertEqual(self.ask("status")["state"], "parked")
        for _ in range(2):
            self.assertIn("is parked", self.cuint("snapshot", status=1))
        taken.unlink()
        self.cuint("continue")
        self.assertIn("saved all 4", self.cuint("snapshot"))
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED, job.log)

    @stand_in_only
    def test_ranks_that_are_loading_a_library(self):
        """The loader is locked while a constructor runs."""
        stuck = """__attribute__((constructor)) void load() {
            for (write(2, "loading\\n", 8);;) pause();
        }"""
        job = self.start(
            "reloaded",
            LIBRARY=self.library("libnear.so", "int number;"),
            REPLACEMENT=self.library("other.so", stuck),
        )
        job.wait_for_line("loading")
        self.assertIn("saved all 4", self.cuint("snapshot"))
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED, job.log)

    def test_a_rank_that_is_suspended(self):
        job = self.start("noisy 100000")
        self.wait_for_all_ranks(job, "supervising")
        self.cuint("pause")
        suspended = self.pids()[2]
        suspend(suspended)
        try:
            found = self.ask("status", status=2)
            self.assertRegex(self.cuint("stop", status=2), "rank-2.* answer")
        finally:
            os.kill(suspended, signal.SIGCONT)
        self.assertEqual(found["state"], "unresponsive")
        self.assertEqual(found["program"], "Ranks")
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED, job.log)

    @stand_in_only
    def test_a_rank_that_cannot_save(self):
        self.stopped("halo", STOP_AT=20)
        before = self.ask("inspect")["generation"]
        # MPI's own files are made before this takes effect.
        job = self.start("halo", STOP_AT=90, STOP_DELAY=700, CUINT_INTERVAL=1)
        self.wait_for_all_ranks(job, "resumed")
        limit = ["prlimit", "--fsize=1", f"--pid={self.pids()[2]}"]
        subprocess.run(limit, check=True)
        run = job.finish()
        self.assertEqual(run.status, FAILED, run.err)
        self.assertRegex(run.err, "could not save: on rank 2")
        self.assertEqual(self.ask("inspect")["generation"], before)
        self.assert_resumes("halo")


class Kills(RanksTest):
    def test_work_that_cannot_be_repeated(self):
        command = f"noisy {2500 if ON_GPU else 1200}"
        self.assert_survives_kills(command, 3 if ON_GPU else 6, "1ms")
        run = self.complete(command)
        self.assertEqual(run[:2], (0, "0\n"), run.err)

    @needs("heat")
    def test_the_example(self):
        self.program = "heat"
        self.assert_survives_kills("", 3, "0.2")
        self.assert_resumes("")


class Choices(RanksTest):
    def test_a_rank_without_a_gpu_repeats_its_seeds_and_choices(self):
        for trait in ("ANY_SOURCE", "WAIT_ANY"):
            self.stopped("farm 150", STOP_AT=40, **{trait: 1})
            # One worker can do all new tasks while another still starts its
            # GPU, and nothing is saved until that one has caught up.
            later = {"STOP_AT": 90, "STOP_DELAY": 8000 if ON_GPU else 200}
            self.stopped("farm 150", **later | {trait: 1})
            # A worker whose GPU is slow to start may have had no task yet.
            run = self.complete("farm 150", **{trait: 1})
            self.assertIn("resuming", run.err)
            self.assert_plain(run, "farm 150")
            self.assertNotIn("warning", run.err)

    def test_a_choice_that_is_not_journaled(self):
        run = self.complete("farm 9", RACE=1)
        self.assertRegex(run.err, "warning: .*not journaled with MPI_Irecv")
        self.assert_plain(run, "farm 9")

    @stand_in_only
    def test_a_message_that_no_longer_comes(self):
        self.stopped("farm 150", STOP_AT=90)
        run = self.complete("farm 60")
        self.assertEqual(run.status, REFUSED, run.err)


def finder(name, kind="static const"):
    """The source of a library that looks a name up."""
    body = f'{kind} char name[] = "{name}"; return dlsym(0, name);'
    return f"void *find(void) {{ {body} }}"


class NotReplayable(RanksTest):
    ranks = 2

    def stop_in_launch(self, command, **settings):
        job = self.start_in_launch(command, **settings)
        for _ in range(self.ranks - 1 if command == "direct" else 0):
            self.wait_for_launch(job)
        self.cuint("snapshot")
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED, job.log)
        return [rank["resumes"] for rank in self.ask("inspect")["ranks"]]

    @stand_in_only
    def test_device_memory_is_handed_to_mpi(self):
        self.assertEqual(self.stop_in_launch("direct"), ["redo"] * 2)
        run = self.assert_resumes("direct")
        self.assertRegex(run.err, "cannot skip .*hands device memory to MPI")
        self.assertIn("cuint_mark", run.err)

    @stand_in_only
    def test_and_could_be_written_at_any_time(self):
        run = self.complete("direct", NONBLOCKING=1, CUINT_INTERVAL=0.01)
        self.assertRegex(run.err, "unprotected: MPI has been given memory")
        self.assertNotRegex(run.err, r"saved .* of \d{3,} blocks")
        self.assert_plain(run, "direct")

    def cuda_aware_component(self):
        source = 'const char name[] = "libcuda.so";'
        return self.library("libmca_common_cuda.so", source)

    @stand_in_only
    def test_components_that_mpi_loads_for_a_file(self):
        wrapper = ["env", f"LD_PRELOAD={self.cuda_aware_component()}"]
        for component in ("ompio", "romio321"):
            run = self.complete(
                "file",
                wrapper=wrapper,
                FILE=self.folder.with_name("ranks"),
                OMPI_MCA_io=component,
            )
            self.assertEqual(run.status, 0, run.err)
            self.assertNotIn("warning", run.err)

    @stand_in_only
    def test_other_ways_to_a_cuda_aware_mpi(self):
        aware = self.cuda_aware_component()

        def assert_blamed(culprit, command, preload, trait="NONE"):
            wrapper = ["env", f"LD_PRELOAD={aware}:{preload}", f"{trait}=1"]
            run = self.complete(command, wrapper=wrapper)
            self.assertEqual(run.status, 0, run.err)
            if culprit:
                self.assertRegex(run.err, f"cannot skip .*{culprit}")
            else:
                self.assertNotIn("cannot skip", run.err)

        for source, calls_mpi in (
            ('const char text[] = "MPI_Send";', False),
            ("int MPI_Send(); int x_MPI_Send() { return MPI_Send(); }", True),
            (finder("MPI_Send"), True),
            (finder("MPI_Send", kind=""), True),
            ('char n[] = "MPI_Send"; void *f() { return dlsym(0, n); }', True),
            (finder("PMPI_%s"), True),
            (finder("libmpi.so.40"), True),
            (finder("OMPI_COMM_WORLD_RANK"), False),
        ):
            with self.subTest(source):
                culprit = calls_mpi and "libmpi_x.so may call MPI directly"
                preload = self.library("libmpi_x.so", source)
                assert_blamed(culprit, "halo", preload)
        assert_blamed("memory to MPI", "direct", "", "BY_TYPE")
        assert_blamed("the program may call MPI", "direct", "", "BY_NAME")

    @stand_in_only
    def test_a_caller_takes_the_place_of_a_harmless_library(self):
        def without_id(file, name):
            return self.library(file, finder(name), "-Wl,--build-id=none")

        aware = self.cuda_aware_component()
        for name, calls_mpi in (("MPI_Send", True), ("MIP_Sort", False)):
            run = self.complete(
                "reloaded",
                wrapper=["env", f"LD_PRELOAD={aware}"],
                LIBRARY=without_id("libnear.so", "MIP_Send"),
                REPLACEMENT=without_id("other.so", name),
            )
            self.assertEqual(run.status, 0, run.err)
            blamed = "libnear.so may call MPI directly" in run.err
            self.assertEqual(blamed, calls_mpi, run.err)

    @stand_in_only
    def test_mpi_is_known_by_its_symbols_and_told_not_to_share_memory(self):
        source = r"""
            #include <stdio.h>
            #include <stdlib.h>
            const char cuda[] = "libcuda.so.1";
            int PMPI_Init() { abort(); }
            __attribute__((destructor)) static void tell() {
              fprintf(stderr, "ipc=%s\n",
                      getenv("OMPI_MCA_btl_smcuda_use_cuda_ipc"));
            }"""
        wrapper = ["env", f"LD_PRELOAD={self.library('libvendor.so', source)}"]
        run = self.stopped("halo", wrapper=wrapper, STOP_AT=20)
        self.assertNotIn("warning", run.err)
        run = self.assert_resumes("halo", wrapper=wrapper)
        self.assertIn("ipc=0", run.err)

    def test_one_rank_has_work_to_keep(self):
        self.not_replayable = 1
        self.assertEqual(self.stop_in_launch("blocked"), ["redo", "start"])
        self.assert_resumes("blocked", 1)


class Directory(RanksTest):
    ranks = 2

    def assert_refused(self, command, reason, **settings):
        before = {k: v for k, v in self.files().items() if v}
        run = self.complete(command, **settings)
        self.assertEqual(run[:2], (REFUSED, ""), run.err)
        self.assertRegex(run.err, "error: refusing .*" + reason)
        self.assertEqual({k: v for k, v in self.files().items() if v}, before)

    def test_another_number_of_ranks_or_other_inputs(self):
        self.stopped("halo", STOP_AT=20)
        self.assert_refused("halo", "of 2 ranks, and this job has 3", ranks=3)
        self.assert_refused("halo", "of 2 MPI ranks", ranks=1)
        self.assert_refused("halo 2", "other arguments")
        self.assert_resumes("halo")
        self.assertEqual(self.complete("halo", ranks=1, STOP_AT=9)[0], STOPPED)
        self.assert_refused("halo", "of one process, and this job has 2")
        self.assert_plain(self.complete("halo", CUINT_RESUME="never"), "halo")
        self.assertEqual(self.files(), {})

    def test_all_go_back_if_one_is_damaged(self):
        for point in (20, 50):
            self.stopped("halo", STOP_AT=point)
        self.damage(max(self.folder.glob("rank-1/*.data")))
        self.assertIn("on rank 1", self.cuint("verify", status=1))
        run = self.stopped("halo", STOP_AT=70)
        self.assertRegex(run.err, "warning: .* damaged on rank 1.*; using")
        self.assertRegex(run.err, "rank 0: resuming .*after 20 launches")
        shutil.rmtree(self.folder / "rank-1")
        self.assert_refused("halo", "damaged on rank 1")

    def test_it_is_kept_until_every_rank_has_ended_well(self):
        self.stopped("halo", STOP_AT=20)
        self.assertEqual(self.complete("help").status, 0)
        for trait in ("FAIL_LATE", "NO_FINALIZE"):
            self.assertEqual(self.complete("halo", **{trait: 1}).status, 7)
        self.assert_resumes("halo", CUINT_RESUME="must", LATE_FINALIZE=1)
        run = self.complete("halo", CUINT_RESUME="must")
        self.assertEqual(run.status, REFUSED, run.err)

    def test_rank_0_fails_once_to_open_it(self):
        source = r"""
            #include <errno.h>
            #include <stdlib.h>
            #include <string.h>
            #include <sys/stat.h>
            /* Fails from the end of the roll call until the first mkdir. */
            static int is_down;
            static int fails(const char *path) {
              return is_down && !strcmp(path, getenv("CUINT_DIR"));
            }
            int PMPI_Comm_dup(void *from, void *to) {
              const char *rank = getenv("OMPI_COMM_WORLD_RANK");
              is_down = !strcmp(rank ? rank : getenv("PMI_RANK"), "0");
              int (*real)(void *, void *) = dlsym(RTLD_NEXT, "PMPI_Comm_dup");
              return real(from, to);
            }
            int stat(const char *path, struct stat *out) {
              int (*real)(const char *, void *) = dlsym(RTLD_NEXT, "stat");
              return fails(path) ? (errno = EIO, -1) : real(path, out);
            }
            int mkdir(const char *path, mode_t mode) {
              int (*real)(const char *, mode_t) = dlsym(RTLD_NEXT, "mkdir");
              if (!fails(path))
                return real(path, mode);
              is_down = 0;
              return errno = EIO, -1;
            }"""
        fault = self.library("fault.so", source, "-D_GNU_SOURCE")
        wrapper = ["env", f"LD_PRELOAD={fault}"]
        run = self.complete(
            "halo", wrapper=wrapper, STOP_AT=30, CUINT_RESUME="never"
        )
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertRegex(run.err, "CUINT_DIR is not usable: .*Input/output")
        self.assertNotIn("saved all", run.err)

    def test_a_second_job(self):
        job = self.start("noisy 100000")
        self.wait_for_all_ranks(job, "supervising")
        self.cuint("pause")
        run = self.complete("halo")
        self.assertEqual(run.status, REFUSED)
        self.assertIn("another job is using", run.err)
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED)

    def test_ranks_with_directories_of_their_own_are_separate_jobs(self):
        own = 'CUINT_DIR=$CUINT_DIR/$OMPI_COMM_WORLD_RANK$PMI_RANK exec "$@"'
        wrapper = ["sh", "-c", own, "sh"]
        run = self.complete("halo", wrapper=wrapper, STOP_AT=20)
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertTrue(list(self.folder.glob("0/*.manifest")))
        self.assertFalse(list(self.folder.glob("*/rank-*")))
        run = self.complete("halo", wrapper=wrapper, CUINT_MPI=0)
        self.assertIn("cuint: resuming", run.err)
        self.assert_plain(run, "halo")

    @stand_in_only
    def test_locks_that_other_nodes_do_not_see(self):
        self.ranks = 2
        wrapper = ["env", f"LD_PRELOAD={NETWORK_DISK}"]
        for locks in ("local", "none"):
            run = self.complete("halo", wrapper=wrapper, STAND_IN_LOCKS=locks)
            self.assertEqual(run.err.count("locks all nodes see"), 2, run.err)
            self.assert_plain(run, "halo")
            self.assertEqual(self.files(), {})

    @stand_in_only
    def test_a_disk_that_remembers_missing_names(self):
        self.ranks = 2
        job = self.start("noisy 100000", CUINT_INTERVAL=0.05)
        job.wait_for("saved")
        options = {"env": environment({"LD_PRELOAD": NETWORK_DISK})}
        self.assertNotIn("unresponsive", self.cuint("status", **options))
        self.cuint("stop", **options)
        self.assertEqual(job.finish().status, STOPPED)

    def test_a_rank_lacks_the_directory(self):
        script = (
            '[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" != 1 ] || unset CUINT_DIR; '
            'exec "$@"'
        )
        for self.ranks, text in ((2, "by itself"), (3, "only some of its")):
            run = self.complete("collective", wrapper=["sh", "-c", script, ""])
            self.assertIn(text, run.err)
            self.assert_plain(run, "collective")
            self.assertEqual(self.files(), {})

    def test_the_gpu_is_used_before_mpi_init(self):
        run = self.complete("halo", GPU_FIRST=1, CUINT_INTERVAL=0.01)
        self.assertEqual(run.err.count("runs unprotected from here on"), 2)
        self.assertNotIn("saved", run.err)
        self.assert_plain(run, "halo")

    def test_without_a_directory(self):
        run = self.complete("halo", CUINT_DIR=None)
        self.assert_plain(run, "halo")
        self.assertEqual(run.err, "")


class Marks(MarksTest):
    def assert_jumps(self, **traits):
        for trip in (15, 55):
            run = self.stop_at(trip, STOP_RANK=self.ranks - 1, **traits)
            self.assertEqual(run.status, STOPPED, run.err)
        last = self.assert_ends_as_plain(**traits)
        jumps = self.jumps(last)
        self.assertEqual(jumps, jumps[:1] * self.ranks, last.err)
        self.assertGreater(jumps[0], 55)
        return run, last

    def test_all_jump_to_one_trip(self):
        for run in self.assert_jumps():
            self.assertNotIn("warning", run.err)

    def test_a_single_rank(self):
        self.ranks = 1
        self.assert_jumps()

    def test_ranks_that_reopen_standard_output(self):
        for run in self.assert_jumps(REOPENS=1):
            self.assertNotIn("warning", run.err)

    def test_kills(self):
        dice = random.Random(3)
        traits = {"STEPS": 150}
        reached = []
        for _ in range(6):
            job = self.start(
                "marked", CUINT_INTERVAL="10ms", NAP=3, **BRIEF_SYNC, **traits
            )
            run = self.kill_after_save(job, dice, 0.08)
            reached += self.jumps(run)[:1]
        reached += self.jumps(self.assert_ends_as_plain(**traits))[:1]
        self.assertEqual(len(set(reached)), 6, reached)

    def test_a_mark_with_a_message_in_flight_is_passed_over(self):
        self.assert_jumps(LATE=2)
        self.work = self.lay_out("work")
        run = self.complete("marked", LATE=1, NAP=3, CUINT_INTERVAL="10ms")
        self.assertIn("passed over for now: a message is in flight", run.err)
        # No message crosses the first mark of a round.
        saved = set(re.findall(r"saved the job at mark (\d+)", run.err))
        self.assertLessEqual(saved, {"1", "51"})

    def test_state_that_is_not_named(self):
        # The sum changes at once, the pointers on every other trip, and the
        # outer counter half way.
        kill = {"STOP_SIGNAL": int(signal.SIGKILL), "CUINT_INTERVAL": "10ms"}
        for name in ("sum", "edges", "round"):
            self.work = self.lay_out("work")
            run = self.stop_at(95, MISTAKE=name, **kill, **BRIEF_SYNC)
            if name != "edges":
                self.assertIn(f"changes '{name.title()}'", run.err)
            self.assert_ends_as_plain(MISTAKE=name)

    def test_an_edited_parameter_file_is_refused(self):
        self.stop_at(15)
        before = tree(self.work)
        (self.work / "parameters").write_text("8\n")
        run = self.complete("marked")
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertIn("parameters", run.err)
        (self.work / "parameters").write_text("7\n")
        self.assertEqual(tree(self.work), before)
        self.assertTrue(self.jumps(self.assert_ends_as_plain()))
