"""`--record`: the sidecar, and the earlier hooks that give it access."""

import json

import pytest

from tests.render.support import (
    HOOK,
    RECORD,
    Object,
    container,
    cronjob,
    hash_of,
    job,
    main_of,
    name_of,
    options,
    pod_of,
    read,
    refusal,
    render_bytes,
    rendered,
    resource,
    stream,
    table,
)

RECORDER = "jobledger-recorder"
ACCESS = "jobledger-recorder.migrate"


def hook(name: str = "migrate", annotations: Object = HOOK, **pod: object) -> Object:
    return job(name, annotations=annotations, pod=pod)


def test_the_sidecar_comes_first_with_its_own_token():
    given = hook(initContainers=[container("first")], automountServiceAccountToken=False)
    result = rendered([given], *RECORD, "--release=shop")[0]
    recorder, first = pod_of(result)["initContainers"]
    assert (recorder["name"], recorder["image"], recorder["restartPolicy"]) == (
        RECORDER,
        "localhost/jobledger:dev",
        "Always",
    )
    assert first == container("first", terminationMessagePolicy="FallbackToLogsOnError")
    assert pod_of(result)["automountServiceAccountToken"] is False
    (volume,) = pod_of(result)["volumes"]
    assert "serviceAccountToken" in volume["projected"]["sources"][0]
    assert [mount["name"] for mount in recorder["volumeMounts"]] == [volume["name"]]
    assert "volumeMounts" not in main_of(result)
    assert json.loads(recorder["env"][0]["value"])["metadata"] == {
        "annotations": options(hash=hash_of(result), stem="migrate"),
        "labels": {"app.kubernetes.io/instance": "shop"},
    }


@table(
    "pod, account, added",
    {
        "none": ({}, ACCESS, ["ServiceAccount", "Role", "RoleBinding"]),
        "its own": ({"serviceAccountName": "db"}, "db", ["Role", "RoleBinding"]),
        "the old field": ({"serviceAccount": "db"}, "db", ["Role", "RoleBinding"]),
    },
)
def test_access_is_to_pods_and_one_ledger(pod, account, added):
    result, *access = rendered([hook("shop/migrate", **pod)], *RECORD)
    role, binding = access[-2:]
    assert [each["kind"] for each in access] == added
    assert {(name_of(each), each["metadata"]["namespace"]) for each in access} == {(ACCESS, "shop")}
    assert (pod_of(result).get("serviceAccountName") or pod_of(result)["serviceAccount"]) == account
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": account, "namespace": "shop"}]
    pods, ledger = role["rules"]
    assert pods == {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    assert (ledger["resources"], ledger["resourceNames"]) == (["configmaps"], ["jobledger.migrate"])


def helm(events: str, weight: str, policy: str = "before-hook-creation") -> Object:
    return {"helm.sh/hook": events, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policy}


def argo(phase: str, wave: str, policy: str = "BeforeHookCreation") -> Object:
    return {
        "argocd.argoproj.io/" + key: v
        for key, v in {"hook": phase, "sync-wave": wave, "hook-delete-policy": policy}.items()
    }


FILE = {"postrenderer.helm.sh/postrender-filename": "shop/templates/job.yaml"}


@table(
    "deployer, given, expected",
    {
        "Helm": (
            "helm",
            [helm("pre-install, pre-upgrade", "-5", "hook-succeeded")],
            helm("pre-install,pre-upgrade", "-6"),
        ),
        "no weight": ("helm", [HOOK | FILE], helm("pre-upgrade", "-1") | FILE),
        "unreadable weight": ("helm", [helm("pre-delete", "-+1")], helm("pre-delete", "-1")),
        "a test": ("helm", [helm("test", "0")], helm("test,pre-install,pre-upgrade", "-1")),
        "two of one stem": (
            "helm",
            [helm("pre-install", "3"), helm("pre-upgrade", "1")],
            helm("pre-install,pre-upgrade", "0"),
        ),
        "Argo CD": ("argocd", [argo("PreSync", "2", "HookSucceeded")], argo("PreSync", "1")),
        "Helm's under Argo CD": ("argocd", [helm("pre-upgrade", "2")], helm("pre-upgrade", "1")),
    },
)
def test_access_is_an_earlier_hook_that_outlives_the_job(deployer, given, expected):
    results = rendered([hook(annotations=each) for each in given], *RECORD, f"--target={deployer}")
    assert [each["metadata"]["annotations"] for each in results if each["kind"] != "Job"] == [expected] * 3


@pytest.mark.parametrize("naming", ["keep", "hash"])
def test_recording_changes_neither_hash_nor_name(naming):
    given = [hook(initContainers=[container("first")])]
    assert (
        rendered(given, f"--naming={naming}", *RECORD)[0]["metadata"]
        == rendered(given, f"--naming={naming}")[0]["metadata"]
    )


def test_a_second_render_replaces_the_image():
    first = render_bytes(stream(hook()), *RECORD)
    assert read(render_bytes(first, "--record", "--image=other:2")) == rendered([hook()], "--record", "--image=other:2")


@table(
    "manifest, deployer",
    {
        "a plain Job": (job(), "helm"),
        "a CronJob": (cronjob(hook()), "helm"),
        "opted out": (hook(annotations=HOOK | options(record="false")), "helm"),
        "no hooks under apply": (hook(), "apply"),
        "no hooks under create": (hook(), "create"),
    },
)
def test_only_hooks_are_recorded(manifest, deployer):
    assert rendered([manifest], f"--target={deployer}", *RECORD) == rendered([manifest], f"--target={deployer}")


def test_the_annotation_needs_an_image_too():
    assert "pass --image IMAGE" in refusal([hook(annotations=HOOK | options(record="true"))])


def test_a_hook_is_not_taken_off_a_default_account_that_the_chart_sets_up():
    def binding(namespace: str) -> Object:
        subject = {"kind": "ServiceAccount", "name": "default", "namespace": namespace}
        return resource("ClusterRoleBinding", "b", "rbac.authorization.k8s.io/v1", subjects=[subject])

    for other in (binding("shop"), resource("ServiceAccount", "default")):
        assert "take it off the default account" in refusal([hook("shop/migrate"), other], *RECORD)
        assert rendered([hook("shop/migrate", serviceAccountName="default"), other], *RECORD)[-1] == other
    assert rendered([hook("shop/migrate"), binding("other")], *RECORD)[-1] == binding("other")
