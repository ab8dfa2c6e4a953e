"""cuint rehearse, on fake jobs that speak the runtime's report protocol."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import HERE
from processes import Child, Run, WatchedTest, environment, wait_until

PASSED, FAILED, UNCLEAR = 0, 1, 2

# Its arguments are traits. An attempt that is due for a signal does a fixed
# share of the trips, and only then publishes its events and waits. So no
# result depends on when the signal comes.
FAKE_JOB = r"""
import atexit, os, signal, sys, time
traits = set(sys.argv[1:])
folder = None if "unlinked" in traits else os.environ.get("CUINT_DIR")
way = min(traits & {"image", "marks", "redo"}, default="fast-forward")
stop = signal.SIGUSR1 if "usr1" in traits else signal.SIGTERM
signal.pthread_sigmask(signal.SIG_BLOCK, [stop])
STOPS, TRIPS = 2, 9

events = []

def report(*fields, at=None):
    events.append((at or time.monotonic_ns(), os.getpid(), *fields))

@atexit.register
def publish():
    while folder and events:
        with open(os.environ["INTERRUPTIFY_REPORT"], "a") as file:
            file.writelines(" ".join(map(str, e)) + "\n" for e in events)
        events.clear()

def say(text, end="\n"):
    if "silent" not in traits:
        print(text, end=end, flush=True)

def save(trip):
    if "saveless" in traits or "stalls" in traits and attempt > 0:
        return False
    # Next to nothing, or more than the rehearsal can have seen.
    kept = trip * (1000 if "short-launches" in traits else 10**11)
    with open(state + ".new", "w") as file:
        file.write(f"{trip} {kept}".ljust(2048))
    os.rename(state + ".new", state)
    report("saved", way, kept, 2048)
    return True

assert not {"CUINT_RESUME", "CUINT_KEEP"} & set(os.environ)
if "fails" in traits or "fails-protected" in traits and folder:
    sys.exit("no such input")
if "hangs" in traits:
    with open("pid.new", "w") as file:
        file.write(str(os.getpid()))
    os.rename("pid.new", "pid")
    time.sleep(60)

attempt, first, disturbed = 0, 0, False
if folder:
    os.makedirs(folder, exist_ok=True)
    state = folder + "/state"
    with open(folder + ".attempts", "a") as file:
        attempt = file.tell()
        file.write("x")
    disturbed = attempt < STOPS and not folder.endswith("undisturbed")
    if not folder.endswith("killed"):
        traits.discard("lingers")
    disturbed &= not ("lingers" in traits and attempt == 1)
report("started")
report("novelty", "from a later runtime")
report("opened")
say("set-up " + sys.stdin.read())
if "saveless" in traits:
    report("warning", "the job is unprotected")
if "deaf" in traits:
    report("warning", "a stop signal saves nothing if the program handles it")
began = time.monotonic_ns()
report("working", at=began - ("ever-slower" in traits) * attempt * 10**10)
if folder and os.path.exists(state):
    if "refuses" in traits:
        report("error", "refusing the checkpoint: other inputs")
        sys.exit(65)
    if "crashes" in traits:
        sys.exit(3)
    if "restarts" in traits:
        report("restarted", "memory differs")
    else:
        first, kept = map(int, open(state).read().split())
        report("resumed", way, kept, "the job", at=began)

shown = first if "gap" in traits else 0
last = first + 3 if disturbed else TRIPS
for trip in range(shown, last):
    say(f"trip {trip}")
    say("ok")
if disturbed and os.environ["CUINT_INTERVAL"] != "off":
    save(last)
    say("cut sh", end="")
    publish()
    time.sleep(60)
if disturbed:
    publish()
    signal.sigwait([stop])
    if "deaf" not in traits:
        report("stopped" if save(last) else "unsaved")
        sys.exit(85)
elif folder and attempt == 0 and "brief" not in traits:
    time.sleep(0.5)

result = 42 + ("wrong" in traits and first > 0)
result += "altered" in traits and bool(folder)
if "timed" in traits:
    say(f"took {time.monotonic_ns()} ns")
say(f"result {result}")
if "lingers" in traits and attempt == 1:
    os.remove(state)
    publish()
    time.sleep(60)
if "writes" in traits and not ("forgets" in traits and first > 0):
    with open("out", "w") as file:
        file.write(f"{result}\n")
"""

# A wrapper that hides the status, and leaves its process group.
WRAPPER = ["sh", "-c", 'trap : TERM; setsid "$@"; exit 0', "sh"]


def start(folder, words, **options):
    settings = {"TMPDIR": folder / "tmp"} | options.pop("settings", {})
    (folder / "tmp").mkdir()
    return Child(
        [HERE / "cuint", *words],
        cwd=folder,
        env=environment(settings),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **{"stdin": subprocess.DEVNULL} | options,
    )


def cuint(*words, text=None, **options):
    """With text, standard input is a file that holds it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").write_text(text or "")
        with open(folder / "in") as file:
            if text:
                options["stdin"] = file
            with start(folder, words, **options) as child:
                out, err = child.communicate()
        assert not list((folder / "tmp").iterdir())
        return Run(child.returncode, out, err)


def fake(traits):
    return [sys.executable, "-SE", "-c", FAKE_JOB, *traits.split()]


def case(traits, status, *patterns, flags=(), prefix=(), **options):
    words = ["rehearse", "--stops=2", *flags, "--", *prefix, *fake(traits)]
    return words, options, status, patterns


CASES = {
    "fast_forward": case(
        "",
        PASSED,
        r"2 x SIGTERM +2 x SIGKILL\nResumed +2 times +2 times\n",
        r"On disk +2.0 KiB +2.0 KiB\nOutput +matched +matched\n",
        r"PASS: progress was kept \(fast-forward\), and the output matched",
        settings={
            "CUINT_DIR": "/dev/null/mine",
            "CUINT_RESUME": "never",
            "CUINT_KEEP": 1,
        },
    ),
    "redo": case("redo", PASSED, r"kept \(redo\)"),
    "marks": case("marks", PASSED, r"kept \(marks\)"),
    "marks_with_a_gap": case(
        "marks gap", FAILED, r"expected  trip 0\n  found     trip 6"
    ),
    "marks_with_a_wrong_result": case(
        "marks wrong", FAILED, "expected  result 42\n  found     result 43"
    ),
    "wrong_result": case(
        "wrong",
        FAILED,
        "line 20 of standard output:\n  expected  result 42\n",
        "FAIL: the output differs after SIGTERM",
    ),
    "redo_of_short_launches": case(
        "redo short-launches", FAILED, "repeats most .* never finish"
    ),
    "host_work_is_repeated": case("ever-slower", FAILED, "repeats most"),
    "slow_restore_repeats_nothing": case(
        "image ever-slower", PASSED, r"progress was kept \(image\)"
    ),
    "attempts_do_not_advance": case("stalls", FAILED, "only 1 of 2 attempts"),
    "launch_starts_over": case("redo restarts", FAILED, "it started over"),
    "saves_nothing": case(
        "saveless",
        FAILED,
        "\n\nwarning: the job is unprotected\n\nFAIL: nothing was saved",
    ),
    "not_linked": case("unlinked", FAILED, "not linked with the runtime"),
    "refused": case("refuses", FAILED, "other inputs", "SIGTERM was refused"),
    "rerun_crashes": case("crashes", FAILED, "rerun .* with status 3"),
    "signal_is_ignored": case("deaf", FAILED, "SIGTERM does not make"),
    "fails_by_itself": case("fails", UNCLEAR, "no such input", "by itself"),
    "fails_when_protected": case("fails-protected", FAILED, "CUINT_DIR set"),
    "altered_when_protected": case("altered", FAILED, "even undisturbed"),
    "too_short": case("brief", UNCLEAR, "too short", flags=["--stops=1000"]),
    "not_repeatable": case(
        "timed", UNCLEAR, "not compared", "found     took", "--ignore"
    ),
    "timings_ignored": case(
        "timed marks", PASSED, flags=["--ignore=x{9}", "--ignore=[0-9]+ ns$"]
    ),
    "all_ignored": case("", UNCLEAR, "no output", flags=["--ignore=."]),
    "file": case("silent writes", PASSED, flags=["--file=out"]),
    "wrong_file": case(
        "silent writes wrong", FAILED, "line 1 of 'out'", flags=["--file=out"]
    ),
    "stale_file": case(
        "writes forgets", FAILED, "not written", flags=["--file=out"]
    ),
    "file_is_no_output": case("", UNCLEAR, "not write", flags=["--file=in"]),
    "kill_after_the_end": case("lingers", PASSED, "1 x SIGKILL"),
    "wrapper": case("", PASSED, "2 x SIGTERM", prefix=WRAPPER),
    "refused_in_wrapper": case("refuses", FAILED, "refused", prefix=WRAPPER),
    "other_signal": case(
        "usr1", PASSED, "2 x SIGUSR1", settings={"CUINT_SIGNALS": "usr1,TERM"}
    ),
    "input_is_rewound": case("", PASSED, text="some input"),
    "pipe_is_withheld": case(
        "unlinked", FAILED, "Standard input +empty", stdin=subprocess.PIPE
    ),
}


class Verdicts(WatchedTest):
    def test_each_kind_of_job(self):
        # The jobs mostly sleep, so they run side by side.
        with ThreadPoolExecutor(12) as pool:
            runs = {
                name: pool.submit(cuint, *words, **options)
                for name, (words, options, _, _) in CASES.items()
            }
        for name, (_, _, status, patterns) in CASES.items():
            with self.subTest(name):
                run = runs[name].result()
                self.assertEqual(run.status, status, run.out + run.err)
                for pattern in patterns:
                    self.assertRegex(run.out, pattern)


class Command(WatchedTest):
    def test_help_and_version(self):
        for words, pattern in [
            (["--help"], "rehearse"),
            (["--version"], r"^cuint \d+\.\d+"),
            (["rehearse", "--help"], "--ignore=REGEX"),
        ]:
            run = cuint(*words)
            self.assertEqual(run.status, 0)
            self.assertRegex(run.out, pattern)

    def test_bad_usage(self):
        for line, message in [
            ("", "no subcommand"),
            ("reverse", "unknown subcommand 'reverse'"),
            ("rehearse --", "no command"),
            ("rehearse true", "put '--' before"),
            ("rehearse --stop=1 -- true", "unknown option '--stop'"),
            ("rehearse --stops=0 -- true", "from 1 to"),
            ("rehearse --stops=2x -- true", "from 1 to"),
            ("rehearse --file= -- true", "needs a value"),
            ("rehearse --ignore=( -- true", r"--ignore=\( is not valid"),
            ("rehearse --dir=absent -- true", "directory in 'absent'"),
            ("rehearse -- ./absent", "cannot run './absent': No such"),
        ]:
            with self.subTest(line):
                run = cuint(*line.split())
                self.assertEqual(run[:2], (UNCLEAR, ""))
                self.assertRegex(run.err, "cuint: error: .*" + message)

    def test_command_that_chooses_its_directory(self):
        run = cuint("rehearse", "--", "env", "CUINT_DIR=own", *fake(""))
        self.assertEqual(run.status, UNCLEAR)
        self.assertIn("sets CUINT_DIR itself", run.err)

    def test_cancelling_leaves_nothing_behind(self):
        words = ["rehearse", "--", *WRAPPER, *fake("hangs")]
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with start(folder, words) as child:
                wait_until((folder / "pid").exists, "the job to start")
                child.terminate()
            self.assertEqual(child.returncode, -signal.SIGTERM)
            self.assertEqual(list((folder / "tmp").iterdir()), [])
            with self.assertRaises(ProcessLookupError):
                os.kill(int((folder / "pid").read_text()), 0)
