"""AnsibleJobs as a user writes and reads them, and test servers on the node for their runners to reach."""

import base64
import gzip
import json
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from tests.awx.api import TOKEN
from tests.awx.rig import VALUE
from tests.awx.server import Server, serving
from tests.live.harness import Namespace, Object, wait_for
from tests.live.operator.harness import Operator

NODE = "10.244.0.1"


def ansible_job(name: str, **spec: Any) -> Object:
    """It launches the template of its own name, with the planted value. None leaves a field out."""
    spec = {"connection_secret": "awx", "job_template_name": name, "extra_vars": {"pin": VALUE}} | spec
    return {
        "apiVersion": "jobledger.dev/v1alpha1",
        "kind": "AnsibleJob",
        "metadata": {"name": name},
        "spec": {field: value for field, value in spec.items() if value is not None},
    }


@dataclass(frozen=True)
class Site:
    ns: Namespace
    operator: Operator
    stack: ExitStack

    def serve(self, secret: str = "awx", **options: Any) -> Server:
        server = self.stack.enter_context(serving(Server(NODE, **options)))
        self.secret(secret, server.url)
        return server

    def secret(self, name: str, host: str, token: str = TOKEN, **more: str) -> None:
        data = {"host": host, "token": token, **more}
        self.ns.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})

    def patch(self, name: str, **spec: Any) -> None:
        self.ns.kubectl("patch", "ansiblejob", name, "--type=merge", f"--patch={json.dumps({'spec': spec})}")

    def wait(self, wanted: dict[str, str]) -> dict[str, Object]:
        """The statuses, once each describes its current spec and has the `state/ansibleJobResult.status` given."""
        __tracebackhide__ = True

        def statuses() -> dict[str, Object]:
            found = {
                each["metadata"]["name"]: each["status"]
                for each in self.ns.items("ansiblejobs")
                if each["status"]["observedGeneration"] == each["metadata"]["generation"]
            }
            behind = {name: found.get(name) for name in wanted if _summary(found.get(name, {})) != wanted[name]}
            assert not behind, {
                name: status and (_summary(status), status["message"]) for name, status in behind.items()
            }
            return found

        return wait_for(statuses, 300)

    def assert_nothing_leaked(self, *outputs: str) -> None:
        """The token is nowhere but in its Secret. A variable's value is also in the specs that carry it to AWX."""
        ns = self.ns
        objects = ns.items("ansiblejobs,jobs,cronjobs,pods,configmaps,events,serviceaccounts,roles,rolebindings")
        logs = ns.kubectl("logs", "--selector=jobledger.dev/stem", "--tail=-1", "--ignore-errors").stdout
        carriers = ("AnsibleJob", "Job", "CronJob", "Pod")
        told = [each["status"] if each["kind"] in carriers else each for each in objects]
        packed = (data for each in objects for data in each.get("binaryData", {}).values())
        stored = [gzip.decompress(base64.b64decode(data)).decode() for data in packed]
        said = json.dumps([told, logs, stored, self.operator.logs(), outputs])
        written = json.dumps(objects)

        assert "launching job template" in logs
        assert all(word in said for word in ("awx.json", "runs.json", "ansibleJobResult", '"Event"', "run is pending"))
        assert VALUE in written
        assert "planted" not in said
        assert "planted-token" not in written
        assert base64.b64encode(TOKEN.encode()).decode() not in said + written


def _summary(status: Object) -> str:
    return f"{status.get('state')}/{status.get('ansibleJobResult', {}).get('status', '')}"
