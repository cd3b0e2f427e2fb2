"""Beside real Helm 3 and Helm 4: the same values, in the same place, as the same user."""

import json
from collections.abc import Iterator

import pytest

from tests.cli.deploys import DEPLOYS, TWICE, Deploy
from tests.cli.helms import Place, Shell, shell

BOTH = pytest.mark.parametrize("major", [3, 4])


@pytest.fixture(scope="module")
def sh(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Shell]:
    with shell(tmp_path_factory.mktemp("helms")) as made:
        yield made


def deployed(sh: Shell) -> tuple[set[Place], list[object]]:
    return sh.places("Helm"), [json.loads(each["data"]["all"]) for each in sh.written("configmaps")]


@pytest.mark.parametrize(
    ("major", "case"),
    [pytest.param(major, case, id=f"{name}-{major}") for name, case in DEPLOYS.items() for major in case.majors],
)
def test_it_deploys_and_watches_as_plain_helm_would(sh: Shell, major: int, case: Deploy) -> None:
    sh(major, case.script, RUN="helm")
    plain = deployed(sh)
    result = sh(major, case.script, RUN=case.program, TWICE=TWICE)
    assert deployed(sh) == plain == ({case.place}, [case.values])
    assert sh.places("jobledger") == {case.place}
    assert "jobledger:" not in result.stderr


@BOTH
def test_a_plan_takes_piped_values_and_rules(sh: Shell, major: int) -> None:
    rules = "--rules <(echo 'rules: [{stem: ruled}]') --explain"
    result = sh(major, f"jobledger plan -in shop web chart -f <(echo job: piped) {rules} --kube-as-user ann -o json")
    assert [(each["namespace"], each["stem"]) for each in json.loads(result.stdout)] == [("shop", "ruled")]
    assert sh.places("jobledger") == sh.places("Helm") == {Place(namespace="shop", user="ann")}


def test_a_plan_without_rendering(sh: Shell) -> None:
    result = sh(3, "jobledger plan --set job=seed web chart --no-render --context away -o json")
    assert [(each["namespace"], each["name"]) for each in json.loads(result.stdout)] == [("abroad", "seed")]


def test_adopting_advises_a_command_for_the_same_cluster(sh: Shell) -> None:
    script = "jobledger adopt web chart -f <(echo job: seed) --kube-apiserver $AWAY_URL --kube-ca-file $AWAY_CA"
    advice = sh(4, script, code=3).stderr.partition("unless you say: ")[2]
    assert advice.startswith(f"HELM_KUBEAPISERVER={sh.apis[1].url} jobledger adopt seed --hash h")
    assert sh.places("jobledger") == {Place("away")}


@BOTH
def test_piped_rules_reach_every_render_and_are_explained_once(sh: Shell, major: int) -> None:
    rules = "--rules <(echo 'rules: [{stem: ruled}]') --explain"
    result = sh(major, f"jobledger upgrade --retry-failed -i web chart --set job=seed {rules}")
    assert sh.written("jobs")[-1]["metadata"]["name"].startswith("ruled-h")
    assert result.stderr.count("Job seed") == 1, result.stderr


def test_a_piped_kubeconfig_is_refused(sh: Shell) -> None:
    result = sh(4, "jobledger upgrade -i web chart --kubeconfig <(cat away.yaml)", code=2)
    assert result.stderr == "jobledger: --kubeconfig names a pipe, and is read more than once; give it a file\n"
    assert sh.visits == []


@BOTH
def test_the_plugin_reads_where_helm_would(sh: Shell, major: int) -> None:
    flags = "-n shop --kube-context away --kube-token other --kube-as-user ann --kube-as-group dev --kube-as-group ops"
    sh(major, f"helm list {flags} && helm jobledger status {flags}")
    assert sh.places("jobledger") == sh.places("Helm") == {Place("away", "shop", "other", "ann", ("dev", "ops"))}


@BOTH
def test_the_plugin_does_not_take_one_contexts_namespace_to_another(sh: Shell, major: int) -> None:
    assert sh(major, "helm jobledger status --context away", code=2).stderr.startswith(
        "jobledger: Helm does not know --context, and hands its plugins namespace usual, where context away has abroad"
    )
    assert sh.visits == []


def test_the_plugin_takes_a_context_with_a_namespace(sh: Shell) -> None:
    sh(3, "helm jobledger status --context away -n shop")
    assert sh.places("jobledger") == {Place("away", "shop")}


def test_the_plugin_runs_no_job_in_another_namespace_than_was_named(sh: Shell) -> None:
    job = "echo '{apiVersion: batch/v1, kind: Job, metadata: {name: seed, namespace: shop}}'"
    result = sh(4, f"{job} | helm jobledger run -f - -n other", code=1)
    assert "Job seed is for namespace shop, not other" in result.stderr
    sh(4, f"{job} | helm jobledger run -f -")
    assert sh.places("jobledger") == {Place(namespace="shop")}
