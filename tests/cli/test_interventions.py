"""cancel, resolve, forget and approve, against the real operator and an API server in memory."""

import json
from contextlib import suppress

import pytest

import jobledger
from jobledger.core import keys
from jobledger.core.ledger.gates import passage
from jobledger.kube.kinds import CONFIG_MAP, CRON_JOB, JOB, JOB_APPROVAL, MANAGED_JOB
from tests.cli.flags import CANCEL_TIMEOUT, CONSENTING
from tests.cli.scripted import terminal
from tests.engine.helm import chart
from tests.engine.model import STEM
from tests.operator.api import Refuse
from tests.operator.cluster import KEY
from tests.operator.delegated import Delegated, hook, plain
from tests.operator.server import Server
from tests.operator.test_reconciler import deploy

APPROVAL = {keys.APPROVAL: "required"}
WHY = ("--yes", "--reason", "it locks orders")


class Shop(Delegated):
    def respond(self, request):
        if request.path.endswith("/selfsubjectreviews"):
            return 201, {"kind": "SelfSubjectReview", "status": {"userInfo": {"username": "on-call"}}}
        return super().respond(request)

    def run(self, version, code=None, **spec):
        """A ManagedJob, which runs on unless it is given an exit code."""
        self.wait(1)
        self.apply(version, **spec)
        self.settle()
        if code is not None:
            self.end(code)

    def cancel(self, **how):
        """As far as the operator can take it while the pod has yet to stop."""
        with suppress(jobledger.Timeout):
            jobledger.cancel(STEM, client=self.server.client(), timeout=0, **how)
        self.settle()

    @property
    def stopping(self):
        return [job.hash for job in self.jobs if job.deadline_seconds and not job.verdict]

    @property
    def asked(self):
        return [(each.command, each.hash) for each in self.ledger.interventions]


@pytest.fixture(scope="module")
def server():
    return Server(lambda _: None)


@pytest.fixture
def shop(server, monkeypatch):
    made = Shop(server)
    monkeypatch.setattr("jobledger.api.commands.now", lambda: made.now)
    return made


@pytest.fixture
def cli(shop, tmp_path, monkeypatch, capsys):
    with terminal(tmp_path, monkeypatch, capsys) as made:
        config = json.loads(made.server.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{shop.server.server_port}"}
        made.server.kubeconfig.write_text(json.dumps(config))
        yield made


# cancel


def test_a_cancelled_run_fails_its_deploy_once_it_has_stopped(shop, cli):
    version = deploy(shop, chart("a"))
    shop.settle()
    for _ in range(2):
        shop.cancel(reason="it locks orders")
    assert (shop.stopping, shop.stand_ins) == ([version], {version: None})
    shop.end(143)
    assert (shop.status.reason, shop.stand_ins, shop.asked) == ("Cancelled", {version: False}, [("cancel", version)])
    assert passage(shop.ledger, version) == ("fail", "failed: cancelled by on-call: it locks orders")
    assert cli("cancel", STEM)[:2] == (
        0,
        f"Job {shop.ran[0]}, version {version} of migrate has been {shop.ledger.current.message}\n",
    )
    assert cli("history", STEM)[1].splitlines()[-1].split()[1:] == [
        version,
        "cancel",
        "on-call",
        "it",
        "locks",
        "orders",
    ]
    ((told,),) = (run["interventions"] for run in json.loads(cli("history", STEM, "-o", "json")[1]))
    assert (told["by"], told["reason"]) == ("on-call", "it locks orders")


def test_a_run_that_completes_first_has_completed(shop):
    shop.run("a")
    shop.cancel()
    shop.end(0)
    assert shop.status.state == "completed"


def test_with_a_queue_the_version_must_be_named_and_a_repeat_spares_the_next(shop, cli):
    shop.run("a")
    shop.run("b")
    assert (
        cli.error("cancel", STEM, "--yes")
        == "migrate has two runs: a is running and b is updating; name one with --hash"
    )
    shop.cancel(hash="a")
    shop.end(143)
    shop.cancel(hash="a")
    assert (shop.states, shop.stopping) == (["failed", "running"], [])


def test_a_queued_run_is_given_up_and_the_running_one_goes_on(shop):
    shop.run("a")
    shop.run("b")
    shop.cancel(hash="b")
    shop.end(0)
    assert (shop.states, len(shop.ran), shop.status.reason) == (["completed", "failed"], 1, "Cancelled")


def test_a_suspended_job_is_deleted(shop):
    shop.put(
        MANAGED_JOB,
        {"metadata": {"name": STEM}, "spec": {"jobTemplate": {"spec": plain()["spec"] | {"suspend": True}}}},
    )
    shop.settle()
    shop.cancel()
    assert (shop.status.reason, shop.jobs) == ("Cancelled", [])


@pytest.mark.parametrize("code", [None, 0], ids=["during a run", "between runs"])
def test_a_series_ends(shop, code):
    shop.run("a", code, repeat={"period": "1m", "iterations": 3})
    shop.cancel()
    if code is None:
        shop.end(143)
    shop.settle(600)
    assert (shop.status.reason, len(shop.ran), passage(shop.ledger, "a").answer) == ("Cancelled", 1, "fail")


def test_a_schedule_goes_on(shop):
    shop.run("a", schedule="@daily")
    for is_cancelled in (True, False):
        shop.fire()
        shop.settle(1)
        if is_cancelled:
            shop.cancel()
        assert bool(shop.stopping) is is_cancelled
        shop.end(143 * is_cancelled)
    assert shop.states[1:] == ["failed", "completed"]


def test_a_retry_does_not_join_a_cancelled_hook(shop):
    shop.ask(hook())
    shop.settle()
    shop.cancel()
    shop.ask(hook())
    shop.settle()
    shop.end(143)
    assert (shop.states, shop.answer()) == (["failed", "running"], None)


def test_a_deploy_that_comes_while_the_question_stands_is_not_cancelled(shop):
    def confirm(_):
        shop.end(0)
        shop.run("b")
        return True

    shop.run("a")
    with pytest.raises(jobledger.JobledgerError, match="has changed meanwhile"):
        shop.cancel(confirm=confirm)
    shop.settle()
    assert (shop.stopping, shop.asked) == ([], [])


def test_a_queued_run_that_starts_while_the_question_stands_is_not_stopped(shop):
    def confirm(preview):
        assert (preview.startswith("Give up"), preview.endswith("Version a goes on.")) == (True, True)
        shop.end(0)
        return True

    shop.run("a")
    shop.run("b")
    with pytest.raises(jobledger.JobledgerError, match="has changed meanwhile"):
        shop.cancel(hash="b", confirm=confirm)
    assert shop.asked == []


def test_an_endless_series_that_is_cancelled_between_runs_has_not_completed(shop, cli):
    shop.run("a", 0, repeat={"period": "1m"})
    assert cli("cancel", STEM, "--yes")[0] == 0


def test_cancelling_a_version_that_waits_leaves_the_schedule_of_the_last(shop):
    shop.run("a", schedule="@daily")
    shop.patch(MANAGED_JOB, STEM, {"metadata": {"annotations": APPROVAL}})
    shop.run("b", schedule="@daily")
    shop.cancel()
    assert (shop.status.reason, len(shop.all(CRON_JOB))) == ("Cancelled", 1)


# resolve


def test_a_resolved_version_passes_its_next_deploy_and_a_rollback_to_it(shop, cli):
    manifests = chart("a")
    version = deploy(shop, manifests)
    shop.settle()
    shop.end(1)
    assert [cli("resolve", STEM, *WHY)[0] for _ in range(2)] == [0, 0]
    assert (shop.stand_ins, passage(shop.ledger, version).answer) == ({}, "open")
    deploy(shop, manifests)
    shop.settle()
    assert (shop.stand_ins, shop.status.message) == ({version: True}, "resolved by on-call: it locks orders")
    shop.wait(10)
    deploy(shop, chart("b"))
    shop.settle()
    shop.end(0)
    shop.wait(10)
    deploy(shop, manifests)
    shop.settle()
    assert (shop.status.state, len(shop.ran), shop.asked) == ("skipped", 2, [("resolve", version)])


def test_a_lost_version_is_resolved_too(shop, cli):
    shop.run("a")
    shop.delete(JOB, shop.ran[0])
    shop.settle()
    assert cli("resolve", STEM, "--yes")[0] == 0
    shop.settle()
    assert (shop.states, shop.status.ready) == (["lost", "skipped"], True)


def test_a_failure_that_a_rollback_overtook_is_resolved_by_its_hash(shop, cli):
    for version, code in (("a", 0), ("b", None), ("a", 1)):
        shop.run(version, code)
    assert shop.status.overtaken_run
    assert cli("resolve", STEM, "--hash", "b", "--yes")[0] == 0
    shop.settle()
    assert (shop.status.hash, shop.status.overtaken_run) == ("a", None)
    shop.run("b")
    assert len(shop.ran) == 2


@pytest.mark.parametrize(("run", "again"), [("always", True), ("once", False)])
@pytest.mark.parametrize("is_gone", [False, True])
def test_a_resolved_hook_skips_its_next_deploy(shop, cli, run, again, is_gone):
    shop.rule(run=run)
    shop.deploy(hook(), 1)
    if is_gone:
        shop.delete(JOB, STEM)
        shop.settle()
    assert cli("resolve", STEM, *WHY)[0] == 0
    shop.settle()
    assert jobledger.status(client=shop.server.client())[0].status.reason == "Resolved"
    assert not shop.deploy(hook())
    shop.install()
    assert shop.deploy(hook()) is again


@pytest.mark.parametrize("since", ["another version", "an uninstall", "an hour with nothing installed"])
def test_a_hooks_resolution_is_for_the_next_deploy_of_this_installation(shop, cli, since):
    if "nothing installed" not in since:
        shop.install()
    shop.deploy(hook(labels={keys.INSTANCE: "shop"}), 1)
    assert cli("resolve", STEM, "--yes")[0] == 0
    meanwhile = {"another version": lambda: shop.deploy(hook("b")), "an uninstall": shop.uninstall}
    meanwhile.get(since, lambda: shop.wait(3600))()
    assert shop.deploy(hook(labels={keys.INSTANCE: "shop"}))


def test_a_ledger_that_two_releases_share_is_refused(shop, cli):
    for release in ("shop", "blog"):
        shop.deploy(hook(labels={keys.INSTANCE: release}), 1)
    assert "several releases share" in cli.error("resolve", STEM, "--yes", "--release=shop")


@pytest.mark.parametrize(("code", "command"), [(1, "resolve"), (0, "forget")])
def test_a_plain_job_that_has_ended_is_taken_out_of_the_next_deploys_way(shop, cli, code, command):
    shop.deploy(plain(), code)
    assert cli(command, STEM, "--hash", shop.ledger.current.hash, "--yes")[0] == 0
    assert (JOB, STEM) not in shop.objects


def test_a_version_that_runs_again_meanwhile_is_not_resolved(shop):
    def confirm(_):
        shop.run("a", rerun="1")
        return True

    shop.run("a", 1)
    with pytest.raises(jobledger.JobledgerError, match="has changed meanwhile"):
        jobledger.resolve(STEM, confirm=confirm, client=shop.server.client())
    assert passage(shop.ledger, "a").answer == "wait"


# forget


def test_a_forgotten_version_runs_when_it_is_deployed_and_then_not_again(shop, cli):
    for version, code in (("a", 0), ("b", 0), ("a", None)):
        shop.run(version, code)
    assert [cli("forget", STEM, "--hash", "b", *WHY)[0] for _ in range(2)] == [0, 0]
    shop.settle()
    assert (len(shop.ran), shop.status.completed_versions, shop.asked) == (2, ("a",), [("forget", "b")])
    for version, code in (("b", 0), ("a", None), ("b", None)):
        shop.run(version, code)
    assert len(shop.ran) == 3


def test_the_deployed_version_runs_at_once_and_its_old_success_is_gone(shop, cli):
    version = deploy(shop, chart("a"))
    shop.settle()
    shop.end(0)
    for _ in range(2):
        code, _, notes = cli("forget", STEM, "--hash", version, "--yes")
        assert (code, "runs at once" in notes) == (0, len(shop.ran) == 1)
        shop.settle()
    assert (len(shop.ran), shop.stand_ins, passage(shop.ledger, version).answer) == (2, {}, "wait")


def test_a_forgotten_hook_runs_at_its_next_deploy(shop, cli):
    shop.rule(run="once")
    shop.deploy(plain())
    assert cli("forget", STEM, "--hash", shop.ledger.current.hash, "--yes")[0] == 0
    shop.settle()
    assert len(shop.ran) == 1
    assert [shop.deploy(plain()) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("is_at_once", [False, True])
def test_a_second_forget_runs_nothing_even_after_the_firsts_run(shop, cli, is_at_once):
    def first(_=None):
        cli("forget", STEM, "--hash", "a", "--yes")
        shop.settle()
        shop.end(0)
        return True

    shop.run("a", 0)
    if not is_at_once:
        first()
    jobledger.forget(STEM, hash="a", confirm=first, client=shop.server.client())
    shop.settle()
    assert len(shop.ran) == 2


@pytest.mark.parametrize(
    ("spec", "versions", "said"),
    [
        ({"onChange": "Replace"}, "ba", "is unfinished"),
        ({"onChange": "Ignore"}, "b", "onChange is Ignore, so going back would not run version a"),
        ({"events": ["create"]}, "b", "events does not list update"),
    ],
)
def test_it_is_refused_where_it_would_kill_a_run_or_run_nothing(shop, cli, spec, versions, said):
    shop.run("a", 0, **spec)
    for version in versions:
        shop.run(version, **spec)
    assert said in cli.error("forget", STEM, "--hash", "a", "--yes")


@pytest.mark.parametrize(("code", "command"), [(1, "resolve"), (0, "forget")])
def test_an_end_that_the_operator_has_yet_to_record_is_refused(shop, cli, code, command):
    shop.run("a")
    shop.finish(code)
    status, _, notes = cli(command, STEM, "--hash", "a", "--yes")
    assert (status, "check that the operator runs" in notes) == (1, True)


@pytest.mark.parametrize(("code", "command", "state"), [(1, "resolve", "skipped"), (0, "forget", "running")])
@pytest.mark.parametrize("is_last", [False, True])
def test_what_was_resolved_or_forgotten_outlasts_the_ledger(shop, cli, code, command, state, is_last):
    for version in "ab" if is_last else "ba":
        shop.run(version, code if version == "b" else 0)
    shop.run("a")
    assert cli(command, STEM, "--hash", "b", "--yes")[0] == 0
    shop.settle()
    shop.delete(CONFIG_MAP, KEY.ledger)
    shop.settle(1)
    shop.run("b")
    assert shop.status.state == state


# approve


@pytest.fixture
def guarded(shop):
    shop.run("a", 0)
    shop.patch(MANAGED_JOB, STEM, {"metadata": {"annotations": APPROVAL}})
    shop.run("b")
    return shop


def test_each_version_waits_for_its_own_approval(guarded, cli):
    shop = guarded
    assert (shop.status.state, shop.status.message) == (
        "waiting",
        "it needs approval: jobledger approve migrate --hash b -n shop",
    )
    for _ in range(2):
        assert cli("approve", STEM, *WHY)[0] == 0
        shop.settle()
    shop.end(0)
    shop.run("c")
    assert (shop.states, shop.asked) == (["completed", "completed", "waiting"], [("approve", "b")])
    shop.run("a")
    assert shop.status.state == "skipped"


def test_an_approval_does_not_pass_to_a_version_that_comes_while_the_question_stands(guarded):
    jobledger.approve(STEM, confirm=lambda _: guarded.run("c") or True, client=guarded.server.client())
    guarded.settle()
    assert (guarded.status.reason, len(guarded.ran)) == ("AwaitingApproval", 1)


def test_what_the_ledger_says_of_an_approval_grants_none(guarded, cli):
    cli("approve", STEM, "--yes")
    guarded.settle()
    guarded.end(1)
    guarded.delete(JOB_APPROVAL, STEM)
    guarded.run("b", rerun="1")
    assert guarded.status.reason == "AwaitingApproval"
    cli("approve", STEM, "--yes")
    guarded.settle()
    assert guarded.status.state == "running"


def test_an_approval_ahead_takes_the_place_of_the_last(guarded, cli):
    for version in "cb":
        assert cli("approve", STEM, "--hash", version, "--yes")[0] == 0
        guarded.settle()
        assert guarded.status.state == {"c": "waiting", "b": "running"}[version]


def test_a_first_deploy_is_approved_ahead(shop, cli):
    version = deploy(Shop(), manifests := chart("a", approval="required"))
    assert cli("approve", STEM, "--hash", version, "--yes")[0] == 0
    deploy(shop, manifests)
    shop.settle()
    assert shop.status.state == "running"


def test_a_version_that_awaits_approval_replaces_nothing(guarded, cli):
    cli("approve", STEM, "--yes")
    guarded.settle()
    guarded.run("c", onChange="Replace")
    assert guarded.states[1:] == ["running", "waiting"]


def test_a_rule_holds_a_hook_and_its_retry(shop, cli):
    shop.rule(approval="required")
    for _ in range(2):
        shop.ask(hook())
        shop.settle(60)
    assert (shop.ran, shop.answer(), shop.told()[-1]) == ([], None, "Waiting")
    assert cli("approve", STEM, "--yes")[0] == 0
    shop.settle()
    shop.end(0)
    assert shop.answer() is True


# All four.


@pytest.mark.parametrize(
    ("code", "line"),
    [(None, "cancel migrate"), (1, "resolve migrate"), (0, "forget migrate --hash a"), (0, "approve migrate --hash b")],
)
@pytest.mark.parametrize("consent", CONSENTING)
def test_without_consent_it_only_says_what_it_would_do(shop, cli, code, line, consent):
    shop.run("a", code)
    before = dict(shop.objects)
    status, out, notes = cli(*line.split())
    preview, refusal = notes.splitlines()
    assert (status, out, refusal) == (1, "", "jobledger: nothing was done; answer yes, or pass --yes")
    assert ("version" in preview, shop.objects) == (True, before)
    is_cancel = line.startswith("cancel")  # It waits for a pod that nothing here stops.
    with cli.started(*line.split(), consent, *CANCEL_TIMEOUT.split() * is_cancel) as process:
        assert (process.wait(120), shop.objects == before) == (4 * is_cancel, False)


@pytest.mark.parametrize(
    ("code", "line", "said"),
    [
        (0, "cancel migrate", "migrate has no run to cancel; migrate is completed"),
        (None, "resolve migrate", "version a of migrate is running; only one that has failed or was lost"),
        (1, "resolve migrate --hash b", "version b of migrate has never run"),
        (0, "forget migrate --hash b", "version b of migrate has not completed; these have: a"),
        (0, "approve migrate", "migrate is completed, and awaits no approval"),
        (0, "approve migrate --hash ../x", "'../x' cannot be a hash"),
        (1, f"resolve migrate --reason {'x' * 301}", "the reason has 301 characters; shorten it to 300"),
        (None, "delete migrate", "migrate is a stem, and no Job has that name; stop its run with: jobledger cancel"),
    ],
)
def test_refusals(shop, cli, code, line, said):
    shop.run("a", code)
    assert cli.error(*line.split(), *["--yes"] * ("delete" not in line)).startswith(said)


def test_a_job_that_the_operator_does_not_run_is_refused(shop, cli):
    shop.create(JOB, hook())
    shop.settle()
    assert "neither managed nor delegated; delete its Job" in cli.error("cancel", STEM, "--yes")


def test_who_may_not_read_a_pods_log_gets_the_stored_one(shop, cli):
    def forbid_logs(request):
        if request.path.endswith("/log"):
            raise Refuse(403)

    shop.run("a")
    shop.finish(1, "".join(f"line {number}\n" for number in range(100)))
    shop.settle()
    shop.intercept = forbid_logs
    assert cli("logs", STEM)[1].startswith("line 0\n")


def test_a_reason_is_masked_and_cannot_drive_a_terminal(shop, cli):
    shop.run("a", 1)
    cli("resolve", STEM, "--yes", "--reason", "ran it with password=hunter2hunter2 \x1b[2J")
    (told,) = jobledger.interventions(STEM, client=shop.server.client())
    assert ("hunter2" in told.reason, "\x1b" in told.reason, told.reason[:11]) == (False, False, "ran it with")
