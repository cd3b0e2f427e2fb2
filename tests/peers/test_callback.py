"""The callback alone, under the oldest and the newest ansible-core."""

import json
import socket
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.awx.server import Certificate
from tests.live.harness import ROOT, wait_for
from tests.peers.playbooks import Ansible, ended

PLAYS = Path(__file__).parent / "plays"
HIDDEN = "hidden by no_log"
THEIR_CALLBACK = """
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, CALLBACK_NEEDS_ENABLED = 2.0, {kind!r}, {name!r}, True

    def v2_playbook_on_stats(self, stats):
        print("heard from", self.CALLBACK_NAME)
"""


@pytest.fixture(params=["oldest", "newest"])
def ansible(request, tmp_path):
    ansible = Ansible(request.param, tmp_path)
    ansible.mount()
    return ansible


def passing(name):
    return {"name": name, "assert": {"that": True, "quiet": True}}


def held_until(gate):
    return {"name": "Hold", "raw": f"until test -e {gate}; do sleep 0.1; done"}


def test_every_kind_of_result_is_told_apart_and_no_secret_is_kept(ansible):
    quiet = {"ANSIBLE_DEPRECATION_WARNINGS": "false"}
    result = ansible.run("--inventory", PLAYS / "inventory.yaml", PLAYS / "everything.yaml", **quiet)
    assert "[WARNING]" not in result.stderr
    assert "planted" not in ansible.report.read_text()
    status = ansible.status()
    assert status["hostConfigStatus"] == {
        "gone": {"Knock": {"status": "Ignored", "msg": ANY}, "Enter": {"status": "Unreachable", "msg": ANY}},
        "saved": {
            "Try": {"status": "Rescued", "msg": "first"},
            "Recover": {"status": "Successful", "msg": ANY},
            "Tidy": {"status": "Skipped"},
        },
        "broken": {
            "Try": {"status": "Rescued", "msg": "first"},
            "Recover": {"status": "Failed", "msg": "second"},
            "Tidy": {"status": "Rescued", "msg": "third"},
        },
        "node-1": {
            "Say": {"status": "Successful", "changed": True, "stdout": "out", "stderr": "err"},
            "Say (2)": {"status": "Successful", "stdout": "password=***"},
            "Shrug": {"status": "Ignored", "msg": '{"code": 7, "token": ***}'},
            "Pass": {"status": "Skipped"},
            "Loop": {
                "status": "Ignored",
                "msg": "One or more items failed",
                "results": [
                    {"item": "a", "status": "Successful", "msg": ANY},
                    {"item": "b", "status": "Ignored", "msg": ANY},
                    {"item": "c", "status": "Skipped"},
                ],
            },
            "Use {{ hush }}": {"status": "Successful", "changed": True, "msg": HIDDEN},
            "Skip {{ hush }}": {"status": "Skipped", "msg": HIDDEN},
            "Loop on {{ hush }}": {
                "status": "Ignored",
                "msg": HIDDEN,
                "results": [{"item": HIDDEN, "status": "Ignored", "msg": HIDDEN}],
            },
            "Heard on fine": {"status": "Successful", "msg": "heard"},
            "Facts": {"status": "Successful", "vars": {"kernel": {"release": "6.1", "password": "***"}}},
            "Restart": {"status": "Successful", "changed": True},
        },
    }
    assert status["ansibleSummary"] == {
        "ok": {"gone": 1, "saved": 1, "broken": 1, "node-1": 12},
        "changed": {"node-1": 3},
        "failures": {"broken": 1},
        "unreachable": {"gone": 1},
        "skipped": {"node-1": 2, "saved": 1},
        "ignored": {"gone": 1, "node-1": 3},
        "rescued": {"saved": 1, "broken": 2},
        "totals": {"ok": 15, "changed": 3, "failures": 1, "unreachable": 1, "skipped": 3, "ignored": 4, "rescued": 3},
        "completion_timestamp": ANY,
        "execution_time": ANY,
    }
    assert status["ansibleReport"]["state"] == "Complete"


@pytest.mark.parametrize("source", ["ansible.cfg", "environment"])
def test_it_loads_beside_the_users_own_callbacks_and_paths(ansible, source):
    for path, kind, name in [
        ("theirs/screen.py", "stdout", "screen"),
        ("theirs/status.py", "aggregate", "status"),
        ("shelf/ansible_collections/acme/tools/plugins/callback/chat.py", "notification", "acme.tools.chat"),
    ]:
        ansible.write(path, THEIR_CALLBACK.format(kind=kind, name=name))
    settings = {
        "callback_plugins": "theirs",
        "stdout_callback": "screen",
        "callbacks_enabled": "status,acme.tools.chat",
        "collections_path": "shelf",
        "collections_scan_sys_path": "false",
    }
    env = {f"ANSIBLE_{name.upper()}": value for name, value in settings.items()}
    if source == "ansible.cfg":
        ansible.write("ansible.cfg", "[defaults]\n" + "".join(f"{name}={value}\n" for name, value in settings.items()))
        env = {}
    result = ansible.run(*ansible.playbook([passing("Check")]), **env)
    assert sorted(result.stdout.splitlines()) == [f"heard from {n}" for n in ("acme.tools.chat", "screen", "status")]
    assert (result.returncode, result.stderr) == (0, "")
    assert ansible.status()["ansibleSummary"]["ok"] == {"one": 1}


def test_it_reports_once_whether_mounted_or_enabled_by_name_or_both(ansible):
    playbook = ansible.playbook([passing("Check")])
    by_name = {"PYTHONPATH": str(ROOT / "hooks"), "ANSIBLE_CALLBACKS_ENABLED": "jobledger.playbooks.status"}
    unmounted = {"ANSIBLE_CALLBACK_PLUGINS": "theirs", "ANSIBLE_BECOME_PLUGINS": "theirs"}
    for runs, env in enumerate([{"ANSIBLE_BECOME_PLUGINS": "theirs"}, by_name | unmounted, by_name], start=1):
        assert ansible.run(*playbook, **env).stderr == ""
        assert ansible.status()["ansibleSummary"]["ok"] == {"one": runs}
    assert list(ansible.status()["hostConfigStatus"]["one"]) == ["Check", "Check (2)", "Check (3)"]


def test_it_reports_during_a_run_and_after_one_that_dies_meanwhile(ansible):
    gate = ansible.folder / "gate"
    held = ansible.start(*ansible.playbook([passing("Early"), held_until(gate)], name="held.yaml"))
    try:
        wait_for(lambda: ansible.report.exists() and ansible.status()["hostConfigStatus"]["one"]["Early"])
        assert ansible.status(is_over=False)["ansibleReport"]["state"] == "Running"
        # Ansible gives up at a play that it cannot make sense of, and sends no stats.
        doomed = ansible.playbook([passing("Doomed")])
        plays = json.loads(ansible.folder.joinpath("site.yaml").read_text())
        ansible.write("site.yaml", json.dumps([*plays, {"hosts": "all", "strategy": "unheard-of"}]))
        assert ansible.run(*doomed).returncode
    finally:
        gate.touch()
        ended(held)
    status = ansible.status()
    assert status["hostConfigStatus"]["one"].keys() >= {"Early", "Hold", "Doomed"}
    assert status["ansibleReport"]["state"] == "Interrupted"
    assert "completion_timestamp" not in status["ansibleSummary"]


def test_a_play_is_unharmed_by_a_server_that_never_answers_and_by_missing_credentials(ansible):
    playbook = ansible.playbook([passing("Check")])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "JOBLEDGER_REPORT_FILE": "",
            "JOBLEDGER_RECORD": "record",
            "JOBLEDGER_CREDENTIALS": str(ansible.folder),
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(silent.getsockname()[1]),
        }
        unprovided = ansible.run(*playbook, **env)
        ansible.write("token", "planted")
        ansible.write("namespace", "shop")
        Certificate.issue(ansible.folder, "127.0.0.1").path.rename(ansible.folder / "ca.crt")
        unanswered = ansible.run(*playbook, **env)
    for result in (unprovided, unanswered):
        assert (result.returncode, "ok=1" in result.stdout, "planted" in result.stderr) == (0, True, False)
    assert "jobledger: the report is not up to date" in unprovided.stderr
    assert "jobledger: the report is not up to date" in unanswered.stderr
