"""Commands that we suggest. Pasted into the user's shell, each must reach the cluster that was asked about."""

import os
import shlex

from jobledger.cli.helm import plugin
from jobledger.cli.options import Cluster, helm_overrides


def command_line(cluster: Cluster, *words: str) -> str:
    flags = {"--context": cluster.context or os.environ.get("HELM_KUBECONTEXT"), "--kubeconfig": cluster.kubeconfig}
    variables = {
        "HELM_KUBEAPISERVER": (cluster.overrides or helm_overrides(os.environ)).server,
        "KUBECONFIG": os.environ.get("KUBECONFIG") if plugin.is_active() else None,  # It may be Helm's `--kubeconfig`.
    }
    command = shlex.join(["jobledger", *words, *(f"{flag}={value}" for flag, value in flags.items() if value)])
    return "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items() if value) + command
