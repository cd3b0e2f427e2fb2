"""An Ansible callback that clocks ours, with what Ansible spends on handing it events. It runs in Ansible's Python."""

import json
import resource
import time
from pathlib import Path

from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.plugins.callback import CallbackBase

_clocked = {"callback": 0.0}
_send = TaskQueueManager.send_callback


class CallbackModule(CallbackBase):
    """Being imported was all that it had to do."""

    CALLBACK_NEEDS_ENABLED = True


def _send_apart(manager, *arguments, **keywords):
    """Send each event to the other callbacks, then to ours under the clock."""
    plugins = manager._callback_plugins
    ours = [each for each in plugins if each.CALLBACK_NAME.startswith("jobledger")]
    _send(_Showing(manager, _callback_plugins=[each for each in plugins if each not in ours]), *arguments, **keywords)
    began = time.thread_time()
    _send(_Showing(manager, _callback_plugins=ours, _stdout_callback=_Disabled), *arguments, **keywords)
    _clocked["callback"] += time.thread_time() - began
    if arguments[0] == "v2_playbook_on_stats":
        _clock_writer(ours[0]._channel)


def _clock_writer(channel):
    """A child's time is added to its parent's account as it is waited for."""
    close = channel.close

    def clocked_close():
        before = _spent(resource.RUSAGE_CHILDREN)
        problem = close()
        totals = {"writer": _spent(resource.RUSAGE_CHILDREN) - before, "controller": _spent(resource.RUSAGE_SELF)}
        Path("stopwatch.json").write_text(json.dumps(_clocked | totals))
        return problem

    channel.close = clocked_close


def _spent(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


class _Disabled:
    disabled = True


class _Showing:
    """A manager with some attributes replaced. Two threads send events, so the real one is left as it is."""

    def __init__(self, manager, **replaced):
        vars(self).update(replaced, manager=manager)

    def __getattr__(self, name):
        return getattr(self.manager, name)


TaskQueueManager.send_callback = _send_apart
