"""Addresses that are easy to miss: low ones, aliases and initialisers."""

from harness import FAILED, ON_GPU, SteppingTest, stand_in_only

UNHELD = "'add.* runs unprotected"


class Addresses(SteppingTest):
    program = "Addresses"

    def assert_never_skipped(self, scenario, why=UNHELD, **settings):
        for command in [f"{scenario} 0", f"{scenario} 1"]:
            run = self.stop_at(command, 50, FAILED, **settings)
            self.assertIn("cannot skip this program's launches", run.err)
            self.assertRegex(run.err, why)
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
        run = self.complete("low-number", STAND_IN_REACHES_HOST=1)
        self.assertIn("link with -pie", run.err)

    def test_pinned_memory_with_another_address_on_the_device(self):
        self.assert_never_skipped("write-combined", "pinned host memory")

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

    def test_number_that_equals_a_pinned_address(self):
        self.assert_skips("coincidence 1", COINCIDES=1)

    @stand_in_only
    def test_number_that_equals_an_address_in_one_run_under_setarch(self):
        still = self.without_randomisation()
        self.stop_at("coincidence 0", 50, prefix=still, COINCIDES=1)
        run = self.complete("coincidence 0", prefix=still)
        self.assertIn("skipped 50 launches", run.err)
        self.assert_plain(run, "coincidence 0")

    @stand_in_only
    def test_rerun_sees_a_pointer_that_a_callback_holds_up(self):
        still = self.without_randomisation()
        self.stop_at("held-pointer", 25, prefix=still)
        run = self.stop_at("held-pointer", 75, FAILED, prefix=still)
        self.assertIn("skipped 25 launches", run.err)
        self.assertIn("uploaded pointer to pinned", run.err)
        run = self.complete("held-pointer", prefix=still)
        self.assert_plain(run, "held-pointer")
