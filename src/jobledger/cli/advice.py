"""Commands that we suggest. Pasted into the user's shell, each must reach the cluster that was asked about."""

import os
import shlex
from collections.abc import Sequence

from jobledger.cli.helm import plugin
from jobledger.cli.options import Cluster, helm_overrides
from jobledger.core import keys
from jobledger.core.deploys.protection import Exposure


def unprotected(cluster: Cluster, hooks: Sequence[str], exposure: Exposure) -> str:
    label = _line(cluster, "kubectl", "label", "namespace", exposure.namespace, f"{keys.DELEGATE}=true")
    sequel = {
        "exempt": f": {exposure.exemption}",
        "unlabelled": f"; with the operator installed, run: {label}",
        "no webhook": (
            f": namespace {exposure.namespace} has the label, but no webhook heeds it; "
            "install the operator for that namespace, with delegation.enabled=true"
        ),
        "unknown": f"; check that the operator is installed, and run: {label}",
    }
    subject = f"hook {hooks[0]} is" if len(hooks) == 1 else f"hooks {', '.join(hooks)} are"
    return f"jobledger: {subject} not protected from being killed by a retry{sequel[exposure.cause]}"


def command_line(cluster: Cluster, *words: str) -> str:
    return _line(cluster, "jobledger", *words)


def _line(cluster: Cluster, program: str, *words: str) -> str:
    server, is_kubectl = (cluster.overrides or helm_overrides(os.environ)).server, program == "kubectl"
    flags = {"--context": cluster.context or os.environ.get("HELM_KUBECONTEXT"), "--kubeconfig": cluster.kubeconfig}
    flags |= {"--server": server if is_kubectl else None}
    variables = {
        "HELM_KUBEAPISERVER": None if is_kubectl else server,
        "KUBECONFIG": os.environ.get("KUBECONFIG") if plugin.is_active() else None,  # It may be Helm's `--kubeconfig`.
    }
    command = shlex.join([program, *words, *(f"{flag}={value}" for flag, value in flags.items() if value)])
    return "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items() if value) + command
