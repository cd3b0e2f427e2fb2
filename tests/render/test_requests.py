"""What a managed render tells the operator: the request on the stand-in, and the digests on the resource."""

import random

import pytest

from jobledger.core import keys
from jobledger.core.identity import rendering
from jobledger.core.resources import Resource
from tests.render.support import HOOK, container, deployment, job, options, rendered, resource, table

SETTINGS = resource("ConfigMap", "settings", "v1", data={"a": "1", "b": "2"})
WHOLE = container(envFrom=[{"configMapRef": {"name": "settings"}}])
ONE_KEY = container(env=[{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "a"}}}])


def managed(*given, flags=()):
    """The ManagedJob and its stand-in."""
    return [each for each in rendered(given, "--managed", *flags) if each["kind"] in ("ManagedJob", "Job")]


def note(*given, flags=()):
    return Resource.parse(managed(*given, flags=flags)[0]).rendering


def test_the_stand_in_carries_the_spec_as_it_is_emitted():
    made, stand_in = managed(job(annotations=options(after="Service/db")), flags=["--on-change=Replace"])
    request = rendering.requested(stand_in["metadata"]["annotations"])
    assert request["spec"] == made["spec"]
    assert made["spec"]["after"] == [{"kind": "Service", "name": "db"}]
    assert Resource.parse(request).rendering == Resource.parse(made).rendering
    assert Resource.parse(made).rendering.stand_in == stand_in["metadata"]["name"]


def test_a_template_too_large_for_an_annotation_has_its_digest_alone():
    made, stand_in = managed(job("migrate", container(args=[random.Random(0).randbytes(200_000).hex()])))
    assert keys.RENDERED not in stand_in["metadata"]["annotations"]
    assert Resource.parse(made).is_as_rendered
    made["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"] = ["other"]
    assert not Resource.parse(made).is_as_rendered


@table(
    ("given", "entries"),
    {
        "all of it": ([SETTINGS, job("migrate", WHOLE)], [("a", "b")]),
        "one key": ([SETTINGS, job("migrate", ONE_KEY)], [("a",)]),
        "one key and all": ([SETTINGS, job("migrate", ONE_KEY, WHOLE | {"name": "other"})], [("a", "b")]),
        "not in the stream": ([job("migrate", WHOLE)], []),
        "not hashed": ([SETTINGS, job("migrate", WHOLE, annotations=options(inputs="none"))], []),
        "left for a controller to fill": ([SETTINGS | {"data": {"a": ""}}, job("migrate", WHOLE)], []),
        "too many to list": ([SETTINGS | {"data": {f"k{n}": "v" for n in range(1001)}}, job("migrate", WHOLE)], [()]),
    },
)
def test_which_entries_are_copied(given, entries):
    assert [each.entries for each in note(*given).inputs] == entries


def test_a_secret_is_never_named_or_copied():
    secret = resource("Secret", "token", "v1", stringData={"a": "hunter2"})
    reader = job("migrate", container(envFrom=[{"secretRef": {"name": "token"}}]))
    assert note(secret, reader, flags=["--inputs=all"])[3:] == ((), ())


@table(
    ("written", "live", "is_copied"),
    {
        "unchanged": ({"a": "x\ny\n"}, {"a": "x\ny\n"}, True),
        "without its last newline": ({"a": "x\ny\n"}, {"a": "x\ny"}, True),
        "with a blank line from folding": ({"a": "x\n  y\n"}, {"a": "x\n\n  y\n"}, True),
        "a null that a patch dropped": ({"a": "x", "b": None}, {"a": "x"}, True),
        "another value": ({"a": "x"}, {"a": "y"}, False),
        "lines joined": ({"a": "x\ny"}, {"a": "xy"}, False),
        "indented otherwise": ({"a": "x\ny"}, {"a": "x\n y"}, False),
        "a key missing": ({"a": "x", "b": "y"}, {"a": "x"}, False),
    },
)
def test_what_passes_for_the_rendered_data(written, live, is_copied):
    (hashed,) = note(SETTINGS | {"data": written}, job("migrate", WHOLE)).inputs
    assert hashed.copied_from({"data": live | {"leftover": "z"}}) == ({"data": live} if is_copied else None)


@pytest.mark.parametrize(
    "annotations",
    [
        HOOK,
        {"helm.sh/resource-policy": "keep"},
        {"argocd.argoproj.io/sync-options": "Delete=false"},
        {"kustomize.toolkit.fluxcd.io/prune": "disabled"},
    ],
)
def test_what_outlives_an_uninstall_does_not_show_that_a_release_lives(annotations):
    kept = SETTINGS | {"metadata": {"name": "settings", "annotations": annotations}}
    assert note(kept, deployment(container(), name="web"), job()).release_objects == ("Deployment/web",)


def test_the_release_is_known_by_the_same_objects_in_any_order():
    services = [resource("Service", name, "v1") for name in ("shop/c", "shop/b", "a", "other/0")]
    found = {note(*order, job("shop/migrate")).release_objects for order in (services, services[::-1])}
    assert found == {("Service/a", "Service/b")}


def test_the_digests_are_frozen():
    """They are stored in users' releases. With other digests, a rollback would be refused as a mismatch."""
    spec = {"backoffLimit": 1, "template": {"spec": {"containers": [{"name": "a", "args": ["x\n\ny\n"]}]}}}
    data = {"data": {"a": "1\n"}, "binaryData": {"b": "AA=="}}
    assert (rendering.template_digest(spec), rendering.data_digest(data)) == ("h24c46c59e9", "h37de0224e1")


@pytest.mark.parametrize("junk", ["", "?", "AAAA", "eJwDAAAAAAE=", "eJyLjgUAARUAuQ==", "\u00e9"])
def test_an_annotation_that_cannot_be_read_says_nothing(junk):
    annotations = {keys.RENDERED: junk}
    assert (rendering.Rendering.of(annotations, "h1"), rendering.requested(annotations)) == (None, {})
