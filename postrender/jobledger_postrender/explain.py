"""`--explain`: each rule's JSON Patch, object by object."""

import json
from collections.abc import Iterator
from typing import Any

from jobledger.core.errors import printable
from jobledger.core.redact import MASK, redact
from jobledger.core.tree import Tree, text
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.split import Stream


def explain(stream: Stream, settings: Settings) -> str:
    return "".join(printable(line) + "\n" for line in _lines(stream, settings)) or "Nothing was changed.\n"


def _lines(stream: Stream, settings: Settings) -> Iterator[str]:
    manifests = stream.parsed()
    for manifest in manifests:
        if manifest.trail or manifest.companions:
            yield str(manifest)
        last = None
        for rule, operations in manifest.trail:
            if rule != last:
                yield f"  {rule}"
            last = rule
            yield from ("    " + json.dumps(_masked(step, manifest.kind)) for step in operations)
        for added in manifest.companions:
            yield f"  add {added['kind']} {text(added, 'metadata', 'name')}"
    for unused in settings.rules:
        if not any(map(unused.matches, manifests)):
            yield f"{unused.label} matches nothing"


def _masked(operation: Tree, kind: str) -> Tree:
    if "value" not in operation:
        return operation
    return operation | {"value": MASK if kind == "Secret" else _redacted(operation["value"])}


def _redacted(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_redacted, value))
    if not isinstance(value, dict):
        return redact(value) if isinstance(value, str) else value
    if "value" in value and MASK in redact(f"{value.get('name')}=x"):  # An environment variable.
        return value | {"value": MASK}
    return {key: _redacted(entry) for key, entry in value.items()}
