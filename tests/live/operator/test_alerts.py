"""A real Prometheus scrapes the operator, with the chart's rules."""

import json
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import yaml

from tests.live.harness import Object, job, wait_for
from tests.live.operator.harness import CHART, Operator, managed_job


@contextmanager
def prometheus(operator: Operator, folder: Path) -> Iterator[int]:
    """Gives its port. The target has the labels that the ServiceMonitor would give it."""
    settings = "--set=metrics.prometheusRule.enabled=true,metrics.serviceMonitor.enabled=true"
    rendered = operator.helm("template", "jobledger", CHART, settings, "--show-only=templates/monitoring/rules.yaml")
    (folder / "rules.yaml").write_text(json.dumps(yaml.safe_load(rendered.stdout)["spec"]))
    address = operator.home.get("pod", operator.leader())["status"]["podIP"]
    target = {"targets": [f"{address}:8080"], "labels": {"namespace": operator.home.name}}
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "jobledger-metrics", "static_configs": [target]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen(["prometheus", f"--web.listen-address=127.0.0.1:{port}"], cwd=folder) as process:
        try:
            yield port
        finally:
            process.kill()


def get(port: int, path: str) -> Object:
    """Empty until it listens."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection, suppress(ConnectionError):
        connection.request("GET", f"/api/v1/{path}")
        answer = connection.getresponse()
        assert answer.status == 200, answer.read()
        return json.load(answer)["data"]
    return {}


def firing(port: int, namespace: str) -> list[Object]:
    alerts = get(port, "alerts")["alerts"]
    return [each for each in alerts if each["state"] == "firing" and each["labels"]["namespace"] == namespace]


def panels(port: int, namespace: str) -> dict[str, list[Object]]:
    """What the dashboard's queries give, by panel."""
    text = (CHART / "files/dashboard.json").read_text().replace("$namespace", namespace).replace("$stem", ".*")
    return {
        panel["title"]: [
            row for each in panel["targets"] for row in get(port, f"query?query={quote(each['expr'])}")["result"]
        ]
        for panel in json.loads(text)["panels"]
    }


def test_a_failed_job_fires_an_alert_that_names_it(embedded, operator, delegated, tmp_path):
    ns, hook = delegated, job("seed", "exit 4")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    with prometheus(operator, tmp_path) as port:
        ns.apply(managed_job("migrate", "exit 3"), hook)
        assert ns.wait_for_job("seed") == "Failed"
        ns.kubectl("delete", "job/seed")  # As Helm does, which leaves only the ledger.
        alerts = wait_for(lambda: firing(port, ns.name), until=lambda found: len(found) >= 2)
        shown = panels(port, ns.name)
    assert sorted((each["labels"]["alertname"], each["annotations"]["summary"]) for each in alerts) == [
        ("JobledgerRunFailed", f"Hook {ns.name}/seed has failed"),
        ("JobledgerRunFailed", f"ManagedJob {ns.name}/migrate has failed"),
    ]
    assert sorted(row["metric"]["stem"] for row in shown["Failures that stand"]) == ["migrate", "seed"]
