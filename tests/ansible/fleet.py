"""Reports of more hosts than a test has time to run a playbook on."""

from collections.abc import Callable

from ansible_collections.jobledger.playbooks.plugins.plugin_utils import report
from ansible_collections.jobledger.playbooks.plugins.plugin_utils.tally import Tally
from jobledger.core.manifest.tree import Tree


def tallied(job_uid: str, hosts: int, tasks: int, result_of: Callable[[int, int], Tree]) -> str:
    """What the callback's writer makes of these results."""
    tally = Tally(0)
    for task in range(tasks):
        for host in range(hosts):
            name, result = f"node-{host}.example.com", result_of(host, task)
            tally.add(name, name, result["status"], False, result | {"name": f"Task {task}"})
    return report.updated("", tally.as_run(), job=job_uid, pod="pod")
