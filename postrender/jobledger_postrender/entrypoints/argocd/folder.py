"""A folder of plain manifests, as one stream. What it passed over would be pruned, so it reads what Argo CD would."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from jobledger.core.manifest.tree import text
from jobledger_postrender.entrypoints.argocd import globs
from jobledger_postrender.entrypoints.argocd.checkout import Checkout
from jobledger_postrender.entrypoints.argocd.parameters import Parameters
from jobledger_postrender.errors import RenderError
from jobledger_postrender.stream.document import Document
from jobledger_postrender.stream.split import Stream, to_utf8

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonnet")
_SKIP = b"+argocd:skip-file-rendering"
_SIGNS_OF_A_MANIFEST = (b"apiVersion", b"kind", b"metadata")


def concatenate(checkout: Checkout, given: Parameters, rules_files: Collection[Path]) -> bytes:
    pieces = []
    for name in _names(checkout.folder, given):
        path = checkout.confined(checkout.folder / name, name)
        if path.is_file() and path not in rules_files:
            head = b"---\n# Source: %s\n" % ascii(name)[1:-1].encode()
            pieces += [head + document.body() for document in _manifests(name, to_utf8(path.read_bytes(), name))]
    return b"".join(pieces)


def _names(folder: Path, given: Parameters) -> Iterator[str]:
    excluded = globs.for_fnmatch(given.exclude, "exclude")
    included = globs.for_fnmatch(given.include, "include") or ["*"]
    for path in sorted(folder.glob("**/*" if given.recurse else "*")):
        name = path.relative_to(folder).as_posix()
        if name.endswith(_SUFFIXES) and _matches(name, included) and not _matches(name, excluded):
            yield name


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _manifests(name: str, content: bytes) -> list[Document]:
    if _SKIP in content:
        return []
    if name.endswith(".jsonnet"):
        raise RenderError(f"{name} is Jsonnet, which this plugin cannot evaluate; exclude it, or commit its output")
    try:
        return _in_json(content) if name.endswith(".json") else _in_yaml(content)
    except RenderError as error:
        raise RenderError(f"{name}: {error}") from None


def _in_json(content: bytes) -> list[Document]:
    documents = Stream(content).documents
    if len(documents) != 1 or not isinstance(value := documents[0].value, dict):
        raise RenderError("a JSON file must hold one object; make it a List, or exclude the file")
    # Argo CD hands on the likes of `renovate.json`, and then fails the Application for want of a kind.
    return [_with_kind(documents[0])] if value.keys() & {"apiVersion", "kind", "metadata"} else []


def _in_yaml(content: bytes) -> list[Document]:
    """A fault before the first object means that the file is something else, such as values or a playbook."""
    documents, found = Stream(content).documents, list[Document]()
    for document in documents:
        try:
            value = document.value
        except RenderError:  # Argo CD reads more kinds of JSON than we do, so quoted keys are a sign too.
            if found or _has_signs(content, rb'"?:'):
                raise
            return []
        if value is not None:
            if not (found or text(value, "kind") or _has_signs(content, b":")):
                return []
            found.append(_with_kind(document))
    return found


def _has_signs(content: bytes, ending: bytes) -> bool:
    return all(re.search(sign + ending, content) for sign in _SIGNS_OF_A_MANIFEST)


def _with_kind(document: Document) -> Document:
    if not text(document.value, "kind"):
        raise RenderError(f"{document} has no kind; give it one, or exclude the file")
    return document
