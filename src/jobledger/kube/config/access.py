"""What a cluster's entry and a user's entry come to: an endpoint, a source of credentials, and whom to act as."""

import base64
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from jobledger.kube import proxies
from jobledger.kube.config import exec_plugin, oidc
from jobledger.kube.config.schema import Cluster, Named, User
from jobledger.kube.connection import Overrides
from jobledger.kube.credentials import Credential, Source, Token, next_reading, read
from jobledger.kube.errors import ClusterError
from jobledger.kube.transport import Endpoint

# One that lies beside the certificate may be an old one, and OpenSSL would take the first.
_KEY = re.compile(rb"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?PRIVATE KEY-----")


def overridden(cluster: Cluster, user: User, given: Overrides) -> tuple[Cluster, User]:
    """A flag about trust replaces all that the file says of it, and another server drops the file's name for it."""
    if given.ca_file or given.insecure_skip_tls_verify:
        trust = {"certificate_authority": given.ca_file, "insecure_skip_tls_verify": given.insecure_skip_tls_verify}
        cluster = cluster.model_copy(update=trust | {"certificate_authority_data": b""})
    if given.server or given.tls_server_name:
        cluster = cluster.model_copy(update={"tls_server_name": given.tls_server_name})
    user = user.changed(token=given.token, as_user=given.as_user, as_groups=list(given.as_groups))
    return cluster.changed(server=given.server), user


def own_account(server: str, folder: str, given: Overrides) -> tuple[Cluster, User]:
    cluster = Cluster().changed(server=server, certificate_authority=given.ca_file or f"{folder}/ca.crt")
    return cluster, User().changed(token=given.token, token_file="" if given.token else f"{folder}/token")


def endpoint(cluster: Cluster) -> Endpoint:
    url = _url(cluster.server)
    proxy = proxies.parse(cluster.proxy_url, "proxy-url") if cluster.proxy_url else None
    plain = Endpoint(url, proxy=proxy or proxies.from_environment(url, os.environ))
    if not url.startswith("https:"):
        return plain
    _only_one(
        certificate_authority=cluster.certificate_authority,
        certificate_authority_data=cluster.certificate_authority_data,
        insecure_skip_tls_verify=cluster.insecure_skip_tls_verify,
    )
    verifies = not cluster.insecure_skip_tls_verify
    return replace(
        plain, authorities=partial(_authorities, cluster), verifies=verifies, server_name=cluster.tls_server_name
    )


def source(user: User, origin: Named, cluster: Cluster) -> Source:
    """As with kubectl, no credential goes to a server without TLS, and a plugin runs only if there is no other."""
    _only_one(token=user.token or user.token_file, username=user.username or user.password)
    _only_one(exec=user.exec, auth_provider=user.auth_provider)
    if not _url(cluster.server).startswith("https:"):
        return Credential
    if user.client_certificate or user.client_certificate_data:
        _only_one(client_certificate=user.client_certificate, client_certificate_data=user.client_certificate_data)
        _only_one(client_key=user.client_key, client_key_data=user.client_key_data)
        return partial(_with_certificate, user, _header(user, origin) or Credential)
    if header := _header(user, origin):
        return header
    if program := user.exec:
        return lambda: exec_plugin.run(program, cluster, _authorities(cluster))
    return Credential


def impersonation(user: User) -> tuple[tuple[str, str], ...]:
    given = {"User": [user.as_user], "Uid": [user.as_uid], "Group": user.as_groups}
    given |= {f"Extra-{quote(key, safe='')}": values or [] for key, values in user.as_user_extra.items()}
    headers = [(f"Impersonate-{name}", value) for name, values in given.items() for value in values if value]
    if headers and not user.as_user:
        raise ClusterError("as-groups, as-uid and as-user-extra need a user to act as; set as, or --kube-as-user")
    if not all(value.isprintable() for _, value in headers):
        raise ClusterError("as, as-groups, as-uid or as-user-extra holds a control character; remove it")
    # Python writes a header as Latin-1, and the server reads it as UTF-8.
    return tuple((name, value.encode().decode("latin-1")) for name, value in headers)


def _header(user: User, origin: Named) -> Source | None:
    if user.token or user.token_file:
        return Token(user.token, user.token_file)
    if user.username:
        return partial(Credential, "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode())
    return oidc.Login(user.auth_provider.config, origin) if user.auth_provider else None


def _with_certificate(user: User, header: Source) -> Credential:
    if not (user.client_key or user.client_key_data):
        raise ClusterError("the kubeconfig has a client certificate without its key; set client-key")
    chain = user.client_certificate_data or read(user.client_certificate, "client-certificate")
    key = user.client_key_data or read(user.client_key, "client-key")
    return replace(header(), certificate=_KEY.sub(b"", chain) + b"\n" + key, expires=next_reading())


def _authorities(cluster: Cluster) -> bytes:
    file = cluster.certificate_authority
    return read(file, "certificate authority") if file else cluster.certificate_authority_data


def _url(server: str) -> str:
    with suppress(LocationParseError):
        url = parse_url(server if "://" in server else f"http://{server}")
        if url.auth:
            raise ClusterError("the server's address holds a user name, which is not supported; set it as username")
        if url.scheme in ("http", "https") and url.host:
            return url._replace(query=None, fragment=None).url.rstrip("/")
    raise ClusterError("the server is not an http or https address; write it like https://api.example.com:6443")


def _only_one(**fields: object) -> None:
    if len(given := [name.replace("_", "-") for name, value in fields.items() if value]) > 1:
        raise ClusterError(f"the kubeconfig sets both {given[0]} and {given[1]}; remove one")
