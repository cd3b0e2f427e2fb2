"""The recorder: a native sidecar that writes its pod's progress and outcome to the hook's ledger.

The kubelet stops it after the pod's work has ended, and the Job cannot finish before that, so the deployer
cannot delete the hook unrecorded. It must never harm the hook: it exits only when told to, always with 0, and
within `PATIENCE` seconds whatever the API server does.
"""

import json
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.errors import JobledgerError
from jobledger.core.identity import names
from jobledger.core.ledger import Ledger
from jobledger.core.ledger.outcome import foreseen_outcome
from jobledger.core.manifest import sidecar
from jobledger.exits import readable
from jobledger.kube import ledgers
from jobledger.kube.client import Client
from jobledger.kube.connection import in_cluster
from jobledger.kube.kinds import POD

PATIENCE = 5.0

# The kubelet reports a container's exit at about the time that it signals us.
_STATUS_LAG = 3.0
# It may only `get` its pod, so it polls: often at first and at the end, seldom in between.
_QUICK_POLL, _SLOW_POLL = 0.1, 10.0


class Recorder:
    def __init__(self) -> None:
        self._client = Client(in_cluster(sidecar.CREDENTIALS), timeout=PATIENCE / 2)
        self._pod_name, self._brief = os.environ[sidecar.POD_VARIABLE], json.loads(os.environ[sidecar.JOB_VARIABLE])
        self._recorded: Pod | None = None

    def look(self) -> Pod:
        if (found := self._client.get(POD, self._client.namespace, self._pod_name)) is None:
            raise JobledgerError(f"pod {self._pod_name} is gone")
        return Pod.parse(found)

    def record(self, pod: Pod, *, leaving: bool) -> None:
        if (owner := pod.meta.owner("Job")) is None:
            raise JobledgerError(f"pod {self._pod_name} belongs to no Job")
        if pod == self._recorded and (pod.has_ended or not leaving):
            return
        job = Job.parse(self._brief | {"metadata": self._brief["metadata"] | {"name": owner.name, "uid": owner.uid}})
        job = replace(job, is_hook=True)
        now = datetime.now(UTC).replace(microsecond=0)

        def change(ledger: Ledger) -> Ledger:
            return ledger.record(foreseen_outcome(job, pod, ledger.run_of(owner.uid), now, leaving=leaving))

        name, release = names.ledger_name(job.stem), job.meta.release or pod.meta.release
        ledgers.update(self._client, self._client.namespace, name, change, release)
        self._recorded = pod


def _follow(stopping: threading.Event) -> None:
    recorder: Recorder | None = None
    pause, deadline, last_problem = 1.0, None, ""
    while True:
        if stopping.is_set() and deadline is None:
            deadline = time.monotonic() + _STATUS_LAG
        try:
            recorder = recorder or Recorder()
            pod = recorder.look()
            # While a pod is being deleted, the kubelet reports nothing until its sidecars have stopped.
            leaving = deadline is not None and bool(pod.has_ended or pod.meta.deleted or time.monotonic() > deadline)
            if leaving or deadline is None:
                recorder.record(pod, leaving=leaving)
            if leaving:
                return
        except Exception as error:
            problem = str(readable(error))
            if problem != last_problem:
                print(f"jobledger: not recorded: {problem}", file=sys.stderr, flush=True)
            last_problem = problem
        if deadline is None:
            stopping.wait(pause)
            pause = min(pause * 1.5, _SLOW_POLL)
        else:
            time.sleep(_QUICK_POLL)


def main() -> None:
    # The container's command has blocked SIGTERM since before Python started, so an early one is still pending.
    signals = {signal.SIGTERM, signal.SIGINT}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    stopping = threading.Event()
    worker = threading.Thread(target=_follow, args=(stopping,), daemon=True)
    worker.start()
    signal.sigwait(signals)
    stopping.set()
    worker.join(PATIENCE)
    os._exit(0)
