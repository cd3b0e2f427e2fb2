"""A ledger that was edited by hand. It is refused, or else nothing crashes and nothing runs once more for it.

The exception is an edit that says something else ran, which no reader can tell from the truth.
"""

import json
from collections import Counter
from random import Random

from fuzzers.trees import ODD_VALUES, damaged
from jobledger.core.ledger import State, codec
from jobledger.core.ledger.codec import MEMORY, RUNS, UnusableLedger
from jobledger.core.ledger.gates import passage
from jobledger.core.views import entries
from tests.engine.model import Model

VALUES = [*ODD_VALUES, *(state.value for state in State), "Scheduled", "Satisfied", "h1", "h2", "h3", 3, 9]
VALUES += ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "9999-12-31T23:59:59Z", "1970-01-01T00:00:00Z"]
BELIEVED = {"hash", "uid", "reason", "tokens"}
SPECS = [{}, {}, {"onRevert": "Rerun"}, {"onChange": "Replace"}, {"historyLimit": 0}, {"rerun": "again"}]
SPECS += [{"repeat": {"period": "1m", "iterations": 2}}, {"schedule": "@daily"}]


def _history(seed: float) -> Model:
    random, model = Random(seed), Model()
    spec = random.choice(SPECS)
    for version in ["h1", "h2", "h3"][: random.randint(1, 3)]:
        model.apply(version, **spec)
        model.settle()
        if model.live_pods and random.random() < 0.7:
            model.finish(random.choice([0, 0, 1]))
            model.wait(10)
            model.settle()
    return model


def _look(model: Model) -> None:
    trees = [model.config_map], [model.resource], [], list(model.jobs.values()), list(model.pods.values())
    for entry in entries.entries(entries.Listing(*trees), model.now):
        json.dumps(entry.status.as_json(), allow_nan=False), list(entries.changes(entry.observed.ledger.runs))


def _play_on(model: Model) -> Counter[str]:
    for _ in range(4):
        model.settle()
        if model.live_pods:
            model.finish()
        model.wait(100)
    return Counter(model.ran)


def edited(random: Random) -> None:
    seed = random.random()
    model = _history(seed)
    data = model.config_map["data"]
    stored, edit = damaged({key: json.loads(data[key]) for key in (RUNS, MEMORY)}, random, VALUES)
    data |= {key: json.dumps(stored.get(key, [] if key == RUNS else {})) for key in (RUNS, MEMORY)}
    _look(model)
    try:
        ledger = codec.parse(model.config_map)
    except UnusableLedger:
        return
    for version in ("h1", "h2", "h3"):
        passage(ledger, version)
    surplus = _play_on(model) - _play_on(_history(seed))
    again = [version for version in surplus if model.ran.count(version) > 1]
    assert not again or BELIEVED.intersection(edit.path), f"{model.ran} ran after {edit}"
    _look(model)
