"""Where the API server is, and who we are to it.

The official client reads kubeconfig files, with their credential plugins and proxies. It is imported only for
that: it takes longer to load than a short hook takes to run.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class Overrides:
    """What Helm's `--kube-*` flags lay over the kubeconfig."""

    server: str = ""
    token: str = field(default="", repr=False)
    as_user: str = ""
    as_groups: tuple[str, ...] = ()
    ca_file: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""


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


def connect(
    kubeconfig: str | None = None, context: str | None = None, overrides: Overrides | None = None
) -> Connection:
    """Find the cluster as kubectl does: the given file, `KUBECONFIG`, `~/.kube/config`, the pod's account."""
    if overrides not in (None, Overrides()):
        raise ClusterError("Helm's connection flags are not supported; put them in a context")
    files = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    if any(map(os.path.exists, files.split(os.pathsep))):
        return _from_kubeconfig(files, context)
    if not (kubeconfig or context) and os.path.exists(SERVICE_ACCOUNT):
        return in_cluster()
    raise ClusterError(f"no cluster is configured: {files} does not exist; pass --kubeconfig or set KUBECONFIG")


def _from_kubeconfig(files: str, context: str | None) -> Connection:
    import kubernetes

    library: Any = kubernetes
    configuration = library.client.Configuration()
    configuration.connection_pool_maxsize = _POOL_SIZE
    try:
        merged = library.config.kube_config.KubeConfigMerger(files).config
        _check_context(merged.value if merged else {}, context, files)
        loader = library.config.kube_config.KubeConfigLoader(merged, context, config_base_path=None)
        with _logged_errors() as problems:
            loader.load_and_set(configuration)
    except ClusterError:
        raise
    except Exception as error:  # It raises many kinds, and those of its YAML parser quote the file.
        known = isinstance(error, library.config.ConfigException | OSError)
        cause = one_line(str(error)) if known else "it is not a valid kubeconfig"
        raise ClusterError(f"cannot use {files}: {cause}; check it with kubectl") from None
    if problems:
        raise ClusterError(f"cannot get the credentials that {files} names: {one_line(problems[0])}; log in again")
    if not configuration.verify_ssl:  # The kubeconfig asks for it, and kubectl does not warn either.
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return Connection(
        url=configuration.host.rstrip("/"),
        namespace=loader.current_context["context"].get("namespace") or "default",
        pool=library.client.ApiClient(configuration).rest_client.pool_manager,
        authorization=lambda: next((auth["value"] for auth in configuration.auth_settings().values()), ""),
    )


def _check_context(config: Any, context: str | None, files: str) -> None:
    offered = [entry["name"] for entry in config.get("contexts") or ()]
    if (wanted := context or config.get("current-context")) not in offered:
        problem = f"has no context {wanted}" if wanted else "has no current context"
        choice = f"pass --context with one of {one_line(', '.join(offered))}" if offered else "set up a cluster in it"
        raise ClusterError(f"{files} {problem}; {choice}")


@contextmanager
def _logged_errors() -> Iterator[list[str]]:
    """When a credential plugin fails, the official client only logs it, and goes on as nobody."""
    problems: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            problems.append(record.getMessage())
        return record.levelno < logging.ERROR

    logging.getLogger().addFilter(collect)
    try:
        yield problems
    finally:
        logging.getLogger().removeFilter(collect)
