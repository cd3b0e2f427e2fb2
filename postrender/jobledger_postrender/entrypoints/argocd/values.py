"""The parameters that hold a chart's values, as Helm's flags. Each value from outside is joined to its flag."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from jobledger_postrender.entrypoints.argocd.checkout import Checkout
from jobledger_postrender.entrypoints.argocd.parameters import Parameters
from jobledger_postrender.errors import UsageError

_BUILD_VARIABLE = (
    "ARGOCD_APP_(?:NAME|NAMESPACE|PROJECT_NAME|REVISION(?:_SHORT(?:_8)?)?|SOURCE_(?:PATH|REPO_URL|TARGET_REVISION))"
)


def flags(checkout: Checkout, given: Parameters, environment: Mapping[str, str], home: Path) -> Iterator[str]:
    """Helm cuts a file's name at commas and fetches what looks like a URL, so it is only ever shown copies."""
    paths = _files(checkout, [_expanded(name, environment) for name in given.values_files])
    files = [(os.path.relpath(path, checkout.folder), path.read_bytes()) for path in paths]
    files += [("values", given.values.encode())] if given.values else []
    for count, (name, content) in enumerate(files, 1):
        copy = home / f"{count}-{re.sub(r'[^A-Za-z0-9.-]', '_', name)[-100:]}"
        copy.write_bytes(content)
        yield f"--values={copy}"
    for key, written in given.set.items():
        value = _expanded(written, environment)
        is_list = re.fullmatch(r"\{[^{}]*\}", value)
        yield f"--set={key}={value if is_list else _escaped(value)}"
    for key, written in given.set_string.items():
        yield f"--set-string={key}={_escaped(_expanded(written, environment))}"


def _expanded(value: str, environment: Mapping[str, str]) -> str:
    """Argo CD would drop every other `$word`, and so a part of a password or a script."""

    def replacement(found: re.Match[str]) -> str:
        return found[0][1:] if found[1] else environment.get(found[2].strip("{}"), "")

    return re.sub(rf"(\$)?\$({_BUILD_VARIABLE}\b|\{{{_BUILD_VARIABLE}\}})", replacement, value, flags=re.ASCII)


def _escaped(value: str) -> str:
    """A comma may come with its backslash already. Any other backslash is text."""
    return re.sub(r"[\\,{]", r"\\\g<0>", value.replace("\\,", ","))


def _files(checkout: Checkout, names: list[str]) -> list[Path]:
    """As in Argo CD, a file counts once: where it is first named, else where a glob first finds it."""
    named = {name: checkout.file(name, "values-files") for name in names if not _is_glob(checkout, name)}
    paths: list[Path] = []
    for name in names:
        paths += [named[name]] if name in named else [p for p in _found(checkout, name) if p not in named.values()]
    return list(dict.fromkeys(paths))


def _is_glob(checkout: Checkout, name: str) -> bool:
    return glob.escape(name) != name and not os.path.isfile(checkout.place(name))


def _found(checkout: Checkout, pattern: str) -> list[Path]:
    """A folder's own files come before those of its subfolders."""
    subject = f"parameter values-files: {pattern[:200]}"
    if re.search(r"[{\\]|\[\^", pattern):
        raise UsageError(f"{subject} has a brace, a backslash or [^; use only *, **, ? and [...], or list the files")
    relative = os.path.relpath(checkout.confined(checkout.place(pattern), subject), checkout.folder)
    matches = map(Path, glob.glob(relative, root_dir=checkout.folder, recursive=True, include_hidden=True))
    if not (ordered := sorted(matches, key=lambda match: (match.parent, match.name))):
        raise UsageError(f"{subject} matched no files; give it from the Application's folder")
    return [checkout.file(str(match), "values-files") for match in ordered]
