"""kubectl and jobledger, given the same files and variables, do the same."""

import re
import stat
from collections.abc import Callable
from typing import Any

import pytest
import yaml

from tests.kube.cases import CASES, Case
from tests.kube.desk import ROOT, Desk, Ended, kubeconfig, oidc
from tests.kube.network import id_token

OURS = (Desk.jobledger, Desk.jobledger_as_in_the_image)
FLAGS = {
    "APISERVER": "server",
    "TOKEN": "token",
    "ASUSER": "as",
    "ASGROUPS": "as-group",
    "CAFILE": "certificate-authority",
    "TLS_SERVER_NAME": "tls-server-name",
    "INSECURE_SKIP_TLS_VERIFY": "insecure-skip-tls-verify",
}


def play(desk: Desk, case: Case, program: Callable[..., Ended], *flags: str) -> tuple[str, list[Any]]:
    """Check that it does as the case says. Gives what it said, and how it ran the plugin."""
    desk.clear()
    desk.write({**case.files} | ({} if case.config is None else {".kube/config": case.config}))
    desk.variables |= {**case.variables} | {f"HELM_KUBE{name}": value for name, value in case.helm.items()}
    desk.network.revoked, desk.network.throttled = set(case.revoked), case.throttled
    files = desk.files()
    code, said = program(desk, *case.flags, *flags)
    visits, runs = list(dict.fromkeys(desk.network.visits)), desk.plugin_runs()
    seen = (code, visits, desk.network.namespaces, len(runs))
    expected = (int(bool(case.error)), list(case.visits), {case.namespace} if case.visits else set(), case.runs)
    assert seen == expected, f"{program.__name__}: {said}"
    assert desk.files() == files
    return said, runs


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_both_connect_alike(desk: Desk, case: Case) -> None:
    flags = [f"--{FLAGS[name]}={value}" for name, values in case.helm.items() for value in values.split(",")]
    _, their_runs = play(desk, case, Desk.kubectl, *flags)
    for program in OURS:
        said, runs = play(desk, case, program)
        assert runs == their_runs
        assert case.error in said.splitlines()[-1]
        assert "hunter2" not in said


@pytest.mark.parametrize(
    "client", [{}, {"client_id": "private", "client_secret": "hunter2"}], ids=["public", "private"]
)
def test_both_share_refresh_tokens_that_work_once(desk: Desk, client: dict[str, str]) -> None:
    config = kubeconfig(user=oidc(id_token=id_token(0, -60), **client))
    config["contexts"] += [{"name": name, "context": {"cluster": "main"}} for name in ("y", "1e3", "0o7")]
    desk.write({"first": config | {"users": []}, "real": config})
    (real := desk.home / "real").chmod(0o640)
    (desk.home / "link").symlink_to(real)
    desk.variables["KUBECONFIG"] = "$home/first:$home/link"
    files = desk.files()
    for serial, program in enumerate([OURS[0], Desk.kubectl, OURS[1], Desk.kubectl], 1):
        desk.network.visits.clear()
        for user in (program, Desk.kubectl, Desk.jobledger):
            code, said = user(desk)
            assert (code, desk.network.refreshes) == (0, serial), f"{user.__name__}: {said}"
        (token,) = {visit.authorization.removeprefix("Bearer ") for visit in desk.network.visits}
        assert token.startswith(f"id{serial}.")
        real.write_text(real.read_text().replace(token, id_token(0, -60)))
    assert (desk.files().keys(), (desk.home / "first").read_bytes()) == (files.keys(), files[desk.home / "first"])
    assert ((desk.home / "link").is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert {each["name"] for each in yaml.safe_load(real.read_text())["contexts"]} == {"main", "y", "1e3", "0o7"}


def test_the_other_python_is_the_images(desk: Desk) -> None:
    (version,) = re.findall(r"(?m)^ARG BASE=python:([\d.]+)-", (ROOT / "Dockerfile").read_text())
    assert desk.image_python("import sys; sys.exit(sys.version)").said.startswith(f"{version}.")
