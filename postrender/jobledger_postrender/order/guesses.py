"""What an object seems to need, going by the names in its commands and config."""

from collections.abc import Iterator

from jobledger.core import keys
from jobledger.core.deployers import hook_events
from jobledger.core.tree import text, walk
from jobledger_postrender.manifest import Manifest
from jobledger_postrender.order.needs import Pairs
from jobledger_postrender.order.objects import Objects, share_a_namespace
from jobledger_postrender.order.webhooks import patched_by

# A chart's other hooks expect the workloads to be up.
_EARLY_EVENTS = {"pre-install", "post-install", "pre-upgrade"}


def makers(objects: Objects) -> Pairs:
    """A Secret or ConfigMap that is not in the stream may come from a Job or a custom resource that names it."""
    custom = {each: _strings(each) for each in objects.all if _is_custom(each) and each not in objects.pods}
    patchers = {job for job in objects.jobs if patched_by(job, objects)}
    for owner, pod in objects.pods.items():
        for kind, name in pod.uses:
            if kind not in ("Secret", "ConfigMap") or objects.find(kind, owner.namespace, name):
                continue
            naming = [job for job in objects.jobs if name in objects.pods[job].words]
            jobs = [job for job in naming if (kind, name) not in objects.pods[job].uses]
            # Of the usual pair, one makes a certificate and the other only copies it into a webhook.
            yield from ((job, owner) for job in [job for job in jobs if job not in patchers] or jobs)
            for resource, strings in custom.items():
                if share_a_namespace(resource, owner) and (name in strings or name.startswith(resource.name + "-")):
                    yield resource, owner


def _is_custom(manifest: Manifest) -> bool:
    group = text(manifest.value, "apiVersion").rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")


def _strings(resource: Manifest) -> set[str]:
    """Its name, and the names of Secrets and targets in its spec."""
    fields = ((path, value) for path, value in walk(resource.value.get("spec")) if isinstance(value, str))
    return {resource.name} | {value for path, value in fields if path in (("secretName",), ("target", "name"))}


def servers(objects: Objects) -> Pairs:
    """The workloads that a Job names, outright or by a Service, then those that these name in turn."""
    clients, seen = list(objects.jobs), set(objects.jobs)
    onward = []
    for client in clients:
        yield from ((service, client) for service in objects.pods[client].services)
        for server in _servers_of(client, objects):
            if client.holds_a_job:
                yield server, client
            else:
                onward.append((server, client))
            if server not in seen:
                seen.add(server)
                clients.append(server)
    # Of two workloads that name each other, the first stays first.
    yield from (pair for pair in onward if objects.position[pair[0]] < objects.position[pair[1]])
    yield from onward


def _servers_of(client: Manifest, objects: Objects) -> Iterator[Manifest]:
    yield from objects.pods[client].addressed
    for service in objects.pods[client].services:
        yield from (each for each in objects.behind(service) if not _only_shares_config(client, each, service, objects))


def _only_shares_config(client: Manifest, server: Manifest, service: Manifest, objects: Objects) -> bool:
    """A migration often reads all of its application's config, and with it the application's own address."""
    is_shared = objects.pods[client].services[service] <= objects.pods[server].services.get(service, set())
    return is_shared and server.kind != "StatefulSet" and _are_fellows(client, server, objects)


def _are_fellows(job: Manifest, workload: Manifest, objects: Objects) -> bool:
    """Whether they run the same image, or are clients of the same server."""
    one, other = objects.pods[job], objects.pods[workload]
    shared = one.services.keys() & other.services.keys()
    return bool(one.images & other.images) or any(workload not in objects.behind(service) for service in shared)


def jobs_first(objects: Objects) -> Pairs:
    """Any workload may need any Job. But a StatefulSet with no tie to the Job is more likely its database."""
    for job in objects.jobs:
        events = hook_events(job.annotations, keys.HELM_HOOK)
        if events and _EARLY_EVENTS.isdisjoint(events):
            continue
        # A stand-in has no pod of its own to go by.
        runs = objects.find("ManagedJob", job.namespace, text(job.annotations, keys.STEM)) or [job]
        for workload in objects.workloads:
            if workload.kind != "StatefulSet" or _are_fellows(runs[0], workload, objects):
                yield job, workload
