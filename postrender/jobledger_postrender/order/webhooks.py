"""Admission webhooks. One that comes before its server refuses objects, and one that comes late misses them."""

import re
from collections.abc import Iterator

from jobledger.core.manifest.metadata import group_of
from jobledger.core.manifest.tree import Tree, sequence, text
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.order.index import Objects
from jobledger_postrender.order.needs import Pairs

_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
# As in `--webhook-name=NAME` and `kubectl patch validatingwebhookconfiguration NAME`.
_NAMED = re.compile(r"""(?=webhook[\w.-]{0,60}[ =/]+["']?([\w.-]+))""", re.IGNORECASE)


def patched_by(job: Manifest, objects: Objects) -> list[Manifest]:
    """The configurations that a Job names, as it does to give them a certificate."""
    names = (name for passage in objects.pods[job].passages for name in _NAMED.findall(passage))
    return [found for name in names for kind in _KINDS for found in objects.find(kind, "", name)]


def admissions(objects: Objects) -> Pairs:
    """What a webhook would judge stays on its side of the configuration, and behind the server if it was."""
    for configuration in objects.of_kind(*_KINDS):
        rules = [rule for hook in sequence(configuration.value, "webhooks") for rule in sequence(hook, "rules")]
        servers = list(_servers(configuration, objects))
        for each in objects.all:
            if each.kind not in _KINDS and any(_covers(rule, each, has_pods=each in objects.pods) for rule in rules):
                yield _as_they_are(configuration, each, objects)
                if objects.position[configuration] < objects.position[each]:
                    yield from (_as_they_are(server, each, objects) for server in servers)


def patches(objects: Objects) -> Pairs:
    return ((configuration, job) for job in objects.jobs for configuration in patched_by(job, objects))


def servers_first(objects: Objects) -> Pairs:
    """A configuration never overtakes its server."""
    for configuration in objects.of_kind(*_KINDS):
        for server in _servers(configuration, objects):
            if objects.position[server] < objects.position[configuration]:
                yield server, configuration


def _as_they_are(one: Manifest, other: Manifest, objects: Objects) -> tuple[Manifest, Manifest]:
    return (one, other) if objects.position[one] < objects.position[other] else (other, one)


def _servers(configuration: Manifest, objects: Objects) -> Iterator[Manifest]:
    for hook in sequence(configuration.value, "webhooks"):
        namespace, name = (text(hook, "clientConfig", "service", field) for field in ("namespace", "name"))
        for service in objects.find("Service", namespace, name):
            yield service
            yield from objects.behind(service)


def _covers(rule: Tree, manifest: Manifest, *, has_pods: bool) -> bool:
    """Only a cluster knows a kind's plural, so this goes by all but the kind's last letter."""
    own = (group_of(manifest.value), manifest.kind.lower()[:-1])
    return any(
        any(each in (group, "*") for each in sequence(rule, "apiGroups"))
        and any(
            re.fullmatch(rf"\*(/\*)?|{re.escape(stem)}\w{{1,3}}", str(each)) for each in sequence(rule, "resources")
        )
        for group, stem in ((own, ("", "po")) if has_pods else (own,))
    )
