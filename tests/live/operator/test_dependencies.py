"""`after`, `events` and `satisfiedBy`: when a run starts, if at all, and how its status says so."""

from tests.live.harness import BUSYBOX, job, wait_for
from tests.live.operator.harness import edit, managed_job, pod_spec, release, wait_for_state


def after(*references):
    return [dict(zip(("kind", "name"), each.split("/"), strict=True)) for each in references]


def database(executions):
    """A Deployment and its Service, which become ready on `release(..., "up")`."""
    labels = {"app": "database"}
    container = {
        "name": "database",
        "image": BUSYBOX,
        "command": ["sleep", "3600"],
        "readinessProbe": {"exec": {"command": ["test", "-e", "/executions/up"]}, "periodSeconds": 1},
        "volumeMounts": [executions.mount],
    }
    pod = {"terminationGracePeriodSeconds": 0, "containers": [container], "volumes": [executions.volume]}
    workload = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    service = {"selector": labels, "ports": [{"port": 5432}]}
    return (
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "database"}, "spec": workload},
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "database"}, "spec": service},
    )


def test_a_run_says_what_it_waits_for_and_is_woken_by_watch(operator, embedded, ns, executions):
    def counted(name, **spec):
        return managed_job(name, executions.command(name), executions=executions, **spec)

    def requests(verb):
        made = embedded.requests(operator.home.name, "jobledger")
        ours = [each for each in made if each.get("objectRef", {}).get("namespace") == ns.name]
        return [each for each in ours if each["verb"] == verb]

    def reads():
        return [each["requestURI"] for verb in ("get", "list") for each in requests(verb)]

    ns.apply(
        counted("migrate", after=after("Deployment/database", "Service/database", "Job/restore")),
        counted("provision", satisfiedBy="database"),
    )
    wait_for_state(ns, "migrate", "waiting", message="missing: Deployment database, Job restore, Service database")
    ns.apply(*database(executions))
    message = (
        "missing: Job restore; "
        "not ready: Deployment database (0 of 1 pods available), Service database (no ready endpoint)"
    )
    status = wait_for_state(ns, "migrate", "waiting", message=message, ready=False)
    assert [each["state"] for each in status["dependencies"]] == ["NotReady", "NotReady", "Missing"]
    wait_for_state(ns, "provision", "waiting", linkOverride="database")

    # The operator renews its Lease on a timer, which serves as the clock. A poll would leave no such gap.
    def renewals():
        made = embedded.requests(operator.home.name, "jobledger")
        return sum(each["verb"] == "update" and "/leases/" in each["requestURI"] for each in made)

    def is_quiet_for_a_while():
        before, due = reads(), renewals() + 4
        wait_for(renewals, until=lambda count: count >= due)
        return reads() == before

    wait_for(is_quiet_for_a_while, 45)
    watched = {each["objectRef"]["resource"] for each in requests("watch")}
    assert {"deployments", "services", "endpointslices"} <= watched

    release(ns, executions, "up")
    wait_for_state(ns, "migrate", "waiting", message="missing: Job restore")
    wait_for_state(ns, "provision", "skipped", reason="Satisfied", ready=True)
    assert ns.names("jobs") == []
    ns.apply(job("restore", executions.command("restore"), executions=executions))
    wait_for_state(ns, "migrate", "completed")
    assert executions.lines() == ["restore", "migrate"]


def test_a_cycle_a_missing_key_and_a_failed_dependency_are_reported(operator, ns, executions):
    schema = managed_job("schema", f"{executions.command('schema')}; exit $CODE", executions=executions)
    source = {"configMapKeyRef": {"name": "settings", "key": "code"}}
    pod_spec(schema)["containers"][0]["env"] = [{"name": "CODE", "valueFrom": source}]
    schema["spec"]["after"] = after("ManagedJob/seed")
    ns.kubectl("create", "configmap", "settings")
    ns.apply(
        schema, managed_job("seed", executions.command("seed"), executions=executions, after=after("ManagedJob/schema"))
    )
    wait_for_state(ns, "schema", "waiting", reason="DependencyCycle")
    status = wait_for_state(ns, "seed", "waiting", reason="DependencyCycle")
    assert "seed -> schema -> seed" in status["message"]

    edit(ns, "schema", after=None)
    (unresolved,) = wait_for_state(ns, "schema", "failing", reason="CreateContainerConfigError")["expressionErrors"]
    assert f"key code in ConfigMap {ns.name}/settings" in unresolved
    wait_for_state(ns, "seed", "waiting", message="not ready: ManagedJob schema (failing)")

    ns.kubectl("patch", "configmap/settings", '--patch={"data":{"code":"1"}}')
    assert "expressionErrors" not in wait_for_state(ns, "schema", "failed", errorCount=1)
    status = wait_for_state(ns, "seed", "waiting", reason="DependencyFailed")
    assert [each["type"] for each in status["conditions"] if each["status"] == "True"] == ["Stalled"]

    ns.apply(managed_job("schema", executions.command("mended"), executions=executions))
    wait_for_state(ns, "seed", "completed")
    assert executions.lines() == ["schema", "mended", "seed"]


def test_each_event_reaches_the_container_and_an_unlisted_one_satisfies_dependents(operator, ns, executions):
    def deploy(version, code=0):
        def told(name, ending="", **spec):
            script = f"echo {name} $JOBLEDGER_EVENT {version} >>/executions/log{ending}"
            return managed_job(name, script, executions=executions, **spec)

        ns.apply(
            told("init", f"; exit {code}", events=["create"]),
            told("upgrade", events=["update"], after=after("ManagedJob/init")),
            told("both", after=after("ManagedJob/init", "ManagedJob/upgrade")),
        )

    deploy(1, code=1)
    wait_for_state(ns, "init", "failed", createEventSucceeded=False)
    wait_for_state(ns, "upgrade", "skipped", reason="EventNotListed", ready=True, skipped=True)
    deploy(2)
    wait_for_state(ns, "both", "completed", createEventSucceeded=True)
    deploy(3)
    wait_for_state(ns, "both", "completed")
    wait_for_state(ns, "init", "skipped", reason="EventNotListed")
    wait_for_state(ns, "upgrade", "completed")
    # `create` lasts until the first success, for the work that lists it.
    assert executions.lines()[:4] == ["init create 1", "init create 2", "upgrade update 2", "both create 2"]
    assert executions.lines()[4:] == ["upgrade update 3", "both update 3"]
