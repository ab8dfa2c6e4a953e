"""Loops with marks: a resume makes the set-up, and jumps."""

import random
import re
import time

from harness import (
    BAD_SETTING,
    BRIEF_SYNC,
    FAILED,
    STOPPED,
    UNPROTECTED,
    FallingBack,
    JobTest,
    plain,
    stand_in_only,
)


class MarksTest(JobTest):
    program = "Marks"
    # The program's own settings, which its plain build gets too.
    traits = {}

    def start(self, command, *args, **settings):
        return super().start(command, *args, **self.traits | settings)

    def assert_plain(self, run, command, **traits):
        wanted = plain("Marks", *command.split(), **self.traits | traits)
        self.assertTrue(wanted.out, wanted.err)
        self.assertEqual(run[:2], wanted[:2], run.err)

    def save(self, command, kernel="tally", **settings):
        """Here a short launch can have many blocks too."""
        return super().save(command, kernel=kernel, **settings)

    def stop_at(self, command, trip, status=STOPPED, **settings):
        run = self.complete(command, STOP_AT=trip, STOP_GOES_ON=1, **settings)
        self.assertEqual(run.status, status, run.err)
        return run

    def jumped_to(self, run):
        found = re.search(r"jumped to trip (\d+)", run.err)
        self.assertTrue(found, run.err)
        return int(found[1])

    def assert_jumps(self, command, slack=0, prefix=(), **traits):
        self.stop_at(command, 24, prefix=prefix, **traits)
        run = self.stop_at(command, 75, prefix=prefix, **traits)
        self.assertIn(self.jumped_to(run), range(24 - slack, 26))
        run = self.complete(command, prefix=prefix, **traits)
        self.assertIn(self.jumped_to(run), range(75 - slack, 77))
        self.assert_plain(run, command, **traits)
        self.assertEqual(self.files(), {})

    def assert_passed_over(self, run, reason):
        """Without a reason, the later marks must have been used."""
        self.assertEqual(run.status, 0, run.err)
        saved = re.search(r"saved .*mark (?!1\b)", run.err)
        self.assertEqual(saved is None, bool(reason), run.err)
        if reason:
            self.assertRegex(run.err, f"passed over .*{reason}")

    def size(self):
        return sum(map(len, self.files().values()))


class Replayable(MarksTest):
    def test_jumps(self):
        self.assert_jumps("loop")

    @stand_in_only
    def test_cudas_own_memory_is_not_the_programs(self):
        for record in (0, 1):
            with self.subTest(record):
                self.assert_jumps(f"left-over {record}")

    def test_without_a_directory(self):
        run = self.complete("loop", CUINT_DIR=None)
        self.assert_plain(run, "loop")

    def test_other_set_up_is_refused(self):
        self.stop_at("loop 1", 50)
        self.assert_refused("loop 1", "other arguments", FIRST=1)
        self.assert_refused("loop 1", "state 'loop' has other", DRIVE=1)
        self.assert_refused("addresses 1", "")
        run = self.complete("loop 1", DRIVE=1, CUINT_RESUME="force")
        self.assert_plain(run, "loop 1")

    def test_so_is_another_variable_though_the_program_guards_its_output(self):
        self.stop_at("loop", 50)
        self.assert_refused("loop", "OFFSET has changed", OFFSET=1)

    @stand_in_only
    def test_other_initial_value_is_refused(self):
        self.stop_at("loop", 50)
        self.assert_refused("loop", "other", STAND_IN_Carried=5)

    def test_stream_ordered_allocations(self):
        self.assert_jumps("pool", slack=12, CUINT_LATENCY="10ms")

    def test_clocks_and_seeds(self):
        self.stop_at("seeded", 25)
        self.stop_at("seeded", 75)
        run = self.complete("seeded")
        self.assertRegex(run.err, "resuming .*mark 7[67]")
        self.assertEqual(run[:2], (0, "consistent\n"))

    def test_output_from_before_the_mark_is_printed_again(self):
        self.stop_at("loop", 50, PRINT=1)
        run = self.complete("loop", PRINT=1)
        self.assertGreaterEqual(self.jumped_to(run), 50)
        wanted = plain("Marks", "loop", PRINT=1, **self.traits)
        self.assertEqual(run.out, wanted.out)

    def test_long_launch_after_a_mark(self):
        first = self.save("long-trips", TRIPS=5)
        second = self.save("long-trips", TRIPS=5)
        self.assertGreater(second, first)
        run = self.complete("long-trips", TRIPS=5)
        self.assertEqual(self.jumped_to(run), 3)
        self.assertEqual(self.blocks(run, "resuming")[0], second)
        self.assert_plain(run, "long-trips", TRIPS=5)

    def test_kills(self):
        chance = random.Random(5)
        traits = {"NAP": 2, "TRIPS": 150} | BRIEF_SYNC
        for _ in range(6):
            process = self.start("loop", CUINT_INTERVAL="5ms", **traits)
            process.wait_for("written")
            time.sleep(chance.uniform(0, 0.01))
            process.child.kill()
            process.finish()
        run = self.complete("loop", **traits)
        self.assertGreater(self.jumped_to(run), 0)
        self.assert_plain(run, "loop", **traits)

    def test_several_launching_threads(self):
        self.assert_jumps("threads")

    def test_pointers_in_state_and_managed_memory(self):
        self.assert_jumps("addresses")

    def test_new_address_needs_setarch(self):
        run = self.stop_at("addresses", 50, FAILED, STRAY=1)
        self.assertRegex(run.err, "no new progress saved: .*setarch -R")
        self.assertFalse(list(self.folder.glob("*.manifest")))

    def test_static_local_ends_marks(self):
        run = self.complete("static-local", CUINT_INTERVAL="1ms")
        self.assertRegex(run.err, "marks are not used .*static local")
        self.assertNotIn("saved the job at", run.err)
        self.assert_plain(run, "static-local")
        run = self.complete("static-local", CUINT_STRICT=1)
        self.assertEqual(run[:2], (UNPROTECTED, ""))
        self.assert_jumps("static-local", ASSUME=1)

    def test_array_that_is_made_in_the_loop_ends_marks(self):
        run = self.complete("late-array")
        self.assertRegex(run.err, "marks are not used .*CUDA array")
        self.assert_plain(run, "late-array")

    def test_pinned_memory_is_restored(self):
        self.assert_jumps("halo")

    def test_other_input_in_pinned_memory_is_refused(self):
        self.stop_at("halo", 50)
        self.assert_refused("halo", "pinned memory has other", INPUT=1)

    def test_marks_follow_a_launch_of_the_first_trip(self):
        self.save("halo", LONG=1)
        self.assert_jumps("halo", LONG=1)

    def test_counter_that_is_not_named(self):
        first = self.complete("shadowed", STOP_AT=50)
        self.assertIn("no named state has changed", first.err)
        self.assert_plain(self.complete("shadowed"), "shadowed")

    def test_scratch_and_the_state_of_libraries_need_no_names(self):
        self.assert_jumps("carries 0")

    def test_state_that_is_not_named_is_not_jumped_over(self):
        for kind, name in enumerate(
            (
                "'Sum'",
                "'Global'",
                "'countCalls.*Calls'",
                "memory that 'History' leads to",
                "a local of a calling function",
                "'OfThread'",
            ),
            1,
        ):
            command = f"carries {kind}"
            run = self.complete(command, CUINT_INTERVAL="1ms", THREAD_LOCAL=1)
            self.assert_passed_over(run, f" changes {name}")
            self.assert_plain(run, command)

    def test_state_that_the_function_does_not_show(self):
        library = self.library(
            "libgenerator.so",
            """long Shared, *calloc(long, long);
            long *newGenerator() { return calloc(1, 8); }
            long draw(long *Own) { return ++*(Own ? Own : &Shared); }""",
        )
        settings = {"CUINT_INTERVAL": "1ms", "LD_PRELOAD": library}
        names = (
            "'Results' 'Halo' 'Text' 'Mapped' 'Best' pipe std::cin "
            "libgenerator 'Generator'"
        )
        for kind, name in enumerate(["", *names.split()]):
            with self.subTest(name), open("/bin/sh") as text:
                settings["options"] = {"stdin": text}
                run = self.complete(f"carries-unseen {kind}", **settings)
                self.assert_passed_over(run, name and f" changes .*{name}")

    def test_state_in_a_thread_a_pipe_or_a_plug_in(self):
        inner = self.library(
            "libinner.so", "long Count; long next() { return ++Count; }"
        )
        source = "long next(); long draw() { return next(); }"
        plug_in = self.library("plug-in.so", source, "-xnone", inner)
        settings = {"CUINT_INTERVAL": "1ms", "PLUG_IN": plug_in}
        reasons = ("", "another thread", "a pipe", "libinner", "loads or")
        for kind, reason in enumerate(reasons):
            with self.subTest(reason):
                run = self.complete(f"carries-elsewhere {kind}", **settings)
                self.assert_passed_over(run, reason)

    def run_with_plug_in(self, name, source, **traits):
        return self.complete(
            "carries-elsewhere 3",
            PLUG_IN=self.library(f"{name}-plug-in.so", source, "-fopenmp"),
            CUINT_INTERVAL="1ms",
            # Beside a worker that spins, marks are costly, and so rare.
            OMP_WAIT_POLICY="passive",
            **traits,
        )

    def test_state_in_threads_that_are_not_counted(self):
        body = """#include <threads.h>
            #include <pthread.h>
            long Thread;
            int idle() { for (;;) pause(); }
            long draw() { return 0; }
            __attribute__((constructor)) void start() { %s; }"""
        sources = {
            "constructor": body % "pthread_create(&Thread, 0, idle, 0)",
            "c11": body % "thrd_create(&Thread, idle, 0)",
            "key": """unsigned Key;
                __attribute__((constructor)) void make() {
                  pthread_key_create(&Key, 0); }
                long draw() {
                  #pragma omp parallel num_threads(2)
                  pthread_setspecific(Key, &Key);
                  return 0; }""",
            "openmp": """__thread long N;
                long draw() { long Sum = 0;
                  #pragma omp parallel num_threads(2) reduction(+:Sum)
                  if (omp_get_thread_num() == 1) Sum = ++N;
                  return Sum; }""",
        }
        for name, source in sources.items():
            with self.subTest(name):
                run = self.run_with_plug_in(name, source)
                self.assert_passed_over(run, "another thread")

    def test_thread_specific_values(self):
        body = """unsigned Key;
            long *pthread_getspecific(), *calloc(long, long);
            __attribute__((constructor)) void make() {
              pthread_key_create(&Key, 0);
              pthread_setspecific(Key, calloc(1, 8)); }
            long draw() { long *Value = pthread_getspecific(Key); %s; }"""
        trips = {
            "": "return *Value",
            "thread-specific value leads to": "return ++*Value",
            "changes a thread-specific value":
                "return pthread_setspecific(Key, Value + 1)",
        }
        for reason, trip in trips.items():
            with self.subTest(reason):
                run = self.run_with_plug_in("key", body % trip)
                self.assert_passed_over(run, reason)
                run = self.run_with_plug_in("key", body % trip, ASSUME=1)
                self.assert_passed_over(run, "")

    def test_idle_workers_count_only_beside_thread_local_variables(self):
        source = """long draw() { long Sum = 0;
            #pragma omp parallel num_threads(2) reduction(+:Sum)
            ++Sum;
            return Sum; }"""
        self.assert_passed_over(self.run_with_plug_in("workers", source), "")
        run = self.run_with_plug_in("workers", source, THREAD_LOCAL=1)
        self.assert_passed_over(run, "another thread")

    def test_state_of_a_plug_in(self):
        inner = self.library("inner.so", "long N; long draw() { return ++N; }")
        sources = {
            "thread-local": "__thread long N; long draw() { return ++N; }",
            # Its name begins like that of a library of MPI's.
            "libevents": "long N; long draw() { return ++N; }",
            "constructed": """long *N, *calloc(long, long);
                __attribute__((constructor)) void make() { N = calloc(1, 8); }
                long draw() { return ++*N; }""",
            "inner": f"""long (*Draw)();
                __attribute__((constructor)) void load() {{
                  Draw = dlsym(dlopen("{inner}", RTLD_NOW), "draw"); }}
                long draw() {{ return Draw(); }}""",
        }
        for name, source in sources.items():
            with self.subTest(name):
                run = self.run_with_plug_in(name, source)
                self.assert_passed_over(run, name)

    def test_heap_of_a_plug_in_that_is_loaded_anew(self):
        source = """long *N, *calloc(long, long);
            __attribute__((constructor)) void make() { N = calloc(1, 8); }
            long draw() { return ++*N; }"""
        run = self.run_with_plug_in("again", source, RELOADS=1)
        self.assert_passed_over(run, "memory that .*again")

    def test_a_pinned_part_of_the_heap_needs_no_name(self):
        self.assert_jumps("pins-heap 0")
        run = self.complete("pins-heap 1", CUINT_INTERVAL="1ms")
        self.assert_passed_over(run, "the loop changes memory")

    def test_heap_that_only_pinned_or_managed_memory_leads_to(self):
        for kind in range(3):
            with self.subTest(kind):
                command = f"points-from-saved {kind}"
                run = self.complete(command, CUINT_INTERVAL="1ms")
                self.assert_passed_over(run, "the loop changes memory")

    def test_a_new_block_that_only_managed_memory_leads_to(self):
        command = "points-from-saved 2"
        prefix = self.without_randomisation()
        run = self.stop_at(command, 50, FAILED, LATE=1, prefix=prefix)
        self.assertRegex(run.err, "managed or pinned memory holds a pointer")
        self.assertFalse(list(self.folder.glob("*.manifest")))

    def test_inputs_of_the_same_name(self):
        self.assert_jumps("same-names")

    def test_the_program_can_vouch_for_it(self):
        for promise in ("ASSUME", "EXCLUDE"):
            self.stop_at("carries 2", 50, **{promise: 1})
            run = self.complete("carries 2", **{promise: 1})
            self.assertGreaterEqual(self.jumped_to(run), 50)

    def test_own_stop_that_cannot_save_is_dropped(self):
        run = self.complete("own-stops", STRAY=1)
        self.assertIn("cuint_request_stop is ignored", run.err)
        self.assert_plain(run, "own-stops")

    def test_pointer_in_large_state(self):
        self.assert_jumps("cursor")

    def test_pointer_to_memory_that_is_not_named(self):
        still = self.without_randomisation()
        run = self.stop_at("cursor", 50, FAILED, STRAY=1, prefix=still)
        self.assertRegex(run.err, "'log' holds a pointer .* keep an index")
        self.assertFalse(list(self.folder.glob("*.manifest")))

    def test_loop_that_is_called_twice(self):
        first = self.complete("warm-up", STOP_AT=50)
        self.assertIn("has been called again", first.err)
        self.assert_plain(self.complete("warm-up"), "warm-up")

    def test_event_of_a_trip_that_is_jumped_over(self):
        self.assert_jumps("timed")

    def test_an_own_stop_leads_to_a_jump_where_images_are_allowed(self):
        self.way = None
        self.assertEqual(self.complete("own-stops").status, STOPPED)
        self.assertEqual(self.ask("inspect")["resumes"], "marks")

    def test_own_stops_do_not_repeat(self):
        for _ in range(3):
            run = self.complete("own-stops")
            if run.status != STOPPED:
                break
        self.assert_plain(run, "own-stops")
        self.assertGreater(self.jumped_to(run), 48)

    def test_exclusion_ends_with_its_allocation(self):
        self.assert_jumps("reused")
        run = self.complete("excluded", EXTRA=1000)
        self.assertEqual(run.status, BAD_SETTING)
        self.assertIn("more bytes than were allocated", run.err)

    def test_scratch_space_is_left_out(self):
        for when in (1, 2):
            self.stop_at("excluded", 50, WHEN=when)
            self.assertLess(self.size(), 100_000)
            run = self.complete("excluded", WHEN=when)
            self.assert_plain(run, "excluded")


class NotReplayable(Replayable):
    traits = {"MANAGED": 1}

    def test_stop_is_served_at_the_next_mark(self):
        run = self.stop_at("loop", 50, CUINT_STRICT=1)
        self.assertIn("saved the job at mark 52", run.err)
        self.assertNotIn("warning", run.err)

    def test_other_input_in_managed_memory_is_refused(self):
        self.stop_at("loop", 50)
        self.assert_refused("loop", "managed .* other contents", INPUT=1)

    def test_scratch_space_in_a_long_launch(self):
        self.save("long-trips", TRIPS=5, SCRATCH=1)
        run = self.complete("long-trips", TRIPS=5, SCRATCH=1)
        self.assertRegex(run.err, "resuming 'tally'.* from mark 4")
        self.assert_plain(run, "long-trips", TRIPS=5)

    def test_launch_that_differs_goes_on_from_the_mark(self):
        self.save("long-trips", TRIPS=5, NOISE=1)
        run = self.complete("long-trips", TRIPS=5, CUINT_STRICT=1)
        self.assertRegex(run.err, "cannot resume .*argument 2 differs")
        self.assertEqual(self.jumped_to(run), 3)
        self.assert_plain(run, "long-trips", TRIPS=5)

    def test_graph_that_changes_in_the_loop_ends_marks(self):
        self.assert_jumps("changes-graph 1000")
        run = self.complete("changes-graph 5")
        self.assertRegex(run.err, "marks are not used .*changes a graph")

    def test_strict_job_may_be_stopped_in_its_set_up(self):
        run = self.complete("timed", STOP_AT=1000, CUINT_STRICT=1)
        self.assertEqual(run.status, STOPPED, run.err)

    def test_long_tail_is_warned_of(self):
        run = self.complete("tail", TAIL=5600, CUINT_STRICT=1)
        self.assertEqual(run.status, 0)
        self.assertEqual(run.err.count("marks are not coming"), 1)

    def test_unnamed_allocation_is_not_jumped_over(self):
        run = self.complete("lazy", CUINT_INTERVAL="1ms")
        self.assertRegex(run.err, "passed over .* no named state points")
        self.assertNotIn("saved the job at", run.err)
        self.assert_plain(run, "lazy")

    def test_stop_without_a_mark_says_so(self):
        run = self.complete("loop", STOP_AT=50)
        self.assertEqual(run.status, STOPPED)
        self.assertRegex(run.err, "no mark .* came .* never finishes")


class AfterAnImageThatDoesNotFit(FallingBack, MarksTest):
    traits = {"MANAGED": 1}

    def test_pointers_to_managed_memory_that_has_moved(self):
        self.stop_at("addresses", 24)
        run = self.complete("addresses", CUINT_WAY="replay")
        self.assertIn(self.jumped_to(run), (24, 25))
        self.assert_plain(run, "addresses")

    def test_a_launch_that_follows_pointers_in_managed_memory(self):
        self.traits = {}
        self.assert_resumes("linked")


class Journal(MarksTest):
    def test_starts_again_at_each_mark(self):
        for traits, slack in (({"WAIT": 1}, 0), ({}, 12)):
            limit = {"CUINT_JOURNAL_LIMIT": "64M"}
            run = self.stop_at("downloads", 60, **limit, **traits)
            self.assertNotIn("journal", run.err)
            self.assertLess(self.size(), (slack + 2) * (4 << 20))
            run = self.complete("downloads", **traits)
            self.assertGreaterEqual(self.jumped_to(run), 60 - slack)
            self.assert_plain(run, "downloads", **traits)

    def test_heavy_downloads_do_without_it(self):
        traits = {"WAIT": 1, "TRIPS": 400}
        run = self.stop_at("downloads", 390, CUINT_STRICT=1, **traits)
        self.assertRegex(run.err, "fall at marks .* downloads so much")
        self.assertNotIn("warning", run.err)
        run = self.complete("downloads", **traits)
        self.assertEqual(self.jumped_to(run), 391)
        self.assert_plain(run, "downloads", **traits)

    def test_stop_in_the_set_up_and_then_in_the_loop(self):
        self.assertEqual(self.complete("timed", STOP_AT=1000).status, STOPPED)
        self.assert_jumps("timed")

    def test_reset_takes_pinned_memory_with_it(self):
        for traits in ({}, {"USED": 1}):
            run = self.complete("after-reset", **traits)
            self.assertNotIn("pinned", run.err)
            self.assert_jumps("after-reset", **traits)

    def test_named_array_may_be_replaced(self):
        self.assert_jumps("grows")

    def test_unnamed_allocation_is_fast_forwarded(self):
        self.assertIn("passed over", self.stop_at("lazy", 50).err)
        run = self.complete("lazy")
        self.assertEqual(self.jumped_to(run), 0)
        self.assert_plain(run, "lazy")

    def test_second_loop_is_fast_forwarded(self):
        self.assertIn("in two places", self.stop_at("two-loops", 150).err)
        run = self.complete("two-loops")
        self.assertEqual(self.jumped_to(run), 99)
        self.assert_plain(run, "two-loops")

    def test_loop_that_ceases_to_be_replayable(self):
        self.assert_jumps("ends-replay")

    def test_bad_state(self):
        for kind, reason in enumerate(("taken", "not host", "not host"), 1):
            run = self.complete(f"bad-state {kind}")
            self.assertEqual(run.status, BAD_SETTING)
            self.assertRegex(run.err, "cannot keep the state .*" + reason)

    @stand_in_only
    def test_under_sanitizers(self):
        for kind in ("address", "thread"):
            self.program = f"Marks.{kind}"
            prefix = self.without_randomisation() if kind == "thread" else ()
            # TSan has a thread that never rests, which makes marks costly.
            slack = 75 if kind == "thread" else 0
            self.assert_jumps("grows", slack, prefix)
            self.assert_jumps("addresses", slack, prefix)


class Requests(MarksTest):
    def test_stops_snapshots_and_callbacks(self):
        runs = [self.complete("requests") for _ in range(3)]
        self.assertEqual([run.status for run in runs], [STOPPED, STOPPED, 0])
        self.assert_plain(runs[2], "requests")
        line = re.compile(r"(?m)^(from snapshot|snapshot|durable|step) (\d+)")
        said = [line.findall(run.err) for run in runs]
        self.assertEqual(
            [" ".join(what[0] + n for what, n in each) for each in said],
            [
                "f0 s0 s1 s2 s1 d1 s3 s4 s2 d2",
                "f2 s4 s5 s6 s7 s3 d3",
                "f3 s7 s8 s9",
            ],
        )
        value = re.search(r"step 2 has (\w+)", runs[0].err)[1]
        self.assertIn(f"snapshot 1 sees {value}\n", runs[0].err)

    def test_a_callback_stops_the_job_at_its_own_snapshot(self):
        run = self.complete("requests", STOP_IN_CALLBACK=1)
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertEqual(run.err.count("durable"), 1, run.err)

    def test_callback_must_not_launch(self):
        run = self.complete("requests", LAUNCH=1)
        self.assertEqual(run.status, BAD_SETTING)
        self.assertIn("callback launches", run.err)

    def test_interval(self):
        for traits in ({}, {"MANAGED": 1}):
            run = self.complete("interval", CUINT_INTERVAL="off", **traits)
            self.assertIn("takes from 0 seconds", run.err)
            self.assertGreater(run.err.count("cuint: saved"), 1)
            self.assert_plain(run, "interval")

    def test_progress_and_cancel(self):
        for traits in ({}, {"MANAGED": 1}):
            for folder in (None, self.folder):
                run = self.complete("cancel", CUINT_DIR=folder, **traits)
                self.assertEqual(run[:2], (0, "-1 0 1 1 5\n"), run.err)

    @stand_in_only
    def test_cancel_releases_a_thread_that_waits_for_a_snapshot(self):
        run = self.complete("cancel-before-snapshot", STAND_IN_SYNC_DELAY=200)
        self.assertEqual(run[:2], (0, "1\n"), run.err)

    def test_nothing_is_saved_after_a_cancel(self):
        run = self.complete("cancel", STOP_AT=0)
        self.assertRegex(run.err, "no new progress saved: .* cancelled")
        self.assertFalse(list(self.folder.glob("*.manifest")))

    def test_cancel_in_the_set_up_is_warned_of(self):
        run = self.complete("cancel", THEN_LOOP=1, CUINT_INTERVAL=0.05, NAP=2)
        self.assertRegex(run.err, "marks are not used .* cancelled")
        self.assertIn("no more checkpoints", run.err)


class HostReachableMemory(MarksTest):
    def test_part_stands_for_its_allocation(self):
        self.assert_resumes("includes-part")

    def test_pointers_in_managed_memory(self):
        self.assert_resumes("linked")

    def test_pinned_memory_behind_managed(self):
        self.traits = {"PINNED": 1}
        self.assert_resumes("linked")

    def test_other_contents_start_the_launch_over(self):
        self.save("linked")
        run = self.complete("linked", INPUT=5)
        self.assertRegex(run.err, "cannot resume .* other inputs")
        self.assert_plain(run, "linked", INPUT=5)

    def test_other_array_is_refused(self):
        self.save("either 0")
        self.assert_refused("either 1", "other pointers to managed")

    def test_thread_that_may_write_it(self):
        run = self.stop("linked", BUSY=1)
        self.assertEqual(run.status, STOPPED)
        self.assertRegex(run.err, "no new progress .* another thread")
        self.assertFalse(list(self.folder.glob("*.manifest")))
