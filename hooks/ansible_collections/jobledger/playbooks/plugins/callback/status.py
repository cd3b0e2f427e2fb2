"""The callback: turns Ansible's results into entries, and sends them to the writer."""

import atexit
import os
import time
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.callback import CallbackBase

from ..plugin_utils import entries
from ..plugin_utils.channel import Channel

DOCUMENTATION = """
name: status
type: aggregate
short_description: Reports every host and task to a ManagedJob's status, or to a file
description:
  - A ManagedJob with C(ansibleCallback) loads and configures this callback by itself.
  - Elsewhere, enable it and set O(file).
options:
  file:
    description: Write the report to this file, in place of the ManagedJob's record. Later runs add to it.
    type: path
    env: [{name: JOBLEDGER_REPORT_FILE}]
    ini: [{section: callback_jobledger, key: file}]
  quiet_modules:
    description: Modules whose tasks are listed only if they fail, or have the variable C(set_cr_status).
    type: list
    elements: str
    default: [debug, set_fact, file, lineinfile, include_role, include_tasks, local_action, k8s_info, k8s_status]
    env: [{name: JOBLEDGER_QUIET_MODULES}]
    ini: [{section: callback_jobledger, key: quiet_modules}]
  credentials:
    description: The folder with the C(token), C(ca.crt) and C(namespace) that give access to the record.
    type: path
    default: /var/run/secrets/jobledger.dev
    env: [{name: JOBLEDGER_CREDENTIALS}]
"""

# Ansible has deprecated variables with names like the first.
_HOSTNAMES = ("kubernetes.io/hostname", "kubernetes_io_hostname")
_FROM_OPERATOR = {"record": "JOBLEDGER_RECORD", "job": "JOBLEDGER_JOB_UID", "pod": "JOBLEDGER_POD"}
_REPORTER = "JOBLEDGER_REPORTING_PID"


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "jobledger.playbooks.status"
    # From a collection, Ansible loads it only if it is enabled. Where it is mounted, that is consent enough.
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._channel: Channel | None = None
        self._items: dict[tuple[str, str], list[entries.Tree]] = {}

    def v2_playbook_on_start(self, playbook: Any) -> None:
        if self._channel:
            return
        self.disabled = True
        # It may be both mounted and enabled by name. One of the two reports.
        if os.environ.get(_REPORTER) == str(os.getpid()):
            return
        settings = {option: self.get_option(option) for option in ("file", "credentials")}
        settings |= {setting: os.environ.get(variable, "") for setting, variable in _FROM_OPERATOR.items()}
        if not settings["file"] and not settings["record"]:
            self._display.warning("jobledger: there is nowhere to report to; set JOBLEDGER_REPORT_FILE")
            return
        self._quiet = set(self.get_option("quiet_modules"))
        self._channel = Channel(settings | {"started": time.time()})
        os.environ[_REPORTER] = str(os.getpid())
        # Not at the stats: Ansible sends them for each playbook that it was given, and none after an error.
        atexit.register(self._close, self._channel)
        self.disabled = False

    def v2_runner_on_ok(self, result: Any) -> None:
        self._note("Successful", result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._note("Skipped", result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._note("Ignored" if ignore_errors else "Failed", result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        is_ignored = boolean(_parts(result)[1].ignore_unreachable, strict=False)
        self._note("Ignored" if is_ignored else "Unreachable", result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._note_item("Successful", result)

    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self._note_item("Skipped", result)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self._note_item("Failed", result)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._send(recap={host: stats.summarize(host) for host in stats.processed})

    def _note_item(self, status: str, result: Any) -> None:
        host, task = _parts(result)
        self._items.setdefault((host.name, task._uuid), []).append(entries.item_entry(status, _values(result)))

    def _note(self, status: str, result: Any) -> None:
        host, task = _parts(result)
        items = self._items.pop((host.name, task._uuid), None)
        variables = task.get_vars()
        listed = None
        if self._is_listed(status, task, variables):
            values = _values(result)
            entry = entries.entry(status, values)
            if items:
                entry = entries.with_items(entry, items)
            if "cr_status_vars" in variables and "censored" not in values:
                entry = entries.with_vars(entry, values, variables["cr_status_vars"])
            listed = {"name": _task_name(task, is_hidden="censored" in values), "result": entry}
        shown_as = str(next(filter(None, map(host.vars.get, _HOSTNAMES)), host.name))
        self._send(host=host.name, shown_as=shown_as, status=status, is_changed=result.is_changed(), task=listed)

    def _is_listed(self, status: str, task: Any, variables: Mapping[str, Any]) -> bool:
        if status not in ("Successful", "Skipped") or "cr_status_vars" in variables:
            return True
        if "set_cr_status" in variables and boolean(variables["set_cr_status"], strict=False):
            return True
        names = {task.action, task.action.rpartition(".")[2], task.resolved_action}
        return self._quiet.isdisjoint(names | {"local_action"} if "local_action" in _written(task) else names)

    def _send(self, **event: Any) -> None:
        if self._channel:
            self._channel.send(event)

    def _close(self, channel: Channel) -> None:
        # Ansible's workers are forks, and inherit this call.
        if os.environ.get(_REPORTER) == str(os.getpid()) and (problem := channel.close()):
            self._display.warning(f"jobledger: the report is not up to date: {problem}")


def _parts(result: Any) -> tuple[Any, Any]:
    """The host and the task. Their public names came with ansible-core 2.19."""
    return (result.host, result.task) if hasattr(result, "task") else (result._host, result._task)


def _values(result: Any) -> Mapping[str, Any]:
    values: Mapping[str, Any] = result.result if hasattr(result, "task") else result._result
    return values


def _written(task: Any) -> Mapping[str, Any]:
    """The task as it stands in the playbook."""
    written = task.get_ds()
    return written if isinstance(written, Mapping) else {}


def _task_name(task: Any, *, is_hidden: bool) -> str:
    """Under no_log, before templating, which could put a secret into it."""
    if is_hidden or task.no_log:
        return entries.name(str(_written(task).get("name") or task.action))
    # Apart, or the task after a role called `secret` would be taken for one.
    return " : ".join(map(entries.name, task.get_name().split(" : ", 1)))
