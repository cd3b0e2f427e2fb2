"""Credentials from an exec plugin."""

import base64
import json
import math
import os
import shutil
import subprocess
import sys
import threading
from datetime import datetime

import yaml

from jobledger.core.manifest.tree import Tree, dig, text
from jobledger.core.text.excerpts import one_line
from jobledger.kube.config.schema import Cluster, Exec
from jobledger.kube.credentials import Credential, bearer
from jobledger.kube.errors import ClusterError

_EXTENSION = "client.authentication.k8s.io/exec"


def run(plugin: Exec, cluster: Cluster, authorities: bytes) -> Credential:
    """It runs in our folder, and for as long as it likes: a person may be logging in."""
    title = f"the credential plugin {one_line(plugin.command)}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ClusterError(f"{title} has interactiveMode Always; run this in a terminal")
    about = {"cluster": _described(cluster, authorities)} if plugin.provide_cluster_info else {}
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": about | {"interactive": interactive}}
    variables = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": json.dumps(request)}
    try:
        code, answer, said = _call(plugin, variables, interactive)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "its arguments or variables are not valid"
        raise ClusterError(f"cannot run {title}: {cause}; {one_line(plugin.install_hint) or 'install it'}") from None
    if code:
        raise ClusterError(f"{title} exited with {code}{said and f' ({said})'}; log in again")
    return _credential(answer, plugin.api_version, title)


def _call(plugin: Exec, variables: dict[str, str], interactive: bool) -> tuple[int, bytes, str]:
    reading, writing = os.pipe()
    said = bytearray()
    relay = threading.Thread(target=_relay, args=(reading, said), daemon=True)
    relay.start()
    with open(writing, "wb") as errors:
        result = subprocess.run(
            [plugin.command, *plugin.args],
            executable=shutil.which(plugin.command),  # On our PATH, whichever the plugin is given.
            env=os.environ | variables,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    relay.join(1)  # A browser that it has opened may hold the pipe for hours.
    return result.returncode, result.stdout, one_line(said.decode(errors="replace"))


def _relay(pipe: int, said: bytearray) -> None:
    """What it says is shown at once, since it may be a prompt, and kept for an error."""
    with open(pipe, "rb", buffering=0) as errors:
        while chunk := errors.read(4096):
            said += chunk
            print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _described(cluster: Cluster, authorities: bytes) -> Tree:
    named = {"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url", "disable_compression"}
    fields = cluster.model_dump(include=named, by_alias=True)
    fields["certificate-authority-data"] = base64.b64encode(authorities).decode()
    config = next((each.get("extension") for each in cluster.extensions if each.get("name") == _EXTENSION), None)
    return {name: value for name, value in fields.items() if value} | {"config": config}


def _credential(answer: bytes, version: str, title: str) -> Credential:
    """The answer is secret, so no error quotes it."""
    try:
        document = yaml.load(answer, yaml.CSafeLoader)  # JSON as a rule, but kubectl takes YAML too.
        expiry = dig(document, "status", "expirationTimestamp")
        expires = datetime.fromisoformat(str(expiry)).timestamp() if expiry else math.inf
    except (ValueError, yaml.YAMLError):
        document = None
    if text(document, "apiVersion") != version:
        raise ClusterError(f"{title} gave no ExecCredential of {version}; check the apiVersion in the kubeconfig")
    token, chain, key = (text(document, "status", each) for each in ("token", "clientCertificateData", "clientKeyData"))
    if bool(chain) != bool(key) or not (token or key):
        raise ClusterError(f"{title} gave neither a token nor a certificate with its key; log in again")
    return Credential(bearer(token, f"the token of {title}"), f"{chain}\n{key}".strip().encode(), expires)
