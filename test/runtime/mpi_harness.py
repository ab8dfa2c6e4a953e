"""Starts, stops and kills the ranks of a job, under a real mpirun."""

import functools
import os
import random
import re
import shutil
import signal
import subprocess
import time

from files_harness import differences, tree
from harness import BRIEF_SYNC, HERE, ON_GPU, REFUSED, STOPPED, JobTest, needs
from processes import TIMEOUT, environment, run_to_end

# MPIRUN names another launcher, such as MPICH's.
LAUNCHER = os.getenv("MPIRUN", "mpirun")
OPEN_MPI = {
    # Device memory can be given to any MPI only on the stand-in.
    "STAGED": 1 if ON_GPU else None,
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "OMPI_MCA_mpi_yield_when_idle": 1,
    # The ranks share this machine, and looking for a network takes long.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    # Otherwise mpirun takes two seconds to end a job.
    "OMPI_MCA_odls_base_sigkill_timeout": 0,
}


@functools.cache
def plain(program, command, ranks):
    words = [LAUNCHER, "-n", str(ranks), HERE / f"{program}.plain"]
    run = run_to_end(words + command.split(), env=environment(OPEN_MPI))
    assert run.status == 0, run.err
    return run.out


@needs("Ranks")
class RanksTest(JobTest):
    program = "Ranks"
    ranks = 4

    def start(self, command, wrapper=(), ranks=None, **settings):
        prefix = [LAUNCHER, "-n", str(ranks or self.ranks), *wrapper]
        # Ranks take turns on the GPU, with each other and with other tests.
        seconds = 3 * TIMEOUT if ON_GPU else TIMEOUT
        options = {"stdin": subprocess.DEVNULL, "timeout": seconds}
        return super().start(command, prefix, options, **OPEN_MPI | settings)

    def wait_for_all_ranks(self, job, event):
        pids = set()
        while len(pids) < self.ranks:
            pids.add(job.wait_for(event).pid)

    def assert_plain(self, run, command):
        wanted = plain(self.program.split(".")[0], command, self.ranks)
        self.assertEqual(run[:2], (0, wanted), run.err)

    def stopped(self, command, **settings):
        run = self.complete(command, **settings)
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertIn(f"saved all {self.ranks} ranks", run.err)
        return run

    def assert_resumes(self, command, count=None, **settings):
        run = self.complete(command, **settings)
        resumed = re.findall(r"rank \d+: resuming", run.err)
        self.assertEqual(len(resumed), count or self.ranks, run.err)
        self.assert_plain(run, command)
        self.assertEqual(self.files(), {})
        return run

    def pids(self):
        return [each["pid"] for each in self.ask("status")["processes"]]

    def kill_after_save(self, job, dice, longest):
        """Kills one rank at random, and mpirun the others."""
        job.wait_for("saved")
        victim = dice.choice(self.pids())
        time.sleep(dice.uniform(0, longest))
        os.kill(victim, signal.SIGKILL)
        run = job.finish()
        self.assertNotIn(run.status, (0, REFUSED), run.err)
        return run

    def assert_survives_kills(self, command, kills, interval):
        dice = random.Random(command)
        kept = []
        for _ in range(kills):
            job = self.start(command, CUINT_INTERVAL=interval, **BRIEF_SYNC)
            run = self.kill_after_save(job, dice, 0.12)
            self.assertNotIn("damaged", run.err)
            self.assertTrue(self.ask("verify")["good"])
            ranks = self.ask("inspect")["ranks"]
            kept.append(sum(rank["launches"] for rank in ranks))
        self.assertEqual(kept, sorted(set(kept)))


class MarksTest(RanksTest):
    program = "Ranks.marked"
    command = "marked"

    def setUp(self):
        super().setUp()
        self.work = self.lay_out("work")

    def lay_out(self, name):
        folder = self.pause_sign.with_name(name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "log").write_text("first\n")
        (folder / "parameters").write_text("7\n")
        return folder

    def start(self, command, wrapper=(), **settings):
        wrapper = ["-wdir", self.work, *wrapper]
        return super().start(command, wrapper, **settings)

    def stop_at(self, trip, **settings):
        settings = {"STOP_AT": trip, "STOP_GOES_ON": 1, "NAP": 3} | settings
        return self.complete(self.command, **settings)

    def jumps(self, run):
        return [int(n) for n in re.findall(r"jumped to trip (\d+)", run.err)]

    def assert_ends_as_plain(self, **traits):
        reference = self.lay_out("plain")
        words = [LAUNCHER, "-n", str(self.ranks), HERE / "Ranks.plain"]
        settings = environment(OPEN_MPI | traits)
        words += self.command.split()
        wanted = run_to_end(words, cwd=reference, env=settings)
        run = self.complete(self.command, **traits)
        self.assertEqual(run[:2], (0, wanted.out), run.err)
        self.assertEqual(differences(self.work, tree(reference)), "", run.err)
        self.assertEqual(self.files(), {})
        return run
