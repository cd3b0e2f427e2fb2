"""`helm upgrade --post-renderer` on a real cluster, judged by how often pods really ran."""

import re
from functools import partial
from pathlib import Path

import pytest

from tests.live.foresight import as_planned
from tests.live.harness import (
    BUSYBOX,
    IMAGE,
    OTHER_BUSYBOX,
    Executions,
    Helm,
    Namespace,
    job,
    wait_for,
)
from tests.live.plugin import Plugin
from tests.live.release import Release

GENERATED = {"name": None, "generateName": "migrate-"}


@pytest.fixture
def release(executions: Executions, plugin: Plugin, tmp_path: Path) -> Release:
    return Release.create(tmp_path, executions, plugin)


def uids(ns: Namespace) -> list[str]:
    return [each["metadata"]["uid"] for each in ns.items("jobs")]


def test_plain_helm_fails_where_jobledger_passes(helm: Helm, release: Release, executions: Executions) -> None:
    plain = partial(as_planned, helm, helm.namespace)
    plain(*release.command())
    assert "field is immutable" in plain(*release.command(word="changed"), check=False).stderr
    release.bump_chart_version()
    assert "field is immutable" in plain(*release.command(), check=False).stderr

    release.deploy(helm, word="changed")
    assert executions.lines() == ["ran a", "changed a"]


def test_cosmetic_changes_run_nothing(helm: Helm, release: Release, ns: Namespace, executions: Executions) -> None:
    release.deploy(helm)
    [first] = uids(ns)
    release.deploy(helm)
    release.bump_chart_version()
    release.deploy(helm)
    release.deploy(helm, spec={"activeDeadlineSeconds": 600})
    assert (uids(ns), executions.lines()) == ([first], ["ran a"])


def test_each_real_change_runs_once(helm: Helm, release: Release, ns: Namespace, executions: Executions) -> None:
    values: dict[str, str] = {}
    for runs, change in enumerate([{}, {"image": OTHER_BUSYBOX}, {"word": "changed"}, {"setting": "b"}], 1):
        values |= change
        release.deploy(helm, **values)
        assert executions.count() == runs, change
    assert executions.lines() == ["ran a", "ran a", "changed a", "changed b"]
    [name] = ns.names("jobs")
    assert re.fullmatch("migrate-h[0-9a-f]{10}", name)


def test_a_ttl_causes_no_rerun(helm: Helm, release: Release, ns: Namespace, executions: Executions) -> None:
    ttl = {"ttlSecondsAfterFinished": 0}
    release.deploy(helm, spec=ttl)
    # This one finishes later, so once it is gone the TTL controller has had its chance at ours.
    control = job("control", "true")
    control["spec"] |= ttl
    ns.apply(control)
    wait_for(lambda: ns.find("job", "control") is None)

    release.deploy(helm, spec=ttl)
    assert executions.lines() == ["ran a"]


def test_a_deployment_that_waits_by_name_starts(helm: Helm, release: Release, executions: Executions) -> None:
    expected = []
    for word in ("first", "second"):
        release.deploy(helm, waiterImage=IMAGE, word=word)
        expected += [f"{word} a", "started"]
        wait_for(executions.lines, until=expected.__eq__)


def test_a_job_with_only_generate_name(helm: Helm, release: Release, executions: Executions) -> None:
    for word in ("first", "first", "second"):
        release.deploy(helm, metadata=GENERATED, word=word)
    assert executions.lines() == ["first a", "second a"]


def test_a_hook_with_only_generate_name(helm4: Helm, release: Release, executions: Executions) -> None:
    for _ in range(2):
        release.deploy(helm4, metadata=GENERATED, annotations={"helm.sh/hook": "post-install,post-upgrade"})
    assert executions.count() == 2


def test_naming_generate_runs_at_every_deploy(
    helm: Helm, release: Release, ns: Namespace, executions: Executions
) -> None:
    release.deploy(helm, annotations={"jobledger.dev/naming": "generate"})
    release.deploy(helm, annotations={"jobledger.dev/naming": "generate"})
    release.deploy(helm, options=["--naming", "generate"])
    assert (executions.count(), len(ns.names("jobs"))) == (3, 1)


def test_a_failed_render_says_why_and_applies_nothing(helm: Helm, release: Release, ns: Namespace) -> None:
    def refused() -> None:
        result = release.deploy(helm, check=False, setting="b", annotations={"jobledger.dev/namng": "keep"})
        assert result.returncode != 0
        assert re.search("migrate.*namng.*naming", result.stderr), result.stderr

    refused()
    assert (ns.names("jobs,secrets"), ns.find("configmap", "settings")) == ([], None)

    release.deploy(helm)
    before = uids(ns), ns.names("secrets")
    refused()
    assert (uids(ns), ns.names("secrets")) == before
    assert ns.get("configmap", "settings")["data"] == {"setting": "a"}


@pytest.mark.parametrize(
    "block",
    [
        pytest.param("|\n            text\n", id="clip"),
        pytest.param("|+\n            text\n\n", id="keep"),
    ],
)
def test_one_name_is_one_template_wherever_a_block_ends_up(
    helm4: Helm, release: Release, executions: Executions, block: str
) -> None:
    """Helm 4.2.0 serialises our output again, after it is hashed, and is careless at a document's end."""
    file = release.chart / "templates/job.yaml"
    settings, _, rest = file.read_text().partition("---\n")
    ending = f"      initContainers:\n      - name: init\n        image: {BUSYBOX}\n"
    ending += f"        args:\n          - echo\n          - {block}"
    manifest = rest.partition("  {{- with .Values.spec }}")[0] + ending
    # The renderer removes the TTL, which leaves the block last.
    for field in ("ttlSecondsAfterFinished", "activeDeadlineSeconds"):
        file.write_text(f"{manifest}  {field}: 600\n---\n{settings}")
        release.deploy(helm4)
    assert executions.count() == 1
