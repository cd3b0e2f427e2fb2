"""What is wrong with a chart's Jobs in ways that no rewrite can mend. Each check must be sure of its finding."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.errors import suggestion
from jobledger.core.manifest.access import account
from jobledger.core.manifest.containers import all_containers, script_of
from jobledger.core.manifest.deployers import hook_events, rank
from jobledger.core.manifest.pod_refs import config_references, references, template_path
from jobledger.core.manifest.tree import Tree, dig, mapping, sequence, text
from jobledger.core.policy.options import GATED_KINDS
from jobledger_postrender.errors import UsageError
from jobledger_postrender.model.job import Job
from jobledger_postrender.model.manifest import Directory, Manifest, by_kind
from jobledger_postrender.references.context import contexts
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.sources import Inputs
from jobledger_postrender.stream.split import Stream

_PROXIES = (
    r"cloud[-_]?sql[-_]proxy|gce-proxy|alloydb-auth-proxy|istio/proxy|linkerd[\w/-]*proxy|envoy|pgbouncer|proxysql"
    r"|fluent-?(bit|d)|oauth2-proxy"
)
_STOPS_SIDECAR = r"quitquitquit|/shutdown|\b(pkill|killall|kill)\b|linkerd-await|scuttle"
_EXITS_AT_ONCE = r"\bvalidate\b|--version|--dry-run|(?i:exit_on_eof)"
# Whether a mesh's proxy is a native sidecar depends on its version, so only a pod that rules that out is certain.
_MESHES = {
    "sidecar.istio.io/nativeSidecar": ("sidecar.istio.io/inject", "true"),
    "config.alpha.linkerd.io/proxy-enable-native-sidecar": ("linkerd.io/inject", "enabled"),
}
# Each event, with those that are sure to have come before it.
_EARLIER_EVENTS = {
    "pre-install": (),
    "post-install": ("pre-install",),
    "pre-upgrade": ("pre-install", "post-install"),
    "post-upgrade": ("pre-install", "post-install", "pre-upgrade"),
}


class Finding(NamedTuple):
    check: str
    object: str
    problem: str
    remedy: str


class _Chart:
    def __init__(self, data: bytes, settings: Settings) -> None:
        stream = Stream(data)
        self.objects = stream.objects(lambda document: document.kind != "CustomResourceDefinition")
        self.jobs: list[Job] = []
        for manifest in self.objects:
            rules = settings.patch(manifest)
            if manifest.is_a("batch", "Job") and not (options := settings.options_for(manifest, rules)).skip:
                self.jobs.append(Job(manifest, options, settings.target))
        self.hooks = [job for job in self.jobs if job.is_hook and not job.options.unhook]
        self.named = by_kind(self.objects)
        self.inputs, self.settings = Inputs(stream), settings
        self._jobs = Directory((job.manifest.namespace, job.old_name, job) for job in self.jobs)

    def named_by(self, manifest: Manifest, pod: Tree) -> list[Job]:
        """The other Jobs that the containers of this pod, which is the object's, plainly name."""
        ignored = self.settings.options_for(manifest).ignore_references
        part = Manifest({"metadata": {"namespace": manifest.namespace}, "spec": pod}, "")
        words = [mention.word for context in contexts(part, self.inputs) for mention in context.mentions()]
        own = manifest.name if manifest.kind == "Job" else ""
        others = (word for word in words if word.text not in (own, *ignored) and "*" not in ignored)
        found = (job for word in others for job in self._jobs.find(word.namespace or manifest.namespace, word.text))
        return list(dict.fromkeys(found))


_Raised = Iterator[tuple[Manifest, str, str]]


def _events(manifest: Manifest) -> list[str]:
    return hook_events(manifest.annotations, keys.HELM_HOOK)


def _pod_of(manifest: Manifest) -> Tree:
    return mapping(manifest.value, *(template_path(manifest.value) or ()), "spec")


def _hook_needs_later_object(chart: _Chart) -> _Raised:
    for hook in (job.manifest for job in chart.hooks):
        for name in dict.fromkeys(_required(_pod_of(hook))):
            versions = chart.named.find(hook.namespace, name)
            events = (event for event in _EARLIER_EVENTS if versions and event in _events(hook))
            if event := next((e for e in events if not any(_is_there(each, hook, e) for each in versions)), None):
                problem = f"This {event} hook needs {name}, which does not exist when Helm runs it, so it hangs."
                yield hook, problem, f"Make {name} a {event} hook of lower weight."


def _required(pod: Tree) -> Iterator[str]:
    yield f"ServiceAccount {account(pod)}".removesuffix(" default")
    yield from (f"{kind} {name}" for kind, name, _ in references(pod, "PersistentVolumeClaim"))
    mounted = {text(mount, "name") for _, each in all_containers(pod) for mount in sequence(each, "volumeMounts")}
    for kind, name, path in config_references(pod):
        is_read = path[0] != "volumes" or text(pod, *path[:2], "name") in mounted
        if is_read and dig(pod, *path[:-1], "optional") is not True:
            yield f"{kind} {name}"


def _is_there(other: Manifest, hook: Manifest, event: str) -> bool:
    """Hooks run by weight, then by name, and then these kinds come before a Job."""
    if not (events := _events(other)):
        return event != "pre-install"
    stays = "hook-succeeded" not in hook_events(other.annotations, keys.HELM_HOOK_DELETE_POLICY)
    order = [(rank(each.annotations, is_argo=False), each.name) for each in (other, hook)]
    return (event in events and order[0] <= order[1]) or (stays and any(e in events for e in _EARLIER_EVENTS[event]))


def _comes_after_install(manifest: Manifest) -> bool:
    return "post-install" in _events(manifest) and "pre-install" not in _events(manifest)


def _migrations(chart: _Chart, gate: Tree) -> list[Job]:
    """A container `wait-for-X` asks the database and names no Job. It means the one migration that is called X."""
    found = re.fullmatch(r"wait-for-([\w-]*migrat[\w-]*)", text(gate, "name"))
    jobs = [job for job in chart.jobs if "migrat" in job.old_name]
    return jobs if found and len(jobs) == 1 and f"-{jobs[0].old_name}".endswith(f"-{found[1]}") else []


def _awaited_jobs(chart: _Chart, workload: Manifest, pod: Tree) -> list[Job]:
    # A container that may name a Job for any other reason, and be ready all the same, proves nothing.
    gates = [each for each in sequence(pod, "initContainers") if dig(each, "restartPolicy") != "Always"]
    named = chart.named_by(workload, {"containers": gates, "volumes": sequence(pod, "volumes")})
    return list(dict.fromkeys([*named, *(job for gate in gates for job in _migrations(chart, gate))]))


def _workload_waits_on_hook(chart: _Chart) -> _Raised:
    workloads = [each for each in chart.objects if each.is_a("apps", *GATED_KINDS) and not _events(each)]
    for workload in (*workloads, *(job.manifest for job in chart.jobs if not _events(job.manifest))):
        if dig(workload.value, "spec", "replicas") == 0:
            continue
        pod, is_job = _pod_of(workload), workload.kind == "Job"
        named = _awaited_jobs(chart, workload, pod)
        plain = {job.old_name for job in named if job not in chart.hooks}
        late = [f"Job {j.old_name}" for j in named if j.old_name not in plain and _comes_after_install(j.manifest)]
        remedy = f"set {keys.PREFIX}unhook on the hook" if late else "drop that object's hook annotation"
        for name in dict.fromkeys(_required(pod)):
            if (versions := chart.named.find(workload.namespace, name)) and all(map(_comes_after_install, versions)):
                late.append(name)
        if late:
            flag, goal = ("--wait-for-jobs", "has completed") if is_job else ("--wait", "is ready")
            problem = f"It waits on {', '.join(late)}, but under {flag} Helm runs post-install hooks once it {goal}."
            yield workload, problem, f"Install without {flag}, or {remedy}."


def _hook_waits_on_renamed_job(chart: _Chart) -> _Raised:
    pods = [each for each in chart.objects if each.is_a("", "Pod") and _events(each)]
    for hook in (*(job.manifest for job in chart.hooks), *pods) if chart.settings.target == "helm" else ():
        for job in chart.named_by(hook, _pod_of(hook)):
            if job.is_plain and job.naming != "keep":
                problem = f"This hook names Job {job.old_name}, which is renamed. Under Helm 3 it cannot follow."
                yield hook, problem, f"Use Helm 4, or set {keys.PREFIX}naming: keep on that Job."


def _logs_are_lost(chart: _Chart) -> _Raised:
    for job in chart.jobs:
        are_kept = job.options.managed or (job.is_hook and job.options.record)
        if job.pod.get("restartPolicy") == "OnFailure" and not are_kept:
            problem = "With restartPolicy OnFailure, Kubernetes deletes the pod and its logs when the Job fails."
            remedy = "Set restartPolicy: Never, or keep the last lines with the operator or --record."
            yield job.manifest, problem, remedy


def _sidecar_hangs(chart: _Chart) -> _Raised:
    for job in chart.jobs:
        containers = sequence(job.pod, "containers")
        files = (each.entries().values() for each in chart.inputs.of(job.pod, job.manifest.namespace))
        scripts = [*map(script_of, containers), *(entry for entries in files for entry in entries)]
        if job.pod.get("shareProcessNamespace") or any(re.search(_STOPS_SIDECAR, script) for script in scripts):
            continue
        proxies = [container["name"] for container in containers if _is_proxy(container)]
        for name in proxies if len(proxies) < len(containers) else ():
            if name not in job.options.sidecars:
                problem = f"Container {name} looks like a proxy that never exits, so the Job would never finish."
                yield job.manifest, problem, f"Set {keys.PREFIX}sidecars: {name}."
        metadata = mapping(job.spec, "template", "metadata")
        said = mapping(metadata, "annotations") | mapping(metadata, "labels")
        for native, (inject, yes) in _MESHES.items():
            if said.get(inject) == yes and said.get(native) == "false":
                problem = "Its pod asks for a mesh proxy that is no native sidecar, so the Job would never finish."
                yield job.manifest, problem, f'Set {native}: "true" on the pod, or drop {inject}.'


def _is_proxy(container: Tree) -> bool:
    """By its image, unless it is told to run something else."""
    program = text(container, "command", 0)
    is_one = re.search(rf"(?:^|/)(?:{_PROXIES})(?:v2)?(?:[:@]|$)", text(container, "image"))
    runs_it = not program or re.search(_PROXIES, program)
    return bool(is_one and runs_it) and not re.search(_EXITS_AT_ONCE, script_of(container))


def _name_has_version(chart: _Chart) -> _Raised:
    everywhere = dict.fromkeys(filter(None, map(_chart_version, chart.objects)))
    for job in (job for job in chart.jobs if job.is_plain and job.naming != "generate"):
        for version in [own] if (own := _chart_version(job.manifest)) else everywhere:
            if found := re.search(rf"[-.]v?{version.replace('.', '[-.]')}(?!\d)", job.stem):
                problem = f"Its name holds the chart's version, {version}, so it runs again at every new version."
                # What follows may tell two Jobs apart, unless it is the release's revision.
                rest = re.sub(r"^-\d+$", "", job.stem[found.end() :])
                yield job.manifest, problem, f"Set {keys.STEM}: {job.stem[: found.start()]}{rest}."
                break


def _chart_version(manifest: Manifest) -> str:
    labels = mapping(manifest.value, "metadata", "labels")
    found = re.search(r"-v?(\d+\.\d+\.\d+)", text(labels, "helm.sh/chart") or text(labels, "chart"))
    return found[1] if found else ""


CHECKS: dict[str, Callable[[_Chart], _Raised]] = {
    "hook-needs-later-object": _hook_needs_later_object,
    "workload-waits-on-hook": _workload_waits_on_hook,
    "hook-waits-on-renamed-job": _hook_waits_on_renamed_job,
    "sidecar-hangs": _sidecar_hangs,
    "name-has-version": _name_has_version,
    "logs-are-lost": _logs_are_lost,
}


def findings(data: bytes, settings: Settings, ignored: Collection[str] = ()) -> list[Finding]:
    if unknown := next((name for name in ignored if name not in CHECKS), None):
        raise UsageError(f"{unknown[:60]} is not a check; {suggestion(unknown, CHECKS)}")
    chart = _Chart(data, settings)
    return [
        Finding(name, str(manifest), problem, remedy)
        for name, check in CHECKS.items()
        if name not in ignored
        for manifest, problem, remedy in check(chart)
    ]
