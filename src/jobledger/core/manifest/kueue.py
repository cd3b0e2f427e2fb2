"""Sharing a Job with Kueue, which starts it by unsuspending it, and preempts it by suspending it again."""

from jobledger.core import keys
from jobledger.core.manifest.tree import Tree, text


def is_kueues(key: str) -> bool:
    """Whether a label or annotation speaks to Kueue."""
    return f".{key.partition('/')[0]}".endswith(f".{keys.KUEUE}")


def gated(job: Tree) -> dict[str, str]:
    """The annotation that keeps Kueue from admitting a new Job. It heeds that by default from 0.19."""
    return {keys.KUEUE_GATES: ",".join(filter(None, (other_gates(job), keys.OPERATOR)))}


def other_gates(job: Tree) -> str:
    """That annotation's value without our gate."""
    gates = map(str.strip, text(job, "metadata", "annotations", keys.KUEUE_GATES).split(","))
    return ",".join(gate for gate in gates if gate not in ("", keys.OPERATOR))
