"""The callback's entry in a wired pod, where it is mounted as `jobledger.py` beside the collection's `.plugins`.

Ansible finds it in the default path for callbacks, and needs no setting to enable it. Where that path has been
replaced, as ansible-runner does, Ansible still finds it in the default path for vars plugins, which load earlier.
"""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

from ansible.plugins.loader import callback_loader
from ansible.plugins.vars import BaseVarsPlugin

_FOLDER = os.path.dirname(__file__)
_PACKAGE = "jobledger_mounted"

# A package of its own keeps it independent of the paths for collections and for Python.
sys.modules.setdefault(_PACKAGE, ModuleType(_PACKAGE)).__path__ = [os.path.join(_FOLDER, ".plugins")]
_status = importlib.import_module(f"{_PACKAGE}.callback.status")

DOCUMENTATION = _status.DOCUMENTATION
CallbackModule = _status.CallbackModule

if ".vars." in __name__:
    callback_loader.add_directory(_FOLDER)


class VarsModule(BaseVarsPlugin):  # type: ignore[misc]
    """Being imported was all that it had to do. Nobody enables it, so it is never asked."""

    REQUIRES_ENABLED = True

    def get_vars(self, loader: Any, path: str, entities: Any) -> dict[str, Any]:
        return {}
