"""ManagedJob and AnsibleJob: what they ask for, and the status that they get."""

from jobledger.core.resources.resource import Resource, by_claim
from jobledger.core.resources.spec import Spec
from jobledger.core.resources.status import Status

__all__ = ["Resource", "Spec", "Status", "by_claim"]
