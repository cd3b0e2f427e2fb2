"""Real ansible-playbook, outside a pod, with the callback laid out as a pod would have it."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from jobledger.core.ansible import callback
from jobledger.core.ansible.play_report import Play
from jobledger.core.ansible.plays import PlayStatus, play_status
from tests.live.harness import Object, Result

JOB = "the-job"
_SYSTEM_HOME = "/usr/share/ansible"


@dataclass(frozen=True)
class Ansible:
    version: str
    """`oldest` or `newest`."""
    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / "report.json"

    def write(self, name: str, text: str) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def mount(self) -> None:
        """Do as the kubelet would, but in ANSIBLE_HOME: the default paths name it just before the system's folder."""
        pod, sources = callback.wired({"containers": [{}]}, "source"), callback.sources()
        for mount in pod["containers"][0]["volumeMounts"]:
            for item in pod["volumes"][0]["configMap"]["items"]:
                self.write(f"home{mount['mountPath'].removeprefix(_SYSTEM_HOME)}/{item['path']}", sources[item["key"]])

    def start(self, *arguments: str | Path, **env: str) -> subprocess.Popen[str]:
        programs = Path(os.environ["JOBLEDGER_CACHE"], f"peers/ansible-{self.version}/bin")
        settings = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "ANSIBLE_HOME": str(self.folder / "home"),
            "ANSIBLE_PIPELINING": "true",
            "PYTHONWARNINGS": "ignore:DSA is deprecated",
            "JOBLEDGER_REPORT_FILE": str(self.report),
            "JOBLEDGER_JOB_UID": JOB,
        }
        return subprocess.Popen(
            [programs / "ansible-playbook", f"-eansible_python_interpreter={programs}/python", *arguments],
            cwd=self.folder,
            env={name: value for name, value in (settings | env).items() if value},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments: str | Path, **env: str) -> Result:
        """An empty variable is unset."""
        return ended(self.start(*arguments, **env))

    def playbook(self, *plays: list[Object], name: str = "site.yaml") -> list[str | Path]:
        """The arguments that run plays of these tasks on the host `one`."""
        written = [{"hosts": "all", "gather_facts": False, "tasks": tasks} for tasks in plays]
        return ["--inventory=one,", "--connection=local", self.write(name, json.dumps(written))]

    def play(self) -> Play:
        play = Play.parse(self.report.read_text(), JOB)
        assert play
        return play

    def status(self, *, is_over: bool = True) -> Object:
        return play_status(self.play(), PlayStatus(), job_uid=JOB, is_over=is_over).as_json()


def ended(process: subprocess.Popen[str]) -> Result:
    try:
        output = process.communicate(timeout=300)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, *output)
