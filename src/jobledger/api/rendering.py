"""The post-renderer as a function."""

from collections.abc import Iterable
from os import PathLike, fspath

from jobledger.core.manifest.deployers import Target
from jobledger_postrender.entrypoints.arguments import read_flags
from jobledger_postrender.pipeline import render as render_stream


def render(
    manifests: str | bytes,
    *,
    target: Target = "helm",
    rules: Iterable[str | PathLike[str]] = (),
    **options: str | int | bool,
) -> str:
    """Rewrite the Jobs in a stream of manifests.

    `rules` are paths of rules files. The other keywords are the post-renderer's flags, with underscores for
    dashes: `managed=True`, `on_change="Replace"`, `image="..."`, `order=True`. Raises RenderError.
    """
    flags = {name.replace("_", "-"): str(value) for name, value in options.items()}
    files = [rules] if isinstance(rules, str) else [fspath(file) for file in rules]
    data = manifests.encode() if isinstance(manifests, str) else manifests
    stream = render_stream(data, read_flags({"target": target, "rules": files, **flags}).settings)
    return b"".join(stream.output()).decode(errors="surrogateescape")
