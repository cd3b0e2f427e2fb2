"""What a piece of text says about Jobs, be it a script, a command line or an annotation.

A Job's name is often an ordinary word, and often a ServiceAccount's or a database's name too. So a word counts
only where the text itself puts a Job's name: after `job/`, after `kubectl get job`, and so on.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_NAME = re.compile(r"(?<![\w.$-])[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?(?![\w-])")
VARIABLE = re.compile(r"\$(?:\{\w+\}|\(\w+\)|\w+)")

_COMMAND = re.compile(r"(?:\\\n|[^\n;|&])+")
_WORD = re.compile(r"\$\(\w+\)[^\s\"'`,()]*|[^\s\"'`,()\[\]\\]+")
_PROSE = re.compile(r"\s*(?:(?:sh|bash) -\w+ )?(?:(?:then|do|else)\s+)?(?:#|(?:echo|printf|print|log)\b)")
_TOOL = re.compile(r"(?i)(?:.*/)?(?:kubectl|oc|k|wait[_-]for\S*)|\$\{?kubectl\w*\}?")
_VERBS = frozenset({"annotate", "delete", "describe", "get", "label", "logs", "patch", "wait"})
_RESOURCE = re.compile(r"(?i)jobs?(?:(?:\.v1)?\.batch)?|job-w[er]")
_TAKES_VALUE = frozenset(
    "-c --container --context --field-selector --for -l -n --namespace -o --output -p --selector --timeout > >>".split()  # noqa: SIM905
)
_NAMESPACE = re.compile(r"(?:\s-n[ =]?|\s--namespace[ =]|/namespaces/)\s*[\"']?([^\s\"'/]+)")
_ASSIGNMENT = re.compile(r"""(?:^|\s)(?:(\w+)=("[^"]*"|'[^']*'|\([^)]*\)|\S*)|for\s+(\w+)\s+in\s(.*))""", re.DOTALL)
_FLAG = re.compile(r"""(?i)\s--?(?:[a-z-]+-)?jobs?(?:-?names?)?[= ]["']?([a-z0-9][\w.,-]*)""")
_CLIENT_CALL = re.compile(r"namespaced_?[jJ]ob|\.Jobs\(|/namespaces/[^\s/]+/jobs(?![/\w])")

_TARGET = r"""["']?(?P<target>(?:[\w.*-]|\$\{[^}\s]*\}|\$\(\w+\)|\$|\{[^}\s]*\}|%s)*)"""
_PATH_FORMS = re.compile(
    r"(?:(?<![\w./-])(?:[Jj]ob|[Jj]obs?(?:\.v1)?\.batch|(?P<plural>[Jj]obs))/"
    r"|/namespaces/[^\s/]+/(?P<api>jobs|Job)/"
    r"|(?:(?<![\w-])|(?<=-l))job-name(?:==?|%3[Dd])"
    rf"){_TARGET}(?P<more>/?)"
)
_LABEL_SET = re.compile(r"(?<![\w-])job-name\s+(?:not)?in\s*\(([^)]*)\)")
_FIELD_SELECTOR = re.compile(rf"(?:metadata|involvedObject)\.name==?{_TARGET}")


class Word(NamedTuple):
    start: int
    text: str
    namespace: str | None = None
    """Where the text says the Job is: None if it does not, empty if by a variable."""


class Reading(NamedTuple):
    jobs: list[Word]
    """Words that stand where a Job's name belongs."""
    flags: list[Word]
    """Values of flags like `--job`, which in a program that does not wait may mean anything."""
    assignments: list[tuple[str, list[Word]]]
    computed: list[str]
    """What stands where a Job's name belongs, but is worked out at run time. Empty for a listing."""
    variables: Counter[str]
    """How often each variable is used, outside messages."""
    words: list[Word]
    """Every word that could be a name, outside messages."""


def words_in(text: str, offset: int = 0) -> list[Word]:
    return [Word(offset + match.start(), match[0]) for match in _NAME.finditer(text)]


@lru_cache(maxsize=1024)
def read(text: str) -> Reading:
    reading = Reading([], [], [], [], Counter(), [])
    for match in _COMMAND.finditer(text):
        command, offset = match[0], match.start()
        is_prose = bool(_PROSE.match(command)) and "kubectl" not in command
        if not is_prose:
            reading.words.extend(words_in(command, offset))
            reading.variables.update(use.strip("${}()") for use in VARIABLE.findall(command))
            reading.assignments.extend(_assignments(command, offset))
        if "job" not in command.lower():
            continue
        said = _NAMESPACE.search(command)
        namespace = said and (said[1] if _NAME.fullmatch(said[1]) else "")
        for start, target in _targets(command):
            if name := _NAME.fullmatch(target.rstrip(".")):
                reading.jobs.append(Word(offset + start, name[0], namespace))
            elif not is_prose:
                reading.computed.append(target)
        for flag in _FLAG.finditer(command):
            reading.flags.extend(words_in(flag[1], offset + flag.start(1)))
    return reading


def _assignments(command: str, offset: int) -> Iterator[tuple[str, list[Word]]]:
    for match in _ASSIGNMENT.finditer(command):
        group = 2 if match[1] else 4
        if "$" not in match[group]:
            yield match[group - 1], words_in(match[group], offset + match.start(group))


def _targets(command: str) -> Iterator[tuple[int, str]]:
    """Whatever stands in a Job's place in one command."""
    words = list(_WORD.finditer(command))
    tool = next((i for i, word in enumerate(words) if _is_tool(word[0], i)), None)
    for match in _PATH_FORMS.finditer(command):
        is_file = (match["plural"] and tool is None) or (match["more"] and not match["api"])
        if not is_file:
            yield match.start("target"), match["target"]
    for match in _LABEL_SET.finditer(command):
        yield from ((word.start, word.text) for word in words_in(match[1], match.start(1)))
    if tool is not None:
        yield from _operands(command, words[tool:])
    if _CLIENT_CALL.search(command):
        yield 0, ""


def _is_tool(word: str, position: int) -> bool:
    return word in ("job-we", "job-wr") or (word == "wait" and not position) or bool(_TOOL.fullmatch(word))


def _operands(command: str, words: list[re.Match[str]]) -> Iterator[tuple[int, str]]:
    """The names in `kubectl VERB job NAME...` and in k8s-wait-for's `job NAME`."""
    texts = [word[0] for word in words]
    if "--" in texts:
        texts = texts[: texts.index("--")]
    plain = [i for i, t in enumerate(texts) if t[0] not in "->" and (not i or texts[i - 1] not in _TAKES_VALUE)]
    resource = next((i for i in plain if _RESOURCE.fullmatch(texts[i])), None)
    if resource is None or not (resource <= 1 or _VERBS.intersection(texts[:resource])):
        return
    found = [(words[i].start(), texts[i]) for i in plain if i > resource and _is_operand(texts[i])]
    found += [(match.start("target"), match["target"]) for match in _FIELD_SELECTOR.finditer(command)]
    selects = any(text.startswith(("-l", "--selector", "--all")) for text in texts)
    yield from found or ([] if selects else [(0, "")])


def _is_operand(word: str) -> bool:
    return bool(_NAME.fullmatch(word) and not word.isdigit()) or "$" in word
