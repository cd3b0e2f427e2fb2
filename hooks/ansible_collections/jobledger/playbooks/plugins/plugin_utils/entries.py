"""What is kept of one result: masked first, then bounded."""

import json
from functools import lru_cache
from typing import Any

from .redact import COLOUR, MASK, redact

Tree = dict[str, Any]

TEXT_LENGTH = 1024
NAME_LENGTH = 200
ITEMS = 20
VARS_LENGTH = 4096

_CONTEXT = 4096
_CENSORED = "hidden by no_log"


def entry(task: Tree) -> Tree:
    """From what the callback picked of a task's result."""
    found = _outcome(task)
    if task.get("items"):
        found = _with_items(found, task["items"])
    if task.get("vars") and "censored" not in task:
        found = _with_vars(found, task["vars"])
    return excused(found, "Ignored") if found["status"] == "Ignored" else found


@lru_cache(maxsize=1024)
def task_name(name: str) -> str:
    """A role's name is masked apart, or what follows one called `secret` would be taken for a secret."""
    return " : ".join(_head(part, NAME_LENGTH) for part in name.split(" : ", 1))


def excused(task: Tree, status: str) -> Tree:
    """A failed task, and its failed items, as Ignored or Rescued."""
    items = [item | {"status": status} if item["status"] == "Failed" else item for item in task.get("results", ())]
    return task | {"status": status} | ({"results": items} if items else {})


def _outcome(result: Tree) -> Tree:
    """Of a task or of a loop's item."""
    found: Tree = {"status": result["status"]}
    if result.get("changed"):
        found["changed"] = True
    if "censored" in result:
        return found | {"msg": _CENSORED}
    for field in ("stdout", "stderr", "msg"):
        if whole := _spelled(result.get(field)):
            found[field] = _head(whole, TEXT_LENGTH) if field == "msg" else _tail(whole)
            if len(whole) > TEXT_LENGTH:
                found["truncated"] = True
    return found


def _with_items(task: Tree, items: list[Tree]) -> Tree:
    """Failed items are kept first."""
    chosen = sorted(range(len(items)), key=lambda index: items[index]["status"] != "Failed")[:ITEMS]
    results = [{"item": _label(items[index])} | _outcome(items[index]) for index in sorted(chosen)]
    cut = [item for item in results if item.pop("truncated", False)]
    return task | {"results": results} | ({"truncated": True} if cut or len(items) > ITEMS else {})


def _label(item: Tree) -> str:
    return _CENSORED if "censored" in item else _head(_spelled(item["item"]), NAME_LENGTH)


def _with_vars(task: Tree, variables: Tree) -> Tree:
    """As many as there is room for."""
    copied: Tree = {}
    for key, value in _masked({key: value for key, value in variables.items() if value is not None}).items():
        if len(json.dumps(copied | {key: value})) <= VARS_LENGTH:
            copied[key] = value
        else:
            task = task | {"truncated": True}
    return task | {"vars": copied} if copied else task


def _head(text: str, length: int) -> str:
    text = redact(COLOUR.sub("", text[:_CONTEXT]))
    return text if len(text) <= length else text[: length - 3] + "..."


def _tail(text: str) -> str:
    if len(text) > _CONTEXT:
        # This cut may fall between a secret and the word that gives it away.
        text = text[-_CONTEXT:].partition("\n")[2] or text[-_CONTEXT:]
    return redact(COLOUR.sub("", text))[-TEXT_LENGTH:]


def _spelled(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").rstrip()
    return json.dumps(_masked(value), ensure_ascii=False)


def _masked(value: Any) -> Any:
    """Also where only its key shows a value to be a secret."""
    if isinstance(value, dict):
        return {key: MASK if _names_secret(key) else _masked(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each) for each in value]
    return redact(value[: VARS_LENGTH + _CONTEXT]) if isinstance(value, str) else value


@lru_cache(maxsize=1024)
def _names_secret(key: str) -> bool:
    return redact(f"{key}=x").endswith(MASK)
