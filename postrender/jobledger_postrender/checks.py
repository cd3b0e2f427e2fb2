"""What is wrong with a chart's Jobs in ways that no rewrite can mend. Each check must be sure of its finding."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from jobledger.core import keys
from jobledger.core.containers import all_containers, script_of
from jobledger.core.deployers import hook_events
from jobledger.core.tree import Tree, dig, mapping, sequence, text, walk
from jobledger_postrender.errors import UsageError, suggestion
from jobledger_postrender.inputs import KIND_BY_FIELD, Inputs
from jobledger_postrender.job import Job
from jobledger_postrender.manifest import Directory, Manifest
from jobledger_postrender.recording import rank
from jobledger_postrender.references import search
from jobledger_postrender.rules import apply_patches
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.split import Stream

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
_PROXIES = (
    r"cloud-?sql|gce-proxy|alloydb|istio/proxy|linkerd.*proxy|envoy|pgbouncer|proxysql|fluent-?(bit|d)|oauth2-proxy"
)
_STOPS_SIDECAR = r"quitquitquit|/shutdown|\b(pkill|killall|kill)\b|linkerd-await|scuttle"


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
            apply_patches(manifest, rules := settings.rules_for(manifest))
            if manifest.is_a("batch", "Job") and not (options := settings.options_for(manifest, rules)).skip:
                self.jobs.append(Job(manifest, options, settings.target))
        self.hooks = [job for job in self.jobs if job.is_hook and not job.options.unhook]
        self.named = Directory((each.namespace, f"{each.kind} {each.name}", each) for each in self.objects)
        self._inputs = Inputs(stream)
        self._jobs = Directory((job.manifest.namespace, job.old_name, job) for job in self.jobs)

    def awaited_by(self, manifest: Manifest) -> list[Job]:
        """The other Jobs that its containers plainly name."""
        words = [mention.word for context in search.contexts(manifest, self._inputs) for mention in context.mentions()]
        found = (job for word in words for job in self._jobs.find(word.namespace or manifest.namespace, word.text))
        return [job for job in dict.fromkeys(found) if job.manifest is not manifest]


_Raised = Iterator[tuple[Manifest, str, str]]


def _events(manifest: Manifest) -> list[str]:
    return hook_events(manifest.annotations, keys.HELM_HOOK)


def _hook_needs_later_object(chart: _Chart) -> _Raised:
    for job in chart.hooks:
        for name in dict.fromkeys(_required(job.pod)) if "pre-install" in _events(job.manifest) else ():
            versions = chart.named.find(job.manifest.namespace, name)
            if versions and not any(_is_earlier_hook(each, job.manifest) for each in versions):
                problem = f"This pre-install hook needs {name}, which Helm creates after it, so a first install hangs."
                yield (
                    job.manifest,
                    problem,
                    f"Make {name} a pre-install hook of lower weight, or set {keys.PREFIX}unhook.",
                )


def _required(pod: Tree) -> Iterator[str]:
    yield f"ServiceAccount {text(pod, 'serviceAccountName') or text(pod, 'serviceAccount')}".removesuffix(" default")
    mounted = {text(mount, "name") for _, each in all_containers(pod) for mount in sequence(each, "volumeMounts")}
    for path, value in walk(pod):
        kind = KIND_BY_FIELD.get(str(path[-1])) if path and dig(value, "optional") is not True else None
        if kind and (path[0] != "volumes" or text(pod, *path[:2], "name") in mounted):
            yield f"{kind} {text(value, 'name') or text(value, 'secretName')}"


def _is_earlier_hook(other: Manifest, hook: Manifest) -> bool:
    """Hooks run by weight, then by name, and then these kinds come before a Job."""
    order = [(rank(each.annotations, is_argo=False), each.name) for each in (other, hook)]
    return "pre-install" in _events(other) and order[0] <= order[1]


def _workload_waits_on_hook(chart: _Chart) -> _Raised:
    for workload in (each for each in chart.objects if each.is_a("apps", *_WORKLOADS) and not _events(each)):
        awaited = [job for job in chart.awaited_by(workload) if job in chart.hooks]
        late = [
            job
            for job in awaited
            if "post-install" in _events(job.manifest) and "pre-install" not in _events(job.manifest)
        ]
        if late:
            problem = (
                f"It waits on the post-install hook {', '.join(job.old_name for job in late)}, which under --wait "
                "Helm starts only once this is ready."
            )
            yield workload, problem, f"Install without --wait, or set {keys.PREFIX}unhook on the hook."


def _hook_waits_on_renamed_job(chart: _Chart) -> _Raised:
    for hook in chart.hooks:
        for job in chart.awaited_by(hook.manifest):
            if job.is_plain and job.naming != "keep":
                problem = f"This hook names Job {job.old_name}, which is renamed. Under Helm 3 it cannot follow."
                yield hook.manifest, problem, f"Use Helm 4, or set {keys.PREFIX}naming: keep on that Job."


def _logs_are_lost(chart: _Chart) -> _Raised:
    for job in chart.jobs:
        if (
            job.pod.get("restartPolicy") == "OnFailure"
            and not job.options.managed
            and not (job.is_hook and job.options.record)
        ):
            problem = "With restartPolicy OnFailure, Kubernetes deletes the pod and its logs when the Job fails."
            yield (
                job.manifest,
                problem,
                "Set restartPolicy: Never, or keep the last lines with the operator or --record.",
            )


def _sidecar_hangs(chart: _Chart) -> _Raised:
    for job in chart.jobs:
        containers = sequence(job.pod, "containers")
        if any(re.search(_STOPS_SIDECAR, script_of(container)) for container in containers):
            continue
        for container in containers:
            name, runs_a_shell = container["name"], re.search(r"\b(ba)?sh\b", text(container, "command", 0))
            is_proxy = re.search(_PROXIES, f"{name} {text(container, 'image')}") and not runs_a_shell
            if is_proxy and len(containers) > 1 and name not in job.options.sidecars:
                problem = f"Container {name} looks like a proxy that never exits, so the Job would never finish."
                yield job.manifest, problem, f"Set {keys.PREFIX}sidecars: {name}."


def _name_has_version(chart: _Chart) -> _Raised:
    for job in chart.jobs:
        labels = mapping(job.manifest.value, "metadata", "labels")
        version = re.search(r"-v?(\d+\.\d+\.\d+)", text(labels, "helm.sh/chart") or text(labels, "chart"))
        if (
            job.is_plain
            and version
            and (found := re.search(rf"[-.]v?{version[1].replace('.', '[-.]')}(?!\d)", job.stem))
        ):
            problem = f"Its name holds the chart's version, {version[1]}, so it runs again at every new version."
            yield job.manifest, problem, f"Set {keys.STEM}: {job.stem[: found.start()]}."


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
