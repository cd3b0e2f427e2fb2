"""Every flag has its effect, when it is given on the command line."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import click
import pytest
import yaml

from jobledger.cli.main import jobledger
from tests.cli import flags
from tests.cli.flags import Effect
from tests.cli.helms import echoing_helm
from tests.cli.scripted import Terminal, managed, terminal
from tests.cli.test_releases import BLUE, RED, live
from tests.core import live_objects
from tests.kube.server import Request, refusal
from tests.render.support import HOOK, container, deployment, job, merged, resource

SEED = job("seed", pod={"restartPolicy": "OnFailure"})
READER = container(envFrom=[{"configMapRef": {"name": "settings"}}])
MANIFESTS = yaml.dump_all(
    [
        deployment(container()),
        job("seed", READER, spec={"ttlSecondsAfterFinished": 60}),
        job("setup", annotations=HOOK),
        resource("ConfigMap", "settings", data={"a": "b"}),
    ]
)


@pytest.fixture
def cli(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> Iterator[Terminal]:
    """Release red's `migrate` has failed, blue has completed two versions, `busy` runs and `later` waits."""
    current, busy = live(3, "Complete", "blue"), live_objects.job(name="busy")
    later = merged(managed({"state": "waiting", "message": "for a database"}), {"metadata": {"name": "later"}})
    jobs = [RED, BLUE, current, busy]
    files = {"seed.yaml": SEED, "hook.yaml": job("setup", annotations=HOOK), "busy.yaml": job("busy")}
    files |= {"current.json": current | {"apiVersion": "batch/v1", "kind": "Job"}}
    files |= {"scripted.yaml": job("seed", container(args=["all"]), pod={"restartPolicy": "OnFailure"})}
    files |= {"rules.yaml": {"rules": [{"name": "seed", "stem": "ruled"}]}}

    def list_or_create(request: Request) -> object:
        if request.body:
            return 201, merged(request.body, {"metadata": {"uid": "new"}})
        named = re.search(r"metadata\.name%3D([\w-]+)", request.line)
        return [each for each in jobs if not named or each["metadata"]["name"] == named[1]]

    def ledger(request: Request) -> object:
        return (200, request.body) if request.body else refusal(404, "not found")

    with terminal(tmp_path, monkeypatch, capsys) as made:
        answers = {each["metadata"]["name"]: (200, each | {"kind": "Job"}) for each in jobs}
        answers |= {"jobledger.migrate": ledger, "jobledger.seed": ledger, "seed": refusal(404, "not found")}
        answers |= {"selfsubjectreviews": (201, {"kind": "SelfSubjectReview"})}
        made.holds(jobs=list_or_create, managedjobs=[later], watch=(200, b""), **answers)
        config = json.loads(made.server.kubeconfig.read_text())
        config["contexts"].append(merged(config["contexts"][0], {"name": "there", "context": {"namespace": "other"}}))
        for name, content in (
            files | {"kubeconfig": config, "there.json": config | {"current-context": "there"}}
        ).items():
            (tmp_path / name).write_text(json.dumps(content))
        monkeypatch.chdir(tmp_path)
        yield made


def transcript(cli: Terminal, line: str, stdin: str = "") -> str:
    cli.server.requests.clear()
    if re.match("wait .*--timeout", line):  # It starts watches.
        with cli.started(*line.split()) as process:
            *printed, code = *process.communicate(timeout=120), process.returncode
    else:
        code, *printed = cli(*line.split(), stdin=stdin)
    return "\n".join([*printed, *(request.line for request in cli.server.requests), f"exit {code}"])


@pytest.mark.parametrize("effect", flags.EFFECTS, ids=lambda each: f"{each.command} {each.flags[0]}")
def test_own_flags(cli: Terminal, effect: Effect) -> None:
    for flag in effect.flags:
        assert re.search(effect.sign, said := transcript(cli, f"{effect.command} {flag}")), said
    if not effect.is_endless:
        assert not re.search(effect.sign, transcript(cli, effect.command))


@pytest.mark.parametrize(("line", "start"), flags.FOLLOWING.items())
def test_flags_that_follow(cli: Terminal, line: str, start: str) -> None:
    with cli.started(*line.split(), stderr=subprocess.STDOUT) as process:
        assert process.stdout.readline().startswith(start)


@pytest.mark.parametrize("line", flags.CONNECTING.values())
def test_flags_that_say_where(cli: Terminal, line: str) -> None:
    cli.holds(**dict.fromkeys(("configmaps", "jobs", "migrate", "seed"), refusal(403, "forbidden")))
    for flag, namespace in {"": "shop", **dict.fromkeys(flags.WHERE, "other")}.items():
        assert set(re.findall(r"/namespaces/(\w+)", transcript(cli, f"{line} {flag}"))) == {namespace}, flag


@pytest.mark.parametrize("given", flags.RENDER_FLAGS)
def test_the_post_renderers_flags(cli: Terminal, given: str) -> None:
    def explained(command: str, *more: str) -> str:
        code, _, notes = cli(command, *given.split(), *more, "--explain", stdin=MANIFESTS)
        assert code in (0, 3), notes
        assert notes
        return notes

    without = given.rpartition("--")[0]
    assert transcript(cli, f"render {given}", MANIFESTS) != transcript(cli, f"render {without}", MANIFESTS)
    assert explained("check").startswith(explained("render"))
    assert explained("plan").startswith(explained("render"))
    assert explained("adopt").startswith(explained("render", "--managed"))


@pytest.mark.parametrize("command", ["install", "upgrade"])
def test_a_deploy_hands_them_all_to_the_post_renderer(cli: Terminal, tmp_path: Path, command: str) -> None:
    cli.patch.setenv("HELM_BIN", echoing_helm(tmp_path))
    line = " ".join(flags.RENDER_FLAGS)
    with cli.started(command, "web", *line.split(), "./chart") as process:
        handed = process.communicate(timeout=120)[0].splitlines()
    expected = [f"--post-renderer-args={word}" for word in re.sub(" (?!--)", "=", line).split()]
    assert handed[-len(expected) - 3 :] == [*expected, "--", "web", "./chart"]


@pytest.mark.parametrize("command", jobledger.list_commands(click.Context(jobledger)))
def test_help(cli: Terminal, command: str) -> None:
    code, text, _ = cli(command, "--help")
    assert (code, text.lower().split()[:3]) == (0, ["usage:", "jobledger", command])


def test_a_check_goes_by_the_target(cli: Terminal) -> None:
    needy = [job("setup", READER, annotations={"helm.sh/hook": "pre-install"}), resource("ConfigMap", "settings")]
    assert [cli("check", "--target", each, stdin=yaml.dump_all(needy))[0] for each in ("helm", "apply")] == [3, 0]


def test_advice_under_the_plugin_keeps_helms_kubeconfig(cli: Terminal) -> None:
    cli.patch.setenv("HELM_PLUGIN_NAME", "jobledger")
    cli.patch.setenv("KUBECONFIG", "there.json")
    assert "  KUBECONFIG=there.json jobledger rerun migrate -n shop --release=red\n" in cli("status")[1]
