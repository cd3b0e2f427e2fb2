"""`jobledger-operator`: wiring, and nothing else. It keeps no state, so it may be killed at any moment."""

import gc
import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

import click
from prometheus_client import REGISTRY

from jobledger.core.errors import JobledgerError
from jobledger.core.version import __version__
from jobledger.kube.client import Client
from jobledger.kube.connection import Connection, connect
from jobledger.kube.election import Election
from jobledger.operator import endpoints, logs, metrics
from jobledger.operator.cache import Cache
from jobledger.operator.queue import SPARE_WORKERS, Queue
from jobledger.operator.reconciler import Reconciler
from jobledger.operator.stem_metrics import DEFAULT_LIMIT, StemMetrics

if TYPE_CHECKING:
    from jobledger.operator.admission.webhook import Webhook

log = logging.getLogger(__name__)

_LEASE_REQUEST_SECONDS = 3


@click.command(context_settings={"show_default": True})
@click.option("--namespace", "namespaces", multiple=True, help="A namespace to serve; repeatable. Default: all.")
@click.option("--lease", default="", help="The Lease to contend for, in our own namespace. Default: no election.")
@click.option("--image", default="", help="This release's image, for the runners of AnsibleJobs.")
@click.option("--port", default=8080, help="The port for probes and metrics; 0 for none.")
@click.option("--max-stems", default=DEFAULT_LIMIT, type=click.IntRange(0), help="How many stems get metrics.")
@click.option(
    "--webhook", "configuration", default="", help="The MutatingWebhookConfiguration to serve. Default: none."
)
@click.option("--webhook-host", default="", help="The name by which the API server calls the webhook.")
@click.option("--webhook-port", default=8443, help="The port for the webhook.")
@click.option("--shutdown-seconds", default=5, type=click.IntRange(0), help="How long the webhook outlasts a SIGTERM.")
@click.option("--workers", default=8, type=click.IntRange(1, 24), help="How many stems are reconciled at a time.")
@click.option(
    "--watch-seconds",
    default=40,
    type=click.IntRange(2),
    help="How long a silent watch is trusted; one of Events, 60 times as long.",
)
@click.option("--log-level", default="info", type=click.Choice(["debug", "info", "warning", "error"]))
@click.option("--kubeconfig", metavar="FILE", help="For running outside the cluster.")
@click.version_option(__version__, message="jobledger %(version)s")
def main(
    namespaces: tuple[str, ...],
    lease: str,
    image: str,
    port: int,
    max_stems: int,
    configuration: str,
    webhook_host: str,
    webhook_port: int,
    shutdown_seconds: int,
    workers: int,
    watch_seconds: int,
    log_level: str,
    kubeconfig: str | None,
) -> None:
    """Run ManagedJobs, AnsibleJobs and delegated Jobs, and record hooks and rendered Jobs in their ledgers."""
    if configuration and not webhook_host:
        raise click.UsageError("--webhook needs --webhook-host")
    logs.configure(log_level)
    # At the default of 700, half the time of a large list goes on searching its JSON for cycles that it cannot have.
    gc.set_threshold(100_000)
    # A request gives up the interpreter many times. At the default, each time costs it 5 ms while any thread computes.
    sys.setswitchinterval(0.001)
    stopping, leading = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    try:
        connection = connect(kubeconfig)
    except JobledgerError as error:
        log.error("%s", error)
        sys.exit(1)
    client, queue = Client(connection), Queue(workers)
    caches: dict[str | None, Cache] = {scope: Cache(scope, queue, image) for scope in namespaces or (None,)}
    REGISTRY.register(stems := StemMetrics(max_stems, leading.is_set))
    reconciler = Reconciler(client, queue, caches, stems)
    threads = [
        threading.Thread(target=reconciler.work, args=(leading,), daemon=True) for _ in range(workers + SPARE_WORKERS)
    ]
    log.info("starting", extra={"fields": {"version": __version__, "namespaces": list(namespaces) or "all"}})
    webhook = _webhook_class()(client, caches, configuration, webhook_host, webhook_port) if configuration else None
    if webhook:
        webhook.start(leading, watch_seconds)
    for cache in caches.values():
        cache.start(client, watch_seconds)
    for thread in threads:
        thread.start()
    metrics.QUEUE_DEPTH.set_function(lambda: len(queue))
    metrics.LEADER.set_function(leading.is_set)
    if port:
        endpoints.serve(port, _probes(threads, caches.values(), webhook))
    _lead(connection, lease, leading, stopping)
    if webhook:
        webhook.linger(shutdown_seconds)


def _probes(
    workers: list[threading.Thread], caches: Collection[Cache], webhook: "Webhook | None"
) -> dict[str, Callable[[], bool]]:
    # One listed namespace that is gone must not make the operator unready for the others.
    return {
        "/healthz": lambda: all(worker.is_alive() for worker in workers),
        "/readyz": lambda: webhook.is_ready if webhook else any(cache.is_synced for cache in caches),
    }


def _webhook_class() -> "type[Webhook]":
    try:
        from jobledger.operator.admission.webhook import Webhook
    except ModuleNotFoundError as error:
        raise click.ClickException(f"--webhook needs {error.name}; install jobledger[webhook]") from None
    return Webhook


def _lead(connection: Connection, lease: str, leading: threading.Event, stopping: threading.Event) -> None:
    """Until told to stop."""
    if lease:
        # A container that restarts keeps its pod's name, and so takes its own Lease back at once.
        hasty = Client(connection, _LEASE_REQUEST_SECONDS, patient=False)  # A pause could outlast the term.
        election = Election(hasty, hasty.namespace, lease, socket.gethostname())
        election.run(leading, stopping)
    else:
        leading.set()
        stopping.wait()
        leading.clear()
