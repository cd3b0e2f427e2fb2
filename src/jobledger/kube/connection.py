"""Where the API server is, and who we are to it.

The official client reads kubeconfig files, with their credential plugins and proxies. It is imported only for
that: it takes longer to load than a short hook takes to run.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3

from jobledger.core.excerpts import one_line
from jobledger.kube.errors import ClusterError

SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"

_POOL_SIZE = 32


@dataclass(frozen=True)
class Connection:
    url: str
    namespace: str
    pool: urllib3.PoolManager
    authorization: Callable[[], str]
    """Asked at every request, since tokens rotate."""


def in_cluster(credentials: str = SERVICE_ACCOUNT) -> Connection:
    folder = Path(credentials)
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        namespace = (folder / "namespace").read_text().strip()
    except (KeyError, OSError):
        raise ClusterError(f"no ServiceAccount credentials in {folder}; run this in a pod that mounts them") from None
    return Connection(
        url=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        namespace=namespace,
        pool=urllib3.PoolManager(ca_certs=str(folder / "ca.crt"), maxsize=_POOL_SIZE),
        authorization=lambda: "Bearer " + (folder / "token").read_text().strip(),
    )


def connect(kubeconfig: str | None = None, context: str | None = None) -> Connection:
    """Find the cluster as kubectl does: the given file, `KUBECONFIG`, `~/.kube/config`, the pod's account."""
    files = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    if any(map(os.path.exists, files.split(os.pathsep))):
        return _from_kubeconfig(files, context)
    if not kubeconfig and os.path.exists(SERVICE_ACCOUNT):
        return in_cluster()
    raise ClusterError(f"no cluster is configured: {files} does not exist; pass --kubeconfig or set KUBECONFIG")


def _from_kubeconfig(files: str, context: str | None) -> Connection:
    import kubernetes

    library: Any = kubernetes
    configuration = library.client.Configuration()
    configuration.connection_pool_maxsize = _POOL_SIZE
    try:
        merged = library.config.kube_config.KubeConfigMerger(files).config
        loader = library.config.kube_config.KubeConfigLoader(merged, context, config_base_path=None)
        loader.load_and_set(configuration)
    except Exception as error:  # It raises many kinds, and those of its YAML parser quote the file.
        known = isinstance(error, library.config.ConfigException)
        cause = one_line(str(error)) if known else type(error).__name__
        raise ClusterError(f"cannot use {files}: {cause}; check it, and --context, with kubectl") from None
    return Connection(
        url=configuration.host.rstrip("/"),
        namespace=loader.current_context["context"].get("namespace") or "default",
        pool=library.client.ApiClient(configuration).rest_client.pool_manager,
        authorization=lambda: next((auth["value"] for auth in configuration.auth_settings().values()), ""),
    )
