"""What follows a renamed Job, what only looks as if it should, and what is refused.

The Job is called `migrate`. In the tables `<job>` marks where its name must change, so each `migrate` must stay.
"""

from base64 import b64encode

import pytest

from tests.render.support import (
    HOOK,
    Object,
    container,
    cronjob,
    deployment,
    filled,
    job,
    main_of,
    merged,
    mounting,
    name_of,
    options,
    pod_of,
    refusal,
    rendered,
    resource,
    shell,
    table,
)

WAIT = "kubectl wait --for=condition=complete"
API = "https://kubernetes.default.svc/apis/batch/v1/namespaces"


def check(*others: Object, flags: tuple[str, ...] = (), subject: Object | None = None) -> None:
    result, *rest = rendered([subject or job("shop/migrate"), *filled(list(others), "migrate")], *flags)
    assert name_of(result) != "migrate"
    assert rest == filled(list(others), name_of(result))


SCRIPTS = {
    "slash": f"{WAIT} job/<job> --timeout=5m",
    "two words": f"{WAIT} job <job>",
    "several": f"{WAIT} job other <job> && {WAIT} job/other job/<job>",
    "groups": f"{WAIT} jobs.batch/<job> job.batch/<job> jobs/<job> Job/<job> jobs.v1.batch/<job>",
    "quoted": f"""{WAIT} "job/<job>" job/'<job>'; {WAIT} job "<job>" """,
    "flags first": "kubectl -n shop --request-timeout 5s get job -o json <job>",
    "continued lines": "kubectl wait \\\n  --for=condition=complete \\\n  job \\\n  <job>",
    "polling": """until kubectl get job <job> -o jsonpath='{.status.conditions[?(@.type=="Complete")].status}' \\
        | grep True
        do echo waiting for migrate; sleep 5; done""",
    "substitution": """while [ "$(kubectl get job <job> -o jsonpath='{.status.succeeded}')" != "$WANT" ]; do :; done
        exec app migrate""",
    "backquotes": "test `kubectl get job <job> -o name` = migrate",
    "variables in flags": f'{WAIT} job <job> --namespace="$NS" --timeout="$T" --token $TOKEN 2> $LOG; app migrate',
    "namespace from a file": "kubectl -n $(cat /run/namespace) get job <job>",
    "another program's -n": f"nice -n 10 {WAIT} job/<job>",
    "a comment": f"{WAIT} job <job> # then migrate",
    "a message": "echo 'Waiting for job/<job>.'",
    "a wrapper": "$KC wait --for=condition=complete job <job>; /usr/bin/oc get job <job>",
    "pod selectors": "kubectl get pods -l job-name=<job> -lbatch.kubernetes.io/job-name=<job>,app=migrate",
    "set selector": "kubectl get pods -l 'job-name in (a, <job>)' -l job-name!=<job>",
    "field selector": "kubectl get jobs --field-selector metadata.name=<job>",
    "k8s-wait-for": "wait_for.sh job-wr <job>; k8s-wait-for job <job>",
    "a function": f'wait_for_job() {{ {WAIT} "job/$1"; }}\nwait_for_job <job>',
    "a variable": f'STEP=<job>\necho "waiting for $STEP"\n{WAIT} "job/${{STEP}}"',
    "a variable's default": f'JOB="${{JOB:-<job>}}"; {WAIT} job/$JOB',
    "a loop": f"for j in other <job>; do {WAIT} job $j; done",
    "an array": 'JOBS=("other" "<job>")',
    "the API": f"curl {API}/$NS/jobs/<job>/status",
    "the API with a substitution": f"curl {API}/$(cat /run/namespace)/jobs/<job>",
    "the API in parts": f"URL={API}/shop\ncurl $URL/jobs/<job>",
    "an encoded selector": "curl $API/pods?labelSelector=job-name%3D<job>",
    "Python": 'run(["kubectl", "wait", "job", "<job>"])',
    "a waiting program": "wait-until-done --job=<job>",
    "beside namesakes": f"{WAIT} job/<job> && kubectl get cm migrate && app migrate",
}
LOOK_ALIKES = {
    "a subcommand": "rails db:migrate && app migrate && app job migrate",
    "other kinds": "kubectl get secret migrate; kubectl wait deploy/migrate; kubectl get cronjob/migrate",
    "longer names": f"{WAIT} job/migrate-db job/pre-migrate job/migrate.v2 job/migrate_x",
    "files": "python job/migrate.py; ls /opt/job/migrate jobs/migrate job/migrate/x; sh job/migrate",
    "URLs": "curl http://ci/job/migrate http://pushgateway/metrics/job/migrate http://api/v1/jobs/migrate",
    "another namespace": f"{WAIT} job/migrate -n other; curl {API}/other/jobs/migrate",
    "another namespace by variable": f"J=migrate; {WAIT} job/$J -n other",
    "inside exec": "kubectl exec web -- app get job migrate",
    "a program's own jobs": "app --job migrate",
    "after waiting for something else": "wait-for-it db:5432 -- app --job=migrate",
    "a label": f"{WAIT} job -l app=migrate",
    "found by label": f'J="$(kubectl get jobs -l app=migrate -o name)"; {WAIT} job $J',
    "an unknown Job, and a namesake": f"{WAIT} job/$1; kubectl get configmap migrate; echo migrate",
    "a pattern for other Jobs": f"{WAIT} job/${{RELEASE}}-seed",
    "a variable for something else": "JOB_NAME=migrate; kubectl get configmap $JOB_NAME",
}


@table("script", SCRIPTS | LOOK_ALIKES)
def test_scripts(script):
    check(deployment(shell(script)))


@table("script", SCRIPTS)
def test_scripts_in_configmaps(script):
    fields, pod = mounting("scripts")
    check(resource("ConfigMap", "scripts", data={"run.sh": script}), deployment(container(**fields), **pod))


@table(
    "waiter",
    {
        "kubectl's arguments": container(image="kubectl:1", args=["wait", "--for=condition=complete", "job", "<job>"]),
        "command and arguments": container(command=["kubectl", "wait"], args=["job/<job>"]),
        "k8s-wait-for": container(image="k8s-wait-for:2", args=["job", "<job>"]),
        "its mirror": container(image="mirror:2", args=["job-wr", "<job>"]),
        "a readiness check": container("web-readiness", command=["/app/ready.py"], args=["--job-name", "<job>"]),
        "its short flag": container("web-readiness", args=["-j", "<job>", "--service-name", "migrate"]),
        "a list": container(env={"DEPENDENCY_JOBS": "a,<job>,$(MORE)", "DEPENDENCY_SERVICE": "shop:migrate"}),
        "a list with namespaces": container(env={"DEPENDENCY_JOBS": "shop:<job>,other:migrate"}),
        "a list in JSON": container(
            env={
                "DEPENDENCY_JOBS_JSON": '[{"name": "<job>"}, {"namespace": "other", "name": "migrate"},'
                ' {"labels": {"name": "migrate"}}]'
            }
        ),
        "a variable's name": container(env={"MIGRATION_JOB_NAME": "<job>", "DATABASE": "migrate"}),
        "a variable's use": container(args=["wait", "job/$(STEP)"], env={"STEP": "<job>"}),
        "a probe": container(startupProbe={"exec": {"command": ["kubectl", "get", "job", "<job>"]}}),
        "not: a subcommand": container(args=["job", "migrate"]),
        "not: other systems' jobs": container(env={"PROMETHEUS_JOB": "migrate", "CRON_JOB_NAME": "migrate"}),
        "not: a task or a file": container(env={"JOB": "db:migrate", "JOBS": "/opt/migrate"}),
        "not: paths and images": container(image="job/migrate:1", volumeMounts=[{"subPath": "job/migrate"}]),
        "not: waiting for a Service": container("wait-for-db", args=["service", "migrate"]),
    },
)
def test_containers(waiter, target):
    check(deployment(container(), initContainers=[waiter]), flags=(target,))


def role(resources: list[str], *names: str, group: str = "batch") -> Object:
    rule = {"apiGroups": [group], "resources": resources, "resourceNames": list(names), "verbs": ["get"]}
    return resource("Role", "migrate", "rbac.authorization.k8s.io/v1", rules=[rule])


def custom(**spec: object) -> Object:
    return resource("Widget", "migrate", "example.com/v1", spec=spec)


@table(
    "other",
    {
        "RBAC": role(["jobs", "jobs/status"], "other", "<job>"),
        "Service": resource("Service", "migrate", spec={"selector": {"job-name": "<job>", "app": "migrate"}}),
        "matchLabels": custom(podSelector={"matchLabels": {"batch.kubernetes.io/job-name": "<job>"}}),
        "matchExpressions": custom(matchExpressions=[{"key": "job-name", "operator": "In", "values": ["<job>"]}]),
        "object reference": custom(targetRef={"apiVersion": "batch/v1", "kind": "Job", "name": "<job>"}),
        "depends-on": resource("Service", "s", annotations={"depends-on": "batch/namespaces/shop/Job/<job>"}),
        "a container outside a pod": custom(steps=[container(args=["job-wr", "<job>"])]),
        "only init containers": custom(initContainers=[{"name": "wait", "args": ["job", "<job>"]}]),
        "an alert": custom(expr='kube_job_status_failed{job_name="<job>", job="migrate"} > 0'),
        "a bare Pod that is a hook": resource(
            "Pod", "t", "v1", HOOK, spec={"containers": [shell(f"{WAIT} job/<job>")]}
        ),
        "not: ServiceAccount": resource("ServiceAccount", "migrate"),
        "not: RBAC for others": role(["configmaps"], "migrate", group=""),
        "not: RBAC for other jobs": role(["jobs"], "migrate", group="batch.volcano.sh"),
        "not: other Jobs": custom(ref={"group": "batch.volcano.sh", "kind": "Job", "name": "migrate"}),
        "not: a scrape job": resource("ConfigMap", "migrate", data={"p.yaml": "- job_name: migrate\n  job: migrate"}),
        "not: a workload's own selector": merged(
            deployment(container()),
            {"spec": {"selector": {"matchExpressions": [{"key": "job-name", "values": ["migrate"]}]}}},
        ),
        "not: another namespace": deployment(shell(f"{WAIT} job/migrate"), name="other/web"),
        "from another namespace": deployment(shell(f"{WAIT} job/<job> -n shop"), name="other/web"),
        "from there, by variables": deployment(shell(f"J=<job>; {WAIT} job/$J -n $NS"), name="other/web"),
    },
)
def test_objects(other, target):
    check(other, flags=(target,))


def test_a_rule_for_several_kinds_keeps_the_old_name_too():
    result, granted = rendered([job(), role(["jobs", "cronjobs"], "migrate")])
    assert granted["rules"][0]["resourceNames"] == ["migrate", name_of(result)]


def test_a_script_in_a_secret():
    def secret(name: str) -> Object:
        script = f"{WAIT} job/{name}"
        return resource(
            "Secret", "s", data={"a": b64encode(b"\xff\n" + script.encode()).decode()}, stringData={"b": script}
        )

    result, followed = rendered([job(), secret("migrate")])
    assert followed == secret(name_of(result))


def test_a_variable_from_a_configmap():
    waiter = shell(f"{WAIT} job/$STEP", envFrom=[{"configMapRef": {"name": "env"}}])
    check(resource("ConfigMap", "env", data={"STEP": "<job>", "DATABASE": "migrate"}), deployment(waiter))


def test_a_script_from_one_configmap_and_its_variable_from_another():
    fields, pod = mounting("scripts")
    check(
        resource("ConfigMap", "scripts", data={"run.sh": f"{WAIT} job/$STEP"}),
        resource("ConfigMap", "env", data={"STEP": "<job>"}),
        deployment(container(envFrom=[{"configMapRef": {"name": "env"}}], **fields), **pod),
    )


def test_a_jobs_own_job_name_picks_a_task():
    own = container(env={"JOB_NAME": "migrate"}, envFrom=[{"configMapRef": {"name": "env"}}])
    config = resource("ConfigMap", "env", data={"TASK_JOB": "migrate"})
    result, same = rendered([job("migrate", own), config])
    assert (main_of(result)["env"], same) == (own["env"], config)


def test_the_host_names_of_an_indexed_job():
    indexed = job(spec={"completionMode": "Indexed", "completions": 2}, pod={"subdomain": "peers"})
    hosts = "<job>-0.peers <job>-${i}.peers.shop.svc <job>-{rank}.peers migrate-0.other"
    check(deployment(shell(f"ping {hosts}")), resource("ConfigMap", "c", data={"hosts": hosts}), subject=indexed)


def test_a_job_that_names_itself(target):
    labels = {"labels": {"job-name": "<job>"}}
    given = merged(job("migrate", shell("kubectl annotate job/<job> a=b"), pod_metadata=labels), {"metadata": labels})
    (result,) = rendered([filled(given, "migrate")], target)
    assert main_of(result)["command"] == filled(main_of(given)["command"], name_of(result))
    assert result["metadata"]["labels"]["job-name"] == name_of(result)
    assert result["spec"]["template"]["metadata"] == filled(labels, name_of(result))


def waiting(name: str, on: str, image: str = "app:1", **fields: Object) -> Object:
    return job(name, container(image=image, args=["wait", f"job/{on}"]), **fields)


def test_a_change_runs_down_a_chain_and_not_up_it(target):
    def names(image: str) -> list[str]:
        c, b, a = rendered([waiting("c", "b"), waiting("b", "a", image), job("a")], target)
        assert [main_of(c)["args"][1], main_of(b)["args"][1]] == [f"job/{name_of(b)}", f"job/{name_of(a)}"]
        return [name_of(a), name_of(b), name_of(c)]

    assert [one == other for one, other in zip(names("app:1"), names("app:2"), strict=True)] == [True, False, False]


def test_a_change_runs_through_a_mounted_script():
    def name(image: str) -> str:
        fields, pod = mounting("scripts")
        script = resource("ConfigMap", "scripts", data={"run.sh": f"{WAIT} job/a"})
        return name_of(rendered([job("b", container(**fields), pod=pod), script, job("a", container(image=image))])[0])

    assert name("app:1") != name("app:2")


def test_jobs_in_a_cycle_change_together_in_any_order():
    a, b = rendered([waiting("a", "b"), waiting("b", "a")])
    assert [main_of(a)["args"][1], main_of(b)["args"][1]] == [f"job/{name_of(b)}", f"job/{name_of(a)}"]
    assert rendered([waiting("b", "a"), waiting("a", "b")]) == [b, a]
    assert name_of(rendered([waiting("a", "b"), waiting("b", "a", "app:2")])[0]) != name_of(a)


def test_hooks_and_cronjobs_follow_but_are_not_followed():
    result, hook, cron, waiter = rendered(
        [
            job(),
            waiting("hook", "migrate", annotations=HOOK),
            cronjob(waiting("cron", "migrate")),
            deployment(shell(f"{WAIT} job/hook job/cron")),
        ]
    )
    assert main_of(hook)["args"][1] == main_of(cron)["args"][1] == f"job/{name_of(result)}"
    assert waiter == deployment(shell(f"{WAIT} job/hook job/cron"))


def test_a_random_name_is_followed():
    check(deployment(shell(f"{WAIT} job/<job>")), flags=("--naming=generate",))


def test_each_namespace_follows_its_own_job():
    waiters = [deployment(container(args=["job/migrate"]), name=f"{ns}/web") for ns in "ab"]
    a, b, *results = rendered([job("a/migrate"), job("b/migrate", container(image="app:2")), *waiters])
    assert [main_of(result)["args"] for result in results] == [[f"job/{name_of(a)}"], [f"job/{name_of(b)}"]]
    assert "several Jobs have that name" in refusal([job("a/migrate"), job("b/migrate"), role(["jobs"], "migrate")])


def test_waiters_follow_a_job_that_opts_in():
    check(deployment(shell(f"{WAIT} job/<job>")), flags=("--skip",), subject=job(annotations=options(skip="false")))


UNSAFE = {
    "put together": shell(f"{WAIT} job/${{PREFIX}}grate"),
    "put together in a variable": shell(f'J="mi$REST"; {WAIT} job/$J'),
    "put together in the environment": container(env={"DEPENDENCY_JOBS": "a,$(PREFIX)grate"}),
    "a default": shell(f"{WAIT} job/${{1:-migrate}}"),
    "a listing": shell("kubectl get jobs | grep -w migrate"),
    "an argument": container(command=["sh", "-c", f"{WAIT} job/$1", "sh", "migrate"]),
    "a shared variable": shell(f"{WAIT} job/$APP; psql -d $APP", env={"APP": "migrate"}),
    "a shared JOB_NAME": shell(f"{WAIT} job/$JOB_NAME; kubectl get secret $JOB_NAME", env={"JOB_NAME": "migrate"}),
    "a client library": shell("python -c 'api.read_namespaced_job(name=\"migrate\")'"),
    "an unknown program": container("wait-for-job", args=["--name", "migrate"]),
    "a lone argument": container("wait", args=["migrate"]),
    "WAIT_FOR": container(env={"WAIT_FOR": "migrate"}),
}


@table("waiter", UNSAFE)
def test_a_wait_that_cannot_be_rewritten_is_refused_with_three_ways_out(waiter, rules):
    given = [job(), deployment(waiter)]
    message = refusal(given)
    assert message.startswith("Deployment web in document 2: spec.template.spec.containers[0].")
    assert all(way in message for way in ("naming: keep", "patch this place", "ignore-references: migrate"))

    assert rendered(given, rules({"name": "migrate", "naming": "keep"}))[1] == given[1]
    assert rendered(given, rules({"kind": "Deployment", "ignore-references": "migrate"}))[1] == given[1]
    plainly = {"op": "replace", "path": "/spec/template/spec/containers/0", "value": container(args=["job/migrate"])}
    result, patched = rendered(given, rules({"kind": "Deployment", "patch": [plainly]}))
    assert main_of(patched)["args"] == [f"job/{name_of(result)}"]


def test_a_name_put_together_from_variables_alone_is_refused():
    waiter = deployment(shell(f"for step in migrate seed; do {WAIT} job/$RELEASE-$step; done"))
    assert "Job shop-migrate, in a form that cannot be rewritten" in refusal([job("shop-migrate"), waiter])
    assert rendered([job("shop-backup"), waiter])[1] == waiter


@table(
    "other, flag, why",
    {
        "a frozen Job": (waiting("b", "migrate", annotations=options(naming="keep")), "--target=helm", "freezes"),
        "a skipped Job": (waiting("b", "migrate", annotations=options(skip="true")), "--target=helm", "is skipped"),
        "an immutable ConfigMap": (
            resource("ConfigMap", "c", immutable=True, data={"a": "job/migrate"}),
            "--target=helm",
            "is immutable",
        ),
        "a bare Pod": (resource("Pod", "p", spec=pod_of(waiting("b", "migrate"))), "--target=helm", "is immutable"),
        "a real generateName": (role(["jobs"], "migrate"), "--target=create", "only the deployer will know"),
    },
)
def test_a_plain_reference_that_cannot_follow_is_refused(other, flag, why):
    assert why in refusal([job(annotations=options(naming="generate")), other], flag)


@pytest.mark.parametrize(
    "chosen", [options(ignore_references="a, migrate"), options(ignore_references="*"), options(skip="true")]
)
def test_an_object_can_declare_that_it_names_no_job(chosen):
    check(deployment(shell(f"{WAIT} job/migrate"), annotations=chosen))
