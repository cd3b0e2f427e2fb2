"""A pod that someone deletes under `--managed`."""

import json

from tests.live.commands import jobledger, running
from tests.live.operator.harness import ledger, wait_for_state
from tests.live.release import Release


def test_one_pod_ran_and_it_was_deleted(helm, operator, ns, executions, plugin, tmp_path):
    command = Release.create(tmp_path, executions, plugin).command(then="sleep 600")
    with running(helm, tmp_path, *command, "--managed") as deploy:
        deploy.wait_until_it_says("migrate running")
        wait_for_state(ns, "migrate", "running")
        (pod,) = ns.names("pods")
        ns.kubectl("delete", "pod", pod, "--force", "--grace-period=0")
        wait_for_state(ns, "migrate", "failed", reason="PodDeleted", errorCount=1)
    assert ledger(ns, "migrate")["message"].startswith(f"pod {pod} was deleted before it finished (1 failed attempt)")
    (row,) = json.loads(jobledger(helm, "status", "-o", "json").stdout)
    assert (row["attempts"], row["reason"]) == (1, "PodDeleted")
