"""`status`, `wait`, `history` and `logs` on what the operator runs."""

from tests.live.harness import Namespace, run
from tests.live.operator.harness import Operator, managed_job, wait_for_state


def test_a_managed_job_that_fails_and_is_mended(operator: Operator, ns: Namespace) -> None:
    def cli(*arguments: str) -> tuple[int, list[str]]:
        result = run("jobledger", *arguments, "-n", ns.name, check=False)
        return result.returncode, (result.stdout + result.stderr).splitlines()

    ns.apply(managed_job("migrate", "echo no such table; exit 3"))
    code, said = cli("wait", "migrate")
    assert (code, said[:2]) == (3, ["Last log lines:", "  no such table"])
    wait_for_state(ns, "migrate", "failed")
    _, (_, row, *rest) = cli("status")
    assert row.split()[:5] == ["migrate", "ManagedJob", "failed", "yes", "1"]
    assert rest[-1] == f"  jobledger rerun migrate -n {ns.name}"

    ns.apply(managed_job("migrate", "echo mended"))
    assert cli("wait", "migrate") == (0, ["migrate completed"])
    assert cli("logs", "migrate") == (0, ["mended"])
    _, (_, first, second) = cli("history", "migrate")
    assert (first.split()[2], second.split()[2]) == ("failed", "completed")
    assert "command" in second
