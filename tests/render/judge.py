"""Kubernetes' own reading of manifests, by way of kubectl, which needs no cluster for this."""

import json
import re
import subprocess

from tests.render.support import Object


def documents(data: bytes) -> list[bytes]:
    return re.split(rb"(?m)^(?=---\s)", data)


def as_kubernetes_reads(texts: list[bytes]) -> list[Object]:
    command = ["kubectl", "patch", "--local", "--filename=-", "--type=merge", "--patch={}", "--output=json"]
    if not texts:
        return []
    printed = subprocess.run(command, input=b"---\n".join(texts), capture_output=True, check=True).stdout
    return json.loads(b"[" + printed.replace(b"\n}\n{", b"\n},{") + b"]")
