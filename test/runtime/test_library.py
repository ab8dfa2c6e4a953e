"""Kernels in shared libraries and Python extension modules."""

import shutil
import sys

from harness import HERE, JobTest, Process


def python(line, settings):
    return Process([sys.executable, "-B", "-c", line], settings, cwd=HERE)


class Library(JobTest):
    """A command is a line of Python."""

    def start(self, command, **settings):
        defaults = {"CUINT_DIR": self.folder, "CUINT_LOG": "debug"}
        return python(command, defaults | settings)

    def assert_plain(self, run, command):
        wanted = self.complete(command, CUINT_DIR=None)
        self.assertTrue(wanted.out, wanted.err)
        self.assertEqual(run[:2], wanted[:2], run.err)

    def test_extension_module_resumes(self):
        self.assert_resumes("import module; module.run(1)")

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


class BesideExecutable(JobTest):
    def test_library_is_unprotected_and_can_free_memory(self):
        run = self.complete("library")
        self.assertRegex(run.err, "unprotected: the executable uses CUDA")
        alone = python("import module; module.run(1)", {}).finish()
        self.assertEqual(run[:2], (0, alone.out), run.err)
