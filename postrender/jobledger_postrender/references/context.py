"""Which Jobs an object's text names. A container is read together with the scripts and variables that it is given."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.identity.inputs import entries
from jobledger.core.manifest.containers import all_containers
from jobledger.core.manifest.tree import Path, Tree, sequence, text, walk
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.references import shell
from jobledger_postrender.references.shell import VARIABLE, WAITING, Word, variable_name
from jobledger_postrender.stream.sources import Inputs

_HOLDS_JOBS = (
    # Other systems have jobs too.
    r"(?!.*(?:CRON|FLINK|JENKINS|LOKI|METRICS?|PROMETHEUS|PUSH_?GATEWAY|SLURM|SPARK|SPRING_BATCH)_)"
    r"(?:[A-Z0-9]+_)*JOBS?(?:_?NAMES?|_JSON|_LIST|_TO_WAIT(?:_FOR|_ON)?)?"
)
_HOLDS_AWAITED = ("WAIT_FOR", "WAIT_ON", "DEPENDS_ON")
_KUBECTL_VERBS = ("wait", "get", "logs", "describe", "delete")
# Their values look like `job/NAME` only by chance.
_NEVER_COMMANDS = ("image", "key", "mountPath", "name", "path", "repository", "subPath", "workingDir")


class Mention(NamedTuple):
    """A word, in the string at `path` of `owner`, that may be a Job's name."""

    owner: Manifest
    path: Path
    word: Word
    is_guess: bool = False
    """Only the name of a variable or flag says so."""


class Passage:
    """Strings that read as one text, joined by spaces. A string with no path is ours."""

    def __init__(self, owner: Manifest, parts: list[tuple[Path | None, str]], variable: str = "") -> None:
        self.owner, self.parts = owner, parts
        self.variable = variable
        """The environment variable whose value this is."""
        self.text = " ".join(part for _, part in parts)
        self._starts = list(accumulate((len(part) + 1 for _, part in parts), initial=0))

    def mention(self, word: Word, *, is_guess: bool = False) -> Iterator[Mention]:
        index = bisect(self._starts, word.start) - 1
        if path := self.parts[index][0]:
            yield Mention(self.owner, path, word._replace(start=word.start - self._starts[index]), is_guess)

    def assignments(self) -> list[tuple[str, list[Word]]]:
        own = [(self.variable, list(shell.items_of(self.variable, self.text)))] if self.variable else []
        return own + shell.read(self.text).assignments


def _passages_of(owner: Manifest, path: Path, container: Tree) -> Iterator[Passage]:
    line: list[tuple[Path | None, str]] = [(None, _entrypoint(container))] if _entrypoint(container) else []
    for field in ("command", "args"):
        line += [((*path, field, i), w) for i, w in enumerate(sequence(container, field)) if isinstance(w, str)]
    yield Passage(owner, line)
    for index, entry in enumerate(sequence(container, "env")):
        yield Passage(owner, [((*path, "env", index, "value"), text(entry, "value"))], text(entry, "name"))
    for where, value in walk(container, path):
        if where[-2:] == ("exec", "command") and isinstance(value, list):
            yield Passage(owner, [((*where, i), word) for i, word in enumerate(value) if isinstance(word, str)])


def _entrypoint(container: Tree) -> str:
    """The program that an image runs when given only arguments, as far as it matters here."""
    if container.get("command"):
        return ""
    image, first = text(container, "image"), text(container, "args", 0)
    if "kubectl" in image or (first in _KUBECTL_VERBS and waits(container)):
        return "kubectl"
    return "wait_for" if waits(container) else ""


def waits(container: Tree) -> bool:
    said = f"{text(container, 'name')} {text(container, 'image')}".lower()
    return "wait" in said or ("read" in said and bool(re.search(WAITING, said)))


def _may_name_a_job(passages: list[Passage], container: Tree) -> bool:
    """False only if a `Context` would find nothing. Most containers say nothing of Jobs, and are spared reading."""
    said = " ".join(f"{passage.variable} {passage.text}" for passage in passages).lower()
    return any(hint.lower() in said for hint in ("job", "-j", *_HOLDS_AWAITED)) or waits(container)


class Context:
    """Passages that share their variables: those of one container, or a lone string."""

    def __init__(self, passages: list[Passage], container: Tree) -> None:
        self._passages = [(passage, shell.read(passage.text)) for passage in passages]
        self._container = container
        self._assignments = [(passage, *each) for passage in passages for each in passage.assignments()]
        self._borrowed = {name for _, reading in self._passages for name in reading.borrowed}
        computed = [target for _, reading in self._passages for target in reading.computed]
        uses = [target for target in computed if re.fullmatch(VARIABLE, target.text)]
        # The variables that stand in a Job's place, and in which namespace.
        self._used = {variable_name(use.text): use.namespace for use in uses}
        opaque = {name for _, name, words in self._assignments if any("$" in word.text for word in words)}
        known = {name for _, name, _ in self._assignments} - opaque
        # A variable can take the new name only if nothing else needs the old one.
        as_job = Counter(variable_name(use.text) for use in uses)
        in_all = Counter(name for _, reading in self._passages if uses for name in reading.variables.elements())
        self._job_variables = {name for name, count in as_job.items() if name in known and count >= in_all[name]}
        self._unknown = [target for target in computed if variable_name(target.text) not in self._job_variables]

    def mentions(self) -> Iterator[Mention]:
        for passage, reading in self._passages:
            for word in reading.jobs:
                yield from passage.mention(word)
            for word in reading.awaited + (reading.flags if reading.flags and waits(self._container) else []):
                yield from passage.mention(word, is_guess=True)
        for passage, name, words in self._assignments:
            if name in self._job_variables or self._holds_jobs(name):
                for word in words:
                    placed = word if word.namespace else word._replace(namespace=self._used.get(name, word.namespace))
                    yield from passage.mention(placed, is_guess=name not in self._used)

    def doubts(self, names: Collection[str]) -> Iterator[Mention]:
        """Where it seems to wait on one of these Jobs, in a form that cannot be rewritten."""
        endings = tuple({f"-{word.text}" for _, _, words in self._assignments for word in words})
        could_be = cache(lambda target: _could_be(target, names, endings))
        for passage, pattern in self._patterns():
            for name in could_be(pattern.text):
                yield from passage.mention(pattern._replace(text=name))
        if not self._unknown and not self._waits_for_a_job(names):
            return
        plain = {mention[:2] + mention.word[:2] for mention in self.mentions()}
        if not self._unknown and plain:
            return
        namespace = "" if any(target.namespace is not None for target in self._unknown) else None
        for passage, reading in self._passages:
            for word in reading.words:
                if word.text in names:
                    found = passage.mention(word._replace(namespace=namespace))
                    yield from (m for m in found if m[:2] + m.word[:2] not in plain)

    def _holds_jobs(self, variable: str) -> bool:
        return "JOB" in variable and variable not in self._borrowed and bool(re.fullmatch(_HOLDS_JOBS, variable))

    def _patterns(self) -> Iterator[tuple[Passage, Word]]:
        """Jobs' names that are put together at run time."""
        for passage, reading in self._passages:
            yield from ((passage, target) for target in reading.computed)
        for passage, name, words in self._assignments:
            if name in self._used or self._holds_jobs(name):
                yield from ((passage, word) for word in words if "$" in word.text)

    def _waits_for_a_job(self, names: Collection[str]) -> bool:
        if not self._container:
            return False
        said = [text(self._container, "name"), text(self._container, "image"), self._passages[0][0].text]
        said += [passage.variable for passage, _ in self._passages if passage.owner is self._passages[0][0].owner]
        joined = " ".join(said).lower()
        if "wait" in joined and re.search(r"wait[\w-]{0,40}job", joined):
            return True
        if any(name.endswith(_HOLDS_AWAITED) and passage.text in names for passage, name, _ in self._assignments):
            return True
        arguments = sequence(self._container, "args")
        only_a_name = len(arguments) == 1 and text(arguments, 0) in names
        return waits(self._container) and (only_a_name or bool(re.search(r"(?<![a-z])jobs?(?![a-z])", joined)))


def _could_be(target: str, names: Collection[str], endings: tuple[str, ...]) -> list[str]:
    """The names that one put together at run time, like `${RELEASE}-migrate`, can come to.

    One like `$RELEASE-$STEP` says too little by itself, so there a name must end in a known value, one of `endings`.
    """
    if not target or re.fullmatch(VARIABLE, target) or len(target) > 300:
        return []
    literals = re.split(r"\$?\{[^}]*\}|\$\(\w+\)|\$\w*|%s|\*", target)
    if len(literals) > 5 or not any(literals):
        return []
    # The first place where each literal fits is as good as any, so the others are not tried.
    first, *rest = map(re.escape, literals)
    pattern = re.compile(first + "".join(f"(?>.*?{each})" for each in rest[:-1]) + "".join(f".*{e}" for e in rest[-1:]))
    endings = ("",) if re.search("[a-z]", "".join(literals)) else endings
    return sorted(name for name in filter(pattern.fullmatch, names) if name.endswith(endings))


def contexts(manifest: Manifest, inputs: Inputs) -> Iterator[Context]:
    return (Context(*group) for group in _grouped(manifest, inputs) if _may_name_a_job(*group))


def _grouped(manifest: Manifest, inputs: Inputs) -> Iterator[tuple[list[Passage], Tree]]:
    """The object's text, grouped as it is read at run time, with the container that reads it."""
    if manifest.is_a("", "ConfigMap", "Secret"):
        yield from (([_entry(manifest, path, entry)], {}) for path, entry in entries(manifest.value))
        return
    read: set[Path] = set()
    pods: dict[Path, Tree] = {}
    for path, value in walk(manifest.value):
        if isinstance(value, dict):
            pods.update(((*path, *where), value) for where, _ in all_containers(value))
            # Custom resources have containers outside pods too.
            if path in pods or ("image" in value and not value.keys().isdisjoint(("command", "args", "env"))):
                own = list(_passages_of(manifest, path, value))
                read.update(part for passage in own for part, _ in passage.parts if part)
                yield own + _given(manifest, pods.get(path, {}), value, inputs), value
        elif isinstance(value, str) and "job" in value.lower() and path not in read and _may_be_command(path, value):
            yield [Passage(manifest, [(path, value)])], {}


def _may_be_command(path: Path, value: str) -> bool:
    """A lone word, as in `kind: Job`, is none."""
    return not value.isalpha() and path[-1] not in _NEVER_COMMANDS and not str(path[-1]).startswith(keys.PREFIX)


def _entry(source: Manifest, path: Path, entry: str) -> Passage:
    key = str(path[1])
    return Passage(source, [(path, entry)], key if key.isidentifier() and "\n" not in entry.strip() else "")


def _given(manifest: Manifest, pod: Tree, container: Tree, inputs: Inputs) -> list[Passage]:
    """The entries of ConfigMaps and Secrets that reach a container."""
    mounted = [text(mount, "name") for mount in sequence(container, "volumeMounts")]
    volumes = [volume for volume in sequence(pod, "volumes") if text(volume, "name") in mounted]
    used = inputs.of({"containers": [container], "volumes": volumes}, manifest.namespace)
    return [_entry(found.source, path, entry) for found in used for path, entry in found.entries().items()]
