"""`jobledger-krm`, under the real Kustomize wherever that is what calls it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.render.support import (
    Object,
    container,
    cronjob,
    deployment,
    generated,
    job,
    name_of,
    options,
    pod_of,
    read,
    refusal,
    render_once,
    resource,
    shell,
    stream,
    table,
)

FUNCTION = {"config.kubernetes.io/function": "exec: {path: jobledger-krm}"}
CONFIG = resource("Render", "jobledger", "jobledger.dev/v1alpha1", FUNCTION)
USING = container(
    envFrom=[{"configMapRef": {"name": "env"}}, {"secretRef": {"name": "key"}}, {"configMapRef": {"name": "local"}}]
)
POD = {
    "serviceAccountName": "runner",
    "priorityClassName": "urgent",
    "imagePullSecrets": [{"name": "key"}],
    "volumes": [
        {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "b", "projected": {"sources": [{"configMap": {"name": name}} for name in ("files", "empty")]}},
        {"name": "c", "secret": {"secretName": "elsewhere"}},
    ],
}


def write(folder: Path, manifests: list[Object], **fields: object) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "all.yaml").write_bytes(stream(*manifests))
    resources = [*fields.pop("resources", ()), *["all.yaml"] * bool(manifests)]
    (folder / "kustomization.yaml").write_bytes(stream({"resources": resources, **fields}))
    return folder


def build(folder: Path) -> bytes:
    if not shutil.which("kustomize"):
        pytest.skip("needs kustomize; run ci/test")
    result = subprocess.run(
        ["kustomize", "build", "--enable-alpha-plugins", "--enable-exec", folder], capture_output=True
    )
    assert not result.returncode, result.stderr.decode()
    return result.stdout


def through_function(folder: Path, spec: Object) -> list[Object]:
    (folder / "jobledger.yaml").write_bytes(stream(CONFIG | {"spec": spec}))
    with (folder / "kustomization.yaml").open("a") as file:
        file.write("transformers: [jobledger.yaml]\n")
    return in_any_order(build(folder))


def in_any_order(data: bytes) -> list[Object]:
    return sorted(read(data), key=lambda each: (each["kind"], name_of(each)))


def base(folder: Path, word: str, **fields: object) -> Path:
    manifests = [
        job("migrate", USING, pod=POD),
        cronjob(job("tidy", USING)),
        deployment(USING, shell(f"kubectl wait job/{word}migrate", "wait")),
        resource("ServiceAccount", "runner"),
        resource("PersistentVolumeClaim", "data"),
        resource("PriorityClass", "urgent", "scheduling.k8s.io/v1"),
        resource("ConfigMap", "local", annotations={"config.kubernetes.io/local-config": "true"}, data={"a": "b"}),
        resource(
            "Role", "r", "rbac.authorization.k8s.io/v1", rules=[{"resources": ["configmaps"], "resourceNames": ["env"]}]
        ),
    ]
    folder.mkdir()
    (folder / "blob").write_bytes(b"\xff\0")
    (folder / "text").write_text("one\n\ttwo \u2028\n\n")
    config = [{"name": "env", "literals": [f"A=<é> & {word}", "B=on", "C=1"]}, {"name": "empty"}]
    config.append({"name": "files", "files": ["blob", "text"]})
    secrets = [{"name": "key", "literals": ["KEY=" + "k" * 99]}]
    return write(folder, manifests, configMapGenerator=config, secretGenerator=secrets, **fields)


@pytest.mark.parametrize("managed", [False, True], ids=["default", "managed"])
def test_it_gives_what_the_pipe_gives(tmp_path, managed):
    for name in ("a", "b"):
        base(tmp_path / name, f"shop-{name}-", namePrefix=f"{name}-")
    labels = [{"pairs": {"tier": "back"}, "includeTemplates": True}]
    top = write(tmp_path / "top", [], resources=["../a", "../b"], namePrefix="shop-", namespace="shop", labels=labels)
    piped = in_any_order(render_once(build(top), "--target=apply", f"--managed={managed}", "--inputs=all"))
    assert through_function(top, {"managed": managed, "inputs": "all"}) == piped
    assert sum(each["kind"] == "ManagedJob" for each in piped) == 2 * managed


def test_with_no_prefix_too_and_rules_are_beside_the_kustomization(tmp_path):
    folder = base(tmp_path / "base", "")
    (folder / "rules.yaml").write_text("rules: [{name: migrate, stem: schema}]")
    piped = in_any_order(render_once(build(folder), "--target=apply", f"--rules={folder}/rules.yaml"))
    assert through_function(folder, {"rules": ["rules.yaml"]}) == piped


def test_a_generated_script_follows_the_job_and_keeps_the_name_that_pods_mount(tmp_path):
    waiter = job("seed", container(envFrom=[{"configMapRef": {"name": "env"}}]), annotations=options(inputs="none"))
    generator = [{"name": "env", "literals": ["WAIT=kubectl wait job/migrate"]}]
    config, migrate, seed = through_function(write(tmp_path, [job(), waiter], configMapGenerator=generator), {})
    assert config["data"]["WAIT"] == f"kubectl wait job/{name_of(migrate)}"
    assert pod_of(seed)["containers"][0]["envFrom"] == [{"configMapRef": {"name": name_of(config)}}]


def test_a_name_that_kustomize_would_follow_twice_is_refused(tmp_path):
    accounts = [resource("ServiceAccount", name) for name in ("a", "p-a")]
    folder = write(tmp_path, [job(pod={"serviceAccountName": "a"}), *reversed(accounts)], namePrefix="p-")
    with pytest.raises(AssertionError, match="means ServiceAccount p-a, which was also another's name"):
        through_function(folder, {})


def call(data: bytes) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["jobledger-krm"], input=data, capture_output=True)


def resource_list(items: object, **config: object) -> bytes:
    head = {"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList"}
    return stream(head | {"items": items, "functionConfig": CONFIG | config})


def test_bookkeeping_stays_with_its_item():
    notes = {"internal.config.kubernetes.io/id": "1", "config.kubernetes.io/path": "a.yaml"}
    result = call(
        resource_list([job(annotations=notes)], kind="ConfigMap", data={"managed": "true", "explain": "true"})
    )
    managed, stand_in = read(result.stdout)[0]["items"]
    assert notes.items() <= managed["metadata"]["annotations"].items()
    assert result.stdout.count(b"a.yaml") == 1
    assert stand_in == read(render_once(stream(job()), "--target=apply", "--managed"))[1]
    assert b"make a ManagedJob" in result.stderr


@table(
    "given, message",
    {
        "plain manifests": (stream(job()), "the input is not a ResourceList"),
        "no items": (resource_list("none"), "items are not a list of objects"),
        "misspelt": (
            resource_list([], spec={"manged": True}),
            "jobledger: manged is not an option; did you mean managed?",
        ),
        "misplaced": (resource_list([], managed=True), "managed is not a field; put options under spec"),
        "bad value": (resource_list([], spec={"naming": "hashed"}), "--naming cannot be 'hashed'; did you mean hash?"),
        "no value": (resource_list([], spec={"rerun": None}), "rerun has no value"),
        "order": (resource_list([], spec={"order": True}), "Kustomize decides the order"),
        "nameless": (
            resource_list([generated(job())], spec={"target": "create", "naming": "generate"}),
            "metadata.name would be missing",
        ),
    },
)
def test_mistakes_are_one_line_and_give_no_output(given, message):
    result = call(given)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (1, b"", 1)
    assert message in result.stderr.decode()


def test_the_plain_renderer_points_to_the_function():
    assert refusal(resource_list([job()])).endswith("have Kustomize run jobledger-krm")


@pytest.mark.parametrize("file", ["kustomize/production/jobledger.yaml", "helmfile/helmfile.yaml.gotmpl"])
def test_a_page_quotes_its_example(file):
    page = (ROOT / "docs" / f"{file.partition('/')[0]}.md").read_text()
    assert re.findall(r"(?s)```yaml\n(.*?)```", page) == [(ROOT / "examples" / file).read_text()]
