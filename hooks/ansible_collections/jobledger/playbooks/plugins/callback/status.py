"""The callback: picks what matters from Ansible's results, and leaves all other work to the writer."""

import atexit
import os
import time
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.callback import CallbackBase

from ..plugin_utils.channel import Channel, Tree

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
_PICKED = ("changed", "censored", "stdout", "stderr", "msg")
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
        self._items: dict[tuple[str, str], list[Tree]] = {}
        # The task is held so that its parent's address is not used again.
        self._last: tuple[object, object, tuple[Mapping[str, Any], bool]] = None, None, ({}, False)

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
        values = _values(result)
        # The item itself may hold what its label is there to hide.
        label = values.get("_ansible_item_label", values.get(values.get("ansible_loop_var", "item")))
        self._items.setdefault((host.name, task._uuid), []).append(_picked(status, values) | {"item": label})

    def _note(self, status: str, result: Any) -> None:
        host, task = _parts(result)
        items = self._items.pop((host.name, task._uuid), None)
        variables, is_loud = self._read(task)
        listed = None
        if is_loud or status not in ("Successful", "Skipped"):
            values = _values(result)
            listed = _picked(status, values) | {"name": _task_name(task, values), "items": items}
            listed["is_guarded"] = status == "Failed" and _is_guarded(task)
            if "cr_status_vars" in variables:
                listed["vars"] = _named(variables["cr_status_vars"], values)
        shown_as = str(next(filter(None, map(host.vars.get, _HOSTNAMES)), host.name))
        self._send(host=host.name, shown_as=shown_as, status=status, is_changed=result.is_changed(), task=listed)

    def _read(self, task: Any) -> tuple[Mapping[str, Any], bool]:
        """Its variables, and whether it is listed when all is well. Host after host reports on the same task."""
        # A role's tasks keep their ids wherever it is included.
        identity = task._uuid, id(task._parent), task.action
        if identity != self._last[0]:
            variables = task.get_vars()
            self._last = identity, task, (variables, self._is_loud(task, variables))
        return self._last[2]

    def _is_loud(self, task: Any, variables: Mapping[str, Any]) -> bool:
        if "cr_status_vars" in variables or boolean(variables.get("set_cr_status", False), strict=False):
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


def _is_guarded(task: Any) -> bool:
    """Whether it stands in a block that has a rescue, at any depth."""
    while parent := getattr(task, "_parent", None):
        if getattr(parent, "rescue", None) and any(each._uuid == task._uuid for each in parent.block):
            return True
        task = parent
    return False


def _written(task: Any) -> Mapping[str, Any]:
    """The task as it stands in the playbook."""
    written = task.get_ds()
    return written if isinstance(written, Mapping) else {}


def _picked(status: str, values: Mapping[str, Any]) -> Tree:
    return {key: values[key] for key in _PICKED if key in values} | {"status": status}


def _named(names: Any, values: Mapping[str, Any]) -> Tree:
    facts = values.get("ansible_facts") or {}
    return {key: values.get(key, facts.get(key)) for key in map(str, names if isinstance(names, list) else [names])}


def _task_name(task: Any, values: Mapping[str, Any]) -> str:
    """Under no_log, before templating, which could put a secret into it."""
    is_hidden = "censored" in values or task.no_log
    return str((_written(task).get("name") or task.action) if is_hidden else task.get_name())
