"""A folder of plain manifests, as one stream."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from jobledger_postrender.argocd.checkout import Checkout
from jobledger_postrender.argocd.parameters import Parameters
from jobledger_postrender.errors import RenderError
from jobledger_postrender.stream.split import to_utf8


def concatenate(checkout: Checkout, given: Parameters, rules_files: Collection[Path]) -> bytes:
    """What it passed over would be pruned, so it leaves out only hidden files, rules and what it is told to."""
    documents = []
    for path in sorted(checkout.folder.glob("**/*" if given.recurse else "*")):
        name = path.relative_to(checkout.folder).as_posix()
        if "/." in f"/{name}" or path.is_dir() or any(fnmatchcase(name, pattern) for pattern in given.exclude):
            continue
        if path.suffix == ".jsonnet":
            raise RenderError(f"{name} is Jsonnet, which this plugin cannot evaluate; exclude it, or commit its output")
        if path.suffix in (".yaml", ".yml", ".json") and (real := checkout.confined(path, name)) not in rules_files:
            if not real.is_file():
                raise RenderError(f"{name} is a link to no file; mend it, or exclude it")
            content = to_utf8(real.read_bytes(), name).removeprefix(b"---\n").removesuffix(b"\n")
            documents.append(b"---\n# Source: %s\n%s\n" % (ascii(name)[1:-1].encode(), content))
    return b"".join(documents)
