"""The hook Jobs of real charts, delegated. A quota keeps their pods from being made."""

import json
import re

from tests.live.faults.api import Api
from tests.live.harness import Object, wait_for
from tests.render.judge import as_kubernetes_reads, documents


def test_every_hook_is_admitted_and_its_copy_accepted(embedded, corpus, delegated):
    texts = [each for file in sorted(corpus.rglob("*.yaml")) for each in documents(file.read_bytes())]
    jobs = as_kubernetes_reads([each for each in texts if re.search(rb"(?m)^kind: \"?Job\b", each)])
    hooks = {json.dumps(each["spec"]): each for each in jobs if "helm.sh/hook" in _annotations(each)}
    assert len(hooks) > 20
    delegated.kubectl("create", "quota", "no-pods", "--hard=pods=0")
    api = Api(delegated)
    for number, hook in enumerate(hooks.values()):
        metadata = hook["metadata"]
        metadata |= {"name": f"n{number}-{metadata['name']}"[:63].rstrip("-"), "namespace": delegated.name}
        assert api.create("jobs", hook)["spec"].get("managedBy") == "jobledger.dev/operator", metadata["name"]

    def without_a_copy() -> dict[str, Object]:
        found = api.get("jobs")["items"]
        started = [each for each in found if not each["spec"]["suspend"]]
        copied = {_annotations(each).get("jobledger.dev/copy-of", "").partition("/")[2] for each in started}
        requests = (each for each in found if "managedBy" in each["spec"] and each["metadata"]["uid"] not in copied)
        return {each["metadata"]["name"]: each["status"] for each in requests}

    wait_for(without_a_copy, until=lambda left: not left)
    api.delete("jobs")
    api.close()


def _annotations(manifest: Object) -> Object:
    return manifest["metadata"].get("annotations") or {}
