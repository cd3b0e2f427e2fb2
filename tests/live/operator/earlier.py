"""The first release, as its own source."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.live.harness import ROOT, run
from tests.live.plugin import Plugin

EARLIER = "55d587a"


@dataclass(frozen=True)
class Earlier:
    env: dict[str, str]
    plugin: Plugin


def unpack(folder: Path) -> Earlier:
    if run("git", "-C", ROOT, "cat-file", "-e", f"{EARLIER}^{{commit}}", check=False).returncode:
        pytest.skip(f"this clone lacks commit {EARLIER}; git fetch --unshallow")
    parts = ("src", "postrender", "hooks")
    run("git", "-C", ROOT, "archive", "--output", folder / "source.tar", EARLIER, *parts)
    run("tar", "-C", folder, "-xf", folder / "source.tar")
    path = os.pathsep.join(str(folder / part) for part in parts)
    where = "import jobledger, jobledger_postrender as other; print(jobledger.__file__, other.__file__, sep='\\n')"
    loaded = run(sys.executable, "-P", "-c", where, env={"PYTHONPATH": path}).stdout.splitlines()
    assert [Path(file).is_relative_to(folder) for file in loaded] == [True, True]

    renderer = folder / "plugins/jobledger/render"
    renderer.parent.mkdir(parents=True)
    command = shlex.join(["env", f"PYTHONPATH={path}", sys.executable, "-P", "-m", "jobledger_postrender"])
    renderer.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    renderer.chmod(0o755)
    manifest = {"apiVersion": "v1", "name": "jobledger", "version": "0.0.0", "type": "postrenderer/v1"}
    manifest |= {"runtime": "subprocess", "runtimeConfig": {"platformCommand": [{"command": str(renderer)}]}}
    renderer.with_name("plugin.yaml").write_text(json.dumps(manifest))
    return Earlier({"PYTHONPATH": path}, Plugin(folder / "plugins", str(renderer)))
