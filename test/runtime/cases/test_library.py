"""Kernels in shared libraries and Python extension modules."""

import re
import shutil
import subprocess
import sys
import unittest

from harness import (
    HERE,
    QUICK,
    REFUSED,
    STOPPED,
    UNPROTECTED,
    JobTest,
    stand_in_only,
)
from processes import Process


def python(line, settings):
    # Each line is then the same command, with other inputs.
    words = [sys.executable, "-B", "-c", "import os; exec(os.environ['LINE'])"]
    return Process(words, settings | {"LINE": line}, cwd=HERE)


def loader():
    """In a program that it starts, /proc/self/exe is the loader's file."""
    program = (HERE / "Scenarios").read_bytes()
    return re.search(rb"/[\w/]+/ld-linux[\w.-]+", program)[0].decode()


class Library(JobTest):
    """A command is a line of Python."""

    def start(self, command, **settings):
        defaults = {
            "CUINT_DIR": self.folder,
            "CUINT_LOG": "debug",
            "CUINT_WAY": self.way,
        }
        return python(command, defaults | settings)

    def assert_plain(self, run, command):
        wanted = self.complete(command, CUINT_DIR=None, **QUICK)
        self.assertTrue(wanted.out, wanted.err)
        self.assertEqual(run[:2], wanted[:2], run.err)

    def test_extension_module_resumes(self):
        self.assert_resumes("import module; module.run(1)")

    def test_extension_module_resumes_from_an_image(self):
        self.way = None
        line = "import module; module.run(1)"
        self.assertEqual(self.stop(line).status, STOPPED)
        # The stand-in's variables count as the program's inputs.
        same = self.pausing()
        self.release()
        other = self.complete(line.replace("1", "2"), **same)
        self.assertEqual(other.status, REFUSED, other.err)
        self.assertIn("variable LINE has changed", other.err)
        run = self.complete(line, **same)
        self.assertIn("as an image", run.err)
        self.assert_plain(run, line)

    def test_an_image_is_tied_to_what_was_read_before_the_import(self):
        work = self.folder.with_name("work")
        texts = {
            "main.py": "from setup.seeds import n; import module\n"
            "module.run(n)",
            "setup/seeds.py": "from . import base\n"
            "n = base.n + int(open('my seed.txt').read())",
            "setup/base.py": "n = 0",
            "my seed.txt": "1",
        }
        (work / "setup").mkdir(parents=True)
        for name, text in texts.items():
            (work / name).write_text(text)
        settings = self.pausing() | {
            "CUINT_DIR": self.folder,
            "CUINT_WAY": "image",
            "PYTHONPATH": HERE,
        }

        def start():
            words = [sys.executable, "-B", "main.py"]
            return Process(words, settings, cwd=work)

        job = start()
        self.wait_for_launch(job)
        job.child.terminate()
        self.assertEqual(job.finish().status, STOPPED)
        self.release()
        for name, text in texts.items():
            (work / name).write_text(text + " ")
            run = start().finish()
            self.assertEqual(run.status, REFUSED, run.err)
            self.assertIn(f"{name}' has changed", run.err)
            (work / name).write_text(text)
        (work / "notes.txt").touch()
        settings["UNNAMED"] = 1
        run = start().finish()
        self.assertIn("although the variable UNNAMED", run.err)
        self.assertIn("as an image", run.err)
        self.assert_plain(run, "import module; module.run(1)")

    def test_a_file_of_a_computed_name_that_was_read_before_the_import(self):
        self.way = None
        path = self.folder.with_name("seed")
        line = (
            f"os.chdir({str(path.parent)!r}); n = open('se' + 'ed').read();"
            "import module; module.run(int(n))"
        )
        path.write_text("1")
        same = self.pausing() | {"PYTHONPATH": HERE}
        self.save(line, **same)
        self.release()
        path.write_text("2")
        run = self.complete(line, **same)
        if path.stat().st_atime_ns <= path.stat().st_mtime_ns:
            self.skipTest("this file system keeps no times of access")
        self.assertEqual(run.status, REFUSED, run.err)
        self.assertIn("seed' has changed, and has just been read", run.err)

    def test_other_input_is_refused(self):
        self.save("import module; module.run(1)")
        self.assert_refused("import module; module.run(2)", "argument 2")

    def test_library_outlives_dlclose(self):
        self.assert_resumes(
            "import ctypes, _ctypes; lib = ctypes.CDLL('./module.so');"
            "lib.tally(ctypes.c_long(1)); _ctypes.dlclose(lib._handle)"
        )

    def test_second_library_is_unprotected(self):
        second = shutil.copy(HERE / "module.so", self.folder.parent)
        self.assert_unprotected(
            f"import module, ctypes; ctypes.CDLL({second!r}).tally(1)",
            "another shared library is protected",
        )

    @stand_in_only
    def test_in_another_namespace_it_is_unprotected(self):
        self.assert_unprotected(
            "from ctypes import *; libc = CDLL(None);"
            "libc.dlmopen.restype = c_void_p;"
            "at = libc.dlmopen(c_long(-1), b'./module.so', 2);"
            "lib = CDLL('', handle=at); lib.tally(c_long(1));"
            "lib.fflush(None)",
            "loaded by dlmopen",
        )


@unittest.skipUnless(shutil.which("cc"), "it needs a C compiler")
class Neighbours(JobTest):
    """With a library that may use the GPU, a program is not replayable."""

    start = Library.start
    HARMLESS = "int number = 1;"
    LOADER = 'void *load() { return dlopen("libcuda.so.1", RTLD_NOW); }'

    def resumes(self, source, then="pass"):
        """Loads it by a relative path, and runs a line before any GPU call."""
        shutil.rmtree(self.folder, ignore_errors=True)
        if source:
            self.library("libnear.so", source)
        place = str(self.folder.parent)
        self.save(
            f"import module, ctypes, os; os.chdir({place!r});"
            f"ctypes.CDLL('./libnear.so'); {then}; module.run(1)"
        )
        return self.ask("inspect")["resumes"]

    def test_wherever_the_name_of_the_driver_lies(self):
        name = 'char name[] = "libcuda.so.1";'
        load = "return dlopen(name, RTLD_NOW);"
        for source in (
            self.LOADER,
            f"{name} void *load() {{ {load} }}",
            f"void *load() {{ {name} {load} }}",
        ):
            self.assertEqual(self.resumes(source), "redo", source)

    def test_in_another_working_directory(self):
        move = "os.chdir('/')"
        self.assertEqual(self.resumes(self.LOADER, move), "redo")
        self.assertEqual(self.resumes(self.HARMLESS, move), "fast-forward")

    def test_deleted_or_replaced(self):
        removal = "os.remove('libnear.so')"
        self.assertEqual(self.resumes(self.LOADER, removal), "redo")
        change = "os.replace('other.so', 'libnear.so')"
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            self.library("libnear.so", self.LOADER, flag)
            self.library("other.so", self.LOADER.replace("cuda", "curl"), flag)
            self.assertEqual(self.resumes(None, change), "redo", flag)

    def test_another_file_is_loaded_in_its_place(self):
        flag = "-Wl,--build-id=none"
        harmless = self.LOADER.replace("cuda", "curl")
        line = (
            "import module, ctypes, _ctypes, os;"
            f"os.chdir({str(self.folder.parent)!r});"
            "near = ctypes.CDLL('./libnear.so'); module.run(1);"
            "_ctypes.dlclose(near._handle);"
            "os.replace('other.so', 'libnear.so');"
            "ctypes.CDLL('./libnear.so'); module.run(1)"
        )
        for name, warns in (("cuda", True), ("cups", False)):
            self.library("libnear.so", harmless, flag)
            self.library("other.so", self.LOADER.replace("cuda", name), flag)
            run = self.complete(line)
            self.assertEqual(run.status, 0, run.err)
            self.assertEqual("libnear.so" in run.err, warns, run.err)

    def test_installed_again(self):
        path = self.library("libnear.so", self.HARMLESS, "-Wl,--build-id")
        shutil.copy(path, self.folder.with_name("other.so"))
        change = "os.replace('other.so', 'libnear.so')"
        self.assertEqual(self.resumes(None, change), "fast-forward")

    def test_the_protected_library_needs_no_file(self):
        path = str(shutil.copy(HERE / "module.so", self.folder.parent))
        self.save(
            f"import ctypes, os; lib = ctypes.CDLL({path!r});"
            f"os.remove({path!r}); lib.tally(ctypes.c_long(1))"
        )
        self.assertEqual(self.ask("inspect")["resumes"], "fast-forward")

    @stand_in_only
    def test_the_loaders_locks_are_taken_in_its_own_order(self):
        """Otherwise another thread's dlopen could deadlock with the job."""
        source = """#include <stdlib.h>
            static __thread int walks;
            static int (*next(const char *name))() {
              if (walks) abort();
              return dlsym(RTLD_NEXT, name);
            }
            int dladdr(const void *at, Dl_info *info) {
              return next("dladdr")(at, info);
            }
            int dladdr1(const void *at, Dl_info *info, void **more, int kind) {
              return next("dladdr1")(at, info, more, kind);
            }
            int dl_iterate_phdr(void *visit, void *data) {
              int (*walk)() = next("dl_iterate_phdr");
              ++walks;
              int result = walk(visit, data);
              --walks;
              return result;
            }"""
        guard = self.library("guard.so", source, "-D_GNU_SOURCE")
        self.save("import module; module.run(1)", LD_PRELOAD=guard)

    def test_without_a_table_of_sections(self):
        with open(self.library("libnear.so", self.LOADER), "r+b") as file:
            # e_shnum and e_shstrndx
            file.seek(60)
            file.write(bytes(4))
        self.assertEqual(self.resumes(None), "redo")


class BesideExecutable(JobTest):
    def test_library_is_unprotected_and_can_free_memory(self):
        run = self.complete("library")
        self.assertRegex(run.err, "unprotected: the executable uses CUDA")
        alone = python("import module; module.run(1)", {}).finish()
        self.assertEqual(run[:2], (0, alone.out), run.err)

    def test_started_through_the_loader(self):
        settings = {"prefix": [loader()], "LD_PRELOAD": HERE / "module.so"}
        run = self.complete("one-launch", **settings)
        self.assertRegex(run.err, "unprotected: the executable uses CUDA")
        self.assertRegex(run.err, r"supervising .* \d{3,} blocks")
        self.assert_plain(run, "one-launch")

    def test_a_job_that_the_executable_protects_may_be_strict(self):
        settings = {"LD_PRELOAD": HERE / "module.so", "CUINT_STRICT": 1}
        self.save("one-launch", **settings)
        run = self.complete("one-launch", CUINT_RESUME="must", **settings)
        self.assert_plain(run, "one-launch")

    @stand_in_only
    def test_also_beside_a_library_in_another_namespace(self):
        source = f"""__attribute__((constructor)) void load() {{
            dlmopen(LM_ID_NEWLM, "{HERE}/module.so", RTLD_NOW);
        }}"""
        opener = self.library("opener.so", source, "-D_GNU_SOURCE")
        run = self.stop("one-launch", LD_PRELOAD=opener, CUINT_STRICT=1)
        self.assertRegex(run.err, "warning: .*loaded by dlmopen")
        self.assertEqual(run.status, STOPPED, run.err)

    @unittest.skipUnless(shutil.which("cc"), "it needs a C compiler")
    def test_executable_that_cannot_be_read(self):
        host = self.folder.with_name("host")
        source = """#include <dlfcn.h>
            #include <unistd.h>
            int main(int count, char **words) {
              unlink(words[0]);
              void (*tally)(long) = dlsym(dlopen(words[1], RTLD_NOW), "tally");
              tally(1);
            }"""
        build = ["cc", "-xc", "-", "-ldl", "-o", host]

        def run_with(**settings):
            subprocess.run(build, input=source, text=True, check=True)
            words = [loader(), host, HERE / "module.so"]
            settings["CUINT_DIR"] = self.folder
            return Process(words, settings).finish()

        run = run_with()
        self.assertRegex(run.err, "unprotected: .* file cannot be read")
        alone = python("import module; module.run(1)", {}).finish()
        self.assertEqual(run[:2], (0, alone.out), run.err)
        self.assertEqual(run_with(CUINT_STRICT=1)[:2], (UNPROTECTED, ""))
        self.assertEqual(run_with(CUINT_RESUME="must")[:2], (REFUSED, ""))
