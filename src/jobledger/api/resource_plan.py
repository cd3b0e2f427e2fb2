"""Reading what the operator will find when a ManagedJob or an AnsibleJob reaches it, for the engine to judge."""

import re
from dataclasses import replace

from jobledger.api.reading import now
from jobledger.core.deploys import forecast
from jobledger.core.deploys.forecast import Forecast
from jobledger.core.deploys.predecessors import newest_job
from jobledger.core.engine.actions import Read
from jobledger.core.engine.history import release_continuity
from jobledger.core.engine.launching.run_job import job_for
from jobledger.core.engine.observed import Observed
from jobledger.core.identity import names
from jobledger.core.ledger import Run, State
from jobledger.core.ledger.codec import UnusableLedger
from jobledger.core.manifest.tree import Tree, mapping
from jobledger.core.resources import Resource
from jobledger.kube import kinds, ledgers
from jobledger.kube.client import Client
from jobledger.kube.errors import Refused
from jobledger.kube.listing import check_complete


def foreseen(client: Client, wanted: Resource, observed: Observed, *, prunes: bool) -> Forecast:
    check_complete(client, observed)
    try:
        ledgers.read(client, observed.namespace, names.ledger_name(wanted.meta.name))
    except UnusableLedger as error:
        return Forecast("fail", str(error))
    if (holder := observed.resource) and holder.kind != wanted.kind:
        return Forecast("fail", f"{holder.kind} {holder.meta.name} has this name and its ledger; rename or delete it")
    expected = _by_the_engine(client, wanted, observed)
    if expected.action not in ("skip", "fail") and (refusal := _refusal(client, wanted, observed.namespace)):
        return Forecast("fail", refusal)
    if not observed.resource and (earlier := newest_job(observed)) and not earlier.epoch:
        return forecast.of_entering(expected, earlier, prunes=prunes)
    return expected


def _by_the_engine(client: Client, wanted: Resource, observed: Observed) -> Forecast:
    reads = [] if observed.resource else release_continuity.reads(forecast.as_deployed(wanted, observed))
    objects = {each: client.get(kinds.BY_NAME[each.kind], observed.namespace, each.name) for each in reads}
    expected = forecast.of_resource(wanted, replace(observed, objects=objects), now())
    if not expected.awaits_approval:
        return expected
    try:
        approval = client.get(kinds.JOB_APPROVAL, observed.namespace, wanted.stem)
    except Refused:
        return expected._replace(why=f"{expected.why}; unsure, as the cluster refused to show its JobApproval")
    objects[Read(kinds.JOB_APPROVAL.kind, wanted.stem)] = approval
    return forecast.of_resource(wanted, replace(observed, objects=objects), now())


def _refusal(client: Client, wanted: Resource, namespace: str) -> str:
    """Why the API server would not take the operator's Job. Its own words would quote values.

    An AnsibleJob's is of the operator's own making, with an image that only it knows.
    """
    if wanted.spec is None or wanted.spec.satisfied_by or wanted.kind == "AnsibleJob":
        return ""
    name = names.run_name(wanted.meta.name, "dry-run", wanted.spec.job_template.spec)
    run = Run(hash=wanted.hash, state=State.PENDING, event="create")
    job = job_for(wanted, wanted.spec, run, name, Observed(namespace=namespace))
    try:
        tried(client, job, namespace, name)
    except Refused as error:
        if error.code in (400, 422):
            field = re.search(r"\bspec(\.\w+(\[\d+\])?)+", str(error))
            return "the API server would refuse its Job" + (f", at {field[0]}" if field else "")
    return ""


def tried(client: Client, job: Tree, namespace: str, name: str) -> Tree:
    metadata = mapping(job, "metadata") | {"namespace": namespace, "name": name}
    return client.create(kinds.JOB, job | {"metadata": metadata}, dry_run=True)
