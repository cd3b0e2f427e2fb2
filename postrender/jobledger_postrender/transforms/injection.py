"""What the recorder and the gate share: a container of our image, with its own token and an account."""

from collections.abc import Iterator

from jobledger.core.manifest import sidecar
from jobledger.core.manifest.access import account
from jobledger.core.manifest.patch import Operation, insert, merge
from jobledger.core.manifest.tree import Path, Tree, dig, mapping, sequence, text
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.stream.split import Stream

_IMAGE_USER = 65532


class Access:
    """The accounts and bindings of a stream."""

    def __init__(self, stream: Stream) -> None:
        found = stream.of_kind("RoleBinding", "ClusterRoleBinding", "ServiceAccount")
        self.bindings = {(each.namespace, each.name) for each in found if each.kind == "RoleBinding"}
        self._for_default = [(place, each) for each in found for place in _default_accounts(each)]

    def check_default(self, manifest: Manifest, pod: Path, feature: str, way_out: str) -> None:
        """A pod that names no account gets its own, and would lose what the chart gives to `default`."""
        for place, found in () if account(mapping(manifest.value, *pod)) else self._for_default:
            if not manifest.namespace or place in ("", manifest.namespace):
                problem = f"is unset, so {feature} would take it off the default account that {found} sets up"
                raise manifest.error((*pod, "serviceAccountName"), f"{problem}; set it to default, or {way_out}")


def _default_accounts(found: Manifest) -> set[str]:
    """The namespaces whose `default` account this object is, or grants something to."""
    subjects = sequence(found.value, "subjects")
    accounts = [(text(s, "kind"), text(s, "name"), text(s, "namespace") or found.namespace) for s in subjects]
    accounts.append((found.kind, found.name, found.namespace))
    return {namespace for *which, namespace in accounts if which == ["ServiceAccount", "default"]}


def inject(manifest: Manifest, rule: str, pod: Path, container: Tree, own_account: str) -> None:
    """Put `container` first among the init containers. Its volume bears its name."""

    def now() -> Tree:
        return mapping(manifest.value, *pod)

    manifest.apply(rule, merge(now(), (), {} if account(now()) else {"serviceAccountName": own_account}), pod)
    manifest.apply(rule, _put_first(now(), "initContainers", container | _confinement(now(), container["name"])), pod)
    manifest.apply(rule, _put_first(now(), "volumes", sidecar.credentials_volume(container["name"])), pod)


def _put_first(pod: Tree, field: str, item: Tree) -> Iterator[Operation]:
    present = [text(other, "name") for other in sequence(pod, field)]
    if item["name"] not in present:
        yield from insert(pod, (field,), 0, [item])
    elif dig(pod, *(path := (field, present.index(item["name"])))) != item:
        yield Operation("replace", path, item)


def _confinement(pod: Tree, volume: str) -> Tree:
    security = sidecar.confinement()
    # Any user but root will do, and some clusters insist on choosing it.
    if dig(pod, "securityContext", "runAsUser") == 0:
        security["runAsUser"] = _IMAGE_USER
    return {
        "volumeMounts": [{"name": volume, "mountPath": sidecar.CREDENTIALS, "readOnly": True}],
        "resources": {"requests": {"cpu": "50m", "memory": "48Mi"}, "limits": {"cpu": "500m", "memory": "128Mi"}},
        "securityContext": security,
    }
