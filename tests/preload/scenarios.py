"""The cases that run on the stand-in driver and on NVIDIA's: a program sees the same with Tarn."""

from typing import ClassVar

import pytest

from tests.preload.running import run, scenario, tarn_run

BACKINGS = ["auto", "mapped", "plain"]


class Scenarios:
    driver: ClassVar[dict[str, str]] = {}

    def compare(self, command, *, flags=(), options="", except_for=None):
        """Returns the run under Tarn, whose facts are the driver's own apart from those given."""
        alone = run(*command, **self.driver)
        under = tarn_run(*command, flags=flags, TARN_OPTIONS=options, **self.driver)
        assert under.facts == alone.facts | (except_for or {})
        return under

    def check_forms(self, route, stream):
        reuse = {
            "stream 0 got its block back": "1",
            "the other default stream got a busy block": "0",
        }
        under = self.compare(scenario("forms", route, stream), except_for=reuse)
        assert (under.served, under.passed) == ((4, 6, 3), 0)
        assert under.facts["blocks are intact"] == under.facts["blocks are aligned"] == "1"

    def test_frees_wait_where_the_drivers_do(self):
        under = self.compare(scenario("waits"))
        assert [fact for fact, value in under.facts.items() if value == "1"] == [
            "free waited",
            "pinned free waited",
        ]
        assert under.count(r"2 frees waited (\d+)\.\d ms") > 0

    def test_deferred_frees_neither_wait_nor_reuse_early(self):
        deferred = {"free waited": "0", "pinned free waited": "0"}
        under = self.compare(scenario("waits"), flags=["--defer-free"], except_for=deferred)
        assert set(under.facts.values()) == {"0"}

    @pytest.mark.parametrize(
        ("options", "flags"), [("", []), ("", ["--defer-free"]), ("backing=mapped", [])]
    )
    def test_new_blocks_are_zero(self, options, flags):
        facts = tarn_run(*scenario("zeros"), flags=flags, TARN_OPTIONS=options, **self.driver).facts
        assert (len(facts), set(facts.values())) == (10, {"1"}), facts

    def test_zeroing_can_be_turned_off(self):
        facts = tarn_run(*scenario("zeros"), TARN_OPTIONS="zero=request", **self.driver).facts
        assert (facts["device memory is zero"], facts["pinned memory is zero"]) == ("0", "0")

    def test_blocks_can_be_shared(self):
        under = self.compare(scenario("sharing"))
        assert under.served[0] == 2
        assert (under.facts["can be shared"], under.facts["sharing"]) == ("1", "0")

    @pytest.mark.parametrize("backing", BACKINGS)
    def test_errors(self, backing):
        under = self.compare(scenario("errors"), options=f"backing={backing}")
        assert under.served == (2, 0, 2)
        assert (under.facts["too much"], under.facts["second free"]) == ("2", "1")

    @pytest.mark.parametrize("backing", BACKINGS)
    def test_queries(self, backing):
        under = self.compare(scenario("queries"), options=f"backing={backing}")
        assert (under.served, under.passed) == ((3, 1, 5), 1)
        assert under.facts["device range is the block"] == "1"

    def test_managed_and_explicit_pool_allocations_pass_through(self):
        under = self.compare(scenario("pools"))
        assert (under.served, under.passed) == ((0, 2, 0), 1)

    @pytest.mark.parametrize(
        ("stream", "flags"), [("legacy", []), ("per-thread", ["--defer-free"])]
    )
    def test_captures(self, stream, flags):
        under = self.compare(scenario("captures", stream=stream), flags=flags)
        assert (under.served, under.passed) == ((5, 4, 2), 1)
        assert under.facts["a busy block was reused"] == "0"

    def test_a_block_freed_beside_a_capture_is_waited_for_and_reused(self):
        reused = {f"{kind} is reused": "1" for kind in ("small", "large", "pinned")}
        under = self.compare(scenario("frees-beside-a-capture"), except_for=reused)
        assert (under.served, under.passed) == ((42, 0, 21), 0)
        for kind in ("small", "large", "pinned"):
            assert (under.facts[f"{kind} free waited"], under.facts[f"{kind} capture"]) == (
                "1",
                "0",
            )

    def test_a_capture_begins_while_another_thread_waits_in_a_free(self):
        facts = tarn_run(*scenario("capture-during-a-free"), **self.driver).facts
        for free in ("free", "pinned free"):
            assert facts[f"the capture began during the {free}"] == facts[f"{free} waited"] == "1"
            assert facts[f"the capture in the {free}"] == "0"

    @pytest.mark.parametrize("backing", BACKINGS)
    def test_contexts(self, backing):
        # Tarn reuses the block, so it must wait whether or not the driver does.
        waits = {"a pinned free waited for a context with no blocks": "1"}
        under = self.compare(scenario("contexts"), options=f"backing={backing}", except_for=waits)
        assert (under.served, under.passed) == ((5, 2, 5), 0)
        assert under.facts["an ordered block outlives both"] == "1"
        assert under.facts["active after the last release"] == "0"

    def test_a_sticky_error_reaches_every_call(self):
        under = self.compare(scenario("trap"))
        assert under.facts["allocation"] == under.facts["wait"] != "0"

    @pytest.mark.parametrize("flags", [[], ["--defer-free"]])
    def test_threads(self, flags):
        under = self.compare(scenario("threads"), flags=flags)
        assert (under.served, under.facts) == ((200, 200, 0), {"damaged blocks": "0"})

    def test_frees_after_main(self):
        assert self.compare(scenario("exit")).served == (1, 0, 0)

    @pytest.mark.parametrize("profile", [False, True])
    def test_main_returns_while_threads_allocate(self, profile, tmp_path):
        flags = ["--profile", tmp_path / "run.tarn"] if profile else []
        for _ in range(8):
            under = tarn_run(*scenario("exit-with-threads"), flags=flags, **self.driver)
            assert under.served[0] >= 100

    def test_a_shortage_takes_the_cache(self):
        under = self.compare(scenario("shortage"))
        assert under.facts["a freed block counts as free"] == "1"
        assert under.facts["a page of that size"] == "0"
        assert under.count(r"gave up the cache for (\d+)") >= 1

    @pytest.mark.parametrize("name", ["queries", "waits", "threads", "captures", "exit"])
    def test_a_program_sees_the_same_when_every_block_has_overflowed(self, name):
        truths = {"suits RDMA": "0"} if name == "queries" else {}
        under = self.compare(scenario(name), options="limit=0,overflow=512MiB", except_for=truths)
        assert under.errors.count("has overflowed to host memory") == 1

    def test_overflowed_blocks_are_zero(self):
        options = "limit=0,overflow=2GiB"
        facts = tarn_run(*scenario("zeros"), TARN_OPTIONS=options, **self.driver).facts
        assert (len(facts), set(facts.values())) == (10, {"1"}), facts
