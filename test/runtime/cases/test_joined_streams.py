"""Standard output and standard error go to one place, and later to two."""

import itertools

from test_images import BEGUN, ImageTest

JOINED = ["sh", "-c", 'exec "$@" >&2', "sh"]
WAYS = ("image", "replay")


class JoinedStreams(ImageTest):
    def assert_parted(self, command, way, **settings):
        self.begin_anew()
        settings["CUINT_WAY"] = way
        self.stop_at(command, 20, prefix=JOINED, CUINT_LOG="debug", **settings)
        run = self.complete(command, CUINT_LOG="quiet", **settings)
        self.assertEqual(BEGUN in run.err, way == "replay")
        self.assert_as_plain(run, command, **settings)

    def test_a_program_that_writes_to_copies_of_them(self):
        copies = ("dup", "dup2", "fcntl", "open")
        for way, how in itertools.product(WAYS, copies):
            with self.subTest(way=way, how=how):
                self.assert_parted("copies", way, COPY=how)

    def test_a_program_that_merges_them(self):
        for way, into in itertools.product(WAYS, (1, 2)):
            with self.subTest(way=way, into=into):
                self.assert_parted("merges", way, INTO=into)
