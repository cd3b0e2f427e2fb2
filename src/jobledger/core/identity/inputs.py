"""What a pod sees of the ConfigMaps and Secrets that it reads, and how that goes into its hash. **Frozen**."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Collection, Iterator
from hashlib import sha256

from jobledger.core.identity.hashing import fingerprint
from jobledger.core.manifest.containers import all_containers
from jobledger.core.manifest.metadata import name_of
from jobledger.core.manifest.patch import Operation
from jobledger.core.manifest.pod_refs import config_references
from jobledger.core.manifest.tree import Path, Tree, mapping, sequence, text

ENTRY_FIELDS = ("data", "binaryData", "stringData")


def used_by(pod: Tree) -> Iterator[tuple[str, str, frozenset[str]]]:
    """The kind and name of each, and the entries that the pod picks, or none if it takes all."""
    for kind, name, path in config_references(pod):
        source = mapping(pod, *path[:-1])
        picked = frozenset(text(item, "key") for item in (source, *sequence(source, "items"))) - {""}
        if not picked and path[0] == "volumes":
            picked = _sub_paths(pod, text(pod, *path[:2], "name"))
        yield kind, name, picked


def _sub_paths(pod: Tree, volume: str) -> frozenset[str]:
    """The files of a volume that the containers mount one by one, or none if any sees more than that."""
    mounts = (mount for _, container in all_containers(pod) for mount in sequence(container, "volumeMounts"))
    files = frozenset(text(mount, "subPath") for mount in mounts if text(mount, "name") == volume)
    return files if all(file.strip(".") and "/" not in file and ".." not in file for file in files) else frozenset()


def input_fingerprint(source: Tree, keys: Collection[str]) -> str:
    data = {path[1]: without_last_newline(entry) for path, entry in entries(source, keys)}
    return fingerprint([source["kind"], name_of(source), data])


def without_last_newline(entry: str) -> str:
    """Helm 4.2.0 to 4.2.3 drop the newline that ends a document's last block scalar, and others do not."""
    return entry.removesuffix("\n") if "\n" in entry[:-1] else entry


def entries(value: Tree, keys: Collection[str] = ()) -> Iterator[tuple[Path, str]]:
    """The entries of a ConfigMap or Secret, decoded: those of `keys`, else all."""
    for field in ENTRY_FIELDS:
        data = mapping(value, field)
        for key in sorted(key for key in keys if key in data) if keys else data:
            entry = data[key]
            content = "" if entry is None else str(entry)
            yield (field, key), _decoded(content) if _is_encoded(value, (field,)) else content


def read_text(value: Tree, path: Path) -> str:
    """The string at `path` of any object, decoded if Kubernetes keeps it in base64."""
    return _decoded(text(value, *path)) if _is_encoded(value, path) else text(value, *path)


def write_text(value: Tree, path: Path, content: str) -> Operation:
    if _is_encoded(value, path):
        content = b2a_base64(content.encode(errors="surrogateescape"), newline=False).decode()
    return Operation("replace", path, content)


def _is_encoded(value: Tree, path: Path) -> bool:
    return path[0] == "binaryData" or (path[0] == "data" and value.get("kind") == "Secret")


def _decoded(encoded: str) -> str:
    """What is not text, such as an archive, is neither a script nor names a Job. Its digest stands for it."""
    try:
        content = a2b_base64(encoded)
    except ValueError:
        return encoded
    return "\0" + sha256(content).hexdigest() if b"\0" in content else content.decode(errors="surrogateescape")
