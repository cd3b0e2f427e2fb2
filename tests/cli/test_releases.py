"""Two releases whose Jobs have one stem, and so one ledger."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from functools import reduce
from pathlib import Path

import pytest

import jobledger
from jobledger.api.reading import find
from jobledger.core.deploys.predecessors import own_entry
from jobledger.core.ledger import Run, State
from jobledger.core.ledger.ledger import RUNS_KEPT, Ledger
from jobledger.core.manifest.tree import Tree
from jobledger.core.views.entries import Listing, entries
from tests.cli.scripted import Terminal, managed, terminal
from tests.core.live_objects import at, config_map, job
from tests.kube.server import listing

INSTANCE = "app.kubernetes.io/instance"


@pytest.fixture
def cli(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> Iterator[Terminal]:
    with terminal(tmp_path, monkeypatch, capsys) as made:
        yield made


def live(number: int, ended: str, helm: str = "", label: str = "", *, hook: bool = False) -> Tree:
    annotations = {"jobledger.dev/stem": "migrate", "jobledger.dev/hash": f"h{number}"}
    annotations |= {"meta.helm.sh/release-name": helm} if helm else {}
    annotations |= {"helm.sh/hook": "pre-install"} if hook else {}
    meta = {"annotations": annotations, "labels": {INSTANCE: label}, "creationTimestamp": at(number).isoformat()}
    return job(ended, name=f"migrate-h{number}", meta=meta)


def ran(number: int, state: str, release: str = "", *, hook: bool = False) -> Run:
    name = f"migrate-h{number}"
    fields = {"uid": f"{name}-uid", "job": name, "hash": f"h{number}", "created_at": at(number), "final": True}
    return Run(state=State(state), message=state, release=release, hook=hook, **fields)


def stored(label: str, *runs: Run) -> list[Tree]:
    made = config_map(reduce(Ledger.record, runs, Ledger()))
    made["metadata"]["labels"][INSTANCE] = label
    made["metadata"]["uid"] = "ledger-uid"
    return [made]


RED, BLUE = live(1, "DeadlineExceeded", "red"), live(2, "Complete", "blue")
RUNS = ran(1, "failed", "red"), ran(2, "completed", "blue")
UNNAMED = ran(1, "failed"), ran(2, "completed")
BOTH = {"blue": "completed", "red": "failed"}

CASES = {
    "Jobs alone": ([], [RED, BLUE], BOTH),
    "the ledger alone": (stored("red", *RUNS), [], BOTH),
    "one Job is left": (stored("blue", *RUNS), [RED], BOTH),
    "one label on both": ([], [live(1, "DeadlineExceeded", "red", "app"), live(2, "Complete", "blue", "app")], BOTH),
    "hooks": (stored("red", ran(1, "failed", "red", hook=True)), [live(2, "Complete", label="blue", hook=True)], BOTH),
    "no Helm": ([], [live(1, "DeadlineExceeded", label="red"), live(2, "Complete", label="blue")], BOTH),
    "unnamed runs go by their Jobs": (stored("red", *UNNAMED), [RED, BLUE], BOTH),
    "the newest unnamed run goes by the label": (stored("blue", *UNNAMED), [RED], BOTH),
    "old unnamed runs are nobody's": (stored("red", ran(0, "completed"), *RUNS), [], BOTH),
    "a new unnamed run is shown": (stored("", *RUNS, ran(3, "completed")), [], BOTH | {"": "completed"}),
    "pushed out of the history": (
        stored("blue", RUNS[0], *(ran(n, "completed", "blue") for n in range(2, RUNS_KEPT + 3))),
        [RED],
        BOTH,
    ),
    "one release, relabelled": (
        stored("v1", ran(1, "failed", "red")),
        [live(1, "DeadlineExceeded", "red", "v1"), live(2, "Complete", "red", "v2")],
        {"v2": "completed"},
    ),
    "one release, relabelled, unnamed": (
        stored("v1", UNNAMED[0]),
        [live(2, "Complete", "red", "v2")],
        {"v2": "completed"},
    ),
    "one release, relabelled, no Helm": (
        stored("v1", ran(1, "failed", "v1")),
        [live(2, "Complete", label="v2")],
        {"v2": "completed"},
    ),
    "one release, whose hook became a Job": (
        stored("app", ran(1, "failed", "app", hook=True)),
        [live(2, "Complete", "red", "app")],
        {"app": "completed"},
    ),
}


@pytest.mark.parametrize(("ledgers", "jobs", "expected"), CASES.values(), ids=CASES)
def test_whose_is_what(ledgers: list[Tree], jobs: list[Tree], expected: dict[str, str]) -> None:
    found = entries(Listing(ledgers=ledgers, jobs=jobs), at(100))
    assert [(entry.release, entry.status.state) for entry in found] == sorted(expected.items())


def test_a_resource_is_one_releases_alone() -> None:
    resource = managed({"state": "waiting"})
    resource["metadata"]["annotations"] = {"meta.helm.sh/release-name": "red"}
    found = entries(Listing(resources=[resource], jobs=[BLUE]), at(100))
    assert [(e.release, e.kind, e.status.state) for e in found] == [
        ("blue", "Job", "completed"),
        ("red", "ManagedJob", "waiting"),
    ]


@pytest.mark.parametrize(
    ("earlier", "is_ambiguous"),
    [(ran(1, "failed", "red"), False), (ran(1, "failed", "red", hook=True), True), (ran(3, "failed", "red"), True)],
    ids=["uninstalled before", "a hook, which leaves no Job", "gone since"],
)
def test_a_release_that_was_replaced_is_no_rival(earlier: Run, is_ambiguous: bool) -> None:
    found = entries(Listing(ledgers=stored("blue", earlier, RUNS[1]), jobs=[BLUE]), at(100))
    assert find(found, "migrate", "shop", "red").status.state == "failed"
    with pytest.raises(jobledger.Ambiguous) if is_ambiguous else nullcontext():
        assert find(found, "migrate", "shop").release == "blue"


def test_status_shows_both(cli: Terminal) -> None:
    cli.holds(jobs=[RED, BLUE])
    lines = cli("status")[1].splitlines()
    assert [line.split()[:4] for line in lines[:3]] == [
        ["STEM", "RELEASE", "KIND", "STATE"],
        ["migrate", "blue", "Job", "completed"],
        ["migrate", "red", "Job", "failed"],
    ]
    assert lines[-2:] == ["To run migrate (release red) again:", "  jobledger rerun migrate -n shop --release=red"]


def test_watching_adds_the_column_when_a_second_release_comes(cli: Terminal) -> None:
    cli.holds(jobs=[RED])
    with cli.started("status", "-w") as process:
        assert [process.stdout.readline().split()[1] for _ in range(2)] == ["KIND", "Job"]
        cli.holds(jobs=[RED, BLUE])
        assert [process.stdout.readline().split()[1] for _ in range(3)] == ["RELEASE", "blue", "red"]


@pytest.mark.parametrize(
    ("selector", "matching", "expected"),
    [("team=data", [RED], ["red"]), (f"{INSTANCE}=blue", [], ["blue"]), ("jobledger.dev/ledger", [], ["blue", "red"])],
)
def test_selectors(cli: Terminal, selector: str, matching: list[Tree], expected: list[str]) -> None:
    class Selecting:
        def pop(self, _: int) -> object:
            path, _mark, query = cli.server.requests[-1].line.partition("?")
            is_selecting = "labelSelector=" in query.replace("labelSelector=&", "") and not query.endswith("Selector=")
            if path.endswith("/jobs"):
                return listing(*(matching if is_selecting else [RED, BLUE]))
            return listing(*stored("blue", *RUNS) * (path.endswith("/configmaps") and "team" not in query))

    cli.server.answers = Selecting()
    assert [row["release"] for row in json.loads(cli("status", "-l", selector, "-o", "json")[1])] == expected


@pytest.mark.parametrize("command", ["wait", "wait --hash=h2", "logs", "logs -f", "history", "rerun"])
def test_the_stem_alone_is_ambiguous(cli: Terminal, command: str) -> None:
    cli.holds(configmaps=stored("blue", *RUNS))
    assert cli.error(*command.split(), "migrate") == (
        "migrate is ambiguous: in namespace shop it belongs to the releases blue, red; "
        "choose one with --release (in Python, release=)"
    )


ANSWERS = {
    "wait migrate --release=red": (3, "migrate failed"),
    "wait migrate --release=blue": (0, "migrate completed"),
    "wait migrate-h1": (3, "migrate failed"),
    "wait migrate --release=green": (1, "that belongs to blue, red"),
    "logs migrate --release=red": (0, "Job migrate-h1 has no log"),
    "rerun migrate --release=red": (0, "has no Job left"),
    "rerun migrate --release=blue": (1, "pass --force"),
}


@pytest.mark.parametrize("command", ANSWERS)
def test_the_release_picks(cli: Terminal, command: str) -> None:
    cli.holds(configmaps=stored("blue", *RUNS))
    code, out, err = cli(*command.split())
    assert code == ANSWERS[command][0]
    assert ANSWERS[command][1] in out + err


def test_another_releases_version_is_not_awaited(cli: Terminal) -> None:
    cli.holds(configmaps=stored("blue", *RUNS))
    with cli.started("wait", "migrate", "--release=red", "--hash=h2", "--timeout=1ms") as process:
        assert process.wait(30) == 4


def test_the_api(cli: Terminal) -> None:
    cli.holds(configmaps=stored("blue", *RUNS))
    with pytest.raises(jobledger.Ambiguous) as raised:
        jobledger.history("migrate")
    assert raised.value.releases == ["blue", "red"]
    assert [run.hash for run in jobledger.history("migrate", release="red")] == ["h1"]


def test_helms_name_picks_a_release_with_another_label(cli: Terminal) -> None:
    cli.holds(jobs=[live(1, "Complete", "red", "app")])
    assert [len(jobledger.status(release=name)) for name in ("red", "app", "blue")] == [1, 1, 0]


PREDECESSORS = {
    "Helm's name": ([RED, BLUE], live(3, ""), "red", "red"),
    "a third release": ([RED, BLUE], live(3, ""), "green", None),
    "the second release's first deploy": ([RED], live(3, ""), "blue", None),
    "the label": ([RED, BLUE], live(3, "", label="red"), "", "red"),
    "the Job's name": ([RED, BLUE], live(2, ""), "", "blue"),
    "nothing to go by": ([RED, BLUE], live(3, ""), "", None),
    "a label that changes": ([RED], live(3, "", label="v2"), "", "red"),
}


@pytest.mark.parametrize(("jobs", "manifest", "release", "expected"), PREDECESSORS.values(), ids=PREDECESSORS)
def test_predecessors(jobs: list[Tree], manifest: Tree, release: str, expected: str | None) -> None:
    for entry in entries(Listing(jobs=jobs), at(100)):
        found = own_entry(entry, manifest, release)
        assert (found and found.release) == expected


def pruned(cli: Terminal, *flags: str | Path) -> list[str]:
    return [row["name"] for row in json.loads(cli("prune", "--dry-run", "-o", "json", *flags)[1])]


def test_one_releases_manifests_supersede_only_its_own_jobs(cli: Terminal, tmp_path: Path) -> None:
    current = live(3, "Complete", "blue")
    cli.holds(jobs=[RED, BLUE, current])
    (file := tmp_path / "blue.json").write_text(json.dumps(current | {"apiVersion": "batch/v1", "kind": "Job"}))
    assert pruned(cli, "-f", file) == ["migrate-h2"]


@pytest.mark.parametrize(("jobs", "expected"), [([RED], []), ([], ["jobledger.migrate"])])
def test_a_shared_ledger_is_orphaned_only_if_neither_lives(
    cli: Terminal, jobs: list[Tree], expected: list[str]
) -> None:
    cli.holds(configmaps=lambda request: [] if "owner" in request.line else stored("blue", *RUNS), jobs=jobs)
    assert pruned(cli) == pruned(cli, "--release=blue") == expected
