"""What a piece of text says about Jobs, be it a script, a command line or an annotation.

A Job's name is often an ordinary word, and often a ServiceAccount's or a database's name too. So a word counts
only where the text itself puts a Job's name: after `job/`, after `kubectl get job`, and so on.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

# A render needs few of the patterns below, so each is compiled when it is first used.
_compiled = cache(re.compile)

# Repeats that may not find their closing bracket are bounded, or a long line would take quadratic time.
_NAME = r"(?:(?<![\w.$-])|(?<=:-))[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?(?![\w-])"
VARIABLE = r"\$(?:\{\w+\}|\(\w+\)|\w+)"
WAITING = r"(?i)wait|(?<![a-z])read(?:y|iness)"

_COMMAND = r"(?:[^\n;|&\\]+|\\\n?)++"
_WORD = r"\$\(\w+\)[^\s\"'`,()]*|[^\s\"'`,()\[\]\\]+|[()`]"
_PROSE = r"\s*(?:\S*sh -\w+\s+)?(?:(?:then|do|else)\s+)?(?:#|(?:echo|printf|print|log)\b)"
_TOOL = r"(?i)kubectl|oc|k|job-w[er]|(?:k8s-)?wait[_-]for\S*|\$\{?kubectl\w*\}?"
_JOB_WAITER = r"(?i)a?wait[_-]?(?:(?:for|on)[_-]?)?jobs?(?:\.\w+)?"
_VERBS = frozenset({"annotate", "delete", "describe", "get", "label", "logs", "patch", "wait"})
_RESOURCE = r"(?i)jobs?(?:(?:\.v1)?\.batch)?|job-w[er]"
_TAKES_VALUE = (
    r"-[clnops]|--(?:as|container|context|for|kubeconfig|namespace|output|patch|server|since|tail|template|token"
    r"|(?:field-)?selector|(?:request-|pod-running-)?timeout)|.*[=>]"
)
_NAMESPACE = r"(?:\s-n[ =]?|\s--namespace[ =]|/namespaces/)\s*[\"']?([^\s\"'/)`]+)"
_ASSIGNMENT = r"""(?s)(?:^|\s)(?:(\w+)=("[^"]*"|'[^']*'|\([^()]*\)|\S*)|for\s+(\w+)\s+in\s(.*))"""
_ITEM = r"""(?:\$\(\w+\)|[^\s,;"'()\[\]\\])++"""
_FLAG = r"""(?i)\s(?:-j|--?(?:[a-z-]+-)?jobs?(?:-?names?)?)[= ]["']?([a-z0-9][\w.,-]*)"""
_CLIENT_CALL = r"[nN]amespaced_?[jJ]ob|\.Jobs\(|/namespaces/[^\s/]+/jobs(?![/\w])"
_READS_FILE = r"(?:^|[\s/])(?:(?:ba)?sh|python[\d.]*|node|ruby|perl|source|cat|cd|ls|-f)\s+[\"']?$"
_ANOTHER_THING = (
    r"(?<![\w.-])(?:(?:configmap|cronjob|deployment|secret|service|serviceaccount|statefulset)s?|cm|deploy|sa|sts|svc)"
    r"""[/ ]["']?[\w.${}()-]+|\s(?:-l ?|--selector[= ]|-n |--namespace[= ])["']?\S+"""
)

_TARGET = r"""["']?(?P<target>(?:[\w.*-]+|\$?\{[^}\s]{0,99}\}|\$\(\w+\)|\$|%s)*+)"""
_PATH_FORMS = (
    r"(?:(?<![\w./-])(?:[Jj]ob|[Jj]obs?(?:\.v1)?\.batch|(?P<plural>[Jj]obs))/"
    r"|(?P<api>/namespaces/[^\s/]+/(?:jobs|Job)/)|(?P<url>/jobs/)"
    r"|(?:(?<![\w-])|(?<=-l))job-name(?:[=!]?=|%3[Dd])"
    rf"){_TARGET}(?P<more>/?)"
)
_LABEL_SET = r"(?<![\w-])job-name\s+(?:not)?in\s*\(([^()]*)\)"
_METRIC_LABEL = r"""\bjob_name\s*(?:=~?|![=~])\s*\\?["']([a-z0-9.-]+)\\?["']"""
_FIELD_SELECTOR = rf"(?:metadata|involvedObject)\.name==?{_TARGET}"


class Word(NamedTuple):
    start: int
    text: str
    namespace: str | None = None
    """Where the text says the Job is: None if it does not, empty if by a variable."""


class Reading:
    def __init__(self) -> None:
        self.jobs: list[Word] = []
        """Words that stand where a Job's name belongs."""
        self.flags: list[Word] = []
        """Values of flags like `--job`, which in a program that does not wait may mean anything."""
        self.awaited: list[Word] = []
        """The same, in a command that speaks of waiting."""
        self.assignments: list[tuple[str, list[Word]]] = []
        self.computed: list[Word] = []
        """What stands where a Job's name belongs, but is worked out at run time. Empty for a listing."""
        self.variables: Counter[str] = Counter()
        """How often each variable is used, outside messages."""
        self.borrowed: set[str] = set()
        """The variables that name something other than a Job."""
        self.commands: list[tuple[str, int]] = []
        """Those that are no messages. Their words are seldom needed, and take far more room than the text."""

    @cached_property
    def words(self) -> list[Word]:
        """Every word that could be a Job's name."""
        return [word for command, offset in self.commands for word in words_in(command, offset)]


def words_in(text: str, offset: int = 0) -> list[Word]:
    return [Word(offset + match.start(), match[0]) for match in _compiled(_NAME).finditer(text)]


def variable_name(use: str) -> str:
    return use.strip("${}()")


def items_of(variable: str, value: str, offset: int = 0) -> Iterator[Word]:
    """What a variable's value lists. An item that is worked out at run time holds a `$`."""
    if "`" in value or ("$(" in value and re.search(r"\$\((?!\w+\))", value)):
        yield Word(offset, "$")
    elif "{" in value and re.search(r'\{\s*"', value):
        yield from _json_items(value, offset)
    else:
        for item in _compiled(_ITEM).finditer(value):
            start = offset + item.start()
            namespace, colon, name = item[0].partition(":")
            if colon and variable.startswith("DEPENDENCY_"):  # kubernetes-entrypoint's `namespace:name`.
                yield Word(start + len(namespace) + 1, name, "" if "$" in namespace else namespace)
                continue
            yield Word(start, item[0])
            if colon and namespace.startswith("${") and name.startswith("-") and name.endswith("}"):
                yield Word(start + len(namespace) + 2, name[1:-1])


def _json_items(value: str, offset: int) -> Iterator[Word]:
    """The names in `[{"namespace": ..., "name": ...}, {"labels": {...}}]`."""
    for entry in re.finditer(r'"labels"\s*:\s*\{[^{}]*\}|(\{[^{}]*\})', value):
        fields = {field[1]: field for field in re.finditer(r'"(name|namespace)"\s*:\s*"([^"]*)"', entry[1] or "")}
        if name := fields.get("name"):
            namespace = fields["namespace"][2] if "namespace" in fields else None
            yield Word(offset + entry.start() + name.start(2), name[2], namespace)


@lru_cache(maxsize=1024)
def read(text: str) -> Reading:
    reading = Reading()
    knows_api, knows_metrics = "apis/batch/" in text, "kube_job_" in text
    for match in _compiled(_COMMAND).finditer(text):
        command, offset = match[0], match.start()
        is_prose = bool(_compiled(_PROSE).match(command)) and "kubectl" not in command
        if not is_prose:
            _note_words(reading, command, offset)
        if "job" in command.lower().replace("job=", ""):  # That is Prometheus' label, which fills dashboards.
            for word in _targets(command, knows_api=knows_api):
                if name := _compiled(_NAME).fullmatch(word.text.rstrip(".")):
                    reading.jobs.append(Word(offset + word.start, name[0], word.namespace))
                elif not is_prose:
                    reading.computed.append(word._replace(start=offset + word.start))
        if flags := [
            word for flag in _compiled(_FLAG).finditer(command) for word in words_in(flag[1], offset + flag.start(1))
        ]:
            # After `--` comes another program, as in `wait-for-it db:5432 -- app --job NAME`.
            found = reading.awaited if _compiled(WAITING).search(command.rpartition(" -- ")[2]) else reading.flags
            namespace = _namespace(command)
            found.extend(word._replace(namespace=namespace) for word in flags)
    if knows_metrics:
        reading.jobs.extend(Word(label.start(1), label[1], "") for label in _compiled(_METRIC_LABEL).finditer(text))
    return reading


def _note_words(reading: Reading, command: str, offset: int) -> None:
    def blank(other: re.Match[str]) -> str:
        if "job-name" not in other[0]:
            reading.borrowed.update(map(variable_name, _compiled(VARIABLE).findall(other[0])))
        return " " * len(other[0])

    reading.commands.append((_compiled(_ANOTHER_THING).sub(blank, command), offset))
    reading.variables.update(map(variable_name, _compiled(VARIABLE).findall(command)))
    for match in _compiled(_ASSIGNMENT).finditer(command):
        group = 2 if match[1] else 4
        name = match[group - 1]
        reading.assignments.append((name, list(items_of(name, match[group], offset + match.start(group)))))


def _namespace(command: str) -> str | None:
    said = _compiled(_NAMESPACE).search(command)
    return said and (said[1] if _compiled(_NAME).fullmatch(said[1]) else "")


def _targets(command: str, *, knows_api: bool) -> Iterator[Word]:
    """Whatever stands in a Job's place in one command."""
    words = list(_compiled(_WORD).finditer(command))
    tool = _tool([word[0] for word in words])
    namespace = _namespace(command[words[tool].start() if tool else 0 :])
    for match in _compiled(_PATH_FORMS).finditer(command):
        if match["api"] or match["url"]:
            is_job = bool(match["api"]) or knows_api
        else:
            is_file = match["more"] or _compiled(_READS_FILE).search(
                command[max(match.start() - 20, 0) : match.start()]
            )
            is_job = not is_file and not (match["plural"] and tool is None)
        if is_job:
            yield Word(match.start("target"), match["target"], (namespace or "") if match["url"] else namespace)
    for match in _compiled(_LABEL_SET).finditer(command) if "job-name" in command else ():
        yield from (word._replace(namespace=namespace) for word in words_in(match[1], match.start(1)))
    if tool is not None:
        yield from (Word(start, text, namespace) for start, text in _operands(command, words[tool:]))
    if _compiled(_CLIENT_CALL).search(command):
        yield Word(0, "", "")


def _tool(words: list[str]) -> int | None:
    """Which word starts a call of kubectl, of whatever wraps it, or of a program that waits."""
    for position, word in enumerate(words):
        program = word.rpartition("/")[2]
        if _compiled(_TOOL).fullmatch(program) or _compiled(_JOB_WAITER).fullmatch(program):
            return position
    if "wait" in words and (words[0] == "wait" or any(word.startswith("--for") for word in words)):
        return 0
    return None


def _operands(command: str, words: list[re.Match[str]]) -> Iterator[tuple[int, str]]:
    """The names in `kubectl VERB job NAME...`, in k8s-wait-for's `job NAME` and in `wait_for_job NAME`."""
    words = list(_own_words(words))
    texts = [word[0] for word in words]
    plain = [
        i
        for i, t in enumerate(texts)
        if t[0] not in "->" and not (i and _compiled(_TAKES_VALUE).fullmatch(texts[i - 1]))
    ]
    if texts and _compiled(_JOB_WAITER).fullmatch(texts[0].rpartition("/")[2]):
        yield from ((words[i].start(), texts[i]) for i in plain[1:] if _is_operand(texts[i]))
        return
    resource = next((i for i in plain if _compiled(_RESOURCE).fullmatch(texts[i])), None)
    if resource is None or not (resource in plain[:2] or _VERBS.intersection(texts[:resource])):
        return
    found = [(words[i].start(), texts[i]) for i in plain if i > resource and _is_operand(texts[i])]
    if ".name=" in command:
        found += [(match.start("target"), match["target"]) for match in _compiled(_FIELD_SELECTOR).finditer(command)]
    selects = any(text.startswith(("-l", "--selector", "--all")) for text in texts)
    yield from found or ([] if selects else [(0, "")])


def _own_words(words: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """The words of the call that starts the list: none of a call inside it, around it, or after `--`."""
    depth = 0
    for word in words:
        depth += (word[0] == "(") - (word[0] == ")")
        if depth < 0 or word[0] in ("--", "`") or word[0].startswith("#"):
            return
        if not depth and word[0] != ")":
            yield word


def _is_operand(word: str) -> bool:
    return bool(_compiled(_NAME).fullmatch(word) and not word.isdigit()) or "$" in word
