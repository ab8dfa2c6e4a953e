"""Addresses that are easy to miss: low ones, aliases and initialisers."""

from harness import ON_GPU, SteppingTest, stand_in_only


class Addresses(SteppingTest):
    program = "Addresses"

    def assert_never_skipped(self, scenario, **settings):
        for command in [f"{scenario} 0", f"{scenario} 1"]:
            run = self.stop_at(command, 50, **settings)
            self.assertIn("cannot skip this program's launches", run.err)
            self.assertRegex(run.err, "'add.* runs unprotected")
            self.assertEqual(
                self.complete(command, **settings)[:2], (0, "4950\n")
            )

    def test_registered_static_array(self):
        self.program = "Addresses.low"
        self.assert_never_skipped("registered")

    @stand_in_only
    def test_static_array_on_a_gpu_that_reaches_it(self):
        self.program = "Addresses.low"
        self.assert_never_skipped("pageable", STAND_IN_REACHES_HOST=1)

    def test_pinned_memory_with_another_address_on_the_device(self):
        self.assert_never_skipped("write-combined")

    def test_low_address_that_no_kernel_can_follow(self):
        self.program = "Addresses.low"
        self.stop_at("initialised", 50)
        run = self.complete("initialised")
        if "may be the address of host memory" in run.err and ON_GPU:
            self.skipTest("this GPU reaches the host's memory")
        self.assertIn("skipped 50 launches", run.err)

    @stand_in_only
    def test_initial_value_beside_an_address(self):
        self.stop_at("initialised", 50)
        self.assert_refused("initialised", "'Chosen'", STAND_IN_RATE=8)
        run = self.complete("initialised")
        self.assertIn("skipped 50 launches", run.err)
        self.assert_plain(run, "initialised")
