"""Reading, merging and saving kubeconfig files. No error quotes their content."""

import os
import re
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from jobledger.core.manifest.tree import Tree, text
from jobledger.core.text.excerpts import one_line
from jobledger.kube.config.schema import Cluster, Context, Named, User
from jobledger.kube.credentials import read
from jobledger.kube.errors import ClusterError
from jobledger.signals import undisturbed

_LOCK_SECONDS = 10


class _Reader(yaml.CSafeLoader):
    """To Kubernetes a date is a string."""


class _Writer(yaml.SafeDumper):
    """Also quotes the strings that only Go would take for a number or a boolean."""


_Reader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Writer.add_implicit_resolver("!go", re.compile(r"[-+.\d]|[yYnN]$"), None)


@dataclass(frozen=True)
class Choice:
    """One context, with its cluster and its user. A part that no file has is empty."""

    context: Context
    cluster: Cluster
    user: User
    user_origin: Named
    no_server: str
    """What to say if it leads to no server."""


def choose(kubeconfig: str | None, context: str | None) -> Choice:
    """Of the files that set the current context, or have an entry of some name, the first holds."""
    spelling = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    listed = [spelling] if kubeconfig and os.path.exists(spelling) else spelling.split(os.pathsep)
    documents = {file: load(file) for file in dict.fromkeys(listed) if os.path.exists(file)}
    if not documents:
        missing = _absence(spelling)
        if kubeconfig or context:
            raise ClusterError(missing)
        return Choice(Context(), Cluster(), User(), Named(), missing)
    return _choice(documents, context, spelling)


def _choice(documents: dict[str, Tree], context: str | None, spelling: str) -> Choice:
    contexts, clusters, users = (_merged(documents, kind) for kind in ("context", "cluster", "user"))
    name = context or next(filter(None, (text(each, "current-context") for each in documents.values())), "")
    if name and name not in contexts:
        raise ClusterError(f"{spelling} has no context {one_line(name)}; {_offer(list(contexts))}")
    chosen = contexts.get(name, Named()).parse(Context)
    user = users.get(chosen.user, Named())
    lack = f"has no server for context {one_line(name)}" if name else "has no current context"
    no_server = f"{spelling} {lack}; {_offer([each for each in contexts if each != name])}"
    return Choice(chosen, clusters.get(chosen.cluster, Named()).parse(Cluster), user.parse(User), user, no_server)


def load(file: str) -> Tree:
    try:
        document = next(yaml.load_all(read(file, "kubeconfig"), _Reader), None)
    except (yaml.YAMLError, ValueError):
        raise _invalid(file) from None
    if not isinstance(document, dict | None) or (document or {}).get("kind") not in ("Config", "", None):
        raise _invalid(file)
    return document or {}


def entries(document: Tree, kind: str, file: str) -> dict[str, Named]:
    listed, found = document.get(f"{kind}s") or [], {}
    if not isinstance(listed, list) or not all(isinstance(each, dict | None) for each in listed):
        raise _invalid(file)
    for each in filter(None, listed):
        if (name := text(each, "name")) in found:
            raise ClusterError(f"{file} has two {kind}s named {one_line(name)}; remove one")
        found[name] = Named(name, file, each.get(kind))
    return found


@contextmanager
def editing(file: str) -> Iterator[Tree]:
    """The file's content under kubectl's lock, saved afterwards if it has changed. Entering proves that it can be.

    It is written in place, as kubectl does, so that its links, owner and mode stay.
    """
    try:
        # With a lock left behind, kubectl would spend a token whose successor it cannot save.
        with undisturbed(signal.SIGTERM, signal.SIGHUP), _locked(Path(f"{file}.lock")), open(file, "r+b") as stream:
            before = _spelt(document := load(file))
            yield document
            if (after := _spelt(document)) != before:
                stream.write(after)
                stream.truncate()
    except FileExistsError:
        raise ClusterError(f"{file} is locked; if no kubectl is running, delete {file}.lock") from None
    except OSError as error:
        raise ClusterError(f"cannot save a new token in {file}: {error.strerror}; make it writable") from None


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            lock.touch(0, exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink()


def _spelt(document: Tree) -> bytes:
    return yaml.dump(document, Dumper=_Writer, sort_keys=False, allow_unicode=True).encode()


def _merged(documents: dict[str, Tree], kind: str) -> dict[str, Named]:
    merged: dict[str, Named] = {}
    for file, document in documents.items():
        for name, entry in entries(document, kind, file).items():
            merged.setdefault(name, entry)
    return merged


def _absence(spelling: str) -> str:
    if re.search(r"[\n{]|[\w+/=]{256}", spelling):  # Perhaps in base64.
        return "the kubeconfig is given as its content; save that in a file, and give the file's path"
    return f"no cluster is configured: {spelling} does not exist; pass --kubeconfig or set KUBECONFIG"


def _offer(contexts: Sequence[str]) -> str:
    return f"pass --context with one of {one_line(', '.join(contexts))}" if contexts else "set up a cluster in it"


def _invalid(file: str) -> ClusterError:
    return ClusterError(f"cannot use {file}: it is not a valid kubeconfig; check it with kubectl")
