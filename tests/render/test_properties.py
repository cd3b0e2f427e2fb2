"""Seeded property tests."""

import contextlib
import json

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from jobledger.core.manifest import patch
from jobledger.core.manifest.tree import walk
from jobledger_postrender.errors import RenderError
from tests.render.support import (
    HOOK,
    RECORD,
    container,
    deployment,
    job,
    mounting,
    name_of,
    options,
    read,
    render_bytes,
    render_once,
    rendered,
    resource,
    shell,
)

# Words that YAML readers disagree on are left to the table in test_streams.py: PyYAML would not quote them.
TEXT = st.text(st.sampled_from("ab :#-'\"\\\n\t{}[],&*!|>%@é😀\u2028"), max_size=12)


def shuffled(value, random):
    if isinstance(value, dict):
        return {key: shuffled(value[key], random) for key in random.sample(list(value), len(value))}
    return [shuffled(item, random) for item in value] if isinstance(value, list) else value


STYLES = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([True, False, None]),
        "default_style": st.sampled_from([None, '"', "'", "|", ">"]),
        "indent": st.integers(2, 6),
        "width": st.sampled_from([20, 80, 1000]),
        "allow_unicode": st.booleans(),
        "explicit_start": st.booleans(),
        "explicit_end": st.booleans(),
        "line_break": st.sampled_from(["\n", "\r\n"]),
    }
)


@settings(max_examples=80)
@given(st.lists(TEXT, max_size=3), TEXT, STYLES, st.randoms(use_true_random=False))
def test_reformatting_changes_neither_hash_nor_result(arguments, note, style, random):
    shared = {"note": note}  # Written as an anchor and an alias.
    main = container(args=arguments, envFrom=[{"configMapRef": {"name": "c"}}])
    manifests = [
        job("migrate", main, annotations=shared, pod_metadata={"annotations": shared}),
        resource("ConfigMap", "c", data={"a": note}),
        deployment(shell(f"kubectl wait job/migrate\n{note}")),
    ]
    expected = json.loads(render_once(json.dumps(manifests).encode()))
    written = shuffled(manifests, random) if random.random() < 0.5 else manifests
    assert (
        read(render_bytes(yaml.dump_all(written, Dumper=yaml.CSafeDumper, sort_keys=False, **style).encode()))
        == expected
    )


# For each place, the values that Kubernetes tells apart, each as a list of its spellings.
PLACES = {
    ("spec", "completionMode"): [[None, "NonIndexed"], ["Indexed"]],
    ("spec", "backoffLimit"): [[None, 0, 6]],
    ("spec", "template", "metadata"): [
        [None, {}, {"labels": {}}],
        [{"labels": {"a": ""}}],
        [{"annotations": {"a": ""}}],
    ],
    ("spec", "template", "spec", "terminationGracePeriodSeconds"): [[None, 30], [0], [1]],
    ("spec", "template", "spec", "automountServiceAccountToken"): [[None], [False], [True]],
    ("spec", "template", "spec", "containers", 0, "args"): [[None, []], [[""]], [["a", "b"]], [["a b"]], [["job/b"]]],
    ("spec", "template", "spec", "containers", 0, "securityContext"): [[None], [{}], [{"runAsUser": 0}]],
    ("spec", "template", "spec", "containers", 0, "resources"): [
        [None, {}, {"limits": None}],
        [{"limits": {"cpu": 1}}, {"limits": {"cpu": "1000m"}}],
        [{"requests": {"cpu": 1}}],
    ],
}
CHOICES = [(path, value) for path, kinds in PLACES.items() for spellings in kinds for value in spellings]
CHOICES += [
    (("metadata", "annotations"), options(container_name="stem")),
    (("metadata", "annotations"), options(container_name="keep")),
    (("metadata", "annotations"), options(main_container="side")),
    (("metadata", "annotations"), options(sidecars="side")),
    (("metadata", "annotations"), options(inputs="none", ignore_references="b")),
]


def as_stored(manifest):
    """The emitted `spec`, with each place in its first spelling."""
    for path, kinds in PLACES.items():
        value = dict(walk(manifest)).get(path)
        first = next((spellings[0] for spellings in kinds if value in spellings), value)
        manifest = patch.apply(manifest, [patch.Operation("add", path, first)])
    return manifest["spec"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(CHOICES), max_size=5), st.sampled_from(CHOICES), st.sampled_from(["app:1", "app:2"]))
def test_equal_names_mean_equal_immutable_fields_and_the_reverse(changes, one_more, image_of_other):
    def emitted(changes, image):
        manifest = job("a", container(), container("side"))
        manifest = patch.apply(manifest, [patch.Operation("add", path, value) for path, value in changes])
        return rendered([manifest, job("b", container(image=image))])[0]

    one, other = emitted(changes, "app:1"), emitted([*changes, one_more], image_of_other)
    assert (name_of(one) == name_of(other)) == (as_stored(one) == as_stored(other))


def _rich():
    fields, pod = mounting("c", subPath="a")
    main = shell("kubectl wait job/b", env={"A": "1"}, resources={"limits": {"cpu": 1}}, **fields)
    return [
        job(
            "a",
            main,
            container("side"),
            annotations=options(sidecars="side"),
            pod=pod,
            pod_metadata={"labels": {"chart": "x"}},
        ),
        job("b", spec={"completionMode": "Indexed", "completions": 2}, pod={"subdomain": "s"}),
        job("h", main, annotations=HOOK | {"helm.sh/hook-weight": "1"}, pod_metadata={"annotations": {"a": "b"}}),
        resource("ConfigMap", "c", data={"a": "job/b"}),
        resource("Secret", "s", data={"a": "am9iL2I="}),
        resource("Role", "r", rules=[{"apiGroups": ["batch"], "resources": ["jobs"], "resourceNames": ["b"]}]),
        resource("NetworkPolicy", "p", spec={"podSelector": {"matchLabels": {"chart": "x", "job-name": "b"}}}),
    ]


RICH = _rich()
JUNK = [None, True, 0, 1.5, "", "job/b", [], [None], [[]], ["job/b"], [{}], {}, {"name": []}]


@settings(max_examples=300)
@given(st.sampled_from([path for path, _ in walk(RICH) if path]), st.sampled_from(JUNK))
def test_a_misshapen_manifest_is_rendered_or_refused_but_never_crashes(path, junk):
    with contextlib.suppress(RenderError):
        render_once(json.dumps(patch.apply(RICH, [patch.Operation("replace", path, junk)])).encode(), *RECORD)
