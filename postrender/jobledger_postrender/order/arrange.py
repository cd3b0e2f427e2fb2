"""The order itself. An object moves only forward, to just before the first one that needs it."""

from jobledger_postrender.cycles import components
from jobledger_postrender.model.manifest import Manifest
from jobledger_postrender.order import guesses, needs, webhooks
from jobledger_postrender.order.index import Objects
from jobledger_postrender.settings import Settings
from jobledger_postrender.stream.split import Stream

# Strongest first. A wish that contradicts those before it is dropped.
_WISHES = (
    needs.foundations,
    needs.of_pods,
    needs.declared,
    needs.waits,
    guesses.makers,
    webhooks.admissions,
    webhooks.patches,
    webhooks.servers_first,
    guesses.servers,
    guesses.fellows_first,
    guesses.jobs_in_turn,
    guesses.jobs_first,
)

_Graph = dict[Manifest, set[Manifest]]


def arrange(rendered: bytes, settings: Settings) -> bytes:
    stream = Stream(rendered)
    objects = Objects(stream, settings)
    if not (objects.jobs or objects.of_kind("AnsibleJob")):
        return rendered
    earlier = {each: sorted(found, key=objects.position.__getitem__) for each, found in _graph(objects).items()}
    order = [each for (each,) in components(earlier)]
    return rendered if order == objects.in_stream_order else stream.in_order(order)


def _graph(objects: Objects) -> _Graph:
    """What comes before each object. It has no cycles."""
    graph: _Graph = {each: set() for each in objects.in_stream_order}
    last, before_it = None, set[Manifest]()
    for wish in _WISHES:
        for first, then in wish(objects):
            if first is not last:  # What comes after an object changes nothing of what comes before it.
                last, before_it = first, _reach(graph, first)
            if then not in before_it:
                graph[then].add(first)
    return graph


def _reach(graph: _Graph, start: Manifest) -> set[Manifest]:
    seen, pending = {start}, [start]
    while pending:
        new = graph[pending.pop()] - seen
        seen |= new
        pending += new
    return seen
