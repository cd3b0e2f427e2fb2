"""Upgrading jobledger under a living release, from what an earlier commit really writes.

Both operators are processes, and share today's CRDs and RBAC.
"""

import json
import os
import re
import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from tests.live.commands import jobledger
from tests.live.faults.api import Api
from tests.live.faults.process import Process, grant
from tests.live.harness import ROOT, run, wait_for
from tests.live.operator.harness import managed_job, wait_for_state
from tests.live.operator.story import STEM, Version, failed, ok
from tests.live.plugin import Plugin

EARLIER = "55d587a"
A, B, C = Version("A"), Version("B", "two"), Version("C", "three")


@dataclass(frozen=True)
class Earlier:
    env: dict[str, str]
    plugin: Plugin


@pytest.fixture(scope="session")
def earlier(tmp_path_factory: pytest.TempPathFactory) -> Earlier:
    if run("git", "-C", ROOT, "cat-file", "-e", f"{EARLIER}^{{commit}}", check=False).returncode:
        pytest.skip(f"this clone lacks commit {EARLIER}; git fetch --unshallow")
    folder, parts = tmp_path_factory.mktemp("earlier"), ("src", "postrender", "hooks")
    run("git", "-C", ROOT, "archive", "--output", folder / "source.tar", EARLIER, *parts)
    run("tar", "-C", folder, "-xf", folder / "source.tar")
    path = os.pathsep.join(str(folder / part) for part in parts)
    where = "import jobledger, jobledger_postrender as other; print(jobledger.__file__, other.__file__, sep='\\n')"
    loaded = run(sys.executable, "-P", "-c", where, env={"PYTHONPATH": path}).stdout.splitlines()
    assert [Path(file).is_relative_to(folder) for file in loaded] == [True, True]

    renderer = folder / "plugins/jobledger/render"
    renderer.parent.mkdir(parents=True)
    command = shlex.join(["env", f"PYTHONPATH={path}", sys.executable, "-P", "-m", "jobledger_postrender"])
    renderer.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    renderer.chmod(0o755)
    manifest = {"apiVersion": "v1", "name": "jobledger", "version": "0.0.0", "type": "postrenderer/v1"}
    manifest |= {"runtime": "subprocess", "runtimeConfig": {"platformCommand": [{"command": str(renderer)}]}}
    renderer.with_name("plugin.yaml").write_text(json.dumps(manifest))
    return Earlier({"PYTHONPATH": path}, Plugin(folder / "plugins", str(renderer)))


@pytest.fixture
def process(story, ns, earlier, tmp_path):
    """The earlier operator, running."""
    api = Api(ns)
    process = Process(api, grant(ns), tmp_path)
    process.start(env=earlier.env)
    yield process
    process.stop()
    process.proxy.close()
    # With the operator gone, a finalizer would keep the namespace for ever.
    for name in story.real_jobs():
        api.patch(f"jobs/{name}", {"metadata": {"finalizers": None}})
    api.close()
    print("The end of the operators' log:", *process.log().splitlines()[-30:], sep="\n")
    assert not [line for line in process.log().splitlines() if '"stack"' in line or "Traceback" in line]


def upgrade_operator(process, ns):
    """Returns once today's answers a new resource, having listed all that is there."""
    process.stop()
    process.start()
    ns.apply(managed_job("marker", "true") | {"spec": {"jobTemplate": {"spec": {}}}})
    wait_for_state(ns, "marker", "error")
    ns.kubectl("delete", "managedjob", "marker")


@pytest.mark.parametrize("first", ["operator", "post-renderer"])
def test_an_upgrade_renames_nothing_and_runs_nothing(story, process, earlier, ns, first):
    def identities():
        return {each["metadata"]["name"]: each["metadata"]["uid"] for each in ns.items("jobs,managedjobs")}

    old = replace(story, plugin=earlier.plugin)
    old.passes(A)
    old.passes(B)
    wait_for_state(ns, STEM, "completed")
    before = identities()

    if first == "operator":
        upgrade_operator(process, ns)
        old.passes(B)
    else:
        story.passes(B)
        upgrade_operator(process, ns)
    story.passes(B)
    wait_for_state(ns, STEM, "completed", ready=True, upToDate=True)
    assert identities() == before
    assert story.runs() == [ok(A), ok(B)]

    story.passes(C)
    story.roll_back(1)
    wait_for_state(ns, STEM, "skipped", reason="AlreadyCompleted")
    story.passes(B)
    assert story.runs() == [ok(A), ok(B), ok(C)]


@pytest.mark.parametrize(("helm", "remedy"), [(3, "rerun"), (4, "adopt")], indirect=["helm"])
def test_a_wrongly_skipped_version_is_pointed_out_and_runs_only_when_asked(story, process, earlier, ns, remedy):
    old = replace(story, plugin=earlier.plugin)
    old.passes(A)
    old.fails(B)
    (failure,) = old.stand_ins()
    old.passes(C)
    ns.kubectl("delete", "job", failure["metadata"]["name"], "--ignore-not-found")
    old.passes(B)
    wait_for_state(ns, STEM, "skipped", reason="Reverted")
    story.steer("fail", B, on=False)
    jobs = story.real_jobs()

    upgrade_operator(process, ns)
    status = wait_for(
        lambda: ns.get("managedjob", STEM)["status"], 30, until=lambda found: found["reason"] == "NeverSucceeded"
    )
    assert status["ready"] is False
    assert f"jobledger rerun {STEM}" in (shown := jobledger(story.helm, "status").stdout)
    assert "neversucceeded" in shown.lower().replace(" ", "")
    wait_for(story.stand_ins, until=lambda found: not found)  # The one that passed the deploy.
    with story.deploying(B) as deploy:
        assert deploy.finish() != 0
    assert story.real_jobs() == jobs
    assert story.runs() == [ok(A), failed(B), ok(C)]

    advice = re.search(f"jobledger ({remedy} STEM[^,]*)", status["message"])[1]
    jobledger(story.helm, *advice.replace("STEM", STEM).split())
    wait_for_state(ns, STEM, {"rerun": "completed", "adopt": "skipped"}[remedy], ready=True)
    story.passes(B)
    assert story.runs() == [ok(A), failed(B), ok(C), *[ok(B)] * (remedy == "rerun")]
