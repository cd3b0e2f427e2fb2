"""The judge of the live histories passes what is right, and names each kind of fault."""

import pytest

from tests.histories.judge import faults

A_PASSES = "deploy A/1, start a A/1, end a ok, exit 0"
B_FAILS = "deploy B/1, start b B/1, end b failed, exit 1"
B_IS_CUT = "deploy B/1, start b B/1, exit 1 cut"

CLEAN = {
    "a hotfix": f"{A_PASSES}, {B_FAILS}, deploy A/2, start c A/2, end c ok, exit 0",
    "going back to a success": f"{A_PASSES}, {B_FAILS}, deploy A/1, exit 0",
    "going back to a failure": f"{B_FAILS}, {A_PASSES}, deploy B/1, start c B/1, end c ok, exit 0",
    "a failure that stands": f"{B_FAILS}, deploy B/1, exit 1",
    "a run that outlasts its deploy": f"{B_IS_CUT}, deploy A/1, end b ok, start a A/1, end a ok, exit 0",
    "a late start": "deploy B/1, exit 1 cut, deploy A/1, start b B/1, end b ok, start a A/1, end a ok, exit 0",
    "a reinstall": f"{A_PASSES}, uninstall, {A_PASSES}",
    "no Job": "deploy -, exit 0",
}

FAULTY = {
    "B/2 ran, which no deploy was asking for": f"{B_FAILS}, deploy A/2, start c B/2, end c ok, exit 1 cut",
    "B/1 ran, which no deploy was asking for": f"{B_FAILS}, start c B/1, end c failed",
    "C/1 ran, which no deploy was asking for": f"deploy C/1, exit 1 cut, {A_PASSES}, start c C/1, end c ok",
    "A/1 ran again after it had succeeded": f"{A_PASSES}, deploy -, exit 0, {A_PASSES}",
    "A/1 started while B/1 ran": f"{B_IS_CUT}, {A_PASSES}, end b ok",
    "B/1 never ended": B_IS_CUT,
    "the deploy of B/1 passed, though it had not succeeded": f"{B_FAILS}, {A_PASSES}, deploy B/1, exit 0",
    "the deploy of A/1 passed, though it had not succeeded": f"{A_PASSES}, uninstall, deploy A/1, exit 0",
    "the deploy of C/1 passed, though it had not succeeded": "deploy C/1, start c C/1, exit 0 cut, end c ok",
    "the deploy of A/1 failed, though nothing was left to run": f"{A_PASSES}, {B_FAILS}, deploy A/1, exit 1",
    "the deploy of - failed, though nothing was left to run": "deploy -, exit 1",
    "the deploy of B/1 failed, though its run had not": f"{B_FAILS}, {A_PASSES}, deploy B/1, exit 1",
    "the deploy of B/1 failed, though it went on to succeed": f"{B_FAILS}, deploy B/1, exit 1, start c B/1, end c ok",
}


@pytest.mark.parametrize("name", CLEAN)
def test_it_passes(name):
    assert faults(CLEAN[name].split(", ")) == []


@pytest.mark.parametrize("fault", FAULTY)
def test_it_finds_that(fault):
    assert faults(FAULTY[fault].split(", ")) == [fault]


def test_a_run_may_be_unfinished_until_the_history_is_over():
    assert faults(B_IS_CUT.split(", "), is_over=False) == []
