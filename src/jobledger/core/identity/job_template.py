"""A job template as the operator runs it, and the hash that it has when nothing else gives it one."""

from jobledger.core import keys
from jobledger.core.identity import names
from jobledger.core.identity.hashing import OWN_NAME, job_hash
from jobledger.core.manifest import containers, patch, sidecar
from jobledger.core.manifest.containers import POD
from jobledger.core.manifest.pod_template import drop_chart_version
from jobledger.core.manifest.tree import Tree, mapping, sequence, text


def default_hash(job_template: Tree) -> str:
    """The same that the post-renderer gives a Job that uses no ConfigMap of its stream. **Frozen**."""
    spec = run_spec(job_template, OWN_NAME)
    return job_hash(patch.apply(spec, drop_chart_version(spec, [])))


def run_spec(job_template: Tree, job_name: str) -> Tree:
    """The template's spec, with its main container named after the Job.

    A template that is not a Job's comes back as it is, for the API server to refuse in its own words.
    """
    spec, options = mapping(job_template, "spec"), mapping(job_template, "metadata", "annotations")
    present = containers.container_names(spec)
    if not present or not all(present):
        return spec
    main = chosen if (chosen := text(options, keys.MAIN_CONTAINER)) in present else containers.default_container(spec)
    spec = patch.apply(spec, containers.keep_last_words(spec, [main]))
    name = names.dns_label(job_name)
    if options.get(keys.CONTAINER_NAME, "job") == "job" and containers.can_rename(spec, main, name):
        return patch.apply(spec, containers.rename(spec, main, name))
    return spec


def without_recorder(spec: Tree, stem: str) -> Tree:
    """A hook's `spec` without what the post-renderer injected."""
    pod = dict(mapping(spec, *POD))
    for field in ("initContainers", "volumes"):
        pod[field] = [item for item in sequence(pod, field) if text(item, "name") != sidecar.NAME]
    for field in ("serviceAccountName", "serviceAccount"):
        if pod.get(field) == names.recorder_access_name(stem):
            del pod[field]
    return patch.apply(spec, patch.merge(spec, ("template",), {"spec": pod}))


def without_message_policies(spec: Tree) -> Tree:
    """Recording a hook sets these, and must not change its hash."""
    paths = [(*POD, *path) for path, _ in containers.all_containers(mapping(spec, *POD))]
    return patch.apply(spec, [op for p in paths for op in patch.discard(spec, p, "terminationMessagePolicy")])
