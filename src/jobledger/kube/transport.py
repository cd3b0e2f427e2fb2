"""The sockets to one server: direct or through a proxy, and with the credentials of the moment."""

import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.util import Url

from jobledger.kube import tls
from jobledger.kube.credentials import Credential, Source, next_reading

# A peer that has vanished is noticed within 40 s, however long its watch was to last. Not every system has each option.
_TCP_OPTIONS = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 15, "TCP_KEEPALIVE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 5}
_SOCKET_OPTIONS = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _TCP_OPTIONS.items()
        if hasattr(socket, name)
    ),
]
_POOL_SIZE = 32


@dataclass(frozen=True)
class Endpoint:
    url: str
    authorities: Callable[[], bytes] = bytes
    """Asked again and again, since a file may be rotated."""
    verifies: bool = True
    server_name: str = ""
    proxy: Url | None = field(default=None, repr=False)


class Transport:
    """Asks its source again only when the credential has expired or was turned down, and from one thread at a time."""

    def __init__(self, endpoint: Endpoint, source: Source) -> None:
        self._endpoint, self._source, self._lock = endpoint, source, threading.Lock()
        self._credential, self._thread = Credential(expires=0), threading.local()
        self._authorities, self._authorities_expire = endpoint.authorities(), next_reading()
        self._loaded = (self._authorities, b"")
        self.pool = pool(endpoint)

    def authorize(self) -> str:
        """Bring the pool's certificates up to date, and give the header that goes with them."""
        with self._lock:
            if time.time() >= self._credential.expires:
                self._credential = self._source()
            if time.time() >= self._authorities_expire:
                self._authorities, self._authorities_expire = self._endpoint.authorities(), next_reading()
            self._thread.given = self._credential
            if (wanted := (self._authorities, self._credential.certificate)) != self._loaded:
                self.pool.connection_pool_kw["ssl_context"] = tls.context(*wanted, verifies=self._endpoint.verifies)
                self.pool.clear()
                self._loaded = wanted
            return self._credential.authorization

    def renew(self) -> bool:
        """Whether another credential is to be had than the one that this thread was last given."""
        refused: Credential = self._thread.given
        with self._lock:
            if self._credential is refused:  # Or else another thread has asked since.
                self._credential = self._source()
            return self._credential != refused


def pool(endpoint: Endpoint) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _POOL_SIZE, "socket_options": _SOCKET_OPTIONS}
    proxy, context = endpoint.proxy, None
    if "https" in (urllib3.util.parse_url(endpoint.url).scheme, proxy and proxy.scheme):
        context = tls.context(endpoint.authorities(), verifies=endpoint.verifies)
        options |= {"ssl_context": context, "cert_reqs": context.verify_mode}
    if endpoint.server_name:
        options["server_hostname"] = endpoint.server_name
    if not endpoint.verifies:  # It was asked for, and kubectl does not warn either.
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if proxy is None:
        return urllib3.PoolManager(**options)
    user, _, password = (unquote(part) for part in (proxy.auth or "").partition(":"))
    if proxy.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # Under either name, Go leaves it to the proxy to look the server up.
        return SOCKSProxyManager(f"socks5h://{proxy.netloc}", user or None, password or None, **options)
    login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}".encode().decode("latin-1")) if user else None
    return _HttpProxy(f"{proxy.scheme}://{proxy.netloc}", proxy_headers=login, proxy_ssl_context=context, **options)


class _HttpProxy(urllib3.ProxyManager):
    def _set_proxy_headers(self, url: str, headers: Mapping[str, str] | None = None) -> Mapping[str, str]:
        """urllib3's own would join a repeated header, and so make one group of two."""
        return headers or {}
