"""A Job's immutable fields as the API server would store them.

Two specs get one canonical form only if Kubernetes would accept either as an update of the other. Where that
is in doubt they stay apart, for the opposite mistake fails an upgrade. Job names are made from this form:
**the tables below are frozen**, and an addition would rerun users' Jobs.
"""

import re
from typing import Any

from jobledger.core.manifest.tree import Tree

# Every other field counts, including any that Kubernetes adds.
_MUTABLE = frozenset(
    {
        "activeDeadlineSeconds",
        "backoffLimit",
        "manualSelector",
        "maxFailedIndexes",
        "parallelism",
        "podReplacementPolicy",
        "suspend",
        "ttlSecondsAfterFinished",
    }
)

# Their keys are users' words, not fields. A null in one stays apart from both "" and nothing, since creating
# an object reads it as the first and patching one as the second.
_STRING_MAPS = frozenset({"annotations", "labels", "matchLabels", "nodeSelector", "volumeAttributes"})
_QUANTITIES = frozenset({("emptyDir", "sizeLimit"), ("resourceFieldRef", "divisor")})

_CONTAINER: Tree = {
    "resources": {},
    "stdin": False,
    "stdinOnce": False,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "tty": False,
    "workingDir": "",
}
_PROBE: Tree = {
    "failureThreshold": 3,
    "initialDelaySeconds": 0,
    "periodSeconds": 10,
    "successThreshold": 1,
    "timeoutSeconds": 1,
}
_FILE_MODE: Tree = {"defaultMode": 0o644}
_HANDLERS = ("livenessProbe", "postStart", "preStop", "readinessProbe", "startupProbe")

# Fields with a default that also stands in for "" or 0. Others, like `defaultMode`, take a zero at its word.
_ZERO_IS_UNSET = frozenset(
    {
        *_PROBE,
        "apiVersion",
        "dnsPolicy",
        "imagePullPolicy",
        "path",
        "protocol",
        "schedulerName",
        "scheme",
        "terminationMessagePath",
        "terminationMessagePolicy",
    }
)

# The value that each field has when left out, by the last two keys on the way to its parent.
_DEFAULTS: dict[tuple[str, str], Tree] = {
    ("", ""): {"completionMode": "NonIndexed"},
    ("", "template"): {"metadata": {}},
    ("rules", "onPodConditions"): {"status": "True"},
    ("template", "metadata"): {"name": "", "namespace": ""},
    ("template", "spec"): {
        "dnsPolicy": "ClusterFirst",
        "hostIPC": False,
        "hostNetwork": False,
        "hostPID": False,
        "hostname": "",
        "nodeName": "",
        "priorityClassName": "",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "serviceAccountName": "",
        "subdomain": "",
        "terminationGracePeriodSeconds": 30,
    },
    ("spec", "containers"): _CONTAINER,
    ("spec", "initContainers"): _CONTAINER,
    ("spec", "tolerations"): {"effect": "", "key": "", "operator": "", "value": ""},
    # A volume with no source is an `emptyDir`.
    ("spec", "volumes"): {"emptyDir": {}},
    ("valueFrom", "fieldRef"): {"apiVersion": "v1"},
    ("items", "fieldRef"): {"apiVersion": "v1"},
    ("volumes", "configMap"): _FILE_MODE,
    ("volumes", "downwardAPI"): _FILE_MODE,
    ("volumes", "emptyDir"): {"medium": ""},
    ("volumes", "hostPath"): {"type": ""},
    ("volumes", "nfs"): {"readOnly": False},
    ("volumes", "persistentVolumeClaim"): {"readOnly": False},
    ("volumes", "projected"): _FILE_MODE,
    ("volumes", "secret"): _FILE_MODE,
    ("sources", "serviceAccountToken"): {"audience": "", "expirationSeconds": 3600},
    ("volumeClaimTemplate", "spec"): {"volumeMode": "Filesystem"},
    **{(handler, "httpGet"): {"host": "", "path": "/", "scheme": "HTTP"} for handler in _HANDLERS},
    **{
        (containers, field): defaults
        for containers in ("containers", "initContainers")
        for field, defaults in {
            "env": {"value": ""},
            "envFrom": {"prefix": ""},
            "livenessProbe": _PROBE,
            "ports": {"hostIP": "", "hostPort": 0, "name": "", "protocol": "TCP"},
            "readinessProbe": _PROBE,
            "startupProbe": _PROBE,
            "volumeMounts": {"readOnly": False, "subPath": "", "subPathExpr": ""},
        }.items()
    },
}

_IMAGE = r"(?:[a-z0-9.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::(\w[\w.-]*))?(@sha256:[0-9a-f]{64})?"
_QUANTITY = r"\+?(\d{0,20})(?:\.(\d{0,20}))?(?:[eE]([-+]?\d{1,2})|([KMGTPE]i)|([numkMGTPE]?))"
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


def immutable_fields(spec: Tree) -> Tree:
    fields = {key: value for key, value in spec.items() if key not in _MUTABLE}
    # `completions` defaults to 1 only while `parallelism` is unset too.
    if spec.get("completions") is None and spec.get("parallelism") is None:
        fields["completions"] = 1
    result: Tree = _canonical(fields, "", "")
    return result


def _canonical(value: Any, parent: str, key: str) -> Any:
    if isinstance(value, list):
        return [_canonical(item, parent, key) for item in value]
    if not isinstance(value, dict):
        return _nanos(value) if (parent, key) in _QUANTITIES else value
    if key in _STRING_MAPS or (parent, key) == ("flexVolume", "options"):
        return value or None
    if parent == "resources" and key in ("limits", "requests"):
        return {name: _nanos(amount) for name, amount in value.items()} or None
    return _without_defaults(value, parent, key)


def _without_defaults(value: Tree, parent: str, key: str) -> Tree:
    if (parent, key) == ("template", "spec"):
        account = value.get("serviceAccountName") or value.get("serviceAccount")
        value = value | {"serviceAccountName": account, "serviceAccount": None}
    defaults = _DEFAULTS.get((parent, key), {})
    if defaults is _CONTAINER:
        defaults = defaults | {"imagePullPolicy": _pull_policy(str(value.get("image")))}
    fields = {name: _canonical(entry, key, name) for name, entry in value.items()}
    return {name: entry for name, entry in fields.items() if not _is_default(name, entry, defaults)}


def _is_default(name: str, value: Any, defaults: Tree) -> bool:
    if value in (None, [], defaults.get(name)):
        return True
    return value in ("", 0) and name in defaults and name in _ZERO_IS_UNSET


def _pull_policy(image: str) -> str | None:
    """None for what may be no image reference, such as a placeholder that a webhook fills in."""
    if not (match := re.fullmatch(_IMAGE, image, re.ASCII)):
        return None
    tag, digest = match.groups()
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _nanos(quantity: Any) -> Any:
    """A quantity in billionths, so that `0.5`, `"0.5"` and `500m` agree. Anything else is left as it is."""
    match = re.fullmatch(_QUANTITY, str(quantity), re.ASCII)
    if not match or not (match[1] or match[2]):
        return quantity
    whole, fraction, exponent, binary, decimal = (part or "" for part in match.groups())
    digits = int(whole + fraction) * 1024 ** ("KMGTPE".index(binary[0]) + 1 if binary else 0)
    power = 9 - len(fraction) + (int(exponent) if exponent else _POWERS_OF_TEN[decimal])
    return {"nanos": digits * 10**power if power >= 0 else -(-digits // 10**-power)}
