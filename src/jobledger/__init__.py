"""Kubernetes Jobs that run once per change, never break an upgrade, and tell you what happened."""

from jobledger.core.version import __version__

__all__ = ["__version__"]
