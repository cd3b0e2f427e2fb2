"""Reading a command line as Helm does. Which flags there are, and which take a value, is for the caller to say."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import click


class Flag(NamedTuple):
    name: str
    value: str | None = None

    @classmethod
    def parse(cls, word: str) -> "Flag":
        name, equals, value = word.partition("=")
        return cls(name, value if equals else None)

    def __str__(self) -> str:
        """One word, which means the same wherever it stands."""
        return self.name if self.value is None else f"{self.name}={self.value}"


class CommandLine(NamedTuple):
    flags: list[Flag]
    positional: list[str]


def read(arguments: Iterable[str], takes_value: Callable[[str], bool]) -> CommandLine:
    line, words = CommandLine([], []), iter(arguments)
    for word in words:
        if word == "--":
            line.positional.extend(words)
        elif word == "-" or not word.startswith("-"):
            line.positional.append(word)
        else:
            flags = [Flag.parse(word)] if word.startswith("--") else _shorthands(word[1:], takes_value)
            line.flags.extend(_completed(flag, words, takes_value) for flag in flags)
    return line


def _shorthands(letters: str, takes_value: Callable[[str], bool]) -> Iterator[Flag]:
    """`-in` is `-i -n`, and `-inshop` is `-i -n shop`."""
    for end, letter in enumerate(letters, 1):
        rest = letters[end:]
        if rest.startswith("=") or (rest and takes_value(f"-{letter}")):
            yield Flag(f"-{letter}", rest.removeprefix("="))
            return
        yield Flag(f"-{letter}")


def _completed(flag: Flag, words: Iterator[str], takes_value: Callable[[str], bool]) -> Flag:
    if flag.value is not None or not takes_value(flag.name):
        return flag
    if (value := next(words, None)) is None:
        raise click.UsageError(f"{flag.name} needs a value; give one, or leave the flag out")
    return Flag(flag.name, value)
