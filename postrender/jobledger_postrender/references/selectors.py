"""Pod selectors on a managed Job. Its stand-in has no pods, so they must find the real run's by the stem label."""

import re
from collections.abc import Callable, Iterator

from jobledger.core import keys
from jobledger.core.identity.inputs import read_text, write_text
from jobledger.core.manifest.patch import Operation
from jobledger.core.manifest.tree import Path, sequence, text, walk
from jobledger_postrender.model.job import Job
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.references.links import Link

_SELECTOR = re.compile(
    r"""(?:batch\.kubernetes\.io/)?job-name(?P<operator>(?:==?|%3[Dd])["']?|\s+(?:not)?in\s*\()"""
    r"(?P<values>(?<=\()[^)]*|[\w.$-]+)"
)


def select_real_pods(manifest: Manifest, links: list[Link], name_of: Callable[[Job], str]) -> None:
    """Mend the selectors among `links`, which have just been made to name stand-ins."""
    stand_ins = {name_of(link.job): link.job for link in links}
    manifest.apply("select the real pods", _by_stem(manifest, {link.path for link in links}, stand_ins))
    _check_reachable(manifest, stand_ins)


def _by_stem(manifest: Manifest, paths: set[Path], stand_ins: dict[str, Job]) -> Iterator[Operation]:
    value = manifest.value

    def stems(path: Path, names: list[str]) -> list[str]:
        if not all(name in stand_ins for name in names):
            problem = "selects the pods of a managed Job and of another by one label"
            raise manifest.error(path, f"{problem}; patch it into two selectors, or manage both")
        return [stand_ins[name].stem for name in names]

    for path in sorted({path[:-1] if _in_expression(manifest, path) else path for path in paths}, key=str):
        if path[-1] in keys.JOB_NAME_LABELS:
            yield Operation("remove", path)
            yield Operation("add", (*path[:-1], keys.STEM), stems(path, [text(value, *path)])[0])
        elif path[-1] == "values" and (names := sequence(value, *path)):
            yield Operation("replace", (*path[:-1], "key"), keys.STEM)
            yield Operation("replace", path, stems(path, names))
        elif old := read_text(value, path):
            new = old
            for match in reversed(list(_SELECTOR.finditer(old))):
                names = [name.strip() for name in match["values"].split(",")]
                if any(name in stand_ins for name in names):
                    selector = keys.STEM + match["operator"] + ",".join(stems(path, names))
                    new = new[: match.start()] + selector + new[match.end() :]
            if new != old:
                yield write_text(value, path, new)


def _check_reachable(manifest: Manifest, stand_ins: dict[str, Job]) -> None:
    """Refuse the ways of naming a Job's pods that no label can stand for."""
    host = "|".join(map(re.escape, stand_ins))
    for path, found in walk(manifest.value):
        if isinstance(found, str) and (match := re.search(rf"""job-name==?["']?\$|({host})-[\d$]""", found)):
            job = stand_ins.get(match[1]) or next(iter(stand_ins.values()))
            raise manifest.error(
                path,
                f"seems to name the pods of Job {job.old_name}, whose runs the operator names; select them by the "
                f"label {keys.STEM}={job.stem}, or give that Job {keys.PREFIX}managed: 'false'",
            )


def _in_expression(manifest: Manifest, path: Path) -> bool:
    return path[-2:-1] == ("values",) and text(manifest.value, *path[:-2], "key") in keys.JOB_NAME_LABELS
