"""`jobledger-krm`: the post-renderer as a KRM function, for Kustomize. A `ResourceList` comes in, and one goes out.

Only after the last transformer does Kustomize add hashes to generated names, and make references follow those and its
prefixes. That would change a Job's pod template after the Job was hashed, and would miss a ManagedJob's. So both
are done here first, in such a way that Kustomize finds nothing left to do to a pod.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from hashlib import sha256

from jobledger.core.errors import suggestion
from jobledger.core.manifest.limits import MAX_BYTES
from jobledger.core.manifest.metadata import ANNOTATIONS
from jobledger.core.manifest.patch import Operation, discard, merge
from jobledger.core.manifest.pod_refs import references, template_path
from jobledger.core.manifest.tree import Path, Tree, dig, mapping, sequence, text
from jobledger_postrender.entrypoints import stdin
from jobledger_postrender.entrypoints.arguments import FLAGS, Arguments, read_flags
from jobledger_postrender.entrypoints.explain import explain
from jobledger_postrender.errors import RenderError, UsageError
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.pipeline import render
from jobledger_postrender.stream import writer
from jobledger_postrender.stream.split import Stream

_USAGE = "reads a ResourceList on standard input, and its options from the functionConfig in it"
_OPTIONS = [name for name in FLAGS if name != "order"]
_BOOKKEEPING = ("config.kubernetes.io/", "internal.config.kubernetes.io/", "config.k8s.io/", "kustomize.config.k8s.io/")
# These two are the user's, and speak to whatever applies the object.
_FOR_THE_APPLIER = ("config.kubernetes.io/depends-on", "config.kubernetes.io/apply-time-mutation")
_INTERNAL = "internal.config.kubernetes.io/"
_NEEDS_HASH = _INTERNAL + "needsHashSuffix"
_NO_WORDS = str.maketrans("013ae", "ghkmt")
_AS_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def script() -> int:
    return stdin.main(program="jobledger-krm", run=_run)


def _run(arguments: Sequence[str], program: str) -> list[bytes | memoryview]:
    if arguments or sys.stdin.isatty():
        raise UsageError(f"{program} {_USAGE}; list it under transformers in a kustomization")
    values = [document.value for document in Stream(sys.stdin.buffer.read(MAX_BYTES + 1)).documents]
    if len(values) != 1 or text(values[0], "kind") != "ResourceList":
        raise RenderError("the input is not a ResourceList; pipe plain manifests to jobledger-postrender")
    given = values[0]
    if not isinstance(listed := given.get("items") or [], list) or not all(isinstance(each, dict) for each in listed):
        raise RenderError("the ResourceList's items are not a list of objects; make them one")
    items = [Manifest(value, f"item {count}") for count, value in enumerate(listed, 1)]
    rendered = _transform(items, _options(mapping(given, "functionConfig")))
    return [writer.dump({"apiVersion": given.get("apiVersion"), "kind": "ResourceList", "items": rendered}).encode()]


def _options(config: Tree) -> Arguments:
    """The flags, as the keys of `spec`, or of `data` in a ConfigMap."""
    field = "data" if config.get("kind") == "ConfigMap" else "spec"
    place = f"functionConfig {text(config, 'metadata', 'name')[:60]}".strip()
    if stray := next((key for key in config if key not in ("apiVersion", "kind", "metadata", field)), None):
        raise RenderError(f"{place}: {stray[:60]} is not a field; put options under {field}")
    if not isinstance(config.get(field) or {}, dict):
        raise RenderError(f"{place}: {field} is not a mapping; give it options by name")
    flags: Tree = {"target": "apply"}
    for name, value in mapping(config, field).items():
        if name == "order":
            raise RenderError(f"{place}: Kustomize decides the order; pipe its output to jobledger render --order")
        if name not in _OPTIONS:
            raise RenderError(f"{place}: {name[:60]} is not an option; {suggestion(name, _OPTIONS)}")
        if value is None:
            raise RenderError(f"{place}: {name} has no value; give it one or remove it")
        flags[name] = list(map(_spelt, sequence(value) or [value])) if name == "rules" else _spelt(value)
    try:
        return read_flags(flags)
    except UsageError as error:
        raise RenderError(f"{place}: {error}") from None


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={entry}" for key, entry in value.items())
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _transform(items: list[Manifest], arguments: Arguments) -> list[Tree]:
    _settle_names(items)
    # Kustomize leaves these out of its output, so they are neither Jobs nor their inputs.
    local = [each for each in items if each.annotations.get("config.kubernetes.io/local-config", "false") != "false"]
    notes = [_take_bookkeeping(item) for item in items if item not in local]
    stream = render(json.dumps([item.value for item in items if item not in local]).encode(), arguments.settings)
    if arguments.explain:
        sys.stderr.write(explain(stream, arguments.settings))
    output = []
    for manifest, noted in zip(stream.parsed(), notes, strict=True):
        if not dig(manifest.value, "metadata", "name"):
            raise manifest.error(("metadata", "name"), "would be missing, which Kustomize refuses; use target apply")
        manifest.apply("restore bookkeeping", merge(manifest.value, ANNOTATIONS, noted))
        output += [manifest.value, *manifest.companions]
    return output + [item.value for item in local]


def _take_bookkeeping(item: Manifest) -> Tree:
    """It identifies one item to Kustomize, so nothing that is made from the item may inherit it."""
    noted = {k: v for k, v in item.annotations.items() if k.startswith(_BOOKKEEPING) and k not in _FOR_THE_APPLIER}
    item.apply("set bookkeeping aside", discard(item.value, ANNOTATIONS, *noted))
    return noted


def _settle_names(items: list[Manifest]) -> None:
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
