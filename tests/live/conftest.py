"""Fixtures for tests on a real cluster, which must be named explicitly by JOBLEDGER_TEST_KUBECONFIG."""

import os
import re
import secrets
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from tests.live.harness import Cluster, Executions, Helm, Namespace, job, wait_for
from tests.live.plugin import Plugin

HERE = Path(__file__).parent


@pytest.hookimpl(tryfirst=True)  # before -m selects by marker
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if item.path.is_relative_to(HERE):
            item.add_marker(pytest.mark.live)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show the namespace of a failed test, which is about to be deleted."""
    report = yield
    namespace = getattr(item, "funcargs", {}).get("ns")
    if report.when == "call" and report.failed and namespace:
        report.sections.append((f"namespace {namespace.name}", namespace.describe()))
    return report


@pytest.fixture(scope="session", autouse=True)
def cluster() -> Cluster:
    given = os.environ.get("JOBLEDGER_TEST_KUBECONFIG")
    if not given:
        reason = "no cluster was given: use ci/test, or `ci/cluster run pytest ...`"
        if os.environ.get("CI") == "true":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    state = os.environ.get("JOBLEDGER_CLUSTER_DIR")
    embedded = state and Path(given) == Path(state, "kubeconfig")
    return Cluster(Path(given), Path(state) if embedded else None)


@pytest.fixture
def embedded(cluster: Cluster) -> Cluster:
    """For tests that need ci/cluster's own: its audit log, say, or a restart of its API server."""
    if not cluster.state:
        pytest.skip("needs the embedded cluster")
    return cluster


@pytest.fixture
def ns(cluster: Cluster, request: pytest.FixtureRequest) -> Iterator[Namespace]:
    """A new namespace, named after the test and ready for pods."""
    words = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower())[:40].strip("-")
    namespace = cluster.create_namespace(f"{words}-{secrets.token_hex(3)}")
    namespace.wait_until_ready_for_pods()
    yield namespace
    if not os.environ.get("JOBLEDGER_TEST_KEEP"):
        namespace.discard()


@pytest.fixture
def executions(cluster: Cluster, ns: Namespace, request: pytest.FixtureRequest) -> Executions:
    if not cluster.state:
        return request.getfixturevalue("executions_through_a_pod")
    log = cluster.state / "shared" / ns.name / "log"
    log.parent.mkdir()
    log.touch()
    # Pods run as any user.
    log.parent.chmod(0o777)
    log.chmod(0o666)
    return Executions(str(log.parent), log.read_text)


@pytest.fixture
def executions_through_a_pod(cluster: Cluster, ns: Namespace) -> Iterator[Executions]:
    """Another cluster's node is out of reach, so a pod reads the file, from outside the test's namespace."""
    if len(ns.items("nodes")) != 1:
        pytest.skip("counting executions is unsupported on a cluster with several nodes")
    aside = Namespace(cluster, f"{ns.name}-reader")

    def shell(script: str) -> str:
        return aside.kubectl("exec", "job/reader", "--", "sh", "-c", script).stdout

    executions = Executions(f"/tmp/jobledger-{ns.name}", lambda: shell("cat /executions/log"))
    reader = job("reader", "sleep 3600", executions=executions)
    reader["spec"]["template"]["spec"]["volumes"][0]["hostPath"]["type"] = "DirectoryOrCreate"
    cluster.kubectl("create", "namespace", aside.name)
    try:
        aside.apply(reader)
        wait_for(lambda: shell("touch /executions/log && chmod -R a+rwX /executions && echo ready"))
        yield executions
    finally:
        cluster.kubectl("delete", "namespace", aside.name, "--wait=false")


@pytest.fixture(params=[3, 4], ids=["helm3", "helm4"])
def helm(request: pytest.FixtureRequest) -> Helm:
    """Runs the test under each Helm, in the test's namespace."""
    return request.getfixturevalue(f"helm{request.param}")


@pytest.fixture
def helm3(ns: Namespace, tmp_path: Path) -> Helm:
    return Helm(3, tmp_path / "helm3", ns.name)


@pytest.fixture
def helm4(ns: Namespace, tmp_path: Path) -> Helm:
    return Helm(4, tmp_path / "helm4", ns.name)


@pytest.fixture(scope="session")
def plugin(tmp_path_factory: pytest.TempPathFactory) -> Plugin:
    """`plugin(helm, "upgrade", ..., options=["--record"])` runs that Helm through the post-renderer."""
    return Plugin.install(tmp_path_factory.mktemp("plugin"))
