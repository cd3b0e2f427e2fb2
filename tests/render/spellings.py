"""Pairs of ways to write a Job. The hash is tested against them offline, and they against a real API server."""

from tests.render.support import Object, container, job


def _spec(**fields: object) -> Object:
    return job(spec=fields)


def _pod(**fields: object) -> Object:
    return job(pod=fields)


def _main(**fields: object) -> Object:
    return job("migrate", container(**fields))


def _init(**fields: object) -> Object:
    return _pod(initContainers=[container("first", **fields)])


def _sidecar(**fields: object) -> Object:
    return _init(restartPolicy="Always", **fields)


def _volume(**source: object) -> Object:
    return _pod(volumes=[{"name": "v", **source}])


def _mount(**fields: object) -> Object:
    mounts = [{"name": "v", "mountPath": "/v", **fields}]
    return job("migrate", container(volumeMounts=mounts), pod={"volumes": [{"name": "v", "emptyDir": {}}]})


def _from(**source: object) -> Object:
    return _main(env=[{"name": "A", "valueFrom": source}])


def _limit(**limits: object) -> Object:
    return _main(resources={"limits": limits})


def _probes(**fields: object) -> Object:
    probe = {"httpGet": {"port": 80}} | fields
    return _sidecar(livenessProbe=probe, readinessProbe=probe, startupProbe=probe)


def _hooks(**fields: object) -> Object:
    handler = {"httpGet": {"port": 80, **fields}}
    return _main(lifecycle={"postStart": handler, "preStop": handler})


def _on_condition(**fields: object) -> Object:
    rule = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", **fields}]}
    return _spec(podFailurePolicy={"rules": [rule]})


def _claim(**fields: object) -> Object:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}} | fields
    return _volume(ephemeral={"volumeClaimTemplate": {"spec": spec}})


def _downward(**fields: object) -> Object:
    return {"items": [{"path": "p", "fieldRef": {"fieldPath": "metadata.name", **fields}}]}


def _dns(**fields: object) -> Object:
    return _pod(dnsConfig={"options": [{"name": "rotate", **fields}]})


_DIGEST = "@sha256:" + "a" * 64
_TIMING = {"failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1}
_HTTP = {"host": "", "path": "/", "scheme": "HTTP"}
_INDEXED = {"completionMode": "Indexed", "completions": 2, "backoffLimitPerIndex": 1}

EQUAL = {
    "backoffLimit": (job(), _spec(backoffLimit=1)),
    "activeDeadlineSeconds": (job(), _spec(activeDeadlineSeconds=600)),
    "ttlSecondsAfterFinished": (job(), _spec(ttlSecondsAfterFinished=600)),
    "podReplacementPolicy": (job(), _spec(podReplacementPolicy="Failed")),
    "manualSelector": (job(), _spec(manualSelector=False)),
    "suspend": (job(), _spec(suspend=True)),
    "maxFailedIndexes": (_spec(**_INDEXED), _spec(**_INDEXED, maxFailedIndexes=1)),
    "parallelism": (_spec(completions=4, parallelism=2), _spec(completions=4)),
    "parallelism of a queue": (_spec(parallelism=2), _spec(parallelism=3)),
    "one completion": (job(), _spec(completions=1)),
    "null completions": (job(), _spec(completions=None)),
    "one completion in parallel": (job(), _spec(completions=1, parallelism=2)),
    "completionMode": (job(), _spec(completionMode="NonIndexed")),
    "pod condition status": (_on_condition(), _on_condition(status="True")),
    "empty metadata": (job(), job(pod_metadata={"labels": {}, "annotations": {}, "name": "", "namespace": ""})),
    "only a chart label": (job(), job(pod_metadata={"labels": {"chart": "a"}})),
    "null labels": (
        job(pod_metadata={"annotations": {"a": "b"}}),
        job(pod_metadata={"annotations": {"a": "b"}, "labels": None}),
    ),
    "null selector": (job(), _spec(selector=None)),
    "null metadata": (job(), job(pod_metadata={"annotations": None, "creationTimestamp": None})),
    "pod defaults": (
        job(),
        _pod(
            dnsPolicy="ClusterFirst",
            schedulerName="default-scheduler",
            securityContext={},
            terminationGracePeriodSeconds=30,
        ),
    ),
    "pod falses": (job(), _pod(hostIPC=False, hostNetwork=False, hostPID=False)),
    "pod blanks": (job(), _pod(hostname="", nodeName="", priorityClassName="", serviceAccountName="", subdomain="")),
    "blank pod defaults": (job(), _pod(dnsPolicy="", schedulerName="")),
    "empty collections": (job(), _pod(volumes=[], tolerations=[], nodeSelector={}, imagePullSecrets=None)),
    "old serviceAccount": (_pod(serviceAccountName="a"), _pod(serviceAccount="a")),
    "both accounts": (_pod(serviceAccountName="a"), _pod(serviceAccountName="a", serviceAccount="b")),
    "toleration": (
        _pod(tolerations=[{"operator": "Exists"}, {"key": "k"}]),
        _pod(tolerations=[{"operator": "Exists", "key": "", "value": "", "effect": ""}, {"key": "k", "operator": ""}]),
    ),
    "null DNS option": (_dns(), _dns(value=None)),
    "container defaults": (_init(), _init(terminationMessagePath="/dev/termination-log", resources={"limits": {}})),
    "container blanks": (_main(), _main(stdin=False, stdinOnce=False, tty=False, workingDir="", env=None, args=[])),
    "blank container defaults": (
        _init(),
        _init(imagePullPolicy="", terminationMessagePath="", terminationMessagePolicy=""),
    ),
    "message policy": (_init(), _init(terminationMessagePolicy="File")),
    "pull a tag": (_main(), _main(imagePullPolicy="IfNotPresent")),
    "pull latest": (_main(image="app:latest"), _main(image="app:latest", imagePullPolicy="Always")),
    "pull no tag": (_main(image="localhost:5000/a"), _main(image="localhost:5000/a", imagePullPolicy="Always")),
    "pull a digest": (_main(image="a" + _DIGEST), _main(image="a" + _DIGEST, imagePullPolicy="IfNotPresent")),
    "pull pinned latest": (
        _main(image="a:latest" + _DIGEST),
        _main(image="a:latest" + _DIGEST, imagePullPolicy="Always"),
    ),
    "blank variable": (_main(env=[{"name": "A"}]), _main(env={"A": ""})),
    "blank prefix": (
        _main(envFrom=[{"secretRef": {"name": "s"}}]),
        _main(envFrom=[{"secretRef": {"name": "s"}, "prefix": ""}]),
    ),
    "fieldRef version": (
        _from(fieldRef={"fieldPath": "metadata.name"}),
        _from(fieldRef={"fieldPath": "metadata.name", "apiVersion": "v1"}),
    ),
    "divisor": (
        _from(resourceFieldRef={"resource": "limits.cpu", "divisor": 1}),
        _from(resourceFieldRef={"resource": "limits.cpu", "divisor": "1"}),
    ),
    "port": (
        _main(ports=[{"containerPort": 80}]),
        _main(ports=[{"containerPort": 80, "protocol": "TCP", "hostPort": 0, "hostIP": "", "name": ""}]),
    ),
    "probes": (_probes(), _probes(**_TIMING, initialDelaySeconds=0, httpGet={"port": 80, **_HTTP})),
    "zeros in probes": (_probes(), _probes(**dict.fromkeys(_TIMING, 0))),
    "lifecycle": (_hooks(**_HTTP), _hooks(path="", scheme="")),
    "mount": (_mount(), _mount(readOnly=False, subPath="", subPathExpr="")),
    "cpu": (_limit(cpu=0.5), _limit(cpu="500m")),
    "whole cpu": (_limit(cpu=2), _limit(cpu="2000m")),
    "memory": (_limit(memory="1.5Gi"), _limit(memory="1536Mi")),
    "exponent": (_limit(memory="1e9"), _limit(memory="1G")),
    "sizeLimit": (_volume(emptyDir={"sizeLimit": "1Gi"}), _volume(emptyDir={"sizeLimit": "1024Mi", "medium": ""})),
    "no source": (_volume(), _volume(emptyDir={})),
    "configMap mode": (_volume(configMap={"name": "c"}), _volume(configMap={"name": "c", "defaultMode": 420})),
    "secret mode": (_volume(secret={"secretName": "s"}), _volume(secret={"secretName": "s", "defaultMode": 420})),
    "downwardAPI": (
        _volume(downwardAPI=_downward()),
        _volume(downwardAPI=_downward(apiVersion="v1") | {"defaultMode": 420}),
    ),
    "projected": (
        _volume(projected={"sources": [{"serviceAccountToken": {"path": "t"}}]}),
        _volume(
            projected={
                "defaultMode": 420,
                "sources": [{"serviceAccountToken": {"path": "t", "audience": "", "expirationSeconds": 3600}}],
            }
        ),
    ),
    "hostPath": (_volume(hostPath={"path": "/tmp"}), _volume(hostPath={"path": "/tmp", "type": ""})),
    "nfs": (_volume(nfs={"server": "s", "path": "/"}), _volume(nfs={"server": "s", "path": "/", "readOnly": False})),
    "claim": (
        _volume(persistentVolumeClaim={"claimName": "c"}),
        _volume(persistentVolumeClaim={"claimName": "c", "readOnly": False}),
    ),
    "claim template": (_claim(), _claim(volumeMode="Filesystem", resources={"requests": {"storage": "1024Mi"}})),
}

# These look as alike, but at least one way of upgrading from one to the other fails.
APART = {
    "completions by default": (job(), _spec(parallelism=1)),
    "container securityContext": (_main(), _main(securityContext={})),
    "affinity": (job(), _pod(affinity={})),
    "enableServiceLinks": (job(), _pod(enableServiceLinks=True)),
    "automount": (job(), _pod(automountServiceAccountToken=False)),
    "default account": (job(), _pod(serviceAccountName="default")),
    "no grace": (job(), _pod(terminationGracePeriodSeconds=0)),
    "root": (job(), _pod(securityContext={"runAsUser": 0})),
    "toleration operator": (_pod(tolerations=[{"key": "k"}]), _pod(tolerations=[{"key": "k", "operator": "Equal"}])),
    "blank label": (job(), job(pod_metadata={"labels": {"a": ""}})),
    "null annotation": (job(pod_metadata={"annotations": {"a": ""}}), job(pod_metadata={"annotations": {"a": None}})),
    "blank DNS option": (_dns(value=None), _dns(value="")),
    "mode zero": (_volume(configMap={"name": "c"}), _volume(configMap={"name": "c", "defaultMode": 0})),
    "not optional": (_volume(configMap={"name": "c"}), _volume(configMap={"name": "c", "optional": False})),
    "pull a placeholder": (_main(image="IMAGE"), _main(image="IMAGE", imagePullPolicy="Always")),
    "decimal and binary": (_limit(memory="1G"), _limit(memory="1Gi")),
    "order of variables": (_main(env={"A": "1", "B": "2"}), _main(env={"B": "2", "A": "1"})),
}
