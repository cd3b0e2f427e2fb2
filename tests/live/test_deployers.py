"""The examples for kubectl, Kustomize, helmfile and Ansible, each deployed by the real tool."""

import os
import re

import pytest

from tests.live.examples import Examples
from tests.live.harness import ROOT
from tests.plugin.home import TOOLS

ORDERS, INVOICES = "CREATE TABLE orders;", "CREATE TABLE invoices;"


@pytest.fixture
def examples(tmp_path, ns):
    return Examples.copy(tmp_path, ns)


def commands_in(page: str) -> list[str]:
    """The shell blocks of a page, as they would be run from the examples' folder."""
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / page).read_text())
    return [block.replace("examples/", "./") for block in blocks]


@pytest.mark.parametrize("flags", ["", "--server-side"], ids=["client", "server"])
def test_kubectl_apply(examples, ns, flags):
    for _ in range(2):
        examples.shell(f"kubectl/deploy.sh {flags}")
        assert examples.runs() == [ORDERS]
    [first] = ns.names("jobs")

    examples.edit("kubectl/app.yaml", ORDERS, INVOICES)
    assert examples.shell(f"kubectl/deploy.sh {flags}").stderr == "Removed 1.\n"
    assert examples.runs() == [ORDERS, INVOICES]
    assert first not in ns.names("jobs")


def test_prune_keeps_the_job_that_kubectl_went_back_to(examples, ns):
    apply, deploy, *_ = commands_in("kubectl.md")
    examples.shell(apply)
    examples.runs()
    [first] = ns.names("jobs")
    examples.edit("kubectl/app.yaml", ORDERS, INVOICES)
    examples.shell(apply)
    assert examples.runs() == [ORDERS, INVOICES]

    examples.edit("kubectl/app.yaml", INVOICES, ORDERS)
    examples.shell(apply)
    assert examples.shell("jobledger prune --yes").stderr.startswith("Kept every version of migrate: ")
    assert len(ns.names("jobs")) == 2
    examples.shell(deploy)
    assert ns.names("jobs") == [first]
    assert examples.runs() == [ORDERS, INVOICES]


def test_kubectl_create(examples):
    *_, once, every_time = commands_in("kubectl.md")
    examples.shell(once)
    assert "AlreadyExists" in examples.shell(once, check=False).stderr
    assert examples.runs() == ["counted the orders"]

    examples.edit("kubectl/report.yaml", "orders", "invoices")
    for command in (once, every_time, every_time):
        examples.shell(command)
    assert examples.runs() == ["counted the orders", *["counted the invoices"] * 3]


def test_kustomize(examples, ns):
    function, pipe = commands_in("kustomize.md")
    for command in (function, pipe):
        examples.shell(command)
        assert examples.runs() == [ORDERS]

    examples.edit("kustomize/base/schema.sql", ORDERS, INVOICES)
    for _ in range(2):
        examples.shell(function)
        assert examples.runs() == [ORDERS, INVOICES]
    [name] = ns.names("jobs")
    assert name.startswith("shop-migrate-h")


def test_helmfile(examples, ns, helm, plugin):
    chosen = {"JOBLEDGER_POST_RENDERER": plugin.executable} if helm.major == 3 else {"HELM_PLUGINS": plugin.directory}
    env = helm.env | chosen | {"HELMFILE_CACHE_HOME": helm.home / "helmfile", "HELMFILE_UPGRADE_NOTICE_DISABLED": "1"}

    def sync() -> list[str]:
        file = examples.folder / "helmfile/helmfile.yaml.gotmpl"
        examples.run("helmfile", "sync", "--file", file, f"--helm-binary=helm{helm.major}", "-n", ns.name, env=env)
        return examples.runs("shop-migrate")

    assert sync() == ["migrated to version 1"]
    examples.edit("helmfile/values.yaml", "target: 1", "target: 2")
    assert sync() == sync() == ["migrated to version 1", "migrated to version 2"]
    [job] = ns.items("jobs", "jobledger.dev/version")
    assert job["spec"]["template"]["spec"]["containers"][0]["name"] == "shop-migrate"  # The argument arrived.


def test_ansible(examples, ns, tmp_path):
    tools = TOOLS.parent / "peers/ansible-newest/bin"
    env = os.environ | {"ANSIBLE_HOME": str(tmp_path / "ansible"), "LC_ALL": "C.UTF-8", "TMPDIR": str(tmp_path)}

    def play(*variables: str, check: bool = True) -> str:
        given = (
            f"shop_namespace={ns.name} shop_timeout=120",
            f"ansible_python_interpreter={tools / 'python'}",
            *variables,
        )
        command = (tools / "ansible-playbook", examples.folder / "ansible-k8s/deploy.yaml")
        result = examples.run(*command, *(f"--extra-vars={each}" for each in given), env=env, check=check)
        assert bool(result.returncode) != check
        return result.stdout

    as_written = play('{"shop_renderer": ["cat"], "shop_timeout": 3}', check=False)
    assert re.search(r"Deployment\W+web\W+Timed out waiting on resource", as_written)
    assert ns.names("jobs") == []
    ns.kubectl("delete", "deployment/web")

    play()
    assert examples.runs() == ["made a key of 16 bytes"]
    examples.edit("ansible-k8s/app.yaml", '"16"', '"32"')
    play()
    assert "changed=0" in play()
    assert examples.runs() == ["made a key of 16 bytes", "made a key of 32 bytes"]
    assert len(ns.names("jobs")) == 1

    examples.edit("ansible-k8s/app.yaml", '"32"', "many")
    assert "make-key failed: container" in play(check=False)
