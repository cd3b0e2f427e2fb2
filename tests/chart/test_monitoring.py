"""The chart's alerts and dashboard. promtool plays series to the rules as Helm renders them."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import pytest
import yaml
from prometheus_client import REGISTRY

from jobledger.core.ledger import Reason
from jobledger.core.manifest.tree import walk
from jobledger.operator.main import main
from jobledger.operator.stem_metrics import StemMetrics
from tests.chart.test_chart import CHART, SCHEMA, VALUES, of_kind, operator_of, render, template
from tests.docs.test_pages import PAGES, anchors
from tests.live.harness import Object, run

RULE = "metrics.prometheusRule"
ON = (f"{RULE}.enabled=true", "metrics.dashboard.enabled=true")
STEM = {"stem_namespace": "shop", "stem": "migrate", "stem_kind": "Hook", "stem_release": "shop"}
DAY = 24 * 60

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="ci/setup fetches promtool only with apt")


def rules(*settings: str) -> dict[str, Object]:
    (found,) = of_kind(render(*ON, *settings), "PrometheusRule")
    return {rule["alert"]: rule for rule in found["spec"]["groups"][0]["rules"]}


def queries() -> list[str]:
    (config_map,) = of_kind(render(*ON), "ConfigMap")
    dashboard = json.loads(config_map["data"]["jobledger.json"])
    panels = [value for path, value in walk(dashboard) if path[-1:] == ("expr",)]
    variables = [each["query"] for each in dashboard["templating"]["list"] if each["type"] == "query"]
    return panels + [re.sub(r"label_values\((.*), (\w+)\)", r"count by (\2) (\1)", each) for each in variables]


def series(name: str, values: str, **labels: str) -> Object:
    """`values` are a minute apart, and time starts at 0."""
    labels = {"namespace": "ops", "job": "jobledger-metrics", "pod": "a"} | (STEM if "stem_" in name else {}) | labels
    spelt = ",".join(f'{label}="{value}"' for label, value in labels.items())
    return {"series": f"jobledger_{name}{{{spelt}}}", "values": values}


def state(reason: Reason, values: str = "1x200", **labels: str) -> Object:
    return series("stem_state", values, state=reason.state, reason=reason, **labels)


def failure(reason: Reason, values: str = "0x2000", **labels: str) -> Object:
    return series("stem_failure_timestamp_seconds", values, state=reason.state, reason=reason, **labels)


FAILED = Reason.START_DEADLINE_EXCEEDED
AGEING = series("stem_run_age_seconds", "0+60x200")
# The series, and at each minute the alerts that fire. A replica leads unless a case says otherwise.
CASES: dict[str, tuple[list[Object], dict[int, str]]] = {
    "a failure, until it is mended": ([failure(FAILED, "0x9 stale")], {1: "RunFailed", 13: ""}),
    "an old failure of what is installed": (
        [failure(FAILED), series("stem_installed", "1x2000")],
        {DAY + 60: "RunFailed"},
    ),
    "an old failure of a hook": (
        [failure(FAILED), series("stem_installed", "0x2000"), series("stem_installed", "1x2000", stem="other")],
        {DAY - 1: "RunFailed", DAY + 1: ""},
    ),
    "a failure through a change of leader": (
        [failure(FAILED, "0x4 stale"), failure(FAILED, "_x6 0x9", pod="b")],
        {5: "RunFailed", 6: "RunFailed", 9: "RunFailed"},
    ),
    "another operator's failure": ([failure(FAILED, namespace="other")], {1: ""}),
    "a cancellation": ([failure(Reason.CANCELLED), state(Reason.CANCELLED)], {60: ""}),
    "a loss": ([failure(Reason.DELETED)], {1: "RunLost"}),
    "stuck for one reason, then another, under a new leader": (
        [state(Reason.STARTING, "1x9 stale"), state(Reason.REFUSED, "_x11 1x200", pod="b"), AGEING],
        {29: "", 31: "RunStuck", 150: "RunStuck"},
    ),
    "pending by design": ([state(r) for r in (Reason.SCHEDULED, Reason.REPEATING, Reason.SUSPENDED)], {60: ""}),
    "running on": ([state(Reason.RUNNING), AGEING], {119: "", 121: "RunTooLong"}),
    "queued behind a run that goes on": ([state(Reason.QUEUED), AGEING], {119: "", 121: "RunTooLong"}),
    "a missed schedule": ([series("stem_next_run_timestamp_seconds", "600x60")], {24: "", 26: "RunOverdue"}),
    "a schedule that is kept": ([series("stem_next_run_timestamp_seconds", "60+60x60")], {50: ""}),
    "held for approval": (
        [state(Reason.AWAITING_APPROVAL), AGEING],
        {14: "", 16: "AwaitingApproval", 150: "AwaitingApproval"},
    ),
    "no replica is left": ([series("leader", "1x9 stale")], {14: "", 16: "OperatorDown"}),
    "no replica leads": ([series("leader", "0x60"), series("leader", "1x60", namespace="other")], {6: "OperatorDown"}),
    "stems in trouble are left out": (
        [series("stems_left_out", "3x60", at_rest="false")],
        {14: "", 16: "StemsLeftOut"},
    ),
    "stems at rest are left out": ([series("stems_left_out", "3x60", at_rest="true")], {30: ""}),
}


def play(folder: Path, alerts: dict[str, Object], given: list[Object], **expected: Any) -> None:
    (folder / "rules.yaml").write_text(json.dumps({"groups": [{"name": "jobledger", "rules": [*alerts.values()]}]}))
    if not any(each["series"].startswith("jobledger_leader") for each in given):
        given = [*given, series("leader", "1x2000")]
    test = {"interval": "1m", "input_series": given, **expected}
    (folder / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [test]}))
    run("promtool", "test", "rules", folder / "test.yaml")


def firing(by_minute: dict[int, str]) -> list[Object]:
    return [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{alertname="Jobledger{name}"}}', "value": 1} for name in names.split()],
        }
        for minute, names in by_minute.items()
    ]


@needs_promtool
@pytest.mark.parametrize(("given", "by_minute"), CASES.values(), ids=CASES)
def test_what_fires(given, by_minute, tmp_path):
    play(tmp_path, rules(), given, promql_expr_test=firing(by_minute))


@needs_promtool
def test_an_alert_names_its_stem_and_is_routed_by_the_stems_namespace(tmp_path):
    alerts = rules(f"{RULE}.runbookUrl=/runbook", f"{RULE}.alertLabels.team=db", "metrics.serviceMonitor.enabled=true")
    alert = {
        "exp_labels": STEM | {"namespace": "shop", "reason": FAILED, "severity": "critical", "team": "db"},
        "exp_annotations": {
            "summary": "Hook shop/migrate has failed",
            "description": f"The reason is {FAILED}. See: jobledger logs migrate -n shop",
            "runbook_url": "/runbook#jobledgerrunfailed",
        },
    }
    expected = [{"alertname": "JobledgerRunFailed", "eval_time": "1m", "exp_alerts": [alert]}]
    play(tmp_path, alerts, [failure(FAILED), failure(FAILED, job="other", stem="other")], alert_rule_test=expected)


@needs_promtool
def test_the_dashboards_queries_parse(tmp_path):
    recorded = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries())]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": recorded}]}))
    assert len(recorded) > 10
    run("promtool", "check", "rules", tmp_path / "rules.yaml")


def test_alerts_and_dashboard_name_only_metrics_that_exist():
    stems = {family.name for family in StemMetrics(1, lambda: True).collect()}
    existing = stems | {sample.name for family in REGISTRY.collect() for sample in family.samples}
    expressions = " ".join([*queries(), *(rule["expr"] for rule in rules().values())])
    named = set(re.findall(r"\bjobledger_\w+", expressions))
    assert stems <= named <= existing
    assert [name for name in stems if f"`{name}`" not in PAGES["operator.md"].read_text()] == []


def test_each_alert_has_a_case_a_section_of_the_runbook_and_a_switch():
    alerts = rules()
    assert {f"Jobledger{name}" for _, fired in CASES.values() for name in fired.values() if name} == set(alerts)
    links = {rule["annotations"]["runbook_url"] for rule in alerts.values()}
    assert links == {f"docs/runbook.md#{each}" for each in anchors(PAGES["runbook.md"]) if each.startswith("jobledger")}
    switches = SCHEMA["properties"]["metrics"]["properties"]["prometheusRule"]["properties"]["disabled"]
    assert switches["items"]["enum"] == list(alerts)
    assert set(alerts) - set(rules(f"{RULE}.disabled={{JobledgerRunLost}}")) == {"JobledgerRunLost"}


@pytest.mark.parametrize(
    ("value", "alerts"),
    [
        ("stuckSeconds", "RunStuck"),
        ("runningSeconds", "RunTooLong"),
        ("overdueSeconds", "RunOverdue"),
        ("approvalSeconds", "AwaitingApproval"),
        ("downSeconds", "OperatorDown"),
        ("hookFailureSeconds", "RunFailed RunLost"),
    ],
)
def test_a_threshold_reaches_its_alerts(value, alerts):
    found = [name for name, rule in rules(f"{RULE}.{value}=2592000").items() if "2592000" in json.dumps(rule)]
    assert found == [f"Jobledger{name}" for name in alerts.split()]


def test_a_selector_replaces_every_default_one():
    expressions = " ".join(rule["expr"] for rule in rules(f'{RULE}.selector=app="mine"').values())
    assert set(re.findall(r"jobledger_\w+\{([^,}]*)", expressions)) == {'app="mine"'}


def test_they_are_off_by_default():
    assert of_kind(render(), "PrometheusRule", "ConfigMap") == []


def test_the_bound_reaches_the_operator():
    def bound(arguments: list[str]) -> int:
        return main.make_context("jobledger-operator", arguments).params["max_stems"]

    assert bound(operator_of(render("metrics.maxStems=0"))["args"]) == 0
    assert bound([]) == VALUES["metrics"]["maxStems"]


@pytest.mark.parametrize("helm", [3, 4])
@pytest.mark.parametrize("settings", [(), ON], ids=["off", "on"])
def test_values_that_lack_monitoring_get_its_defaults(helm, settings, tmp_path):
    """As after `helm upgrade --reuse-values` from a release that had none."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    earlier = {name: VALUES["metrics"][name] for name in ("port", "serviceMonitor")}
    (chart / "values.yaml").write_text(yaml.safe_dump(VALUES | {"metrics": earlier}))
    found = run(f"helm{helm}", "template", "jobledger", chart, "--namespace=ops", *(f"--set={s}" for s in settings))
    assert found.stdout == re.sub(r" *- --max-stems=.*\n", "", template(*settings, helm=helm).stdout)
