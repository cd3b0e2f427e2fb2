"""Following each remedy that the operator gives for a ledger that is damaged or gone."""

import json
import re

from tests.live.commands import jobledger
from tests.live.harness import wait_for
from tests.live.operator.harness import ledger, wait_for_state
from tests.live.operator.story import STEM, Version, ok

A, B = Version("A"), Version("B")
LEDGER = f"configmap/jobledger.{STEM}"


def wait_until_done(ns):
    """With a ledger again."""
    status = wait_for(lambda: ns.get("managedjob", STEM)["status"], 30, until=lambda found: found.get("ready"))
    assert status["state"] in ("completed", "skipped")
    wait_for(lambda: ledger(ns, STEM))


def test_deleting_a_damaged_ledger_runs_nothing_again(story, operator, ns):
    def damage_and_delete():
        ns.kubectl("patch", LEDGER, "--patch", json.dumps({"data": {"runs.json": "[{"}}))
        assert "delete it" in wait_for_state(ns, STEM, "error", reason="UnusableLedger")["message"]
        ns.kubectl("delete", LEDGER)
        wait_until_done(ns)

    story.passes(A)
    story.passes(B)
    assert len(story.real_jobs()) == 2
    damage_and_delete()
    story.roll_back(1)
    story.passes(B)
    assert story.runs() == [ok(A), ok(B)]

    ns.kubectl("delete", "job", *story.real_jobs())
    damage_and_delete()
    story.passes(B)
    operator.catch_up(ns)
    assert story.runs() == [ok(A), ok(B)]
    assert not story.real_jobs()


def test_with_no_evidence_left_each_remedy_does_what_it_says(story, operator, ns):
    def lose_everything():
        ns.kubectl("delete", "jobs", "--selector", f"jobledger.dev/stem={STEM}")
        operator.stop()
        ns.kubectl("delete", LEDGER)
        blank = [{"op": "replace", "path": "/status", "value": {"observedGeneration": -1}}]
        ns.kubectl("patch", "managedjob", STEM, "--subresource=status", "--type=json", "--patch", json.dumps(blank))
        operator.start()
        return wait_for_state(ns, STEM, "error", reason="LedgerMissing")["message"]

    story.passes(A)
    version = wait_for_state(ns, STEM, "completed")["hash"]

    adopt = f"adopt {STEM} --hash {version} -n {ns.name}"
    assert f"jobledger {adopt}" in lose_everything()
    jobledger(story.helm, *adopt.split())
    wait_until_done(ns)
    story.passes(A)
    operator.catch_up(ns)
    assert story.runs() == [ok(A)]

    message = lose_everything()
    assert "jobledger.dev/epoch" in message
    assert re.search(r"\bruns? .*again", message)
    ns.kubectl("annotate", "managedjob", STEM, "jobledger.dev/epoch-")
    wait_for_state(ns, STEM, "completed")
    assert story.runs() == [ok(A), ok(A)]
