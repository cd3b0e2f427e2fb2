"""A failed run's whole log outlives its pod."""

import base64
import gzip
import time
from datetime import datetime

from tests.live.harness import Namespace, run, wait_for
from tests.live.operator.harness import Operator, managed_job, pod_spec, wait_for_state

TOKEN = "ghp_planted0123456789abcdef"
TRACE = f"echo the first line; echo using {TOKEN}; seq 3 3000"


def test_the_first_line_is_read_after_the_job_and_its_pod_are_gone(operator: Operator, ns: Namespace) -> None:
    failing = managed_job("failing", f"{TRACE}; exit 3", historyLimit=0)
    restarting = managed_job("restarting", f"{TRACE}; exit 3", historyLimit=0)
    pod_spec(restarting)["restartPolicy"] = "OnFailure"
    restarting["spec"]["jobTemplate"]["spec"]["backoffLimit"] = 2  # Only its second restart is not at once.
    late = managed_job("late", f"{TRACE}; sleep 600", historyLimit=0)
    pod_spec(late)["terminationGracePeriodSeconds"] = 0
    ns.apply(failing, restarting, late)

    # However slow the node is, the deadline comes only once the pod has printed it all.
    wait_for(lambda: run("jobledger", "logs", "late", "-n", ns.name).stdout, until=lambda log: log.endswith("3000\n"))
    (name,) = ns.names("jobs", "jobledger.dev/stem=late")
    age = time.time() - datetime.fromisoformat(ns.get("job", name)["status"]["startTime"]).timestamp()
    ns.kubectl("patch", "job", name, "--type=merge", f'--patch={{"spec":{{"activeDeadlineSeconds":{age + 20:.0f}}}}}')
    stems = ("failing", "restarting", "late")
    for stem in stems:
        wait_for_state(ns, stem, "failed")
    wait_for(lambda: ns.names("jobs") + ns.names("pods"), until=lambda names: not names)

    for stem in stems:
        result = run("jobledger", "logs", stem, "-n", ns.name)
        assert result.stdout.splitlines() == ["the first line", "using ***", *map(str, range(3, 3001))], result.stderr
    stored = [ns.get("configmap", name) for name in ns.names("configmaps", "jobledger.dev/log")]
    texts = [
        gzip.decompress(base64.b64decode(data)).decode() for each in stored for data in each["binaryData"].values()
    ]
    assert len(texts) >= len(stems)
    assert not [text for text in texts if TOKEN in text]

    ns.kubectl("delete", "managedjobs", "--all")
    wait_for(
        lambda: run("jobledger", "prune", "--yes", "-n", ns.name) and not ns.names("configmaps", "jobledger.dev/log")
    )
