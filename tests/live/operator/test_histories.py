"""Random histories through real Helm and real pods, judged only by exit codes and by what the pods wrote.

ci/histories runs more and longer ones.
"""

import os

import pytest

from tests.histories.judge import faults
from tests.live.operator.harness import job_policy
from tests.live.operator.history import History

SEEDS = [int(seed) for seed in os.environ.get("JOBLEDGER_TEST_SEEDS", "1 2").split()]
DEPLOYS = int(os.environ.get("JOBLEDGER_TEST_DEPLOYS", "7"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_history_is_clean(story, operator, seed):
    play(story, operator, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_so_is_that_of_a_delegated_hook(hook_story, operator, ns, seed):
    """Not before an install: until a release has objects, a late retry cannot be told from a reinstall, and runs."""
    ns.apply(job_policy(run="once"))
    hook_story.events = "post-install," + ("pre-upgrade,pre-rollback" if seed % 2 else "post-upgrade,post-rollback")
    play(hook_story, operator, seed)


def play(story, operator, seed):
    history, ns, executions = History(story, seed), story.ns, story.executions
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
