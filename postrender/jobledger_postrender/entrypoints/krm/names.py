"""The names that Kustomize has yet to settle when it calls a transformer.

Only after the last transformer does it add hashes to generated names, and make references follow those and its
prefixes. That would change a Job's pod template after the Job was hashed, and would miss a ManagedJob's. So both
are done here first, in such a way that Kustomize finds nothing left to do to a pod.
"""

import json
from collections.abc import Iterator
from hashlib import sha256

from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.patch import Operation, discard, merge
from jobledger.core.manifest.pod_refs import references, template_path
from jobledger.core.manifest.tree import Path, mapping, text
from jobledger_postrender.model.manifest import Manifest

_INTERNAL = "internal.config.kubernetes.io/"
_NEEDS_HASH = _INTERNAL + "needsHashSuffix"
_NO_WORDS = str.maketrans("013ae", "ghkmt")
_AS_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def settle(items: list[Manifest]) -> None:
    formerly: dict[tuple[str, str], list[Manifest]] = {}
    for item in items:
        if item.annotations.get(_NEEDS_HASH) == "enabled" and item.is_a("", "ConfigMap", "Secret"):
            item.apply("add Kustomize's hash", _add_hash(item))
        for name in set(_noted(item, "previousNames")):
            formerly.setdefault((item.kind, name), []).append(item)
    for item in items:
        if (template := template_path(item.value)) is not None:
            item.apply("follow Kustomize's names", _follow(item, (*template, "spec"), formerly))


def _noted(item: Manifest, key: str) -> list[str]:
    return [word for word in text(item.annotations, _INTERNAL + key).split(",") if word]


def _add_hash(item: Manifest) -> Iterator[Operation]:
    """The old name goes into Kustomize's notes, from which it mends the references outside pods."""
    former = {"previousNames": item.name, "previousKinds": item.kind, "previousNamespaces": _namespace(item)}
    notes = {_INTERNAL + key: ",".join([*_noted(item, key), word]) for key, word in former.items()}
    yield from merge(item.value, ANNOTATIONS, notes)
    yield from discard(item.value, ANNOTATIONS, _NEEDS_HASH)
    yield Operation("replace", ("metadata", "name"), f"{item.name}-{_content_hash(item)}")


def _content_hash(item: Manifest) -> str:
    """The suffix that Kustomize would give. Were it ever to differ, the output would still agree with itself."""
    value = item.value
    content = {"kind": item.kind, "name": "", "data": value.get("data", "")}
    if item.kind == "Secret":
        content["type"] = text(value, "type")
    if (extra := "stringData" if item.kind == "Secret" else "binaryData") in value:
        content[extra] = value[extra]
    spelling = json.dumps(content, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return sha256(spelling.translate(_AS_GO_ESCAPES).encode()).hexdigest()[:10].translate(_NO_WORDS)


def _follow(item: Manifest, pod: Path, formerly: dict[tuple[str, str], list[Manifest]]) -> Iterator[Operation]:
    def now_named(kind: str, name: str, path: Path) -> str:
        found = {each.name for each in _meant(item, formerly.get((kind, name), []))}
        if len(found) > 1:
            raise item.error(path, f"may mean {kind} {' or '.join(sorted(found))}; rename one")
        return found.pop() if found else name

    for kind, old, field in references(mapping(item.value, *pod)):
        path = (*pod, *field)
        if field in (("serviceAccount",), ("runtimeClassName",)):  # Kustomize leaves these alone.
            continue
        if (new := now_named(kind, old, path)) != old:
            if now_named(kind, new, path) != new:
                raise item.error(path, f"means {kind} {new}, which was also another's name; rename one")
            yield Operation("replace", path, new)


def _meant(referrer: Manifest, candidates: list[Manifest]) -> list[Manifest]:
    """Of several that had one name, those that went through the same kustomizations as the referrer."""
    found = [each for each in candidates if each.kind == "PriorityClass" or _namespace(each) == _namespace(referrer)]
    for lenient in (True, False):
        if len(found) > 1:
            found = [each for each in found if _have_same_affixes(each, referrer, lenient=lenient)]
    return found


def _have_same_affixes(one: Manifest, other: Manifest, *, lenient: bool) -> bool:
    pairs = (sorted((_noted(one, key), _noted(other, key)), key=len) for key in ("prefixes", "suffixes"))
    return all(long[-len(short) :] == short if short else lenient or not long for short, long in pairs)


def _namespace(item: Manifest) -> str:
    return item.namespace or "default"
