"""Command lines that must mean to `jobledger` what they mean to Helm."""

from typing import Any, NamedTuple

from tests.cli.helms import Place


class Deploy(NamedTuple):
    script: str
    """`$RUN` is the program. `$TWICE` is nothing for Helm, and makes jobledger render twice."""
    place: Place
    values: dict[str, Any]
    program: str = "jobledger"
    majors: tuple[int, ...] = (3, 4)


TWICE = "--retry-failed"
PLUGIN = "helm jobledger"
DEFAULTS = {"a": "default"}

DEPLOYS = {
    # The values are more than a pipe holds, and more than any file may.
    "standard input": Deploy(
        "export PYTHONDONTWRITEBYTECODE=1; ulimit -f 64; printf 'a: %0100000d-' 0"
        " | $RUN upgrade $TWICE --install web chart -f - -n shop",
        Place(namespace="shop"),
        {"a": "0" * 100_000 + "-"},
    ),
    "pipes of every kind": Deploy(
        "rm -f fifo; mkfifo fifo; timeout 200 sh -c 'echo d: fifo >fifo' >&- 2>&- & printf piped"
        " | $RUN upgrade $TWICE -if <(echo a: first) web chart --values=one.yaml,<(echo b: second),fifo"
        " --set-file c=/dev/stdin,e={<(printf listed)} --kube-context away",
        Place("away", "abroad"),
        {"a": "one", "b": "second", "c": "piped", "d": "fifo", "e": ["listed"]},
    ),
    "letters in one word": Deploy(
        "HELM_NAMESPACE=other $RUN upgrade -in shop web chart -fone.yaml --kubeconfig away.yaml",
        Place("away", "shop"),
        {"a": "one", "b": "one"},
    ),
    "values that look like flags": Deploy(
        "$RUN upgrade --namespace first -inshop --description --managed --set-string -n=x --username -h -v 0"
        " --set a=--help --timeout 1m -- web chart",
        Place(namespace="shop"),
        {"a": "--help", "-n": "x"},
    ),
    "connection flags": Deploy(
        "$RUN upgrade -i web chart --kube-apiserver $MISNAMED_URL --kube-ca-file $MISNAMED_CA --kube-token other"
        " --kube-tls-server-name 127.0.0.2 --kube-as-user ann --kube-as-group ou=a,o=b --kube-as-group ops",
        Place("misnamed", "usual", "other", "ann", ("ou=a,o=b", "ops")),
        DEFAULTS,
    ),
    "connection variables": Deploy(
        "HELM_KUBECONTEXT=away HELM_KUBEAPISERVER=$MISNAMED_URL HELM_KUBEINSECURE_SKIP_TLS_VERIFY=1"
        " HELM_KUBETOKEN=other HELM_KUBEASUSER=ann HELM_KUBEASGROUPS=dev,ops $RUN install --generate-name chart",
        Place("misnamed", "abroad", "other", "ann", ("dev", "ops")),
        DEFAULTS,
    ),
    "empty flags undo variables": Deploy(
        "HELM_NAMESPACE=other HELM_KUBECONTEXT=away HELM_KUBEASUSER=ann $RUN install web chart -n '' --kube-context="
        " --kube-as-user= --kube-apiserver=$MISNAMED_URL --kube-insecure-skip-tls-verify -f one.yaml --set b=two",
        Place("misnamed"),
        {"a": "one", "b": "two"},
    ),
    "the plugin, with pipes": Deploy(
        "echo a: piped | $RUN upgrade $TWICE -in shop web chart -f - -f <(echo b: too) --kubeconfig away.yaml",
        Place("away", "shop"),
        {"a": "piped", "b": "too"},
        PLUGIN,
    ),
    "the plugin, with connection flags": Deploy(
        "$RUN upgrade -i web chart --kube-context away --kube-apiserver $MISNAMED_URL --kube-ca-file $MISNAMED_CA"
        " --kube-tls-server-name 127.0.0.2 --kube-token other --kube-as-user ann --kube-as-group dev",
        Place("misnamed", "abroad", "other", "ann", ("dev",)),
        DEFAULTS,
        PLUGIN,
    ),
    "forced and waiting, in Helm 3's words": Deploy(
        "echo a: piped | $RUN upgrade -i --wait web --atomic chart --force --wait-for-jobs --cleanup-on-fail -f-",
        Place(),
        {"a": "piped"},
        majors=(3,),
    ),
    "forced and waiting, in Helm 4's words": Deploy(
        "echo a: piped | $RUN upgrade -i --wait=legacy web --rollback-on-failure chart --force-replace"
        " --server-side=false -f-",
        Place(),
        {"a": "piped"},
        majors=(4,),
    ),
}
