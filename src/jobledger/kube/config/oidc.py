"""Credentials from `auth-provider: oidc`.

A refresh token may work only once, and kubectl and Helm share it with us. So we spend only the one that the file
holds at that moment, and only once we know that its successor can be saved.
"""

import base64
import json
import os
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus, urlencode

import urllib3

from jobledger.core.manifest.tree import Tree, dig, mapping, text
from jobledger.core.text.excerpts import one_line
from jobledger.kube import proxies, transport
from jobledger.kube.client import json_object
from jobledger.kube.config import files
from jobledger.kube.config.schema import Named, Oidc, User
from jobledger.kube.credentials import Credential, bearer, read
from jobledger.kube.errors import ClusterError, Unreachable, cause_of

_MARGIN_SECONDS = 10
_TIMEOUT_SECONDS = 20


class Login:
    def __init__(self, settings: Oidc, origin: Named) -> None:
        self._token, self._origin = settings.id_token, origin

    def __call__(self) -> Credential:
        if _expiry(self._token) <= time.time():
            self._token = self._renewed()
        return Credential(bearer(self._token, "the id-token"), expires=_expiry(self._token))

    def _renewed(self) -> str:
        name, file = self._origin.name, self._origin.file
        with files.editing(file) as document:
            entry = files.entries(document, "user", file).get(name, Named())
            provider, saved = entry.parse(User).auth_provider, mapping(entry.body, "auth-provider", "config")
            if provider and _expiry(provider.config.id_token) > time.time():
                return provider.config.id_token
            if not (provider and provider.config.refresh_token):
                raise ClusterError(
                    f"user {one_line(name)} of {file} has no valid id-token or refresh-token; log in again"
                )
            saved |= (tokens := _refresh(provider.config))
        if "id-token" not in tokens:
            raise ClusterError(f"{one_line(provider.config.idp_issuer_url)} gave no id_token; log in with scope openid")
        return tokens["id-token"]


def _expiry(token: str) -> float:
    """Shortly before the end of a JWT. One that cannot be read has ended."""
    with suppress(ValueError, IndexError, TypeError):
        return float(dig(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")), "exp")) - _MARGIN_SECONDS
    return 0


def _refresh(settings: Oidc) -> dict[str, str]:
    issuer = settings.idp_issuer_url.removesuffix("/")
    code, answer = _ask(settings, "GET", f"{issuer}/.well-known/openid-configuration", redirect=True)
    if not (endpoint := text(answer, "token_endpoint")):
        raise ClusterError(f"{one_line(issuer)} names no token_endpoint (HTTP {code}); check idp-issuer-url")
    grant = {"grant_type": "refresh_token", "refresh_token": settings.refresh_token}
    client = {"client_id": settings.client_id, "client_secret": settings.client_secret}
    basic = urllib3.make_headers(basic_auth=":".join(map(quote_plus, client.values())))
    reasons = []
    # Providers want the client either in a header or in the form, and do not say which.
    for headers, form in ((basic, grant), ({}, grant | {key: value for key, value in client.items() if value})):
        headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
        code, answer = _ask(settings, "POST", endpoint, redirect=False, headers=headers, body=urlencode(form))
        if code == 200:
            tokens = {"id-token": text(answer, "id_token"), "refresh-token": text(answer, "refresh_token")}
            return {name: token for name, token in tokens.items() if token}
        reasons.append(one_line(text(answer, "error")) or f"HTTP {code}")
    why = "invalid_grant" if "invalid_grant" in reasons else reasons[0]  # The other would blame the client.
    raise ClusterError(f"{one_line(issuer)} refused the refresh-token ({why}); log in again")


def _ask(settings: Oidc, method: str, url: str, **options: Any) -> tuple[int, Tree]:
    file = settings.idp_certificate_authority
    authorities = settings.idp_certificate_authority_data or (read(file, "idp-certificate-authority") if file else b"")
    once = urllib3.Retry(total=None, connect=False, read=False, other=0, redirect=5, respect_retry_after_header=False)
    try:
        endpoint = transport.Endpoint(url, lambda: authorities, proxy=proxies.from_environment(url, os.environ))
        with transport.pool(endpoint) as pool:
            response = pool.request(method, url, timeout=_TIMEOUT_SECONDS, retries=once, **options)
    except (urllib3.exceptions.HTTPError, OSError) as error:
        problem = f"no answer from {one_line(url)} ({cause_of(error)})"
        raise Unreachable(f"cannot refresh the id-token: {problem}; check the network and idp-issuer-url") from None
    return response.status, json_object(response.data)
