"""What is kept of one result: masked first, then bounded."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from .redact import MASK, redact

Tree = dict[str, Any]

TEXT_LENGTH = 1024
NAME_LENGTH = 200
ITEMS = 20
VARS_LENGTH = 4096

_CONTEXT = 4096
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[mK]")
_CENSORED = "hidden by no_log"


def entry(status: str, result: Mapping[str, Any]) -> Tree:
    """Of a task or of a loop's item."""
    found: Tree = {"status": status}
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


def item_entry(status: str, result: Mapping[str, Any]) -> Tree:
    """The item itself may hold what its label is there to hide."""
    label = result.get("_ansible_item_label", result.get(result.get("ansible_loop_var", "item")))
    return {"item": _CENSORED if "censored" in result else name(_spelled(label))} | entry(status, result)


def with_items(task: Tree, items: list[Tree]) -> Tree:
    """Failed items are kept first. Those of an ignored task were ignored with it."""
    chosen = sorted(range(len(items)), key=lambda index: items[index]["status"] != "Failed")[:ITEMS]
    task = task | {"results": [items[index] for index in sorted(chosen)]}
    if [item for item in items if item.pop("truncated", False)] or len(items) > ITEMS:
        task["truncated"] = True
    return excused(task, "Ignored") if task["status"] == "Ignored" else task


def excused(task: Tree, status: str) -> Tree:
    """A failed task, and its failed items, as Ignored or Rescued."""
    items = [item | {"status": status} if item["status"] == "Failed" else item for item in task.get("results", ())]
    return task | {"status": status} | ({"results": items} if items else {})


def with_vars(task: Tree, result: Mapping[str, Any], names: Any) -> Tree:
    """Add the results and facts that `cr_status_vars` names, as far as there is room."""
    facts = result.get("ansible_facts") or {}
    copied: Tree = {}
    for key in map(str, names if isinstance(names, list) else [names]):
        if (value := result.get(key, facts.get(key))) is None:
            continue
        wanted = _masked({key: value})
        if len(json.dumps(copied | wanted)) <= VARS_LENGTH:
            copied |= wanted
        else:
            task = task | {"truncated": True}
    return task | {"vars": copied} if copied else task


@lru_cache(maxsize=1024)
def name(text: str) -> str:
    return _head(text, NAME_LENGTH)


def _head(text: str, length: int) -> str:
    text = redact(_COLOUR.sub("", text[:_CONTEXT]))
    return text if len(text) <= length else text[: length - 3] + "..."


def _tail(text: str) -> str:
    if len(text) > _CONTEXT:
        # This cut may fall between a secret and the word that gives it away.
        text = text[-_CONTEXT:].partition("\n")[2] or text[-_CONTEXT:]
    return redact(_COLOUR.sub("", text))[-TEXT_LENGTH:]


def _spelled(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").rstrip()
    return json.dumps(_masked(value), ensure_ascii=False)


def _masked(value: Any) -> Any:
    """As plain JSON, with no value under a key that names a secret."""
    if isinstance(value, Mapping):
        return {str(key): MASK if _names_secret(str(key)) else _masked(each) for key, each in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_masked(each) for each in value]
    if value is None or isinstance(value, bool | int | float):
        return value
    return redact(str(value)[: VARS_LENGTH + _CONTEXT])


@lru_cache(maxsize=1024)
def _names_secret(key: str) -> bool:
    return redact(f"{key}=x").endswith(MASK)
