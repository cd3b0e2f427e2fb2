"""What makes a Job run again, and what does not."""

from base64 import b64encode

import pytest

from tests.render.spellings import APART, EQUAL
from tests.render.support import (
    RECORD,
    Object,
    container,
    generated,
    hash_of,
    job,
    merged,
    mounting,
    options,
    rendered,
    resource,
    shell,
    table,
)


def hashed(*manifests: Object, flags: tuple[str, ...] = ()) -> str:
    return hash_of(rendered(list(manifests), *flags)[0])


@table("one, other", EQUAL)
def test_spellings_of_one_job_share_a_hash(one, other):
    assert hashed(one) == hashed(other)


@table("one, other", APART)
def test_look_alikes_do_not(one, other):
    assert hashed(one) != hashed(other)


@table(
    "changed",
    {
        "image": job("migrate", container(image="app:2")),
        "command": job("migrate", shell("true")),
        "variable": job("migrate", container(env={"A": "1"})),
        "init container": job(pod={"initContainers": [container("first")]}),
        "pod label": job(pod_metadata={"labels": {"app.kubernetes.io/version": "2"}}),
        "pod annotation": job(pod_metadata={"annotations": {"checksum": "abc"}}),
        "completions": job(spec={"completions": 2}),
        "completionMode": job(spec={"completionMode": "Indexed"}),
        "managedBy": job(spec={"managedBy": "example.com/queue"}),
        "a field yet to be invented": job(spec={"futurePolicy": "On"}),
        "rerun": job(annotations=options(rerun="2")),
        "container naming": job(annotations=options(container_name="keep")),
    },
)
def test_a_real_change_counts(changed, target):
    assert hashed(changed, flags=(target,)) != hashed(job(), flags=(target,))


@table(
    "changed",
    {
        "own labels": merged(job(), {"metadata": {"labels": {"helm.sh/chart": "shop-2"}}}),
        "own annotations": job(annotations={"note": "x"}),
        "own name": job("seed"),
        "namespace": job("shop/migrate"),
        "generateName": generated(job()),
        "the main container's old name": job("migrate", container("other")),
        "chart labels": job(pod_metadata={"labels": {"helm.sh/chart": "shop-2", "chart": "shop-2"}}),
        "pod name": job(pod_metadata={"name": "migrate-2"}),
        "Helm 4's file name": job(pod_metadata={"annotations": {"postrenderer.helm.sh/postrender-filename": "a"}}),
        "status": job() | {"status": {"succeeded": 1}},
        "keep-ttl": job(annotations=options(keep_ttl="true")),
    },
)
def test_a_cosmetic_change_does_not(changed, target):
    assert hashed(changed, flags=(target,)) == hashed(job())


def test_nothing_of_jobledger_enters_a_plain_template(target):
    assert rendered([job()], target, *RECORD, "--release=shop")[0]["spec"] == rendered([job()])[0]["spec"]


def user(**fields: object) -> Object:
    return job("migrate", container(**fields))


def mounter(secret: bool = False, **mount: str) -> Object:
    fields, pod = mounting("files", secret=secret, **mount)
    return job("migrate", container(**fields), pod=pod)


def volume(**source: object) -> Object:
    return job(pod={"volumes": [{"name": "v", **source}]})


def config(name: str = "files", **data: str) -> Object:
    return resource("ConfigMap", name, data={"a": "1", "b": "1"} | data)


@table(
    "manifest, seen",
    {
        "unused": (job(), ""),
        "mounted": (mounter(), "ab"),
        "one file mounted": (mounter(subPath="a"), "a"),
        "a file behind the kubelet's link": (mounter(subPath="..data/a"), "ab"),
        "a file picked at run time": (mounter(subPathExpr="$(FILE)"), "ab"),
        "items": (volume(configMap={"name": "files", "items": [{"key": "b", "path": "x"}]}), "b"),
        "projected": (volume(projected={"sources": [{"configMap": {"name": "files"}}]}), "ab"),
        "envFrom": (user(envFrom=[{"configMapRef": {"name": "files"}}]), "ab"),
        "one key": (user(env=[{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "files", "key": "a"}}}]), "a"),
        "a Secret of that name": (mounter(secret=True), ""),
        "inputs none": (merged(mounter(), {"metadata": {"annotations": options(inputs="none")}}), ""),
    },
)
def test_configmap_entries_count_if_the_pod_sees_them(manifest, seen):
    before = hashed(manifest, config())
    assert "".join(key for key in "ab" if hashed(manifest, config(**{key: "2"})) != before) == seen


@table(
    "one, other, counts",
    {
        "its metadata": (config(), merged(config(), {"metadata": {"labels": {"chart": "2"}}}), False),
        "the last newline of a script": (config(a="x\ny\n"), config(a="x\ny"), False),
        "the last newline of a word": (config(a="x\n"), config(a="x"), True),
        "another namespace": (config("other/files"), config("other/files", a="2"), False),
        "the same namespace": (config("shop/files"), config("shop/files", a="2"), True),
        "an archive": (config() | {"binaryData": {"c": "AP8="}}, config() | {"binaryData": {"c": "AP4="}}, True),
        "binaryData": (config(), config() | {"binaryData": {"c": "/w=="}}, True),
    },
)
def test_what_of_a_configmap_counts(one, other, counts):
    manifest = merged(mounter(), {"metadata": {"namespace": "shop"}})
    assert (hashed(manifest, one) != hashed(manifest, other)) == counts


@pytest.mark.parametrize(("inputs", "counts"), [("configmaps", False), ("none", False), ("all", True)])
def test_secrets_count_only_by_request(inputs, counts):
    def with_secret(**fields: Object) -> str:
        return hashed(mounter(secret=True), resource("Secret", "files", **fields), flags=(f"--inputs={inputs}",))

    assert with_secret(stringData={"a": "1"}) == with_secret(data={"a": b64encode(b"1").decode()})
    assert (with_secret(stringData={"a": "1"}) != with_secret(stringData={"a": "2"})) == counts


def test_many_inputs_all_count():
    manifest = user(envFrom=[{"configMapRef": {"name": f"c{number}"}} for number in range(30)])
    hashes = {hashed(manifest, config(f"c{number}")) for number in range(30)}
    assert len(hashes - {hashed(manifest)}) == 30


def policy(**selector: object) -> Object:
    return resource("NetworkPolicy", "p", "networking.k8s.io/v1", spec={"podSelector": selector})


LABELS = {"app": "migrate", "chart": "shop-1"}
READS_CHART = [{"name": "C", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['chart']"}}}]


@table(
    "change, others, stays",
    {
        "nothing reads it": (job(), [], False),
        "the Job's selector": (job(spec={"manualSelector": True, "selector": {"matchLabels": LABELS}}), [], True),
        "a fieldRef": (user(env=READS_CHART), [], True),
        "a policy": (job(), [policy(matchLabels=LABELS)], True),
        "a policy's expression": (job(), [policy(matchExpressions=[{"key": "chart", "operator": "Exists"}])], True),
        "a policy for other pods": (job(), [policy(matchLabels=LABELS | {"app": "db"})], False),
        "a headless Service": (job(), [resource("Service", "s", spec={"clusterIP": "None", "selector": LABELS})], True),
    },
)
def test_a_chart_label_goes_unless_something_reads_it(change, others, stays):
    result = rendered([merged(change, {"spec": {"template": {"metadata": {"labels": LABELS}}}}), *others])[0]
    assert result["spec"]["template"]["metadata"]["labels"] == (LABELS if stays else {"app": "migrate"})


@pytest.mark.parametrize("completions", [1, None])
def test_a_lone_completions_gets_its_parallelism(completions):
    spec = rendered([job(spec={"completions": completions})])[0]["spec"]
    assert (spec["completions"], spec["parallelism"]) == (1, 1)
