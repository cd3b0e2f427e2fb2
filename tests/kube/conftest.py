from collections.abc import Iterator
from pathlib import Path

import pytest

from jobledger.kube.client import Client
from jobledger.kube.connection import connect
from tests.kube import certificates
from tests.kube.desk import Desk
from tests.kube.network import Network, running
from tests.kube.server import Server, serving


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with serving(tmp_path) as started:
        yield started


@pytest.fixture
def client(server: Server) -> Client:
    return Client(connect(str(server.kubeconfig)))


@pytest.fixture(scope="session")
def network(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Network]:
    certificates.issue(folder := tmp_path_factory.mktemp("certificates"))
    with running(folder) as started:
        yield started


@pytest.fixture
def desk(network: Network, tmp_path: Path) -> Desk:
    return Desk(tmp_path.resolve() / "home", network)
