"""Kubernetes' and Helm's own reading of manifests. Neither kubectl nor Helm needs a cluster for this."""

import base64
import json
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.render.support import Object


def documents(data: bytes) -> list[bytes]:
    return re.split(rb"(?m)^(?=---\s)", data)


def as_kubernetes_reads(texts: list[bytes]) -> list[Object]:
    command = ["kubectl", "patch", "--local", "--filename=-", "--type=merge", "--patch={}", "--output=json"]
    if not texts:
        return []
    printed = subprocess.run(command, input=b"---\n".join(texts), capture_output=True, check=True).stdout
    return json.loads(b"[" + printed.replace(b"\n}\n{", b"\n},{") + b"]")


def as_helm_reads(texts: list[bytes]) -> list[Object | None]:
    """Each text is one document. None stands for one that Helm refuses."""
    template = "read:\n{{ range .Values.texts }}- x{{ b64dec . | fromYaml | toJson | b64enc }}\n{{ end }}"
    values = json.dumps({"texts": [base64.b64encode(text).decode() for text in texts]}).encode()
    with TemporaryDirectory() as chart:
        Path(chart, "Chart.yaml").write_text("{apiVersion: v2, name: judge, version: 1.0.0}")
        Path(chart, "templates").mkdir()
        Path(chart, "templates/read.yaml").write_text(template)
        command = ["helm3", "template", chart, "--values=-"]
        printed = subprocess.run(command, input=values, capture_output=True, check=True).stdout
    found = (json.loads(base64.b64decode(each) or "null") for each in re.findall(rb"(?m)^- x(.*)", printed))
    return [None if not each or "Error" in each else each for each in found]
