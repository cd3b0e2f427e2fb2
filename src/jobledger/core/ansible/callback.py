"""Putting the Ansible callback into a pod, whatever its image.

Each of Ansible's settings replaces its value from weaker sources, and the image's are unknown here. So nothing is
set: the callback is mounted inside folders that Ansible searches by default. See `mounted.py` in the collection.
"""

from functools import cache
from importlib import resources
from posixpath import basename

from jobledger.core.manifest import patch
from jobledger.core.manifest.containers import all_containers
from jobledger.core.manifest.tree import Tree, sequence

VOLUME = "jobledger-callback"
FOLDERS = ("/usr/share/ansible/plugins/callback/jobledger", "/usr/share/ansible/plugins/become/jobledger")

_ENTRY = "plugin_utils/mounted.py"
_MODULES = (
    "callback/status.py",
    *(f"plugin_utils/{name}.py" for name in ("channel", "entries", "redact", "report", "stores", "tally", "writer")),
)
# Ansible takes every file that it sees for a plugin, but does not look into hidden folders.
_PLACES = {_ENTRY: "jobledger.py"} | {module: f".plugins/{module}" for module in _MODULES}


@cache
def sources() -> dict[str, str]:
    """The data of the ConfigMap that `wired` mounts."""
    plugins = resources.files("ansible_collections.jobledger.playbooks") / "plugins"
    return {basename(module): plugins.joinpath(module).read_text(encoding="utf-8") for module in _PLACES}


def wired(pod_spec: Tree, config_map: str) -> Tree:
    """The pod spec with the callback in every container. One that is malformed is left for the API server to refuse."""
    containers = list(all_containers(pod_spec))
    lists = [pod_spec.get("volumes"), *(container.get("volumeMounts") for _, container in containers)]
    if not sequence(pod_spec, "containers") or not all(isinstance(each, list | None) for each in lists):
        return pod_spec
    items = [{"key": basename(module), "path": place} for module, place in _PLACES.items()]
    volume = {"name": VOLUME, "configMap": {"name": config_map, "items": items}}
    mounts = [{"name": VOLUME, "mountPath": folder, "readOnly": True} for folder in FOLDERS]
    additions = [*patch.insert(pod_spec, ("volumes",), len(sequence(pod_spec, "volumes")), [volume])]
    for path, container in containers:
        additions += patch.insert(pod_spec, (*path, "volumeMounts"), len(sequence(container, "volumeMounts")), mounts)
    return patch.apply(pod_spec, additions)
