"""`jobledger-runner`: the container of an AnsibleJob's pod."""

import os
import signal
import sys
import traceback
from pathlib import Path

from jobledger.core.ansible import runner
from jobledger.core.ansible.request import Request
from jobledger.core.errors import JobledgerError
from jobledger.core.manifest import sidecar
from jobledger.exits import fail
from jobledger.kube.client import Client
from jobledger.kube.connection import in_cluster
from jobledger_hooks.awx.journal import Journal
from jobledger_hooks.awx.launcher import Launcher
from jobledger_hooks.awx.transport import Transport


def main() -> int:
    # The first process of a container ignores a signal that it has no handler for. The AWX job goes on.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        folder, variables = Path(runner.FOLDER), os.environ
        request = Request.model_validate_json((folder / runner.REQUEST).read_bytes())
        name = variables.get(runner.RUN_VARIABLE) or variables[sidecar.JOB_UID_VARIABLE]
        journal = Journal(Client(in_cluster(sidecar.CREDENTIALS)), variables[sidecar.RECORD_VARIABLE], name)
        attach = variables.get(runner.ATTACH_VARIABLE, "")
        progress = Launcher(request, lambda: Transport(folder, request), journal, attach).run()
    except Exception as error:
        if not isinstance(error, JobledgerError):  # Nobody can set a variable in this pod, and these hold no values.
            traceback.print_tb(error.__traceback__)
        return fail(error)
    return runner.UNSUCCESSFUL if progress.result.failed else 0
