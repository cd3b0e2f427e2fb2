"""The commands on delegated Jobs, against the real operator and an API server in memory."""

import json
from itertools import count

import pytest

import jobledger
from jobledger.api.deploy.upgrade import prepare
from jobledger.api.wait import wait_for_stem
from jobledger.core import keys
from jobledger.core.ledger.codec import timestamp
from jobledger.core.manifest import patch
from jobledger.core.policy import admission
from jobledger.kube.kinds import CONFIG_MAP, JOB, JOB_POLICY, MANAGED_JOB
from tests.cli.scripted import terminal
from tests.core.live_objects import at
from tests.engine.model import STEM
from tests.operator.api import Refuse, target
from tests.operator.cluster import KEY
from tests.operator.delegated import POST, PRE, Delegated, hook, plain, reading
from tests.operator.server import Server

ONE_STEM, HELMS = {keys.STEM: STEM}, {keys.HELM_RELEASE: "shop"}
LABEL = "kubectl label namespace shop jobledger.dev/delegate=true"


class Shop(Delegated):
    """It also has the namespace, and a webhook for dry runs."""

    is_labelled = has_webhook = True
    forbidden: tuple[str, ...] = ()

    def respond(self, request):
        is_dry_run = "dryRun" in request.query
        what = "dry run" if is_dry_run else request.path.partition("/shop/")[2].partition("/")[0] or "namespaces"
        if what in self.forbidden:
            raise Refuse(403, "forbidden")
        if what == "namespaces":
            return 200, {"kind": "Namespace", "metadata": {"labels": {keys.DELEGATE: str(self.is_labelled).lower()}}}
        return (201, self._tried(request.body)) if is_dry_run else super().respond(request)

    def _tried(self, job):
        if self.is_labelled and self.has_webhook:
            decision = admission.on_create(job, self.all(JOB_POLICY), self._resource_kind)
            if decision.outcome == "denied":
                raise Refuse(400, f'webhook "a.delegate.jobledger.dev" denied the request: {decision.message}')
            job = patch.apply(job, decision.patch)
        if (JOB, job["metadata"]["name"]) in self.objects:
            raise Refuse(409)
        return job

    def _resource_kind(self, stem):
        return MANAGED_JOB.kind * ((MANAGED_JOB, stem) in self.objects)

    def start(self, job):
        self.ask(job)
        self.settle()

    def drop(self, name=STEM):
        self.delete(JOB, name)
        self.settle()

    def ran_undelegated(self, job):
        self.create(JOB, job)
        self.settle()
        self.end()


@pytest.fixture(scope="module")
def server():
    return Server(lambda _: None)


@pytest.fixture
def shop(server):
    return Shop(server)


@pytest.fixture
def once(shop):
    shop.rule(name="migr*", run="once")
    shop.install()
    return shop


@pytest.fixture
def cli(shop, tmp_path, monkeypatch, capsys):
    config = {
        "current-context": "shop",
        "contexts": [{"name": "shop", "context": {"cluster": "shop", "namespace": "shop"}}],
        "clusters": [{"name": "shop", "cluster": {"server": f"http://127.0.0.1:{shop.server.server_port}"}}],
    }
    (tmp_path / "shop.json").write_text(json.dumps(config))
    with terminal(tmp_path, monkeypatch, capsys) as made:
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "shop.json"))
        yield made


def stream(*manifests):
    return "\n---\n".join(map(json.dumps, manifests))


def shown(cli, *flags):
    return json.loads(cli("status", "-o", "json", *flags)[1])


def planned(cli, *manifests):
    (found,) = json.loads(cli("plan", "-o", "json", stdin=stream(*manifests))[1])
    return found


def waited(shop, name=STEM, version=None, release=None):
    """How a wait stands after one look."""
    try:
        return wait_for_stem(shop.server.client(), name, version, 0, release).state
    except jobledger.JobledgerError as error:
        return type(error).__name__


def settings(value, **annotations):
    metadata = {"name": "settings", "annotations": annotations}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": value}}


# Reading.


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize(("job", "kind"), [(hook, "Hook"), (plain, "Job")])
def test_a_failure_is_explained_by_stem_or_by_name(cli, shop, job, kind, is_gone):
    shop.start(job(name="migrate-7", annotations=ONE_STEM, labels={keys.INSTANCE: "web"}))
    shop.finish(3, "no such table")
    shop.settle()
    if is_gone:
        shop.drop("migrate-7")
    (entry,) = shown(cli, "--release", "web")
    assert [entry[key] for key in ("stem", "kind", "delegated", "state", "exitCode")] == [STEM, kind, True, "failed", 3]
    assert [line.split()[:4] for line in cli("status")[1].splitlines()[:2]] == [
        ["STEM", "KIND", "DELEGATED", "STATE"],
        [STEM, kind, "yes", "failed"],
    ]
    assert ("jobledger rerun migrate" in cli("status")[1]) == (kind == "Job" and not is_gone)
    for name in (STEM, "migrate-7", shop.ran[0]):
        assert cli("logs", name)[1] == "no such table\n"
        assert shop.ran[0] in cli("history", name)[1]
        assert waited(shop, name) == "JobFailed"


def test_a_job_that_has_no_run_yet_does_not_get_the_last_ones_success(cli, shop):
    shop.deploy(hook())
    version = shop.ledger.current.hash
    assert waited(shop) == waited(shop, version=version) == "completed"
    shop.ask(hook())
    assert [(each["state"], each["reason"]) for each in shown(cli)] == [("pending", "Unseen")]
    assert waited(shop) == waited(shop, version=version) == "Timeout"
    assert "is unfinished" in cli.error("rerun", STEM, "--force")
    shop.settle()
    assert waited(shop) == waited(shop, version=version) == "Timeout"
    shop.end()
    shop.drop()
    assert waited(shop) == waited(shop, version=version) == "completed"


def test_each_job_of_a_stem_has_its_own_result(shop):
    for version in "abc":
        shop.start(hook(version, f"migrate-{version}", annotations=ONE_STEM))
    assert jobledger.status(client=shop.server.client())[0].status.reason == "Queued"
    shop.end(1)
    shop.end(0)
    assert [waited(shop, f"migrate{end}") for end in ("-a", "-b", "-c", "")] == [
        *("JobFailed", "completed", "Timeout", "Timeout")
    ]


def test_a_job_that_is_deleted_before_it_has_a_run_is_lost(shop, monkeypatch):
    shop.deploy(hook())
    shop.ask(hook())
    looks = count(1)

    def intercept(request):
        if target(request)[0] == CONFIG_MAP and "watch" not in request.query and next(looks) == 2:
            shop.delete(JOB, STEM)

    shop.intercept = intercept
    monkeypatch.setattr("jobledger.api.wait._RECHECK_SECONDS", 0.01)
    with pytest.raises(jobledger.JobLost, match="deleted before the operator had given it a run"):
        wait_for_stem(shop.server.client(), STEM, None, 60)


def test_a_failure_that_the_operator_will_retry_ends_no_wait(shop):
    shop.renew_account()
    shop.start(hook())
    shop.renew_account()
    shop.start(hook())
    shop.finish(1)
    assert waited(shop) == "Timeout"


def test_a_job_that_was_refused_a_run_has_failed(cli, shop):
    shop.deploy(hook())
    shop.start(hook(annotations={keys.PREFIX + "sidecars": "main"}))
    assert [(each["state"], each["reason"]) for each in shown(cli)] == [("failed", "InvalidSpec")]
    assert waited(shop) == "JobFailed"


def test_a_later_job_that_is_not_delegated_speaks_for_the_stem(cli, shop):
    shop.deploy(hook(name="migrate-1", annotations=ONE_STEM), 1)
    shop.wait(5)
    shop.ran_undelegated(hook(name="migrate-2", annotations=ONE_STEM))
    assert [(each["state"], each["delegated"]) for each in shown(cli)] == [("completed", False)]


def test_two_releases_with_one_stem_are_told_apart(cli, shop):
    for release, code in (("web", 1), ("api", 0)):
        shop.deploy(hook(name=f"{release}-migrate", annotations=ONE_STEM, labels={keys.INSTANCE: release}), code)
    shop.drop("web-migrate")
    assert [(each["release"], each["state"]) for each in shown(cli)] == [("api", "completed"), ("web", "failed")]
    assert [waited(shop, release=each) for each in (None, "api", "web")] == ["Ambiguous", "completed", "JobFailed"]


def test_history_says_why_a_completed_version_ran_again(cli, shop):
    shop.rule(name="migr*", run="once")
    assert shop.deploy(hook())
    assert shop.deploy(hook())
    assert "nothing shows that this is no reinstall" in cli("history", STEM)[1].splitlines()[2]
    assert [bool(run["note"]) for run in json.loads(cli("history", STEM, "-o", "json")[1])] == [False, True]


def test_the_api_gives_the_exit_code_and_log_of_its_run(shop):
    shop.start(plain())
    shop.finish(3, "no such table")
    shop.settle()
    with pytest.raises(jobledger.JobFailed) as failure:
        jobledger.wait_for_job(STEM, client=shop.server.client())
    assert (failure.value.exit_code, failure.value.log) == (3, "no such table")


# Mending.


def test_a_hook_that_is_there_is_rerun_at_once(cli, shop):
    shop.deploy(hook(), 1)
    assert cli("rerun", STEM)[1].startswith("the operator will run migrate again")
    assert waited(shop) == "Timeout"
    shop.settle()
    shop.end()
    assert (len(shop.ran), waited(shop)) == (2, "completed")


def test_a_hook_that_is_gone_is_rerun_by_the_next_deploy(cli, once):
    once.deploy(hook(events=POST))
    once.drop()
    assert planned(cli, hook(events=POST))["action"] == "skip"
    assert cli("rerun", STEM, "--force")[1] == "migrate has no Job left, so the next deploy runs it\n"
    once.settle()
    assert planned(cli, hook(events=POST))["why"] == "rerun"
    assert [once.deploy(hook(events=POST)) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("by_upgrade", [False, True])
def test_a_releases_failed_job_makes_way_since_it_would_fail_every_deploy(cli, shop, by_upgrade):
    shop.deploy(plain(annotations=HELMS), 1)
    assert planned(cli, plain())["staysFailed"]
    if by_upgrade:
        retried = prepare(shop.server.client(), stream(plain()).encode(), (), "shop", forced=True, retries=True)
        assert list(retried) == [STEM]
    else:
        assert cli("rerun", STEM)[1] == "deleted Job migrate; the next deploy runs it again\n"
    shop.settle()
    assert (shop.all(JOB), len(shop.ran)) == ([], 1)
    assert shop.deploy(plain(annotations=HELMS))


def test_a_forced_upgrade_leaves_a_delegated_job_alone(shop):
    shop.deploy(plain(annotations=HELMS))
    assert not list(prepare(shop.server.client(), stream(plain()).encode(), (), "shop", forced=True, retries=False))
    assert shop.answer() is True


@pytest.mark.parametrize("is_joined", [False, True])
def test_delete_stops_the_run_unless_another_job_waits_for_it(cli, shop, is_joined):
    for name in ("migrate-1", "migrate-2")[: 1 + is_joined]:
        shop.start(plain(name=name, annotations=ONE_STEM))
    assert cli("delete", "migrate-1")[0] == 0
    shop.settle()
    assert shop.states == ["running" if is_joined else "lost"]


@pytest.mark.parametrize(("version", "code"), [("a", 0), ("b", 3)])
def test_adopt_spares_the_first_run_under_once_if_that_very_hook_has_completed(cli, once, version, code):
    once.ran_undelegated(hook())
    assert cli("adopt", "--no-render", stdin=stream(hook(version)))[0] == code
    assert once.deploy(hook(version)) == bool(code)


@pytest.mark.parametrize(("written", "code"), [(-60, 0), (60, 3)])
def test_adopt_trusts_a_gone_hooks_stamp_unless_its_config_came_later(cli, once, written, code):
    job = hook(annotations={keys.HASH: "h1"}, volumes=reading("settings"))
    once.ran_undelegated(job)
    once.drop()
    writes = [{"time": timestamp(at(written)), "fieldsV1": {"f:data": {}}}]
    once.put(CONFIG_MAP, {"metadata": {"name": "settings", "managedFields": writes}, "data": {"a": "new"}})
    assert cli("adopt", "--no-render", stdin=stream(settings("new"), job))[0] == code
    assert once.deploy(job) == bool(code)


def test_adopt_takes_the_hash_that_plan_gives(cli, once):
    assert cli("adopt", STEM, "--hash", planned(cli, hook())["hash"])[0] == 0
    assert not once.deploy(hook())


def test_prune_keeps_the_memory_of_a_release_that_lives_on(cli, once):
    argos = {keys.ARGO_TRACKING: "shop:batch/Job:shop/migrate"}
    once.install("app", annotations=argos)
    once.deploy(plain(annotations=argos))
    once.drop()
    assert "keeps its Job from running again" in cli("prune", "--yes")[2]
    assert (CONFIG_MAP, KEY.ledger) in once.objects
    once.uninstall("app")
    cli("prune", "--yes")
    assert (CONFIG_MAP, KEY.ledger) not in once.objects


# Planning.

REPLACING = {keys.PREFIX + "on-change": "Replace"}


@pytest.mark.parametrize(
    ("run", "earlier", "job", "action", "why"),
    [
        ("always", "none", hook(), "run", "new"),
        ("always", "completed", hook(), "run", "unchanged, but run is always"),
        ("always", "completed", hook("b"), "run", "changed"),
        ("always", "running", hook(), "join", "runs this version"),
        ("always", "running", hook("b"), "queue", "next, once Job migrate-"),
        ("always", "running", hook("b", annotations=REPLACING), "replace", "stops Job migrate-"),
        ("once", "completed", hook(), "skip", "it has completed before, and run is once"),
        ("once", "failed", hook(), "run", "unchanged, but its last run is failed"),
        ("once", "uninstalled", hook(), "run", "but for a release that has gone since"),
    ],
)
def test_a_plan_comes_true(cli, shop, run, earlier, job, action, why):
    shop.rule(name=STEM, run=run)
    shop.install()
    if earlier != "none":
        shop.start(hook(events="pre-upgrade"))
    if earlier not in ("none", "running"):
        shop.end(int(earlier == "failed"))
    if earlier == "uninstalled":
        shop.uninstall()
    found, ran, writes = planned(cli, job), len(shop.ran), len(shop.objects)
    assert (found["action"], found["delegated"], len(shop.objects)) == (action, True, writes)
    assert why in found["why"]
    shop.start(job)
    own = shop.ledger.run_for(shop.request().meta.uid)
    assert own.hash == found["hash"]
    assert (len(shop.ran) - ran, own.state) == {
        "join": (0, "running"),
        "queue": (0, "updating"),
        "skip": (0, "skipped"),
    }.get(action, (1, "running"))


@pytest.mark.parametrize(
    ("events", "config_map", "action"),
    [
        pytest.param(PRE, {}, "skip", id="a pre- hook finds the live one"),
        pytest.param(POST, {}, "run", id="a post- hook finds the new one"),
        pytest.param(None, {}, "run", id="so does a plain Job"),
        pytest.param(PRE, {keys.HELM_HOOK: PRE, keys.HELM_HOOK_WEIGHT: "-1"}, "run", id="a lighter hook"),
        pytest.param(PRE, {keys.HELM_HOOK: PRE, keys.HELM_HOOK_WEIGHT: "1"}, "skip", id="a heavier hook"),
        pytest.param(POST, {keys.HELM_HOOK: "test"}, "skip", id="a hook that is not fired"),
    ],
)
def test_a_plan_goes_by_the_config_that_the_job_will_find(cli, once, events, config_map, action):
    volumes = reading("settings")
    job = hook(events=events, labels={keys.INSTANCE: "shop"}, volumes=volumes) if events else plain(volumes=volumes)
    once.configure(a="old")
    once.deploy(job)
    once.drop()
    assert planned(cli, settings("old", **config_map), job)["action"] == "skip"
    found = planned(cli, settings("new", **config_map), job)
    assert (found["action"], found["causes"]) == (action, ["ConfigMap settings: a"] * (action == "run"))


def test_what_admission_added_is_no_conflict(cli, shop):
    shop.deploy(plain())
    shop.forbidden = ("dry run",)
    assert planned(cli, plain())["why"] == "unchanged, and completed"
    found = planned(cli, plain("b"))
    assert (found["action"], len(found["causes"]), found["delegated"]) == ("fail", 1, True)


@pytest.mark.parametrize("forbidden", [(), ("dry run",)])
def test_a_plan_foresees_a_refusal(cli, shop, forbidden):
    shop.rule(name=STEM, run="twice")
    shop.forbidden = forbidden
    status, out, _ = cli("plan", stdin=stream(hook()))
    assert (status, out.splitlines()[1].split()[2]) == (3, "fail")
    assert "JobPolicy jobs, rule 1: run" in out


@pytest.mark.parametrize(
    ("forbidden", "delegated", "why"),
    [
        (("namespaces",), True, "new"),
        (("jobpolicies",), True, "new; unsure, as the cluster refused to list jobpolicies"),
        (("dry run",), None, "new; unsure, as the cluster refused a dry run of it"),
        (("dry run", "namespaces"), None, "at every pre-install, pre-upgrade"),
    ],
)
def test_a_plan_claims_nothing_that_it_may_not_read(cli, shop, forbidden, delegated, why):
    shop.forbidden = forbidden
    _, out, err = cli("plan", "-o", "json", stdin=stream(hook()))
    assert ([(each["delegated"], each["why"]) for each in json.loads(out)], err) == ([(delegated, why)], "")


@pytest.mark.parametrize(
    ("state", "annotations", "ending"),
    [
        ({"is_labelled": False}, {}, f"with the operator installed, run: {LABEL}"),
        ({"has_webhook": False}, {}, "install the operator for that namespace, with delegation.enabled=true"),
        ({"is_labelled": False, "forbidden": ("namespaces",)}, {}, f"the operator is installed, and run: {LABEL}"),
        ({"has_webhook": False, "forbidden": ("jobpolicies",)}, {}, f"the operator is installed, and run: {LABEL}"),
        ({}, {keys.SKIP: "true"}, ": it is marked skip"),
    ],
)
def test_a_plan_says_once_which_hooks_are_not_protected(cli, shop, state, annotations, ending):
    vars(shop).update(state)
    jobs = [hook(name=name, annotations=annotations) for name in ("one", "two")]
    status, _, err = cli("plan", stdin=stream(*jobs, hook(name="idle", events="test"), plain(name="plain")))
    assert (status, err.count("\n")) == (0, 1)
    assert err.startswith("jobledger: hooks one, two are not protected")
    assert err.endswith(f"{ending}\n")


def test_a_stem_that_was_delegated_is_not_planned_as_an_ordinary_hook(cli, once):
    once.deploy(hook(events=POST))
    once.forbidden = ("dry run", "namespaces", "jobpolicies")
    found = planned(cli, hook(events=POST))
    assert found["why"] == "unchanged; unsure, as the cluster refused a dry run of it, to list jobpolicies"


def test_a_hook_named_like_a_resource_does_not_pass_for_a_missing_webhook(cli, shop):
    shop.apply("h1")
    assert "its stem is that of ManagedJob migrate" in cli("plan", stdin=stream(hook()))[2]
