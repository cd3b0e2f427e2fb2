"""The post-renderer as a function."""

from collections.abc import Iterable
from os import PathLike, fspath

from jobledger.core.manifest.deployers import Target
from jobledger_postrender.entrypoints.arguments import parse_arguments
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
    rules = [rules] if isinstance(rules, str) else rules
    flags = [f"--target={target}", *(f"--rules={fspath(file)}" for file in rules)]
    flags += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    data = manifests.encode() if isinstance(manifests, str) else manifests
    stream = render_stream(data, parse_arguments(flags, "jobledger.render").settings)
    return b"".join(stream.output()).decode(errors="surrogateescape")
