"""What the deploying and mending commands hand to Helm, and what they refuse, with no cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jobledger.api import mending
from jobledger.api.reading import connect
from jobledger.core import report
from jobledger.core.ledger import Ledger
from jobledger.kube.errors import Refused
from tests.core.live_objects import at, config_map
from tests.kube.server import refusal, serving

# It stands in for Helm 3: it prints the arguments of a deploy, and exits 7.
HELM = """#!/bin/sh
case "$*" in
  version*) echo v3.19.0 ;;
  *--help) printf '  -n, --namespace string   x\\n  -f, --values strings   x\\n      --kube-token string   x\\n' ;;
  *) printf '%s\\n' "$@"; exit 7 ;;
esac
"""


@pytest.fixture
def jobledger(tmp_path):
    (helm := tmp_path / "helm").write_text(HELM)
    helm.chmod(0o755)

    def run(*arguments, **variables):
        env = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        env |= {"HELM_BIN": str(helm), "KUBECONFIG": os.devnull} | variables
        command = [Path(sys.executable).with_name("jobledger"), *arguments]
        stdin = json.dumps({"kind": "ConfigMap"})
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env=env, timeout=120)

    return run


def test_helm_gets_its_flags_and_keeps_its_output_and_exit_code(jobledger):
    ours = ["--managed", "--post-renderer-args", "--rerun=2"]
    result = jobledger("upgrade", "-nshop", "web", "./chart", *ours, "-fhosts.yaml", "--kube-token", "hunter2")
    assert result.returncode == 7
    assert result.stdout.splitlines() == [
        *["upgrade", "-n", "shop", "web", "./chart", "-f", "hosts.yaml", "--kube-token", "hunter2"],
        f"--post-renderer={sys.executable}",
        *(f"--post-renderer-args={each}" for each in ("-P", "-m", "jobledger_postrender", "--managed", "--rerun=2")),
    ]
    assert result.stderr == (
        "jobledger: Jobs will not be shown or recorded: "
        "--kube-token is given, and jobledger reads only kubeconfig files; put it in a context\n"
    )


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (
            "upgrade web ./chart --retry-failed --kube-token=hunter2",
            1,
            "--kube-token is given, and jobledger reads only kubeconfig files; put it in a context",
        ),
        (
            "install web ./chart --post-renderer=other",
            2,
            "Helm takes one post-renderer, and this command passes its own; drop --post-renderer",
        ),
        ("plan --set a=b web ./chart", 2, "give one -f FILE, or RELEASE CHART before any of Helm's flags; see --help"),
        ("adopt web ./chart --hash h1", 2, "--hash goes with one STEM; drop the other arguments"),
    ],
)
def test_mistakes_are_one_line_and_deploy_nothing(jobledger, command, code, message):
    result = jobledger(*command.split())
    assert (result.returncode, result.stdout, result.stderr) == (code, "", f"jobledger: {message}\n")


@pytest.mark.parametrize(
    "act",
    [
        pytest.param(lambda client, entry: list(mending.litter(client, [entry])), id="prune"),
        pytest.param(lambda client, entry: mending.rerun(client, entry), id="rerun"),
        pytest.param(lambda client, entry: mending.adopt(client, "shop", "migrate", "h1", entry), id="adopt"),
    ],
)
def test_a_resource_that_may_not_be_listed_does_not_pass_for_absent(act, tmp_path):
    [entry] = report.entries(report.Survey(ledgers=[config_map(Ledger(epoch="e", owner="uid"))]), at(0))
    with serving(tmp_path) as server:
        server.answers = [refusal(403, "forbidden")]
        with pytest.raises(Refused, match="cannot list managedjobs in shop: forbidden"):
            act(connect(str(server.kubeconfig)), entry)
