"""Ledgers as ConfigMaps. The fixture is what users' clusters hold, so it is never regenerated."""

import json
from pathlib import Path

import pytest

from jobledger.core.ledger import Ledger
from jobledger.core.ledger.codec import UnusableLedger, data_of, parse
from jobledger.core.manifest.tree import Tree
from tests.core.live_objects import at, config_map

STORED = json.loads((Path(__file__).parent / "fixtures/ledger-format-1.json").read_text())


def test_format_1_opens() -> None:
    ledger = parse(STORED)
    assert [(run.state, run.final, run.exit_code, run.log) for run in ledger.runs] == [
        ("completed", True, 0, ""),
        ("failed", False, 3, "connecting\nno such table: café"),
    ]
    assert ledger.versions == {"h0123456789": "completed", "habcdef0123": "failed"}
    assert ledger.forgotten_until == at(-60)


def test_writing_it_back_changes_nothing() -> None:
    assert data_of(parse(STORED)) == STORED["data"]


def test_what_a_later_release_added_is_carried_along() -> None:
    later = {"runs.json": '[{"state":"running","node":"n1"}]', "memory.json": '{"reruns":{"h1":"again"}}'}
    assert later.items() <= data_of(parse(config_map(Ledger(), **later))).items()


def changed(key: str, value: str) -> Tree:
    return STORED | {"data": STORED["data"] | {key: value}}


def edited(*runs: Tree, **memory: object) -> Tree:
    completed = [{"state": "completed", "epoch": "e", **run} for run in runs]
    return config_map(Ledger(), **{"runs.json": json.dumps(completed), "memory.json": json.dumps(memory)})


AT_ODDS = "has a damaged runs.json or memory.json"
REPAIR = "a version older than those would run again if it were deployed"
UNUSABLE = {
    "foreign": (
        STORED | {"metadata": STORED["metadata"] | {"labels": {}}},
        "is not a ledger",
        "; rename it, or change the stem",
    ),
    "newer": (changed("format", "2"), "has format '2', and this release reads 1", "; upgrade jobledger"),
    "emptied": ({"metadata": STORED["metadata"]}, "has format ''", REPAIR),
    "cut short": (changed("runs.json", '[{"state":'), "has a damaged runs.json", REPAIR),
    "wrong shape": (changed("runs.json", "{}"), "has a damaged runs.json", REPAIR),
    "unknown state": (changed("runs.json", '[{"state":"fine"}]'), "has a damaged runs.json", REPAIR),
    "nested without end": (changed("runs.json", "[" * 100_000), "has a damaged runs.json", REPAIR),
    "time without a zone": (
        changed("memory.json", '{"forgottenUntil":"2030-01-01T00:00:00"}'),
        "has a damaged memory.json",
        REPAIR,
    ),
    "history emptied": (
        edited(epoch="e", turns=1, currentTurn=1),
        f"{AT_ODDS} (the current run is missing)",
        REPAIR,
    ),
    "no current turn": (
        edited({"turn": 1}, epoch="e", turns=1),
        f"{AT_ODDS} (the current run is missing)",
        REPAIR,
    ),
    "turned back": (
        edited({"turn": 1}, {"turn": 2, "uid": "u"}, epoch="e", turns=2, currentTurn=1),
        f"{AT_ODDS} (a run was launched after the current one)",
        REPAIR,
    ),
    "memory emptied": (edited({"turn": 1}), f"{AT_ODDS} (a run has a turn that was never given)", REPAIR),
    "run pasted twice": (
        edited({"turn": 1}, {"turn": 1}, turns=1),
        f"{AT_ODDS} (two runs have the same",
        REPAIR,
    ),
    "end of time": (edited({"finishedAt": "9999-12-31T23:59:59Z"}), f"{AT_ODDS} (a time is out of range)", REPAIR),
    "start of time": (
        edited({"attempts": [{"pod": "a", "createdAt": "0001-01-01T00:00:00+23:00"}]}),
        f"{AT_ODDS} (a time is out of range)",
        REPAIR,
    ),
}


@pytest.mark.parametrize(("stored", "problem", "remedy"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_config_map_is_named_with_a_remedy(stored: Tree, problem: str, remedy: str) -> None:
    with pytest.raises(UnusableLedger) as caught:
        parse(stored)
    assert str(caught.value).startswith(f"ConfigMap shop/jobledger.migrate {problem}")
    assert str(caught.value).endswith(remedy)
