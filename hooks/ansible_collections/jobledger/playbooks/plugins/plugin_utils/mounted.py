"""The callback's entry in a wired pod, where it is mounted as `jobledger.py` beside the collection's `.plugins`.

Ansible finds it in the default path for callbacks, and needs no setting to enable it. Where that path has been
replaced, as ansible-runner does, it is still found in the default path for become plugins: ansible-playbook imports
all of those before it looks for callbacks.
"""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.become import BecomeBase
from ansible.plugins.loader import callback_loader

_FOLDER = os.path.dirname(__file__)
_PACKAGE = "jobledger_mounted"

# A package of its own keeps it independent of the paths for collections and for Python.
sys.modules.setdefault(_PACKAGE, ModuleType(_PACKAGE)).__path__ = [os.path.join(_FOLDER, ".plugins")]
_status = importlib.import_module(f"{_PACKAGE}.callback.status")

DOCUMENTATION = _status.DOCUMENTATION
CallbackModule = _status.CallbackModule

if ".become." in __name__:
    callback_loader.add_directory(_FOLDER)


class BecomeModule(BecomeBase):  # type: ignore[misc]
    """Only here so that Ansible takes the file for a plugin of that kind, and does not warn."""

    name = "jobledger"

    def build_become_command(self, cmd: str, shell: Any) -> str:
        raise AnsibleError("jobledger is not a become method")
