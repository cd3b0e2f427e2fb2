"""What is different under `helm jobledger`, where Helm has turned its own flags into variables.

It sets `HELM_NAMESPACE` whether or not the user has named one.
"""

import os
from itertools import pairwise

import click


def is_active() -> bool:
    return "HELM_PLUGIN_NAME" in os.environ


def chosen_namespace() -> str | None:
    """The one that Helm has handed us, if it would not have picked that by itself."""
    handed = os.environ.get("HELM_NAMESPACE")
    return handed if is_active() and handed != _default_namespace() else None


def check_context(arguments: list[str]) -> None:
    """Helm does not know `--context`, so the namespace that it hands us may be that of the wrong context."""
    if not is_active() or not (context := _context(arguments)) or chosen_namespace():
        return
    handed, named = os.environ.get("HELM_NAMESPACE"), _default_namespace(f"--kube-context={context}")
    if handed != named:
        raise click.UsageError(
            f"Helm does not know --context, and hands its plugins namespace {handed}, where context {context} has "
            f"{named}; write --kube-context"
        )


def _default_namespace(*flags: str) -> str:
    from jobledger.cli.helm.binary import Binary  # Every command loads this module, and few get here.

    return Binary("upgrade").settings(flags, {**os.environ, "HELM_NAMESPACE": ""})["HELM_NAMESPACE"]


def _context(arguments: list[str]) -> str:
    pairs = pairwise([*arguments, ""])
    given = [word.partition("=")[2] or after for word, after in pairs if word.partition("=")[0] == "--context"]
    return given[-1] if given else ""
