"""The Ansible callback over 1,000 hosts: the time that it adds to a play, and the size of its report.

Two runs of a play differ by more than the callback costs. So there is one run, in which another callback clocks the
processor time of ours and of its writer.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.jobledger.playbooks.plugins.plugin_utils.channel import Channel
from benchmarks.measure import Row
from jobledger.core.ansible import callback
from jobledger.core.ansible.play_report import Play
from jobledger.core.ansible.plays import PlayStatus, play_status

HOSTS = [f"node-{n}.example.com" for n in range(1000)]
SICK = HOSTS[-100:]
TASKS = 50
MESSAGE = "The service is enabled, running and answers on its port"
MOST_ADDED = 0.05
MOST_KIB = 400


def run(folder: Path, _rounds: int) -> Iterator[Row]:
    yield _size(folder / "whole.json")
    # Ansible forks for each result, so all fifty tasks take a quarter of an hour for each version.
    tasks = int(os.environ.get("JOBLEDGER_BENCH_TASKS", "4"))
    _lay_out(folder, tasks)
    for version in ("oldest", "newest"):
        yield _time(folder, version, tasks)


def _size(report: Path) -> Row:
    """The real writer, sent what the callback would send."""
    channel = Channel({"file": str(report), "record": "", "credentials": "", "job": "bench", "pod": "", "started": 0})
    for number in range(1, TASKS + 1):
        for host in HOSTS:
            status = "Failed" if number == TASKS and host in SICK else "Successful"
            task = {"name": f"Check service {number}", "status": status, "msg": MESSAGE}
            channel.send({"host": host, "shown_as": host, "status": status, "is_changed": False, "task": task})
    if problem := channel.close():
        sys.exit(f"bench: {problem}")
    status = play_status(Play.parse(report.read_text(), "bench"), PlayStatus(), job_uid="bench", is_over=True).as_json()
    kib = len(json.dumps(status, separators=(",", ":"))) / 1024
    results = [each["status"] for tasks in status["hostConfigStatus"].values() for each in tasks.values()]
    failures, omitted = results.count("Failed"), status["ansibleReport"]["omittedTasks"]
    figures = (
        f"record {report.stat().st_size / 1024:.0f} KiB, status {kib:.0f} KiB; "
        f"{len(results)} results with {failures} of {len(SICK)} failures, {omitted} stated as omitted"
    )
    met = kib < MOST_KIB and failures == len(SICK) and len(results) + omitted == len(HOSTS) * TASKS
    return Row(f"report of {len(HOSTS)} x {TASKS}", figures, f"under {MOST_KIB} KiB, every failure", met)


def _lay_out(folder: Path, count: int) -> None:
    """`assert` runs on the controller, so the callback's share is larger than with tasks that reach a host."""
    check = {"that": "true", "quiet": True, "success_msg": MESSAGE}
    tasks = [{"name": f"Check service {number}", "assert": check} for number in range(1, count)]
    tasks.append({"name": "Check health", "assert": check | {"that": "'sick' not in group_names"}})
    sources = callback.sources()
    items = callback.wired({"containers": [{}]}, "source")["volumes"][0]["configMap"]["items"]
    files = {f"callback_plugins/{item['path']}": sources[item["key"]] for item in items} | {
        "callback_plugins/stopwatch.py": Path(__file__).with_name("callback_stopwatch.py").read_text(),
        "inventory": "\n".join([*HOSTS, "[sick]", *SICK]),
        "site.yaml": json.dumps([{"hosts": "all", "connection": "local", "gather_facts": False, "tasks": tasks}]),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _time(folder: Path, version: str, tasks: int) -> Row:
    program = Path(os.environ["JOBLEDGER_CACHE"], f"peers/ansible-{version}/bin/ansible-playbook")
    report = folder / f"{version}.json"
    env = {"HOME": str(folder), "LANG": "C.UTF-8", "JOBLEDGER_REPORT_FILE": str(report), "JOBLEDGER_JOB_UID": "bench"}
    command = [program, "--inventory=inventory", "site.yaml"]
    began, spent = time.perf_counter(), _children()
    result = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    seconds, cpu_seconds = time.perf_counter() - began, _children() - spent
    play = Play.parse(report.read_text(), "bench") if report.exists() else None
    if not play or (play.totals["ok"], play.totals["failures"]) != (len(HOSTS) * tasks - len(SICK), len(SICK)):
        sys.exit(f"bench: the play was not reported; it exited {result.returncode}\n{result.stderr[-2000:]}")

    clocked = json.loads((folder / "stopwatch.json").read_text())
    inline, writer, controller = clocked["callback"], clocked["writer"], clocked["controller"]
    ours = inline + writer
    # Load flatters only the first. The second is what a busy machine would see, and the third one with cores to spare.
    shares = ours / (seconds - ours), ours / (cpu_seconds - ours), inline / (controller - inline)
    figures = (
        f"play {seconds:.0f} s ({cpu_seconds:.0f} CPU, {controller:.0f} in the controller); "
        f"callback {inline:.1f} s CPU, writer {writer:.1f}; "
        "adds {:.1%} to its time, {:.1%} to its CPU, {:.1%} to the controller's".format(*shares)
    )
    return Row(
        f"{len(HOSTS)} x {tasks}, {version} Ansible", figures, f"under {MOST_ADDED:.0%}", max(shares) < MOST_ADDED
    )


def _children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
