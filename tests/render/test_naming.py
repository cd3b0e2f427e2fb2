"""The names of Jobs and of their main containers, stamps, TTLs and sidecars."""

import re

import pytest

from jobledger import __version__
from tests.render.support import (
    HASH,
    HOOK,
    TARGETS,
    Object,
    container,
    cronjob,
    deployment,
    filled,
    generated,
    hash_of,
    job,
    main_of,
    merged,
    mounting,
    name_of,
    options,
    pod_of,
    read,
    refusal,
    render_bytes,
    rendered,
    resource,
    shell,
    spec_of,
    stream,
    table,
)

ARGO_HOOK = {"argocd.argoproj.io/hook": "PreSync"}
RANDOM = "migrate-[b-z2-9]{5}"


@pytest.mark.parametrize("write", [lambda manifest: manifest, generated], ids=["name", "generateName"])
@table(
    "annotations, names",
    {
        # The names under helm, argocd, apply and create. One that ends in a dash is a generateName.
        "plain": ({}, [f"migrate-{HASH}"] * 4),
        "Helm hook": (HOOK, ["migrate", "migrate", f"migrate-{HASH}", f"migrate-{HASH}"]),
        "Argo hook": (ARGO_HOOK, [f"migrate-{HASH}", "migrate", f"migrate-{HASH}", f"migrate-{HASH}"]),
        "hashed hook": (HOOK | options(naming="hash"), [f"migrate-{HASH}"] * 4),
        "keep": (options(naming="keep"), ["migrate"] * 4),
        "generate": (options(naming="generate"), [RANDOM, None, RANDOM, "migrate-"]),
        "generated hook": (HOOK | options(naming="generate"), [RANDOM, "migrate-", RANDOM, "migrate-"]),
    },
)
def test_names(annotations, names, write):
    given = [write(job(annotations=annotations))]
    for target, expected in zip(TARGETS, names, strict=True):
        if expected is None:
            assert "would sync for ever" in refusal(given, f"--target={target}")
            continue
        (result,) = rendered(given, f"--target={target}")
        field = "generateName" if expected.endswith("-") else "name"
        assert {"name", "generateName"} & set(result["metadata"]) == {field}
        assert re.fullmatch(expected, result["metadata"][field])
        assert main_of(result)["name"] in (result["metadata"][field].rstrip("-"), "main")


def test_the_stamp(target):
    (result,) = rendered([merged(job(), {"metadata": {"labels": {"a": "b"}}})], target, "--release=shop")
    assert name_of(result) == f"migrate-{hash_of(result)}"
    assert result["metadata"]["annotations"] == options(hash=hash_of(result), stem="migrate")
    assert result["metadata"]["labels"] == {"a": "b", "app.kubernetes.io/instance": "shop"} | options(
        version=__version__
    )


def test_a_job_without_labels_still_gets_those_of_its_pods():
    (result,) = rendered([job(pod_metadata={"labels": {"a": "b"}})], "--target=apply")
    automatic = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), name_of(result))
    assert result["metadata"]["labels"] == {"a": "b"} | automatic | options(version=__version__)


def test_name_beats_generate_name():
    (result,) = rendered([merged(job(), {"metadata": {"generateName": "other-"}})])
    assert name_of(result) == f"migrate-{hash_of(result)}"
    assert "generateName" not in result["metadata"]


def test_generate_draws_a_new_name_each_time():
    assert len({name_of(rendered([job()], "--naming=generate")[0]) for _ in range(5)}) > 1


def test_a_stem_takes_the_version_out_of_a_name(rules):
    flag = rules({"name": "schema-*", "stem": "schema", "rerun": "1"})
    one, other = (rendered([job(name)], flag)[0] for name in ("schema-1-6-0", "schema-1-6-1"))
    assert name_of(one) == name_of(other) == f"schema-{hash_of(one)}"


def test_a_rendered_job_that_is_edited_gets_a_new_name_not_a_longer_one():
    def given(image: str) -> list[Object]:
        return [job("migrate", container(image=image)), deployment(shell("kubectl wait job/migrate"))]

    edited = render_bytes(stream(*given("app:7"))).replace(b"app:7", b"app:8")
    assert read(render_bytes(edited)) == rendered(given("app:8"))


@table(
    "spec, flags, limit",
    {
        "hash": ({}, (), 63),
        "generate": ({}, ("--naming=generate",), 63),
        "generateName": ({}, ("--naming=generate", "--target=create"), 58),
        "Indexed": ({"completionMode": "Indexed", "completions": 1000}, (), 59),
        "Indexed by default once": ({"completionMode": "Indexed"}, (), 61),
        "Indexed generateName": (
            {"completionMode": "Indexed", "completions": 10},
            ("--naming=generate", "--target=create"),
            56,
        ),
    },
)
def test_long_stems_are_cut_without_colliding(spec, flags, limit):
    results = rendered([job("x" * 62 + last, spec=spec) for last in "ab"], *flags)
    names = [result["metadata"].get("name") or result["metadata"]["generateName"] for result in results]
    assert [len(name) for name in names] == [limit, limit]
    assert names[0].rpartition("-")[0] != names[1].rpartition("-")[0]


def test_argo_cd_gets_room_for_its_suffix():
    (result,) = rendered([job("x" * 63, annotations=HOOK)], "--naming=generate", "--target=argocd")
    assert len(result["metadata"]["generateName"]) == 36


def test_dots_go_where_a_dns_label_is_needed():
    plain, indexed = rendered([job("v1.2"), job("v1.3", spec={"completionMode": "Indexed", "completions": 2})])
    assert (name_of(plain), main_of(plain)["name"]) == (f"v1.2-{hash_of(plain)}", f"v1-2-{hash_of(plain)}")
    assert name_of(indexed) == f"v1-3-{hash_of(indexed)}"


def test_two_plain_jobs_cannot_share_a_stem():
    assert "gives the stem migrate, as does Job migrate in document 1" in refusal([job(), generated(job())])
    assert len(rendered([job("a/migrate"), job("b/migrate"), job("a/migrate", annotations=HOOK), cronjob(job())])) == 4


def test_keep_leaves_the_spec_of_a_plain_job_alone(target):
    given = job(spec={"ttlSecondsAfterFinished": 5}, pod_metadata={"name": "x", "labels": {"chart": "shop-1"}})
    assert rendered([given], "--naming=keep", target)[0]["spec"] == given["spec"]


def test_a_cronjob_keeps_its_name_and_stamps_its_runs(target):
    given = cronjob(job(pod_metadata={"labels": {"chart": "shop-1"}}))
    (result,) = rendered([given], "--naming=hash", target)
    assert name_of(result) == main_of(result)["name"] == "migrate"
    assert hash_of(result["spec"]["jobTemplate"]) == hash_of(result)
    assert "metadata" not in spec_of(result)["template"]


def test_a_cronjob_is_renamed_by_its_own_option():
    (result,) = rendered([cronjob(job("x" * 52, annotations=options(naming="hash")))])
    assert len(name_of(result)) == 52
    assert name_of(result).endswith(hash_of(result))


def test_jobs_of_other_api_groups_are_not_ours():
    data = stream(job() | {"apiVersion": "batch.volcano.sh/v1alpha1"})
    assert render_bytes(data) == data


@table(
    "annotations, stays",
    {
        "hash": ({}, False),
        "keep-ttl": (options(keep_ttl="true"), True),
        "generate": (options(naming="generate"), True),
        "hook": (HOOK, True),
        "hashed hook": (HOOK | options(naming="hash"), True),
    },
)
def test_ttl(annotations, stays):
    (result,) = rendered([job(annotations=annotations, spec={"ttlSecondsAfterFinished": 0})])
    assert ("ttlSecondsAfterFinished" in result["spec"]) == stays


def picks(name: str) -> Object:
    return {"annotations": {"kubectl.kubernetes.io/default-container": name}}


@table(
    "fields, expected",
    {
        "the first": ({}, ["<job>", "b"]),
        "kubectl's": ({"pod_metadata": picks("b")}, ["a", "<job>"]),
        "by option": ({"annotations": options(main_container="b"), "pod_metadata": picks("a")}, ["a", "<job>"]),
        "of a hook": ({"annotations": HOOK | options(main_container="b")}, ["a", "<job>"]),
        "named by stem": ({"annotations": options(container_name="stem")}, ["migrate", "b"]),
        "kept": ({"annotations": options(container_name="keep")}, ["a", "b"]),
        "name taken": (
            {"annotations": options(container_name="stem"), "pod": {"initContainers": [container("migrate")]}},
            ["a", "b"],
        ),
    },
)
def test_the_main_container_takes_the_name(fields, expected, target):
    (result,) = rendered([job("migrate", container("a"), container("b"), **fields)], target)
    assert [each["name"] for each in pod_of(result)["containers"]] == filled(expected, name_of(result))


def test_the_main_container_keeps_its_last_words_unless_told_otherwise():
    unset, chosen = rendered(
        [job("a", container(), container("b")), job("b", container(terminationMessagePolicy="File"))]
    )
    assert [c.get("terminationMessagePolicy") for c in pod_of(unset)["containers"]] == ["FallbackToLogsOnError", None]
    assert main_of(chosen)["terminationMessagePolicy"] == "File"


def test_structured_references_follow_the_container(target):
    def naming(name: str) -> Object:
        limit = {"resourceFieldRef": {"containerName": name, "resource": "limits.cpu"}}
        files = {"items": [{"path": "cpu", **limit}]}
        annotations = {
            "kubectl.kubernetes.io/default-container": name,
            f"container.apparmor.security.beta.kubernetes.io/{name}": "runtime/default",
            "container.apparmor.security.beta.kubernetes.io/side": "runtime/default",
            f"ad.datadoghq.com/{name}.logs": "[]",
            f"fluentbit.io/parser-{name}": "json",
            "vault.hashicorp.com/agent-inject-containers": f"side,{name}",
            "example.com/branch": "main",
        }
        rule = {"action": "FailJob", "onExitCodes": {"containerName": name, "operator": "In", "values": [3]}}
        return job(
            "migrate",
            container(name, terminationMessagePolicy="File", env=[{"name": "CPU", "valueFrom": limit}]),
            container("side", args=["main"]),
            spec={"podFailurePolicy": {"rules": [rule]}},
            pod={
                "volumes": [
                    {"name": "main", "downwardAPI": files},
                    {"projected": {"sources": [{"downwardAPI": files}]}},
                ]
            },
            pod_metadata={"annotations": annotations},
        )

    (result,) = rendered([naming("main")], target)
    assert result["spec"] == naming(name_of(result))["spec"]


def test_a_container_keeps_its_name_if_an_annotation_key_would_grow_too_long():
    (result,) = rendered([job("x" * 60, pod_metadata={"annotations": {"ad.datadoghq.com/main.logs": "[]"}})])
    assert main_of(result)["name"] == "main"


@pytest.mark.parametrize("where", ["command", "readinessProbe", "ConfigMap", "Secret"])
@table(
    "script, depends",
    {
        "status": ("""kubectl get pod $P -o jsonpath='{.status.containerStatuses[?(@.name=="setup")]}'""", True),
        "logs": ("kubectl logs $POD -c setup", True),
        "continued line": ("kubectl exec $POD \\\n  -c setup -- ls", True),
        "variable": ('C=setup; kubectl exec $POD -c "$C" -- ls', True),
        "assignment": ("export CONTAINER_NAME=setup", True),
        "flag": ("watcher --container setup", True),
        "a subcommand": ("app setup && kubectl get pods", False),
        "a longer name": ("kubectl logs $POD -c setup-db", False),
        "a shell's -c": ("sh -c setup", False),
    },
)
def test_a_container_keeps_its_name_if_a_script_depends_on_it(script, depends, where):
    fields, pod = mounting("files", secret=where == "Secret")
    fields |= {"command": {"command": [script]}, "readinessProbe": {where: {"exec": {"command": [script]}}}}.get(
        where, {}
    )
    files = [resource(where, "files", **{"stringData" if where == "Secret" else "data": {"run.sh": script}})]
    given = job("migrate", container("setup"), container("side", **fields), pod=pod)
    result = rendered([given, *(files if where in ("ConfigMap", "Secret") else [])])[0]
    assert main_of(result)["name"] == ("setup" if depends else name_of(result))


def test_a_container_keeps_its_name_if_what_follows_the_job_reads_its_log():
    result, waiter = rendered(
        [job("migrate", container("migrate")), deployment(shell("kubectl logs job/migrate -c migrate"))]
    )
    assert main_of(waiter)["command"][2] == f"kubectl logs job/{name_of(result)} -c migrate"
    assert main_of(result)["name"] == "migrate"


def test_sidecars_become_native_after_the_init_containers(target):
    pod = {"initContainers": [container("first")]}
    given = job(
        "migrate",
        container("proxy"),
        container(),
        container("log"),
        annotations=options(sidecars="log, proxy"),
        pod=pod,
    )
    (result,) = rendered([given], target)
    native = [container(name, restartPolicy="Always") for name in ("proxy", "log")]
    assert pod_of(result)["initContainers"] == [container("first"), *native]
    assert [each["name"] for each in pod_of(result)["containers"]] == [name_of(result)]


@table(
    "chosen, message",
    {
        "unknown sidecar": (options(sidecars="proxi"), "names no container proxi; did you mean proxy?"),
        "all are sidecars": (options(sidecars="main,proxy"), "includes the main container"),
        "main is a sidecar": (options(sidecars="proxy", main_container="proxy"), "includes the main container"),
        "frozen": (options(sidecars="proxy", naming="keep"), "naming keep freezes"),
        "unknown main": (options(main_container="mian"), "did you mean main?"),
    },
)
def test_container_options_are_checked(chosen, message):
    assert message in refusal([job("migrate", container(), container("proxy"), annotations=chosen)])
