"""Kubeconfigs and environments, each with what it comes to.

0.0.0.0 stands for a distant server: it leads to our own on loopback, but no program takes it for loopback.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tests.kube.desk import FUTURE, PAST, answers, kubeconfig, oidc, pair, plugin
from tests.kube.network import Visit, id_token


@dataclass(frozen=True)
class Case:
    config: Any = None
    """The content of ~/.kube/config."""
    visits: Sequence[Visit] = (Visit(),)
    """Each different way in which a server is called."""
    namespace: str = "shop"
    runs: int = 0
    error: str = ""
    """A part of ours. kubectl must fail too."""
    files: Mapping[str, Any] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    flags: Sequence[str] = ()
    helm: Mapping[str, str] = field(default_factory=dict)
    """Helm's variables. kubectl gets the flags that mean the same."""
    revoked: Sequence[str] = ()
    throttled: int = 0


def refused(error: str, config: Any = None, **fields: Any) -> Case:
    return Case(config, [], error=error, **fields)


def at(server: str, user: Mapping[str, Any] | None = None, **fields: Any) -> dict[str, Any]:
    return kubeconfig(f"https://127.0.0.1:${server}", user, **fields)


def bearer(*tokens: str) -> list[Visit]:
    return [Visit(authorization=f"Bearer {token}") for token in tokens]


def holder(*names: str) -> list[Visit]:
    return [Visit(authorization="", certificate=name) for name in names]


def via(way: str) -> list[Visit]:
    return [Visit(via=way)]


STAGING = at("staging")
PRODUCTION = at("production", {"token": "root"}, name="live", namespace="bank")
IN_PRODUCTION = {"visits": [Visit("production", "Bearer root")], "namespace": "bank"}
BOTH = {"KUBECONFIG": "$home/a:$home/b"}

FILES = {
    "the first current-context holds": Case(files={"a": STAGING, "b": PRODUCTION}, variables=BOTH),
    "a file that sets none is passed over": Case(
        files={"a": at("staging", current=""), "b": PRODUCTION}, variables=BOTH, **IN_PRODUCTION
    ),
    "the first entry of a name holds, and holds whole": Case(
        files={"a": STAGING, "b": at("production", {"token": "root", "as": "admin"}, namespace="bank")}, variables=BOTH
    ),
    "empty and missing files are passed over": Case(
        PRODUCTION,
        files={"a": "", "b": "# nothing\n", "c": "clusters: null\n", "d": STAGING},
        variables={"KUBECONFIG": ":$home/a:$home/none:$home/b:$home/c::$home/d"},
    ),
    "a path is relative to the file that has it": Case(
        files={
            "a/config": at("staging", certificate_authority="ca.crt") | {"users": []},
            "a/ca.crt": "$ca_crt",
            "b/config": {"users": [{"name": "main", "user": {"tokenFile": "token"}}]},
            "b/token": "letmein",
        },
        variables={"KUBECONFIG": "../a/config:../b/config"},
    ),
    "--kubeconfig outranks the variable": Case(
        files={"a": PRODUCTION, "c": STAGING}, variables=BOTH, flags=["--kubeconfig=$home/c"]
    ),
    "--context and --namespace": Case(
        visits=IN_PRODUCTION["visits"],
        namespace="till",
        files={"a": STAGING, "b": PRODUCTION},
        variables=BOTH,
        flags=["--context=live", "--namespace=till"],
    ),
    "no namespace, and no pod": Case(
        at("staging", namespace=""), namespace="default", variables={"POD_NAMESPACE": "x"}
    ),
    "a context that is not there": refused("has no context gone; pass --context with", at("staging", current="gone")),
    "a broken file among good ones": refused(
        "/b: it is not a valid kubeconfig", files={"a": STAGING, "b": "token: 'hunter2"}, variables=BOTH
    ),
    "two entries of one name": refused("has two users named main", STAGING | {"users": STAGING["users"] * 2}),
}

ROLES = {"as": "zoë", "as-uid": "7", "as-groups": ["dev", "a,b"], "as-user-extra": {"example.com/scope": ["x", "y"]}}
ACTING = "extra-example.com%2fscope=x extra-example.com%2fscope=y group=a,b group=dev uid=7 user=zoë"
ALICE = {"client-certificate": "$certificates/alice.crt", "client-key": "$certificates/alice.key"}
VALID = id_token(0, 24 * 3600)

USERS = {
    "impersonation": Case(kubeconfig(user={"token": "letmein"} | ROLES), [Visit(acting_as=ACTING)]),
    "groups without a user": refused("need a user to act as", kubeconfig(user={"token": "a", "as-groups": ["dev"]})),
    "a token file that ends in a newline": Case(kubeconfig(user={"tokenFile": "../t"}), files={"t": "letmein\n"}),
    "a token file outranks a token": Case(kubeconfig(user={"token": "a", "tokenFile": "../t"}), files={"t": "letmein"}),
    "a missing token file": refused("cannot read the token file", kubeconfig(user={"tokenFile": "none"})),
    "a password": Case(kubeconfig(user={"username": "me", "password": "pw"}), [Visit(authorization="Basic bWU6cHc=")]),
    "a token and a password": refused("both token and username", kubeconfig(user={"token": "a", "username": "me"})),
    "a certificate in files, and a token": Case(
        kubeconfig(user=ALICE | {"token": "letmein"}), [Visit(certificate="alice")]
    ),
    "certificates in the file itself": Case(
        kubeconfig(
            user={"client-certificate-data": "$bob_crt_data", "client-key-data": "$bob_key_data"},
            certificate_authority=None,
            certificate_authority_data="$ca_crt_data",
        ),
        holder("bob"),
    ),
    "another key beside the certificate": Case(
        kubeconfig(user=ALICE | {"client-certificate": "$home/both"}),
        holder("alice"),
        files={"both": "$alice_crt\n$bob_key"},
    ),
    "null for extras": Case(
        kubeconfig(user={"token": "letmein", "as": "me", "as-user-extra": {"a": None}}), [Visit(acting_as="user=me")]
    ),
    "null for a user": Case(kubeconfig() | {"users": [None, *kubeconfig()["users"]]}),
    "someone else's key": refused("not a pair", kubeconfig(user=ALICE | {"client-key": "$certificates/bob.key"})),
    "no credential goes over plain HTTP": Case(
        kubeconfig("http://127.0.0.1:$plain", {"token": "a", "as": "me"}), [Visit("plain", "", acting_as="user=me")]
    ),
    "an id-token that is still good": Case(kubeconfig(user=oidc(id_token=VALID)), bearer(VALID)),
    "a spent refresh token": refused("(invalid_grant); log in again", kubeconfig(user=oidc(refresh_token="hunter2"))),
    "a provider that kubectl has dropped": refused(
        "gcp is not supported", kubeconfig(user={"auth-provider": {"name": "gcp", "config": {"access-token": "a"}}})
    ),
}

PLUGIN, TOKEN = kubeconfig(user=plugin()), {"answers": answers({"token": "letmein"})}
BETA = "client.authentication.k8s.io/v1beta1"
EXTENSION = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}

PLUGINS = {
    "a plugin's token with minutes to live": Case(
        PLUGIN, runs=1, files={"answers": answers({"token": "letmein", "expirationTimestamp": "$soon"})}
    ),
    "a plugin's token that expires": Case(
        PLUGIN,
        bearer("a", "b"),
        runs=2,
        files={"answers": answers({"token": "a", "expirationTimestamp": PAST}, {"token": "b"})},
    ),
    "a plugin's token that meets a 401": Case(
        PLUGIN,
        bearer("a", "b"),
        runs=2,
        files={"answers": answers({"token": "a", "expirationTimestamp": FUTURE}, {"token": "b"})},
        revoked=["Bearer a"],
    ),
    "a plugin's certificate that meets a 401": Case(
        PLUGIN,
        holder("alice", "bob"),
        runs=2,
        files={"answers": answers(pair("alice"), pair("bob"))},
        revoked=["alice"],
    ),
    "a plugin is found beside its file, and runs in our folder": Case(
        kubeconfig(user=plugin(command="../plugin", args=["./key", "a b"], env=[{"name": "PROFILE", "value": "dev"}])),
        runs=1,
        files=TOKEN,
    ),
    "a plugin on the PATH, of the older version": Case(
        kubeconfig(user=plugin(command="plugin", apiVersion=BETA, interactiveMode=None)),
        runs=1,
        files={"answers": answers({"token": "letmein"}, version=BETA)},
        variables={"PATH": "$home:/usr/bin:/bin"},
    ),
    "a plugin that is told of the cluster": Case(
        kubeconfig(user=plugin(provideClusterInfo=True), tls_server_name="localhost", extensions=[EXTENSION]),
        runs=1,
        files=TOKEN,
    ),
    "a token outranks a plugin": Case(kubeconfig(user=plugin() | {"token": "letmein"})),
    "so does a certificate": Case(kubeconfig(user=plugin() | ALICE), holder("alice")),
    "a plugin that fails": refused(
        "the credential plugin sh exited with 3 (your session has ended); log in again",
        kubeconfig(user=plugin(command="sh", args=["-c", "echo hunter2; echo your session has ended >&2; exit 3"])),
    ),
    "a plugin that is missing": refused(
        "No such file or directory; ask for it", kubeconfig(user=plugin(command="./none", installHint="ask for it"))
    ),
    "a plugin that needs a terminal": refused("in a terminal", kubeconfig(user=plugin(interactiveMode="Always"))),
}

DISTANT, PROXY, TUNNEL = "https://0.0.0.0:$staging", "http://127.0.0.1:$proxy", "proxy CONNECT 0.0.0.0"

PROXIES = {
    "proxy-url outranks the variables": Case(
        kubeconfig(DISTANT, proxy_url=PROXY),
        via(TUNNEL),
        variables={"NO_PROXY": "0.0.0.0", "HTTPS_PROXY": "http://127.0.0.1:$other"},
    ),
    "proxy-url with a password": Case(
        kubeconfig(proxy_url="http://me:p%40ss@127.0.0.1:$proxy"), via("proxy CONNECT 127.0.0.1 me:p@ss")
    ),
    "proxy-url over TLS": Case(kubeconfig(proxy_url="https://127.0.0.1:$secure"), via("secure CONNECT 127.0.0.1")),
    "SOCKS, which looks the name up itself": Case(
        kubeconfig("https://localhost:$staging", proxy_url="socks5://127.0.0.1:$proxy"), via("socks localhost")
    ),
    "SOCKS with a password and a certificate": Case(
        kubeconfig(user=ALICE, proxy_url="socks5://me:p%40ss@127.0.0.1:$proxy"),
        [Visit(authorization="", certificate="alice", via="socks 127.0.0.1 me:p@ss")],
    ),
    "another kind of proxy": refused(
        "proxy-url is not an", kubeconfig(proxy_url="socks4://me:hunter2@127.0.0.1:$proxy")
    ),
    "HTTPS_PROXY outranks https_proxy, and needs no scheme": Case(
        kubeconfig(DISTANT),
        via(f"{TUNNEL} me:pw"),
        variables={"HTTPS_PROXY": "me:pw@127.0.0.1:$proxy", "https_proxy": "http://127.0.0.1:$other"},
    ),
    "HTTP_PROXY and ALL_PROXY are not for TLS": Case(
        kubeconfig(DISTANT), variables={"HTTP_PROXY": PROXY, "ALL_PROXY": PROXY}
    ),
    "HTTP_PROXY is for plain HTTP": Case(
        kubeconfig("http://0.0.0.0:$plain", {"as": "me", "as-groups": ["a", "b"]}),
        [Visit("plain", "", acting_as="group=a group=b user=me", via="proxy GET 0.0.0.0")],
        variables={"http_proxy": PROXY, "HTTPS_PROXY": "http://127.0.0.1:$other"},
    ),
    "loopback is direct": Case(STAGING, variables={"HTTPS_PROXY": PROXY}),
    "NO_PROXY with a network": Case(kubeconfig(DISTANT), variables={"HTTPS_PROXY": PROXY, "no_proxy": "a, 0.0.0.0/8"}),
    "NO_PROXY with another port": Case(
        kubeconfig(DISTANT), via(TUNNEL), variables={"HTTPS_PROXY": PROXY, "NO_PROXY": "0.0.0.0:$production"}
    ),
}

OLD = {"certificate_authority": "$certificates/old-ca.crt"}

TRUST = {
    "certificates with no key identifiers": Case(at("old", **OLD), [Visit("old")]),
    "their chain is still checked": refused("(TLS: unable to get local issuer certificate)", at("old")),
    "and so is their name": refused("(TLS: IP address mismatch", at("misnamed", **OLD)),
    "tls-server-name, through a proxy": Case(
        at("misnamed", tls_server_name="api.test", proxy_url=PROXY, **OLD),
        [Visit("misnamed", via="proxy CONNECT 127.0.0.1")],
    ),
    "a common name is no name": refused("(TLS: Hostname mismatch", kubeconfig("https://localhost:$localhost")),
    "an authority that is no root": Case(
        at("branch", certificate_authority="$certificates/middle-ca.crt"), [Visit("branch")]
    ),
    "the system's authorities": Case(
        kubeconfig(certificate_authority=None), variables={"SSL_CERT_FILE": "$certificates/ca.crt"}
    ),
    "but not beside the file's": refused(
        "(TLS: ", kubeconfig(**OLD), variables={"SSL_CERT_FILE": "$certificates/ca.crt"}
    ),
    "no verification": Case(
        at("misnamed", certificate_authority=None, insecure_skip_tls_verify=True), [Visit("misnamed")]
    ),
    "an authority and no verification": refused("sets both", kubeconfig(insecure_skip_tls_verify=True)),
}

ACCOUNT = {"account/token": "pod", "account/ca.crt": "$ca_crt", "account/namespace": "own\n"}
POD = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "$production"}
AS_THE_POD = [Visit("production", "Bearer pod")]

PODS = {
    "a pod with no kubeconfig": Case(None, AS_THE_POD, "own", files=ACCOUNT, variables=POD),
    "a pod with an empty one": Case("", AS_THE_POD, "x", files=ACCOUNT, variables=POD | {"POD_NAMESPACE": "x"}),
    "a pod's namespace fills in": Case(kubeconfig(namespace=""), namespace="own", files=ACCOUNT, variables=POD),
    "POD_NAMESPACE comes before it": Case(
        kubeconfig(namespace=""), namespace="x", files=ACCOUNT, variables=POD | {"POD_NAMESPACE": "x"}
    ),
    "a context's namespace comes before both": Case(
        kubeconfig(namespace="default"), namespace="default", files=ACCOUNT, variables=POD | {"POD_NAMESPACE": "x"}
    ),
}

HELM = {
    "Helm's server, token and roles": Case(
        kubeconfig(user=plugin(), tls_server_name="api.test"),
        [Visit("production", "Bearer root", acting_as="group=a group=b user=me")],
        helm={"APISERVER": "https://127.0.0.1:$production", "TOKEN": "root", "ASUSER": "me", "ASGROUPS": "a,b"},
    ),
    "Helm's authority and server name": Case(
        at("misnamed", certificate_authority=None, insecure_skip_tls_verify=True),
        [Visit("misnamed")],
        files={"work/ca": "$old_ca_crt"},
        helm={"CAFILE": "ca", "TLS_SERVER_NAME": "api.test"},
    ),
    "Helm's variables with no kubeconfig": Case(
        None,
        [Visit("old")],
        "default",
        helm={"APISERVER": "https://127.0.0.1:$old", "TOKEN": "letmein", "INSECURE_SKIP_TLS_VERIFY": "true"},
    ),
}

PAUSES = {
    "ten pauses are waited out": Case(STAGING, throttled=10),
    "eleven are too many": Case(STAGING, throttled=11, error="too many requests"),
}

CASES = FILES | USERS | PLUGINS | PROXIES | TRUST | PODS | HELM | PAUSES
