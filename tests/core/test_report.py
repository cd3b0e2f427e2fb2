"""What `status` makes of ledgers and live Jobs together."""

import pytest

from jobledger.core.ledger import Ledger, Run, State
from jobledger.core.manifest.tree import Tree
from jobledger.core.views.entries import Listing, entries
from tests.core.live_objects import RUNNING, at, config_map, job, pod


def stored(state: str, uid: str = "migrate-uid", created: int = 0, stem: str = "migrate") -> Tree:
    return config_map(Ledger().record(Run(uid=uid, state=State(state), created_at=at(created))), stem)


HOOK = {"annotations": {"helm.sh/hook": "pre-install"}, "name": "check-x7k2p", "generateName": "check-"}
SCHEDULED = {"ownerReferences": [{"kind": "CronJob", "name": "migrate", "uid": "c"}]}

CASES = {
    "a ledger alone": ([stored("failed")], [], {"jobledger.migrate": "failed"}),
    "a Job alone": ([], [job()], {"jobledger.migrate": "running"}),
    "an empty ledger": ([config_map(Ledger())], [], {"jobledger.migrate": None}),
    "gone unfinished": ([stored("running")], [], {"jobledger.migrate": "lost"}),
    "the Job overrides foresight": ([stored("completed")], [job("DeadlineExceeded")], {"jobledger.migrate": "failed"}),
    "a newer Job": ([stored("completed", "old", -60)], [job()], {"jobledger.migrate": "running"}),
    "an older Job": ([stored("failed", "new", 60)], [job("Complete")], {"jobledger.migrate": "failed"}),
    "someone else's Job": ([], [job(meta={"annotations": {}})], {"jobledger.migrate": "running"}),
    "an unrendered hook": ([], [job("Complete", meta=HOOK)], {"jobledger.check": "completed"}),
    "a CronJob's run": ([], [job("Complete", meta=SCHEDULED)], {"jobledger-cron.migrate": "completed"}),
    "one damaged ledger hides no other": (
        [config_map(Ledger(), "bad", format="9"), stored("completed")],
        [],
        {"jobledger.bad": "error", "jobledger.migrate": "completed"},
    ),
}


@pytest.mark.parametrize(("config_maps", "jobs", "expected"), CASES.values(), ids=CASES)
def test_entries(config_maps: list[Tree], jobs: list[Tree], expected: dict[str, str]) -> None:
    found = entries(Listing(ledgers=config_maps, jobs=jobs, pods=[pod(RUNNING)]), at(100))
    assert {entry.ledger: entry.status.state for entry in found} == expected
