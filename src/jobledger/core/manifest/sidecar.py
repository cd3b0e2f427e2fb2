"""The contract between the containers that run our code in a Job's pod, and whatever puts them there."""

from jobledger.core.manifest.tree import Tree

NAME = "jobledger-recorder"
GATE = "jobledger-gate"
CREDENTIALS = "/var/run/secrets/jobledger.dev"

POD_VARIABLE = "JOBLEDGER_POD"
JOB_VARIABLE = "JOBLEDGER_JOB"
"""Holds the Job as JSON, cut down to its stamp and to `JOB_FIELDS`."""
RECORD_VARIABLE = "JOBLEDGER_RECORD"
JOB_UID_VARIABLE = "JOBLEDGER_JOB_UID"

# The fields of a Job's spec that decide whether an attempt is its last.
JOB_FIELDS = ("activeDeadlineSeconds", "backoffLimit", "completions", "parallelism", "podFailurePolicy")


def confinement() -> Tree:
    """A container's security context that is fit for the restricted Pod Security level."""
    return {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def credentials_volume(name: str) -> Tree:
    """A token of its own, since many charts turn automounting off."""
    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    return {"name": name, "projected": {"sources": sources}}
