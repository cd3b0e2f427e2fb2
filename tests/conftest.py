"""Settings and fixtures for every test."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

ROOT = Path(__file__).parent.parent

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile("jobledger", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("jobledger")

# Nothing that a test starts may find the developer's own cluster.
os.environ["KUBECONFIG"] = os.environ.get("JOBLEDGER_TEST_KUBECONFIG") or os.devnull
os.environ.pop("KUBERNETES_SERVICE_HOST", None)

# A shell's background job starts with SIGINT ignored, and would pass that on to the commands that tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item: pytest.Function) -> None:
    if "corpus" in item.fixturenames or is_hypothesis_test(item.function):
        item.add_marker("thorough")


@pytest.fixture(scope="session")
def corpus() -> Path:
    """A folder of manifest streams rendered from public charts. It is not part of the repository."""
    folder = Path(os.environ.get("JOBLEDGER_CORPUS") or ROOT.parent / "shared/corpus")
    if not folder.is_dir():
        pytest.skip(f"no corpus at {folder}; set JOBLEDGER_CORPUS")
    return folder
