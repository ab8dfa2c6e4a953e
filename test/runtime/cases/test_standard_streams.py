"""Programs that copy or redirect standard output and standard error."""

import itertools
import os
import pty

from test_images import BEGUN, ImageTest

JOINED = ["sh", "-c", 'exec "$@" >&2', "sh"]
WAYS = ("image", "replay")
COPIES = ("dup", "dup2", "fcntl", "open")


class StandardStreams(ImageTest):
    def assert_resumes(self, command, way, first, **settings):
        """The first attempt has settings of its own, and the last prints to
        two pipes."""
        self.begin_anew()
        settings["CUINT_WAY"] = way
        self.stop_at(command, 20, **first, **settings)
        run = self.complete(command, CUINT_LOG="quiet", **settings)
        self.assertEqual(BEGUN in run.err, way == "replay")
        self.assert_as_plain(run, command, **settings)

    def test_copies_of_streams_that_were_joined_at_first(self):
        for way, how in itertools.product(WAYS, COPIES):
            with self.subTest(way=way, how=how):
                first = {"prefix": JOINED}
                self.assert_resumes("copies", way, first, COPY=how)

    def test_merging_streams_that_were_joined_at_first(self):
        for way, into in itertools.product(WAYS, (1, 2)):
            with self.subTest(way=way, into=into):
                first = {"prefix": JOINED, "CUINT_LOG": "debug"}
                self.assert_resumes("merges", way, first, INTO=into)

    def test_copies_of_output_that_was_discarded_at_first(self):
        for how, mode in itertools.product(COPIES, ("wb", "r+b")):
            with self.subTest(how, mode=mode), open(os.devnull, mode) as out:
                first = {"options": {"stdout": out}}
                self.assert_resumes("copies", "image", first, COPY=how)

    def test_a_terminal_that_is_opened_by_its_name(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        first = {"options": {"stdout": terminal}}
        self.assert_resumes("copies", "image", first, COPY="open")

    def test_messages_stay_out_of_the_programs_own_log(self):
        for way in WAYS:
            with self.subTest(way):
                self.assert_resumes("logs", way, {"CUINT_LOG": "info"})
