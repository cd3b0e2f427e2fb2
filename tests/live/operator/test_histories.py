"""Random histories through real Helm and real pods, judged only by exit codes and by what the pods wrote.

ci/histories runs more and longer ones.
"""

import os

import pytest

from tests.histories.judge import faults
from tests.live.operator.history import History

SEEDS = [int(seed) for seed in os.environ.get("JOBLEDGER_TEST_SEEDS", "1 2").split()]
DEPLOYS = int(os.environ.get("JOBLEDGER_TEST_DEPLOYS", "7"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_history_is_clean(story, operator, ns, executions, seed):
    history = History(story, seed)
    try:
        for _ in range(DEPLOYS):
            history.step()
            assert not faults(executions.lines(), is_over=False)
        operator.catch_up(ns)
        history.settle()
        assert not faults(executions.lines())
    finally:
        codes = [line.split()[1] for line in executions.lines() if line.startswith("exit ")]
        print(*executions.lines(), sep="\n")
        print(f"history: {len(codes)} deploys, {len(codes) - codes.count('0')} failing, {len(story.runs())} runs")
