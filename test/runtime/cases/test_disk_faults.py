"""A file system that fails for a moment costs neither job nor checkpoint."""

import os

from harness import STOPPED, JobTest, stand_in_only
from mpi_harness import MarksTest
from processes import wait_until

# While the file FAULT_SIGN exists, these fail for the files whose names hold
# FAULT_STAT, FAULT_FSTAT or FAULT_WRITE.
FAULTS = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int fails(const char *kind, const char *path, int error) {
  const char *part = secure_getenv(kind);
  const char *sign = secure_getenv("FAULT_SIGN");
  if (!part || !strstr(path, part) || access(sign, F_OK))
    return 0;
  errno = error;
  return 1;
}
static int file_fails(const char *kind, int file, int error) {
  char link[64], path[4096] = "";
  sprintf(link, "/proc/self/fd/%d", file);
  readlink(link, path, sizeof path - 1);
  return fails(kind, path, error);
}
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
int stat(const char *path, struct stat *out) {
  return fails("FAULT_STAT", path, EIO) ? -1 : REAL(stat)(path, out);
}
int fstat(int file, struct stat *out) {
  return file_fails("FAULT_FSTAT", file, ESTALE) ? -1 : REAL(fstat)(file, out);
}
ssize_t pwrite(int file, const void *bytes, size_t size, off_t at) {
  struct stat old;
  int grows = REAL(fstat)(file, &old) || at + size > old.st_size;
  return grows && file_fails("FAULT_WRITE", file, ENOSPC)
             ? -1 : REAL(pwrite)(file, bytes, size, at);
}
ssize_t write(int file, const void *bytes, size_t size) {
  return file_fails("FAULT_WRITE", file, ENOSPC)
             ? -1 : REAL(write)(file, bytes, size);
}
"""


class Faults(JobTest):
    def start_paused(self, **settings):
        self.sign = self.folder.with_name("sign")
        job = self.start_in_launch(
            "one-launch",
            LD_PRELOAD=self.library("faults.so", FAULTS, "-D_GNU_SOURCE"),
            FAULT_SIGN=self.sign,
            **settings,
        )
        self.cuint("pause")
        self.release()
        return job

    def test_stale_handle_of_the_lock(self):
        job = self.start_paused(FAULT_FSTAT="cuint.lock")
        self.sign.touch()
        asked = self.start_cuint("continue")
        job.wait_for_line("Stale file handle")
        self.sign.unlink()
        self.assertEqual(asked.finish().status, 0)
        self.assert_plain(job.finish(), "one-launch")

    def test_failed_stat_on_a_full_disk_removes_no_checkpoint(self):
        job = self.start_paused(FAULT_STAT=".data", FAULT_WRITE=".d")
        self.cuint("snapshot")
        self.cuint("snapshot")
        newest = max(self.folder.glob("*.manifest"))
        self.sign.touch()
        self.assertIn("nothing was saved", self.cuint("snapshot", status=1))
        self.sign.unlink()
        self.assertTrue(newest.exists(), os.listdir(self.folder))
        self.cuint("stop")
        self.assertEqual(job.finish().status, STOPPED)
        self.assert_plain(self.complete("one-launch"), "one-launch")

    @stand_in_only
    def test_failed_read_for_the_status(self):
        job = self.start_in_launch(
            "one-launch", STAND_IN_FAILING_READER="cuint-watch"
        )
        self.assertEqual(self.ask("status")["state"], "running")
        self.release()
        self.assert_plain(job.finish(), "one-launch")


@stand_in_only
class FullDiskOfRanks(MarksTest):
    ranks = 2

    def lay_out(self, name):
        """Leaves the ranks no file to share."""
        folder = super().lay_out(name)
        (folder / "log").unlink()
        for each in ("log", *(f"frame-{n}" for n in range(0, 50, 10))):
            (folder / each).symlink_to(os.devnull)
        return folder

    def survive(self, is_full_at_start=False):
        sign = self.folder.with_name("sign")
        library = self.library("faults.so", FAULTS, "-D_GNU_SOURCE")
        if is_full_at_start:
            sign.touch()
        job = self.start(
            self.command,
            ["env", f"LD_PRELOAD={library}"],
            NAP=200,
            FAULT_WRITE="cuint.files/",
            FAULT_SIGN=sign,
        )
        self.wait_for_all_ranks(job, "working")
        if not is_full_at_start:
            wait_until(lambda: not (self.work / "scratch").exists(), "its use")
            self.cuint("snapshot")
            sign.touch()
        asked = self.start_cuint("snapshot")
        job.wait_for_line("mark.*No space left")
        sign.unlink()
        self.assertEqual(asked.finish().status, 0)
        self.cuint("stop")
        run = job.finish()
        self.assertEqual(run.status, STOPPED, run.err)
        self.assertNotIn("someone else", run.err)
        self.assertTrue(self.jumps(self.assert_ends_as_plain()))

    def test_from_the_start(self):
        self.survive(is_full_at_start=True)

    def test_between_two_saves(self):
        self.survive()

    def test_when_no_file_has_changed_since_the_last_save(self):
        self.command = "scratch"
        self.survive()
