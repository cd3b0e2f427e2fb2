"""A shell with real Helm and the command, and just enough of an API server on loopback for Helm to deploy to."""

import json
import os
import re
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.awx.server import Certificate
from tests.cli.scripted import PROGRAM
from tests.plugin.home import ROOT, TOOLS
from tests.render.support import job

_VERBS = ["create", "delete", "get", "list", "patch", "update", "watch"]


def _kinds(version: str, *kinds: str) -> dict[str, Any]:
    found = [{"name": f"{kind.lower()}s", "kind": kind, "namespaced": True, "verbs": _VERBS} for kind in kinds]
    return {"kind": "APIResourceList", "groupVersion": version, "resources": found}


def _group(name: str, version: str) -> dict[str, Any]:
    return {"name": name, "versions": [{"groupVersion": f"{name}/{version}", "version": version}]}


_DISCOVERY = {
    "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.0"},
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"groups": [_group("batch", "v1"), _group("jobledger.dev", "v1alpha1")]},
    "/api/v1": _kinds("v1", "ConfigMap", "Secret"),
    "/apis/batch/v1": _kinds("batch/v1", "Job"),
    "/apis/jobledger.dev/v1alpha1": _kinds("jobledger.dev/v1alpha1", "ManagedJob"),
    "/openapi/v2": b"",
}

FILES = {
    "chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}",
    "chart/values.yaml": "a: default",
    "chart/templates/values.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata: {name: values}
data: {all: {{ omit .Values "job" | toJson | quote }} }
""",
    "chart/templates/job.yaml": "{{ if .Values.job }}\n" + yaml.dump(job("{{ .Values.job }}")) + "{{ end }}",
    "one.yaml": "{a: one, b: one}",
}


class Place(NamedTuple):
    """Where a request went, and as whom."""

    cluster: str = "home"
    namespace: str = "usual"
    token: str = "mine"
    user: str = ""
    groups: tuple[str, ...] = ()


class Visit(NamedTuple):
    client: str
    plural: str
    place: Place
    body: Any


class Api(ThreadingHTTPServer):
    """It stores what it is sent, and has no controllers."""

    def __init__(self, name: str, certificate: Certificate, visits: list[Visit]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.name, self.certificate, self.visits = name, certificate, visits
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.objects: dict[str, Any] = {}
        self.closing = threading.Event()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate.path, certificate.key)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, *_: Any) -> None:
        """Clients hang up on their watches."""


class _Handler(BaseHTTPRequestHandler):
    server: Api

    def answer(self) -> None:
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if not (found := re.fullmatch(r".*/namespaces/([^/]+)/(\w+)(/[^/]+)?", url.path)):
            return self._send(_DISCOVERY.get(url.path))
        # Helm's own record of the release is in protobuf.
        body = json.loads(sent) if sent.startswith(b"{") else None
        token = (self.headers["Authorization"] or "").removeprefix("Bearer ")
        groups = tuple(dict.fromkeys(self.headers.get_all("Impersonate-Group", ())))  # Helm sends each twice.
        place = Place(self.server.name, found[1], token, self.headers["Impersonate-User"] or "", groups)
        self.server.visits.append(Visit(self.headers["User-Agent"].partition("/")[0], found[2], place, body))
        if "watch" in parse_qs(url.query):
            self._send(b"")
            self.server.closing.wait()
        elif self.command != "GET":
            self._store(url.path if found[3] or not body else f"{url.path}/{body['metadata']['name']}", body)
        else:
            nothing = {"kind": f"{found[2][:-1].title()}List", "metadata": {"resourceVersion": "1"}, "items": []}
            self._send(self.server.objects.get(url.path) if found[3] else nothing)
        return None

    do_GET = do_PUT = do_PATCH = do_POST = answer

    def _store(self, path: str, body: Any) -> None:
        self.server.objects[path] = body
        self._send(body or {"metadata": {}})

    def _send(self, body: Any) -> None:
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        missing = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body or missing).encode())

    def log_message(self, *_: Any) -> None:
        pass


@dataclass
class Shell:
    folder: Path
    apis: list[Api]
    visits: list[Visit]

    def __call__(self, major: int, script: str, *, code: int = 0, **variables: str) -> subprocess.CompletedProcess[str]:
        """On empty clusters. `helm` is that major version, and `$HOME_URL` and the like are the servers."""
        self.visits.clear()
        for api in self.apis:
            api.objects.clear()
            variables |= {f"{api.name.upper()}_URL": api.url, f"{api.name.upper()}_CA": str(api.certificate.path)}
        variables |= {
            "PATH": os.pathsep.join([f"{self.folder}/helm{major}", str(PROGRAM.parent), os.defpath]),
            "HOME": str(self.folder),
            "HELM_PLUGINS": str(self.folder / "plugins"),
            "KUBECONFIG": str(self.folder / "kubeconfig"),
        }
        command = ["bash", "-o", "pipefail", "-c", script]
        result = subprocess.run(
            command, cwd=self.folder, env=variables, input="", capture_output=True, text=True, timeout=300
        )
        assert result.returncode == code, result.stderr
        return result

    def places(self, client: str) -> set[Place]:
        return {visit.place for visit in self.visits if visit.client == client}

    def written(self, plural: str) -> list[Any]:
        return [visit.body for visit in self.visits if visit.plural == plural and visit.body]


def _kubeconfig(current: str, apis: list[Api]) -> str:
    contexts = [{"cluster": "home", "namespace": "usual"}, {"cluster": "away", "namespace": "abroad"}]
    clusters = {api.name: {"server": api.url, "certificate-authority": str(api.certificate.path)} for api in apis}
    config = {
        "current-context": current,
        "contexts": [{"name": each["cluster"], "context": each | {"user": "me"}} for each in contexts],
        "clusters": [{"name": name, "cluster": cluster} for name, cluster in clusters.items()],
        "users": [{"name": "me", "user": {"token": "mine"}}],
    }
    return json.dumps(config)


def _furnish(folder: Path, apis: list[Api]) -> None:
    """The plugin is the real one, with this environment in place of the one that its install would build."""
    files = FILES | {"kubeconfig": _kubeconfig("home", apis), "away.yaml": _kubeconfig("away", apis)}
    links = {f"helm{major}/helm": TOOLS / f"helm{major}" for major in (3, 4)}
    links |= {"plugins/jobledger": ROOT, "plugins/.jobledger/bin": PROGRAM.parent}
    for name in (*files, *links):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    for name, target in links.items():
        (folder / name).symlink_to(target)


@contextmanager
def shell(folder: Path) -> Iterator[Shell]:
    """The certificate of the cluster `misnamed` is not for its address."""
    visits: list[Visit] = []
    with ExitStack() as stack:
        apis = []
        for name, certified in {"home": "127.0.0.1", "away": "127.0.0.1", "misnamed": "127.0.0.2"}.items():
            (folder / name).mkdir()
            apis.append(api := stack.enter_context(Api(name, Certificate.issue(folder / name, certified), visits)))
            threading.Thread(target=api.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(api.shutdown)
            stack.callback(api.closing.set)
        _furnish(folder, apis)
        yield Shell(folder, apis, visits)


def echoing_helm(folder: Path) -> str:
    """Helm 3, but for a deploy: of that it prints the arguments, and exits 7."""
    (helm := folder / "helm").write_text(
        f"""#!/bin/sh
case "$*" in
  version* | env* | *--help*) exec "{TOOLS}/helm3" "$@" ;;
  *) printf '%s\\n' "$@"; exit 7 ;;
esac
"""
    )
    helm.chmod(0o755)
    return str(helm)
