"""Which Jobs one container names, read together with the scripts and variables that it is given."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from jobledger.core.tree import Path, Tree, sequence, text, walk
from jobledger_postrender.manifest import Manifest
from jobledger_postrender.references import shell
from jobledger_postrender.references.shell import VARIABLE, Word

_HOLDS_JOBS = re.compile(r"(?:[A-Z0-9]+_)*(?<!CRON_)JOBS?(?:_?NAMES?|_JSON|_LIST|_TO_WAIT(?:_FOR|_ON)?)?")
_KUBECTL_VERBS = ("wait", "get", "logs", "describe", "delete")


class Mention(NamedTuple):
    """A word, in the string at `path` of `owner`, that may be a Job's name."""

    owner: Manifest
    path: Path
    word: Word
    is_guess: bool = False
    """Only the name of a variable or flag says so."""


class Passage(NamedTuple):
    """Strings that read as one text, joined by spaces. A string with no path is ours."""

    owner: Manifest
    parts: list[tuple[Path | None, str]]
    variable: str = ""
    """The environment variable whose value this is."""

    @property
    def text(self) -> str:
        return self.parts[0][1] if len(self.parts) == 1 else " ".join(part for _, part in self.parts)

    def mention(self, word: Word, *, is_guess: bool = False) -> Iterator[Mention]:
        start = word.start
        for path, part in self.parts:
            if 0 <= start < len(part) and path:
                yield Mention(self.owner, path, word._replace(start=start), is_guess)
            start -= len(part) + 1

    def assignments(self) -> list[tuple[str, list[Word]]]:
        own = [(self.variable, shell.words_in(self.text))] if self.variable and "$" not in self.text else []
        return own + shell.read(self.text).assignments


def passages_of(owner: Manifest, path: Path, container: Tree) -> Iterator[Passage]:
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
    return "wait" in text(container, "name") + text(container, "image")


class Context:
    """Passages that share their variables: those of one container, or a lone string."""

    def __init__(self, passages: list[Passage], container: Tree | None = None) -> None:
        self._passages = [(passage, shell.read(passage.text)) for passage in passages]
        self._container = container or {}
        computed = [target for _, reading in self._passages for target in reading.computed]
        as_job = Counter(target.strip("${}()") for target in computed if VARIABLE.fullmatch(target))
        assigned = {name for passage in passages for name, _ in passage.assignments()}
        # A variable can take the new name only if nothing else needs the old one.
        self._job_variables = {
            name
            for name, count in as_job.items()
            if name in assigned and count >= sum(reading.variables[name] for _, reading in self._passages)
        }
        self._unknown = [target for target in computed if target.strip("${}()") not in self._job_variables]

    def mentions(self) -> Iterator[Mention]:
        for passage, reading in self._passages:
            for word in reading.jobs:
                yield from passage.mention(word)
            for name, words in passage.assignments():
                if name in self._job_variables or _HOLDS_JOBS.fullmatch(name):
                    for word in words:
                        yield from passage.mention(word, is_guess=name not in self._job_variables)
            if reading.flags and (waits(self._container) or "wait" in passage.text):
                for word in reading.flags:
                    yield from passage.mention(word, is_guess=True)

    def doubts(self, names: Collection[str]) -> Iterator[Mention]:
        """Where it seems to wait on one of these Jobs, in a form that cannot be rewritten."""
        if not self._unknown and not self._waits_for_a_job():
            return
        plain = {mention[:2] + mention.word[:2] for mention in self.mentions()}
        if not self._unknown and plain:
            return
        for passage, reading in self._passages:
            for word in reading.words:
                if word.text in names:
                    yield from (m for m in passage.mention(word) if m[:2] + m.word[:2] not in plain)
            for target in reading.computed:
                for name in _could_be(target, names):
                    yield from passage.mention(Word(passage.text.find(target), name))

    def _waits_for_a_job(self) -> bool:
        if not self._container:
            return False
        said = [text(self._container, "name"), text(self._container, "image"), self._passages[0][0].text]
        said += [text(entry, "name") for entry in sequence(self._container, "env")]
        return any("wait" in part.lower() for part in said) and bool(
            re.search(r"(?<![a-z])jobs?(?![a-z])", " ".join(said).lower())
            and (waits(self._container) or re.search(r"(?i)wait[\w-]*job", " ".join(said)))
        )


def _could_be(target: str, names: Collection[str]) -> list[str]:
    """The names that one put together at run time, like `${RELEASE}-migrate`, can come to."""
    literals = re.split(r"\$?\{[^}]*\}|\$\(\w+\)|\$\w*|%s|\*", target)
    if len(literals) > 5 or not any(re.search("[a-z]", literal) for literal in literals):
        return []
    pattern = re.compile(".*".join(map(re.escape, literals)))
    return [name for name in names if pattern.fullmatch(name)]
