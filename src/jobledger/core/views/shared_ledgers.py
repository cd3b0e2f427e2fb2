"""Telling apart the releases that share a ledger, since each has a Job of its stem.

A release is the one that Helm names. Helm names none on a hook, and other deployers name none at all, so there the
instance label serves. A run that nothing ties to a release is given to none.
"""

from collections import defaultdict
from dataclasses import replace
from functools import reduce

from jobledger.core.cluster.objects import LONG_AGO, Job, Meta
from jobledger.core.engine.observed import Observed
from jobledger.core.ledger import Ledger, Run
from jobledger.core.models import updated
from jobledger.core.resources.delegated import DelegatedJob


def by_release(observed: Observed, label: str) -> dict[str, Observed]:
    """Each release's part of a stem, or nothing if it has only one. `label` is the ledger's, set by its last writer."""
    if not observed.ledger_name.startswith("jobledger."):
        return {}
    aliases = _aliases(observed)
    jobs = {job.meta.uid: _release_of_job(job, observed, aliases) for job in observed.jobs}
    runs = _releases_of_runs(observed, jobs, aliases, label)
    names = {*runs, *(jobs[job.meta.uid] for job in observed.jobs if not job.is_stand_in)}
    names |= {_name(observed.resource.meta, aliases)} if observed.resource else set()
    if len(names - {""}) < 2 or _is_relabelled(observed, jobs, runs):
        return {}
    # Old runs of nobody's are history. But the newest run of all is news, whoever's it is.
    if runs[-1:] != [""] and "" not in jobs.values():
        names.discard("")
    holder = _name(observed.resource.meta, aliases) if observed.resource else None
    return {name: _part(observed, name, jobs, runs, holds_resource=name == holder) for name in sorted(names)}


def _aliases(observed: Observed) -> dict[str, str]:
    """The Helm release that each label stands for, as live objects with both show. Empty if it stands for several."""
    metas = [each.meta for each in (*observed.jobs, observed.resource) if each and each.meta.helm_release]
    found: defaultdict[str, set[str]] = defaultdict(set)
    for meta in metas:
        found[meta.release].add(meta.helm_release)
    aliases = {label: min(names) if len(names) == 1 else "" for label, names in found.items()}
    # The operator knows more ways to name a delegated Job's release, and its runs bear that name.
    delegated = {each.job.meta.release: each.release for each in observed.requests if each.job.meta.release}
    return delegated | aliases | {meta.helm_release: meta.helm_release for meta in metas}


def _name(meta: Meta, aliases: dict[str, str]) -> str:
    return meta.helm_release or aliases.get(meta.release, meta.release)


def _release_of_job(job: Job, observed: Observed, aliases: dict[str, str]) -> str:
    if job.is_delegated:
        return DelegatedJob(job).release
    if job.copy_of:
        run = observed.ledger.run_of(job.meta.uid) or observed.ledger.run_at(job.ordinal)
        return aliases.get(run.release, run.release) if run else _name(job.meta, aliases)
    if job.epoch or job.is_stand_in:
        return _name(observed.resource.meta, aliases) if observed.resource else ""
    known = observed.ledger.run_of(job.meta.uid)
    return _name(job.meta, aliases) or (aliases.get(known.release, known.release) if known else "")


def _releases_of_runs(observed: Observed, jobs: dict[str, str], aliases: dict[str, str], label: str) -> list[str]:
    managed = _name(observed.resource.meta, aliases) if observed.resource else ""
    runs, found = observed.ledger.runs, list[str]()
    for run in runs:
        if run.requests:
            found.append(aliases.get(run.release, run.release))
        elif run.epoch:
            found.append(managed)
        elif run.uid:
            written_for = run.release or (label if _is_newest(run, observed) else "")
            found.append(jobs.get(run.uid, aliases.get(written_for, written_for)))
        else:  # A note of an adoption, which goes with the version that it is about.
            same = [name for name, other in zip(found, runs, strict=False) if other.hash == run.hash]
            found.append(same[-1] if same else "")
    return found


def _is_newest(run: Run, observed: Observed) -> bool:
    """Whether the ledger's label was last written for this run, as far as can be told."""
    times = (job.meta.created or LONG_AGO for job in observed.jobs)
    return run is observed.ledger.runs[-1] and all(at < (run.created_at or LONG_AGO) for at in times)


def _is_relabelled(observed: Observed, jobs: dict[str, str], runs: list[str]) -> bool:
    """Whether plain Jobs that Helm does not name have had one label after another, and only the last is in use."""
    live = set(jobs.values())
    if len(live) != 1 or observed.resource or any(job.is_hook or job.meta.helm_release for job in observed.jobs):
        return False
    since = min(job.meta.created or LONG_AGO for job in observed.jobs)
    others = (run for run, name in zip(observed.ledger.runs, runs, strict=True) if name not in live)
    return all((run.created_at or LONG_AGO) < since for run in others)


def _part(observed: Observed, name: str, jobs: dict[str, str], runs: list[str], *, holds_resource: bool) -> Observed:
    own_jobs = tuple(job for job in observed.jobs if jobs[job.meta.uid] == name)
    own_runs = tuple(run for run, release in zip(observed.ledger.runs, runs, strict=True) if release == name)
    part = replace(observed, jobs=own_jobs, pods=tuple(pod for job in own_jobs for pod in observed.pods_of(job)))
    # Another release's runs may have pushed this one's out of the history, while its Job is still there.
    ledger = updated(observed.ledger, runs=own_runs, forgotten_until=None)
    if holds_resource:
        return replace(part, ledger=ledger)
    if not any(run.epoch for run in own_runs):  # What the ledger remembers of versions does not say whose they were.
        ledger = reduce(Ledger.record, own_runs, Ledger(adopted=ledger.adopted, logs=ledger.logs))
    return replace(part, ledger=ledger, resource=None, cron_job=None)
