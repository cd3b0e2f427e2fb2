"""A user's files and variables, and the programs that connect with them."""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import Template
from typing import Any, NamedTuple
from unittest import mock

import pytest

from jobledger.cli.main import main
from tests.kube.network import Network

ROOT = Path(__file__).parents[2]
EXEC_VERSION = "client.authentication.k8s.io/v1"
PAST, FUTURE = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"

# It notes how it was called, and prints the answer of that number, or else the last.
_PLUGIN = """#!/bin/sh
printf '%s\\t%s\\t%s\\t%s\\n' "$(pwd -P)" "$*" "$PROFILE" "$(echo $KUBERNETES_EXEC_INFO)" >>"$HOME/runs"
head -n "$(wc -l <"$HOME/runs")" "$HOME/answers" | tail -n 1
"""
# In a mount namespace of its own, so that the machine's /var/run is neither seen nor touched.
_AS_A_POD = """set -e
mount -n -t tmpfs tmpfs /var/run
mkdir -p /var/run/secrets/kubernetes.io
cp -r "$HOME/account" /var/run/secrets/kubernetes.io/serviceaccount
exec "$@"
"""
_UNSHARE = ["unshare", "--mount", "--propagation=private", *["--map-root-user"] * (os.geteuid() != 0)]


class Ended(NamedTuple):
    code: int
    said: str


def kubeconfig(
    server: str = "https://127.0.0.1:$staging",
    user: Mapping[str, Any] | None = None,
    *,
    name: str = "main",
    current: str | None = None,
    namespace: str = "shop",
    **cluster: Any,
) -> dict[str, Any]:
    """The keywords are the cluster's fields."""
    fields = {"server": server, "certificate_authority": "$certificates/ca.crt"} | cluster
    return {
        "current-context": name if current is None else current,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        "clusters": [{"name": name, "cluster": {key.replace("_", "-"): value for key, value in fields.items()}}],
        "users": [{"name": name, "user": {"token": "letmein"} if user is None else user}],
    }


def plugin(**fields: Any) -> dict[str, Any]:
    """A user whose credentials are the lines of the file `answers`."""
    return {"exec": {"apiVersion": EXEC_VERSION, "command": "$home/plugin", "interactiveMode": "Never"} | fields}


def answers(*statuses: Mapping[str, str], version: str = EXEC_VERSION) -> str:
    return "".join(json.dumps({"kind": "ExecCredential", "apiVersion": version, "status": s}) + "\n" for s in statuses)


def pair(name: str) -> dict[str, str]:
    return {"clientCertificateData": f"${name}_crt_json", "clientKeyData": f"${name}_key_json"}


def oidc(**fields: str) -> dict[str, Any]:
    settings = {"idp_issuer_url": "https://127.0.0.1:$issuer", "idp_certificate_authority": "$certificates/ca.crt"}
    settings |= {"client_id": "public", "refresh_token": "refresh0"} | fields
    return {"auth-provider": {"name": "oidc", "config": {key.replace("_", "-"): v for key, v in settings.items()}}}


class Desk:
    """In any text, `$home` is its folder, `$staging` that server's port, and `$ca_crt` that file's content.

    The content is in base64 under `$ca_crt_data`, and escaped for JSON under `$ca_crt_json`. `$soon` is
    a time four minutes from now.
    """

    def __init__(self, home: Path, network: Network) -> None:
        self.home, self.network, self.config = home, network, home / ".kube/config"
        self._words: dict[str, Any] = {"home": home, "certificates": network.certificates, **network.ports}
        self._words["soon"] = (datetime.now(UTC) + timedelta(minutes=4)).strftime("%Y-%m-%dT%H:%M:%SZ")
        for file in network.certificates.glob("*.*"):
            name, content = file.name.replace(".", "_").replace("-", "_"), file.read_text()
            self._words |= {name: content, f"{name}_json": json.dumps(content)[1:-1]}
            self._words[f"{name}_data"] = base64.b64encode(content.encode()).decode()
        self.clear()

    def clear(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        (self.home / "work").mkdir(parents=True)
        (self.home / "plugin").write_text(_PLUGIN)
        (self.home / "plugin").chmod(0o755)
        (self.home / "runs").touch()
        self.network.forget()
        # With no cluster configured, kubectl tries this one instead of a port that is not ours.
        self.variables = {"HOME": "$home", "PATH": os.defpath, "KUBERNETES_MASTER": "http://127.0.0.1:$plain"}

    def spelt(self, text: str) -> str:
        return Template(text).substitute(self._words)

    def write(self, files: Mapping[str, Any]) -> None:
        for name, content in files.items():
            (file := self.home / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self.spelt(content if isinstance(content, str) else json.dumps(content)))

    def files(self) -> dict[Path, bytes]:
        return {file: file.read_bytes() for file in self.home.rglob("*") if file.is_file() and file.name != "runs"}

    def plugin_runs(self) -> list[tuple[str, str, str, Any]]:
        """Its folder, its arguments, its PROFILE and what it was told, for each."""
        runs = (line.split("\t") for line in (self.home / "runs").read_text().splitlines())
        return [(folder, arguments, profile, json.loads(told)) for folder, arguments, profile, told in runs]

    def kubectl(self, *flags: str) -> Ended:
        cache = self.home.with_name("discovery")
        shutil.rmtree(cache, ignore_errors=True)
        return self._spawn([shutil.which("kubectl"), "get", "pods", f"--cache-dir={cache}", *flags])

    def jobledger(self, *flags: str) -> Ended:
        """In this process where it can be, which saves half a second."""
        if self._is_pod():
            return self._spawn([Path(sys.executable).with_name("jobledger"), "status", *flags])
        with (
            mock.patch.dict(os.environ, self._environment(), clear=True),
            mock.patch.object(sys, "argv", ["jobledger", "status", *map(self.spelt, flags)]),
            chdir(self.home / "work"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()) as said,
            pytest.raises(SystemExit) as ended,
        ):
            main()
        return Ended(ended.value.code, said.getvalue())

    def jobledger_as_in_the_image(self, *flags: str) -> Ended:
        return self.image_python("from jobledger.cli.main import main; main()", "status", *flags)

    def image_python(self, program: str, *arguments: str) -> Ended:
        """The image's version of Python, with the image's packages."""
        python = Path(os.environ["JOBLEDGER_CACHE"], "peers/image/bin/python")
        path = os.pathsep.join(str(ROOT / each) for each in ("src", "postrender", "hooks"))
        return self._spawn([python, "-c", program, *arguments], PYTHONPATH=path)

    def _is_pod(self) -> bool:
        return (self.home / "account").exists()

    def _environment(self) -> dict[str, str]:
        return {name: self.spelt(value) for name, value in self.variables.items()}

    def _spawn(self, command: Sequence[Any], **variables: str) -> Ended:
        words = [self.spelt(str(word)) for word in command]
        if self._is_pod():
            if not shutil.which("unshare") or subprocess.run([*_UNSHARE, "true"]).returncode:
                pytest.skip("needs the right to create a mount namespace")
            words = [*_UNSHARE, "sh", "-c", _AS_A_POD, "sh", *words]
        how = {"cwd": self.home / "work", "env": self._environment() | variables, "stdin": subprocess.DEVNULL}
        ended = subprocess.run(words, capture_output=True, text=True, timeout=120, **how)
        return Ended(ended.returncode, ended.stderr)
