"""The hash that identifies one version of a Job. **Frozen**: a different answer would rerun users' Jobs."""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from jobledger.core.identity.canonical import immutable_fields
from jobledger.core.manifest.tree import Tree

# Stands for the Job's name, which cannot be known before its hash. No valid name holds a NUL.
OWN_NAME = "\0"


def job_hash(spec: Tree, *, inputs: Iterable[str] = (), rerun: str = "") -> str:
    """Hash a Job's `spec`, the fingerprints of the objects it reads (in any order), and its rerun token."""
    return digest({"spec": immutable_fields(spec), "inputs": sorted(set(inputs)), "rerun": rerun})


def digest(value: Any) -> str:
    """`h` and ten hex digits. The letter keeps YAML from reading a number."""
    return "h" + fingerprint(value)[:10]


def fingerprint(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
