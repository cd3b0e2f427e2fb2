from collections.abc import Iterator
from pathlib import Path

import pytest

from jobledger.kube.client import Client
from jobledger.kube.connection import connect
from tests.kube.server import Server, serving


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with serving(tmp_path) as running:
        yield running


@pytest.fixture
def client(server: Server) -> Client:
    return Client(connect(str(server.kubeconfig)))
