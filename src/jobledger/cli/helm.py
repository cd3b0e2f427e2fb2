"""Running the user's Helm with our post-renderer, whatever its version, with or without the plugin."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import click

from jobledger.api.stopping import Revision
from jobledger.cli.options import Cluster
from jobledger.core.errors import JobledgerError
from jobledger.core.excerpts import one_line
from jobledger.core.stopping import Manner, is_on
from jobledger.core.version import __version__
from jobledger_postrender.arguments import parse_arguments
from jobledger_postrender.options import DEFINITIONS, switch

# `-P` keeps the working directory, which may be anyone's chart, off the import path.
_RENDERER = (sys.executable, "-P", "-m", "jobledger_postrender")
# Not "jobledger": Helm 4 refuses two plugins of one name.
_PLUGIN = "jobledger-inline"
_RENDER_FLAGS = {f"--{name}": option.parse is not switch for name, option in DEFINITIONS.items() if option.is_flag}
_RENDER_FLAGS |= {"--rules": True, "--image": True}
# With any of these, Helm talks to another cluster, or as another user, than the kubeconfig says.
_OVERRIDES = ("--kube-apiserver", "--kube-token", "--kube-as-user", "--kube-as-group")
_FROM_STDIN = r" (-f|--values|--set-file)[ =](\S*[=,])?(-|/dev/stdin)([ ,]|$)"
# Helm's other commands need these to find the release.
_CONNECTION = (
    *("--namespace", "--kube-context", "--kubeconfig"),
    *("--kube-ca-file", "--kube-insecure-skip-tls-verify", "--kube-tls-server-name"),
)


class PassingOn(click.Command):
    """A command that hands the flags it does not know to Helm."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click looks for its own letters inside an unknown flag: it would take `-nshop` for a request for help.
        apart = (re.fullmatch(r"(-[flno])=?(.+)", word, re.DOTALL) for word in args)
        words = [
            part for word, match in zip(args, apart, strict=True) for part in (match.groups() if match else [word])
        ]
        return super().parse_args(ctx, words)


class Deploy(NamedTuple):
    """What a dry run would apply."""

    manifests: bytes
    events: tuple[str, ...]

    @classmethod
    def parse(cls, printed: str, *, with_hooks: bool = True) -> "Deploy":
        """From `--output=json`, which messages such as those of a pull may precede."""
        release = json.loads(printed[("\n" + printed).find("\n{") :])
        hooks = [hook["manifest"] for hook in release.get("hooks") or () if with_hooks]
        event = "install" if release["info"]["status"] == "pending-install" else "upgrade"
        return cls("\n---\n".join([release.get("manifest", ""), *hooks]).encode(), (f"pre-{event}", f"post-{event}"))


def split_flags(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The post-renderer's flags, and all the rest."""
    ours: list[str] = []
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name == "--post-renderer-args":
            ours.append(value if equals else next(words, ""))
        elif name in _RENDER_FLAGS:
            ours.append(f"{name}={next(words, '')}" if _RENDER_FLAGS[name] and not equals else word)
        else:
            rest.append(word)
    return ours, rest


class Helm:
    """One `helm install` or `helm upgrade`, as the user spelt it, with the post-renderer's flags mixed in."""

    def __init__(self, verb: str, arguments: Sequence[str], *, renders: bool = True) -> None:
        self._binary, self._verb, self._renders = os.environ.get("HELM_BIN") or "helm", verb, renders
        self.render_flags, rest = split_flags(arguments)
        parse_arguments(self.render_flags, f"jobledger {verb}")  # Helm would bury a mistake in its own message.
        self._arguments = [re.sub(r"^--context(?==|$)", "--kube-context", word) for word in rest]
        self._positional, self._flags = self._parsed()
        if "--post-renderer" in self._flags:
            raise click.UsageError(
                "Helm takes one post-renderer, and this command passes its own; drop --post-renderer"
            )

    @property
    def release(self) -> str:
        return self._positional[0] if len(self._positional) > 1 else ""

    @property
    def cluster(self) -> Cluster:
        flags = self._flags
        if override := next((flag for flag in _OVERRIDES if flag in flags), None):
            raise JobledgerError(f"{override} is given, and jobledger reads only kubeconfig files; put it in a context")
        return Cluster(flags.get("--namespace"), flags.get("--kube-context"), flags.get("--kubeconfig"))

    @property
    def is_dry_run(self) -> bool:
        return self._flags.get("--dry-run", "none") not in ("none", "false")

    @property
    def is_forced(self) -> bool:
        return is_on(self._flags, "--force", "--force-replace")

    @property
    def manner(self) -> Manner:
        return Manner.parse(self._flags, self._major)

    def latest(self) -> Revision | None:
        try:
            history = json.loads(self._about_release("history", "--max=1", "--output=json"))
        except JobledgerError as error:
            if "release: not found" in str(error):
                return None
            raise
        revisions = (Revision(e["revision"], e["status"], datetime.fromisoformat(e["updated"])) for e in history)
        return max(revisions, default=None)

    def stored(self, part: str, revision: int) -> bytes:
        """A revision's `manifest` or `hooks`."""
        return self._about_release("get", part, f"--revision={revision}").encode()

    @contextmanager
    def running(self) -> Iterator["subprocess.Popen[bytes]"]:
        with self._post_renderer() as (flags, environment), self._input() as stdin:
            yield subprocess.Popen([self._binary, self._verb, *self._arguments, *flags], env=environment, stdin=stdin)

    def dry_run(self) -> Deploy:
        """It goes through Helm and the cluster, so that lookups, revisions and Helm's own quirks are the real ones."""
        install = ["--install"] * (self._verb == "upgrade")
        with self._post_renderer() as (flags, environment), self._input() as stdin:
            words = [self._verb, *self._arguments, *install, "--dry-run=server", "--output=json", *flags]
            printed = self._output(words, environment, stdin)
        return Deploy.parse(printed, with_hooks=self._flags.get("--no-hooks", "false") == "false")

    @cached_property
    def _major(self) -> int:
        return 3 if self._output(["version", "--short"]).startswith("v3") else 4

    @cached_property
    def _piped(self) -> bytes:
        return sys.stdin.buffer.read()

    @contextmanager
    def _input(self) -> Iterator[IO[bytes] | None]:
        """Values on standard input must reach both a dry run and the deploy after it."""
        if not re.search(_FROM_STDIN, " ".join(["", *self._arguments])):
            yield None
            return
        with tempfile.TemporaryFile() as file:
            file.write(self._piped)
            file.seek(0)
            yield file

    def _about_release(self, *command: str) -> str:
        connection = [f"{name}={self._flags[name]}" for name in _CONNECTION if name in self._flags]
        return self._output([*command, self.release, *connection])

    def _parsed(self) -> tuple[list[str], dict[str, str]]:
        """Only Helm's help tells which of its flags take a value."""
        lines = re.findall(r"(?m)^ +(?:(-\w), )?(--[\w-]+) [\w]+(?= {2})", self._output([self._verb, "--help"]))
        with_value = {name for pair in lines for name in pair}
        positional, flags, words = [], {}, iter(self._arguments)
        for word in words:
            name, equals, value = word.partition("=")
            if not word.startswith("-"):
                positional.append(word)
            else:
                flags["--namespace" if name == "-n" else name] = (
                    next(words, "") if name in with_value and not equals else value or "true"
                )
        return positional, flags

    @contextmanager
    def _post_renderer(self) -> Iterator[tuple[list[str], dict[str, str]]]:
        environment = dict(os.environ)
        if not self._renders:
            yield [], environment
        elif self._major == 3:
            arguments = (*_RENDERER[1:], *self.render_flags)
            yield (
                [f"--post-renderer={_RENDERER[0]}", *(f"--post-renderer-args={each}" for each in arguments)],
                environment,
            )
        else:
            with tempfile.TemporaryDirectory(prefix="jobledger-") as folder:
                _write_plugin(Path(folder, _PLUGIN))
                plugins = os.pathsep.join([folder, self._output(["env", "HELM_PLUGINS"]).strip()])
                environment |= {"HELM_PLUGINS": plugins, "JOBLEDGER_ERRORS_AS": "helm4"}
                yield (
                    [f"--post-renderer={_PLUGIN}", *(f"--post-renderer-args={f}" for f in self.render_flags)],
                    environment,
                )

    def _output(
        self, arguments: list[str], environment: dict[str, str] | None = None, stdin: IO[bytes] | None = None
    ) -> str:
        try:
            result = subprocess.run(
                [self._binary, *arguments], capture_output=True, text=True, env=environment, stdin=stdin
            )
        except OSError as error:
            raise JobledgerError(
                f"cannot run {self._binary}: {error.strerror}; install Helm, or set HELM_BIN"
            ) from None
        if result.returncode:
            raise JobledgerError(f"helm {arguments[0]} failed: {one_line(result.stderr.rpartition('Error: ')[2])}")
        return result.stdout


def _write_plugin(folder: Path) -> None:
    command = {"command": _RENDERER[0], "args": _RENDERER[1:]}
    manifest = {"apiVersion": "v1", "type": "postrenderer/v1", "name": _PLUGIN, "version": __version__}
    folder.mkdir()
    (folder / "plugin.yaml").write_text(
        json.dumps(manifest | {"runtime": "subprocess", "runtimeConfig": {"platformCommand": [command]}})
    )
