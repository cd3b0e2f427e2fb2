"""When a deploy holds Helm back for a hook that is not delegated. A Helm that is started exits 7."""

import pytest

from jobledger.core import keys
from jobledger.core.cluster.objects import Job, Pod
from jobledger.core.deploys.protection import is_at_work
from tests.cli.flags import UNHELD
from tests.cli.helms import echoing_helm
from tests.cli.scripted import terminal
from tests.core.live_objects import RUNNING, exited, job, pod, restarted, waiting
from tests.kube.server import refusal

TYPO = waiting("ImagePullBackOff")


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        pytest.param([pod(RUNNING)], True, id="it runs"),
        pytest.param([pod(waiting("PodInitializing"), init=RUNNING)], True, id="its init container runs"),
        pytest.param([pod(waiting("PodInitializing"), init=exited(0))], True, id="between containers"),
        pytest.param([pod(exited(1), phase="Failed")], True, id="between attempts"),
        pytest.param([pod(restarted(waiting("CrashLoopBackOff"), exited(1), 1), policy="OnFailure")], True, id="crash"),
        pytest.param([], False, id="no pod"),
        pytest.param([pod(waiting("ContainerCreating"))], False, id="not started"),
        pytest.param([pod(TYPO)], False, id="an image typo"),
        pytest.param([pod(TYPO, init=exited(0))], False, id="a typo behind an init container"),
        pytest.param([pod(TYPO, sidecar=RUNNING)], False, id="a typo behind a sidecar"),
    ],
)
def test_only_a_hook_that_gets_on_is_at_work(pods, expected):
    assert is_at_work(Job.parse(job()), list(map(Pod.parse, pods))) is expected


def hook(ended="", *, events="pre-upgrade", release="web", role="", **spec):
    annotations = {keys.HELM_HOOK: events, keys.ROLE: role}
    tree = job(ended, meta={"annotations": annotations, "labels": {keys.INSTANCE: release}}, **spec)
    return tree | {"kind": "Job"}


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    with terminal(tmp_path, monkeypatch, capsys) as made:
        monkeypatch.setenv("HELM_BIN", echoing_helm(tmp_path))
        yield made


def deploy(cli, *flags, verb="upgrade"):
    with cli.started(verb, "web", "./chart", "-nshop", *flags) as process:
        out, err = process.communicate(timeout=120)
    return process.returncode, out, err


@pytest.mark.parametrize("verb", ["install", "upgrade"])
def test_helm_is_not_started_while_the_hook_runs(cli, verb):
    cli.holds(jobs=[hook()], migrate=(200, hook()), pods=[pod(RUNNING)])
    assert deploy(cli, "--timeout=1ms", verb=verb) == (
        4,
        "",
        "jobledger: hook migrate still runs from an earlier deploy, and Helm would kill it; waiting up to 1ms\n"
        "jobledger: hook migrate still runs after 1ms, so Helm was not started; "
        "allow more time with --timeout, or stop it: jobledger delete migrate -n shop\n",
    )


def test_the_wait_outlasts_a_cluster_in_trouble(cli):
    answers = [refusal(500, "busy"), (200, hook("Complete"))]
    cli.holds(jobs=[hook()], migrate=lambda _: answers.pop(0), pods=[pod(RUNNING)])
    code, _, err = deploy(cli, "--timeout=0")
    assert (code, answers) == (7, [])
    assert err.splitlines()[0].endswith("Helm would kill it; waiting")


@pytest.mark.parametrize(
    ("jobs", "flag"),
    [
        *(pytest.param([hook()], flag, id=flag) for flag in UNHELD),
        pytest.param([hook(role=keys.DELEGATED, managedBy=keys.OPERATOR)], "-i", id="delegated"),
        pytest.param([hook(events="test")], "-i", id="a test"),
        pytest.param([hook(release="other")], "-i", id="another release's"),
        pytest.param(refusal(403, "forbidden"), "-i", id="no right to look"),
    ],
)
def test_nothing_else_holds_helm_back(cli, jobs, flag):
    cli.holds(jobs=jobs, migrate=(200, hook()), pods=[pod(RUNNING)])
    code, _, err = deploy(cli, "--timeout=1ms", flag)
    assert (code, "still runs" in err) == (7, False)
