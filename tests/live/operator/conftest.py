"""An operator for each test, which serves no namespace of the tests outside this folder.

Starting one costs more than most tests do. So each test process makes a pool of namespaces, installs one release
for all of them, and gives each test the next.
"""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.live.harness import Cluster, Executions, Helm, Namespace
from tests.live.operator.earlier import Earlier, unpack
from tests.live.operator.harness import CRDS, DELEGATION, Operator, create_namespaces, delegate, free_jobs, install_crds
from tests.live.operator.plans import PlannedNamespace
from tests.live.operator.story import HookStory, Story
from tests.live.plugin import Plugin

_POOL_SIZE = 8


@dataclass
class Pool:
    cluster: Cluster
    helm_home: Path
    operator: Operator | None = None
    namespaces: tuple[Namespace, ...] = ()
    taken: int = 0

    def take(self) -> Namespace:
        if self.taken == len(self.namespaces):
            self.close()
            prefix = f"served-{secrets.token_hex(3)}"
            namespaces = create_namespaces(self.cluster, [f"{prefix}-{index}" for index in range(_POOL_SIZE)])
            self.operator = Operator.serving(namespaces, self.helm_home, delegation=DELEGATION)
            self.namespaces, self.taken = tuple(namespaces), 0
        self.taken += 1
        return PlannedNamespace(self.cluster, self.namespaces[self.taken - 1].name)

    def close(self) -> None:
        if not self.operator or os.environ.get("JOBLEDGER_TEST_KEEP"):
            return
        self.operator.stop()
        self.operator.remove()
        for ns in self.namespaces:
            free_jobs(ns)
            ns.discard()
        self.operator = None


@pytest.fixture(scope="session")
def crds(cluster: Cluster) -> None:
    install_crds(cluster)


@pytest.fixture(scope="session")
def pool(cluster: Cluster, crds: None, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Pool]:
    pool = Pool(cluster, tmp_path_factory.mktemp("helm"))
    yield pool
    pool.close()


@pytest.fixture
def ns(request: pytest.FixtureRequest) -> Namespace:
    """The pool's next namespace for a test that asks for `operator`. Any other gets one that nothing serves."""
    if "operator" in request.fixturenames:
        return request.getfixturevalue("pool").take()
    return request.getfixturevalue("ns")


@pytest.fixture
def operator(pool: Pool, ns: Namespace) -> Iterator[Operator]:
    """A running operator that serves `ns`. A test may stop it: no other is using it meanwhile."""
    assert pool.operator
    pool.operator.start()
    yield pool.operator
    if pool.operator.pods():
        crashes = [entry for entry in pool.operator.logs() if "stack" in entry and entry.get("namespace") == ns.name]
        assert not crashes


@pytest.fixture
def delegated(operator: Operator, ns: Namespace) -> Namespace:
    """`ns`, with the label that delegates its Jobs to `operator`."""
    delegate(ns)
    return ns


@pytest.fixture
def bare(cluster):
    """A cluster that has never had jobledger."""
    cluster.kubectl("delete", *CRDS, "--ignore-not-found")
    yield cluster
    cluster.kubectl("delete", "mutatingwebhookconfiguration", "jobledger-jobledger", "--ignore-not-found")
    cluster.kubectl("delete", "namespace", "blog", "jobledger", "--ignore-not-found")
    cluster.kubectl("delete", *CRDS, "--ignore-not-found")
    install_crds(cluster)


@pytest.fixture
def install(ns, crds, tmp_path):
    """Installs an operator of the test's own for `ns`, and labels that."""
    made: list[Operator] = []

    def install(**values: object) -> Operator:
        made.append(Operator.serving([ns], tmp_path / "operator", **values))
        delegate(ns)
        return made[-1]

    yield install
    for operator in made:
        if operator.pods():
            operator.stop()
        operator.remove()
    free_jobs(ns)


@pytest.fixture
def story(
    embedded: Cluster, crds: None, ns: Namespace, helm: Helm, plugin: Plugin, executions: Executions, tmp_path: Path
) -> Iterator[Story]:
    """A release under each Helm, whose pods are steered by files on the node. The test brings an operator."""
    story = Story(ns, helm, plugin, executions, tmp_path)
    yield story
    story.close()


@pytest.fixture
def hook_story(story: Story, delegated: Namespace) -> HookStory:
    """The same, with the Job as a hook in a delegated namespace."""
    return HookStory(**vars(story))


@pytest.fixture(scope="session")
def earlier(tmp_path_factory: pytest.TempPathFactory) -> Earlier:
    return unpack(tmp_path_factory.mktemp("earlier"))
