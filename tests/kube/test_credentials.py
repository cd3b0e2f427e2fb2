"""Credentials over the life of one client, which is longer than one run of kubectl."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from jobledger.kube.client import Client
from jobledger.kube.connection import connect
from jobledger.kube.errors import ClusterError, Refused
from jobledger.kube.kinds import POD
from tests.kube.desk import PAST, Desk, answers, kubeconfig, oidc, pair, plugin
from tests.kube.network import Visit


@pytest.fixture(autouse=True)
def _at_home(desk: Desk, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(desk.home))


@pytest.fixture
def files_expire_at_once(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("jobledger.kube.credentials._FILE_SECONDS", 0)


def connected(desk: Desk, config: Any, **files: str) -> Client:
    desk.write({"config": config} | files)
    return Client(connect(str(desk.home / "config")))


def visit(desk: Desk, client: Client) -> Visit:
    client.list_at_once(POD, "shop")
    return desk.network.visits[-1]


@pytest.mark.usefixtures("files_expire_at_once")
def test_a_token_file_is_read_again_and_may_be_empty_meanwhile(desk: Desk) -> None:
    client, seen = connected(desk, kubeconfig(user={"tokenFile": "token"}), token="a"), []
    for content in ("a", "b", "", "c\n"):
        desk.write({"token": content})
        seen.append(visit(desk, client).authorization)
    assert seen == ["Bearer a", "Bearer b", "Bearer b", "Bearer c"]


def test_files_are_not_read_for_each_request(desk: Desk, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("jobledger.kube.credentials._FILE_SECONDS", 600)
    config = kubeconfig(user={"tokenFile": "token"}, certificate_authority="ca")
    visit(desk, client := connected(desk, config, token="a", ca="$ca_crt"))
    desk.write({"token": "b", "ca": "$old_ca_crt"})
    assert visit(desk, client).authorization == "Bearer a"


def test_a_token_that_is_no_header_is_not_quoted(desk: Desk) -> None:
    client = connected(desk, kubeconfig(user={"tokenFile": "token"}), token="hunter2\nhunter2")
    with pytest.raises(ClusterError, match="/token holds a line break") as caught:
        visit(desk, client)
    assert "hunter2" not in str(caught.value)


@pytest.mark.usefixtures("files_expire_at_once")
def test_certificate_files_are_read_again(desk: Desk) -> None:
    config = kubeconfig(user={"client-certificate": "crt", "client-key": "key"}, certificate_authority="ca")
    client = connected(desk, config, crt="$alice_crt", key="$alice_key", ca="$old_ca_crt")
    with pytest.raises(ClusterError, match="TLS"):
        visit(desk, client)
    desk.write({"ca": "$ca_crt"})
    assert visit(desk, client).certificate == "alice"
    desk.write({"crt": "more than a pipe holds\n" * 5000 + "$bob_crt", "key": "$bob_key"})
    assert visit(desk, client).certificate == "bob"


def test_a_plugins_certificate_is_renewed_when_it_expires(desk: Desk) -> None:
    given = answers(pair("alice") | {"expirationTimestamp": PAST}, pair("bob"))
    client = connected(desk, kubeconfig(user=plugin()), answers=given)
    assert [visit(desk, client).certificate for _ in range(3)] == ["alice", "bob", "bob"]
    assert len(desk.plugin_runs()) == 2


def test_threads_that_meet_a_401_share_one_new_token(desk: Desk) -> None:
    client = connected(desk, kubeconfig(user=plugin()), answers=answers({"token": "a"}, {"token": "b"}))
    visit(desk, client)
    desk.network.revoked = {"Bearer a"}
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: client.list_at_once(POD, "shop"), range(8))) == [()] * 8
    assert len(desk.plugin_runs()) == 2


@pytest.mark.parametrize("tokens", ["a", "ab"])
def test_a_401_is_answered_once_and_only_with_another_token(desk: Desk, tokens: str) -> None:
    client = connected(desk, kubeconfig(user=plugin()), answers=answers(*({"token": each} for each in tokens)))
    desk.network.revoked = {"Bearer a", "Bearer b"}
    with pytest.raises(Refused, match="Unauthorized; log in again"):
        visit(desk, client)
    assert [each.authorization for each in desk.network.visits] == [f"Bearer {each}" for each in tokens]
    assert len(desk.plugin_runs()) == 2


@pytest.mark.parametrize("wait", ["next(looks)", "jobledger.wait_for_job('migrate', timeout=0, client=client)"])
def test_a_plugin_that_fails_later_ends_a_wait(desk: Desk, wait: str) -> None:
    script = "test -e ended && echo your session has ended >&2 && exit 3; $home/plugin"
    config = kubeconfig(user=plugin(command="sh", args=["-c", script]))
    desk.write({".kube/config": config, "answers": answers({"token": "a", "expirationTimestamp": PAST})})
    code, said = desk.image_python(f"""if True:
        import jobledger, jobledger.api.reading
        next(looks := jobledger.api.reading.follow(client := jobledger.connect(), "shop", 0))
        open("ended", "w").close()
        {wait}
    """)
    assert code == 1
    assert "ClusterError: the credential plugin sh exited with 3 (your session has ended); log in again" in said


def test_a_refresh_token_that_another_has_replaced_is_not_spent(desk: Desk) -> None:
    client = connected(desk, kubeconfig(user=oidc()))
    assert desk.kubectl("--kubeconfig=$home/config").code == 0
    assert (visit(desk, client).authorization[:11], desk.network.refreshes) == ("Bearer id1.", 1)


def test_a_refresh_token_is_not_spent_unless_the_next_can_be_saved(desk: Desk, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("jobledger.kube.config.files._LOCK_SECONDS", 0)
    client = connected(desk, kubeconfig(user=oidc()), **{"config.lock": ""})
    with pytest.raises(ClusterError, match=r"is locked; if no kubectl is running, delete .*/config\.lock"):
        visit(desk, client)
    assert (desk.network.refreshes, (desk.home / "config.lock").exists()) == (0, True)


def test_a_key_is_written_to_no_file(desk: Desk) -> None:
    desk.write({"config": kubeconfig(user=plugin()), "answers": answers(pair("alice"))})
    program = """if True:
        import os, sys, jobledger
        def note(event, arguments):
            if event == "open" and not isinstance(arguments[0], int) and arguments[2] & os.O_CREAT:
                print(arguments[0])
        sys.addaudithook(note)
        jobledger.status(client=jobledger.connect(sys.argv[1]))
    """
    created = subprocess.check_output([sys.executable, "-Bc", program, desk.home / "config"], text=True, timeout=120)
    assert (created, desk.network.visits[-1].certificate) == ("", "alice")


def test_a_signal_to_end_waits_until_the_kubeconfig_is_saved_and_unlocked(tmp_path):
    (file := tmp_path / "config").write_text("current-context: old")
    program = f"""if True:
        import signal
        from jobledger.kube.config import files
        with files.editing({str(file)!r}) as document:
            signal.raise_signal(signal.SIGTERM)
            document["current-context"] = "new"
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM
    assert (list(tmp_path.glob("config*")), file.read_text()) == ([file], "current-context: new\n")


@pytest.mark.parametrize("content", ["users:\n- user: {token: hunter2}", '{"token": "hunter2"}', "aHVudGVyMg" * 40])
def test_content_in_place_of_a_path_is_not_quoted(content, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", content)
    with pytest.raises(ClusterError, match=r"^the kubeconfig is given as its content; save that in a file, "):
        connect(None, None)
