"""`jobledger plan`."""

import os
from typing import get_args

import click

from jobledger.api.offline_plan import OfflinePlanner
from jobledger.api.plan import Planner
from jobledger.cli import advice, markdown, options, sources
from jobledger.cli.helm.command_line import CommandLine, Flag, PassThrough
from jobledger.cli.options import Cluster
from jobledger.cli.output import NO, indented, note, show, table
from jobledger.core.deploys.changes import Planned
from jobledger.core.deploys.offline import CAVEAT
from jobledger.core.manifest.deployers import Target

_OUTPUTS = ("table", "json", "yaml", "markdown")


@click.command(cls=PassThrough, options_metavar="[OPTIONS] [-f FILE | RELEASE CHART [HELM FLAGS]]")
@options.with_cluster
@click.option("-o", "--output", type=click.Choice(_OUTPUTS), default="table", show_default=True)
@click.option("--from", "earlier", metavar="FILE", help="Compare with these earlier manifests, and ask no cluster.")
@click.option("--render/--no-render", default=None, help="Default: render a chart, and with --from; else not.")
@click.option("--target", type=click.Choice(get_args(Target)), default="helm", help="The deployer of the manifests.")
@click.option("--no-diff", is_flag=True, help="Name the scripts that change, and show none of their text.")
@click.option("--exit-code", is_flag=True, help="Exit 3 if any plain or managed Job would run.")
def plan(
    cluster: Cluster,
    line: CommandLine,
    *,
    output: str,
    earlier: str | None,
    render: bool | None,
    target: Target,
    no_diff: bool,
    exit_code: bool,
) -> int:
    """Show which Jobs a deploy would run, join, queue or skip, and why. Exits 3 if one would fail or stay failed.

    The post-renderer's flags, such as --managed and --rules, are taken too, and imply --render.
    """
    aim = Flag("--target", target)
    line = line._replace(flags=[aim, *line.flags] if line.positional else [*line.flags, aim])
    if earlier is None:
        cluster, manifests, events, release = sources.load(cluster, line, "plan", render=render)
        planned = Planner(cluster.client, manifests, target, release).plan_with_diffs(events)
    else:
        namespace = cluster.namespace or os.environ.get("HELM_NAMESPACE", "")
        planned = OfflinePlanner(*sources.two_renders(earlier, line, render=render), target, namespace).plan()
    planned = [each._replace(diffs=()) for each in planned] if no_diff else planned
    _print(planned, cluster, output, "" if earlier is None else CAVEAT)
    return _exit_status(planned, exit_code=exit_code)


def _print(planned: list[Planned], cluster: Cluster, output: str, caveat: str) -> None:
    if output == "markdown":
        click.echo(markdown.comment(planned, caveat))
    else:
        show(output, planned, _as_json, lambda: as_text(planned, cluster), "These manifests hold no Job.")
        if caveat and planned:
            note(caveat)
    for exposure in dict.fromkeys(each.exposure for each in planned if each.exposure):
        note(advice.unprotected(cluster, [each.stem for each in planned if each.exposure == exposure], exposure))


def _exit_status(planned: list[Planned], *, exit_code: bool) -> int:
    would_run = any(each.forecast.action in ("run", "queue", "replace") and each.kind != "Hook" for each in planned)
    would_fail = any(each.forecast.action == "fail" or each.forecast.stays_failed for each in planned)
    return NO if would_fail or (exit_code and would_run) else 0


def _as_json(planned: Planned) -> dict[str, object]:
    fields = {name: getattr(planned, name) for name in ("namespace", "stem", "kind", "name", "hash", "causes")}
    action, why, stays_failed = planned.forecast
    fields |= {"action": action, "why": why, "staysFailed": stays_failed, "delegated": planned.delegated}
    return fields | {"diffs": [{"source": each.source, "diff": each.text} for each in planned.diffs]}


def _row(planned: Planned) -> dict[str, str]:
    return {
        "NAMESPACE": planned.namespace,
        "STEM": planned.stem,
        "KIND": planned.kind,
        "DELEGATED": {True: "yes", False: "no", None: ""}[planned.delegated],
        "ACTION": planned.forecast.action,
        "WHY": planned.forecast.why,
    }


def as_text(planned: list[Planned], cluster: Cluster) -> str:
    unused = ["NAMESPACE"] * (len({each.namespace for each in planned}) == 1)
    unused += ["DELEGATED"] * (not any(each.delegated for each in planned))
    parts = [table(list(map(_row, planned)), without=unused)]
    for each in planned:
        if each.causes:
            parts.append(indented(f"What changes in {each.stem}:", "\n".join(each.first_causes)))
        parts += [indented(f"In {each.stem}, {diff.source}:", diff.text) for diff in each.diffs]
        if each.forecast.stays_failed:
            command = advice.command_line(cluster, "rerun", each.name, "-n", each.namespace)
            parts.append(indented(f"To run {each.stem} again:", command))
    return "\n\n".join(parts)
