"""The chart's `helm test`: a Job that ends once the operator has recorded this very pod in its ledger."""

import socket
import sys
import time

from jobledger.core.errors import JobledgerError
from jobledger.core.identity import names
from jobledger.kube import ledgers
from jobledger.kube.client import Client
from jobledger.kube.connection import in_cluster

_PATIENCE = 30  # Twice the time that a standby takes to replace a dead leader.


def main(stem: str) -> str | None:
    client, deadline = Client(in_cluster()), time.monotonic() + _PATIENCE
    problem = "the operator has not recorded this Job; read its log"
    while time.monotonic() < deadline:
        try:
            runs = ledgers.read(client, client.namespace, names.ledger_name(stem)).ledger.runs
            if any(attempt.pod == socket.gethostname() for run in runs for attempt in run.attempts):
                return None
        except JobledgerError as error:
            problem = str(error)
        time.sleep(0.5)
    return f"jobledger: {problem}"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
