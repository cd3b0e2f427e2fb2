"""The cluster and the harness do what the other live tests take for granted."""

import ipaddress
import json
from pathlib import Path

import pytest

from tests.live.harness import IMAGE, NOSHELL, ROOT, Cluster, Executions, Helm, Namespace, job, run, wait_for

RESTRICTED = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def termination(ns: Namespace, name: str) -> dict:
    (pod,) = ns.items("pods", f"job-name={name}")
    return pod["status"]["containerStatuses"][0]["state"]["terminated"]


def test_real_pods_run_and_are_counted(ns: Namespace, executions: Executions) -> None:
    assert executions.count() == 0
    for name, user in {"root": 0, "other": 1234}.items():
        script = f"{executions.command(name)} && id -u"
        ns.apply(job(name, script, executions=executions, securityContext={"runAsUser": user}))
    assert [ns.wait_for_job("root"), ns.wait_for_job("other")] == ["Complete", "Complete"]
    assert (executions.count(), executions.count("other")) == (2, 1)
    assert ns.logs("job/other") == "1234\n"


def test_there_is_no_route_out(embedded: Cluster, ns: Namespace) -> None:
    links = json.loads(run("ip", "-json", "-details", "link").stdout)
    kinds = {link.get("linkinfo", {}).get("info_kind") for link in links if link["operstate"] == "UP"}
    assert kinds <= {"bridge", "veth"}
    assert all(link.get("master") == "pods" for link in links if "link_netnsid" in link)

    routes = json.loads(run("ip", "-json", "-4", "route").stdout)
    assert [(route["dst"], route["dev"]) for route in routes] == [("10.244.0.0/22", "pods")]
    routes = json.loads(run("ip", "-json", "-6", "route", check=False).stdout or "[]")
    assert all(ipaddress.ip_network(route["dst"]).is_link_local for route in routes)

    ns.apply(job("routes", "ip -4 route"))
    assert ns.wait_for_job("routes") == "Complete"
    assert {line.split()[0] for line in ns.logs("job/routes").splitlines()} == {"10.244.0.0/22", "10.96.0.1"}


def test_a_memory_limit_kills(ns: Namespace) -> None:
    # The pause lets the runtime subscribe to OOM events, which it does after starting the container.
    script = "sleep 1; exec dd if=/dev/zero of=/dev/null bs=128M count=1"
    ns.apply(job("greedy", script, resources={"limits": {"memory": "32Mi"}}))
    assert ns.wait_for_job("greedy") == "Failed"
    ended = termination(ns, "greedy")
    assert (ended["reason"], ended["exitCode"]) == ("OOMKilled", 137)


def test_one_image_has_no_shell(ns: Namespace) -> None:
    ns.apply(job("shell", "true", image=NOSHELL), job("list", "", image=NOSHELL, command=["ls", "/bin"]))
    assert [ns.wait_for_job("shell"), ns.wait_for_job("list")] == ["Failed", "Complete"]
    assert termination(ns, "shell")["reason"] == "StartError"


def test_pod_security_is_enforced_by_label(ns: Namespace) -> None:
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    ns.apply(job("root", "true"))
    wait_for(lambda: ns.kubectl("events").stdout, until=lambda events: "violates PodSecurity" in events)
    assert ns.names("pods") == []


@pytest.mark.parametrize("user", [{}, {"runAsUser": 1000710000}], ids=["own-user", "any-user"])
def test_the_image_suits_a_restricted_pod(ns: Namespace, user: dict) -> None:
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    script = """set -e
        env --block-signal=TERM jobledger --help
        command -v jobledger-recorder
        python -c 'import importlib.util as u; assert not u.find_spec("pip") and not u.find_spec("hatchling")'
        echo compiled on start: $(python -v -c 'import pydantic, urllib3, jobledger.core.version' 2>&1 |
            grep -c '^# code object from /.*py$')
    """
    ns.apply(job("image", script, image=IMAGE, securityContext=RESTRICTED | user))
    assert ns.wait_for_job("image") == "Complete", ns.logs("job/image")
    assert ns.logs("job/image").endswith("compiled on start: 0\n")


def test_service_accounts_are_audited(embedded: Cluster, ns: Namespace) -> None:
    token = ns.kubectl("create", "token", "default").stdout.strip()
    assert ns.kubectl("--token", token, "get", "configmap", "nothing", check=False).returncode == 1

    def about_objects() -> list[dict]:
        return [each for each in embedded.requests(ns.name, "default") if "objectRef" in each]

    (request,) = wait_for(about_objects)
    assert (request["verb"], request["objectRef"]["name"]) == ("get", "nothing")
    assert request["responseStatus"]["code"] == 403


def test_helm_installs_into_the_namespace(helm: Helm, ns: Namespace, tmp_path: Path) -> None:
    assert helm("version", "--short").stdout.startswith(f"v{helm.major}.")
    assert helm("env", "HELM_PLUGINS").stdout.startswith(str(tmp_path))
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    (chart / "templates/job.yaml").write_text(json.dumps(job("hello", "true")))
    helm("install", "release", chart)
    assert ns.wait_for_job("hello") == "Complete"


def test_a_timeout_says_what_it_last_saw(ns: Namespace) -> None:
    with pytest.raises(AssertionError, match="last saw 'Active'"):
        wait_for(lambda: ns.get("namespace", ns.name)["status"]["phase"], 0, until=lambda seen: not seen)
    with pytest.raises(AssertionError, match="has no job absent"):
        ns.wait_for_job("absent", timeout=0)


@pytest.mark.exclusive
def test_the_api_server_restarts_with_its_data(embedded: Cluster, ns: Namespace) -> None:
    def started_at() -> str:
        metrics = embedded.kubectl("get", "--raw", "/metrics").stdout.splitlines()
        return next(line for line in metrics if line.startswith("process_start_time_seconds"))

    ns.kubectl("create", "configmap", "kept")
    before = started_at()
    run(ROOT / "ci/cluster", "restart-api")
    assert started_at() != before
    assert ns.find("configmap", "kept")
    ns.apply(job("after", "true"))
    assert ns.wait_for_job("after") == "Complete"
