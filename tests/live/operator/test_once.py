"""Done stays done."""

from tests.live.operator.harness import managed_job, wait_for_state


def test_a_restart_runs_nothing(ns, operator, executions):
    ns.apply(managed_job("migrate", executions.command(), executions=executions))
    done = wait_for_state(ns, "migrate", "completed")
    operator.restart()
    operator.catch_up(ns)
    assert ns.get("managedjob", "migrate")["status"] == done
    assert executions.count() == 1
