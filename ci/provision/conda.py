"""Programs from conda-forge, each package in a prefix of its own so that two Helms can coexist."""

import shutil
import subprocess
from pathlib import Path

from ci.provision.cache import CACHE, ROOT, ensure, link
from ci.provision.environments import BOOTSTRAP

KUBERNETES = "1.34.3"
OLD_PYTHON, NEW_PYTHON = "3.11.17", "3.13.16"

# (package, version): {name in bin/: name in the package}
Packages = dict[tuple[str, str], dict[str, str]]

TOOLS: Packages = {
    ("kubernetes-helm", "3.19.0"): {"helm3": "helm"},
    ("kubernetes-helm", "4.2.0"): {"helm4": "helm"},
    ("kubernetes-client", KUBERNETES): {"kubectl": "kubectl"},
    ("kustomize", "5.8.1"): {"kustomize": "kustomize"},
    ("shellcheck", "0.11.0"): {"shellcheck": "shellcheck"},
}

# The deployers that the full suite drives, and the benchmarks' peers.
PEERS: Packages = {
    ("argocd-cli", "3.4.3"): {"argocd": "argocd"},
    ("flux", "2.8.8"): {"flux": "flux"},
    ("go-yq", "4.53.2"): {"yq": "yq"},
    ("helmfile", "1.5.2"): {"helmfile": "helmfile"},
    ("python", OLD_PYTHON): {},
    ("python", NEW_PYTHON): {},
    ("redis-server", "8.8.0"): {"redis-server": "redis-server"},
}

CLUSTER: Packages = {
    ("kubernetes-server", KUBERNETES): {
        name: name for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
    },
    ("prometheus", "2.34.0"): {"prometheus": "prometheus"},
}


def prefix_of(package: str, version: str) -> Path:
    return CACHE / "conda" / f"{package}-{version}"


def ensure_packages(packages: Packages) -> None:
    for (package, version), programs in packages.items():
        _ensure_package(package, version, programs)


def _ensure_package(package: str, version: str, programs: dict[str, str]) -> None:
    prefix = prefix_of(package, version)

    def build() -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        command = [BOOTSTRAP / "bin/python", ROOT / "ci/provision/conda_install.py"]
        subprocess.run([*command, f"{package}=={version}", prefix, CACHE / "conda/downloads"], check=True)

    ensure(f"fetching {package} {version}", prefix, [], build)
    for name, original in programs.items():
        link(name, prefix / "bin" / original)
