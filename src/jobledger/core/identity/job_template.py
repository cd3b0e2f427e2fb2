"""A job template as the operator runs it, and the hash that it has when nothing else gives it one."""

from jobledger.core import keys
from jobledger.core.identity import names
from jobledger.core.identity.hashing import OWN_NAME, job_hash
from jobledger.core.manifest import containers, patch
from jobledger.core.manifest.pod_template import drop_chart_version
from jobledger.core.manifest.tree import Tree, mapping, text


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
