"""API servers, a proxy and an OIDC issuer on loopback, which note who came and by which way."""

import base64
import json
import select
import socket
import socketserver
import ssl
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

# name: its certificate
SERVERS = {"staging": "server", "production": "server", "plain": "", "issuer": "server"}
SERVERS |= {name: name for name in ("old", "branch", "misnamed", "localhost")}

_PODS = {"name": "pods", "singularName": "pod", "namespaced": True, "kind": "Pod", "verbs": ["list"]}
_NOTHING = {"kind": "PodList", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}, "items": []}
_DISCOVERY = {
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "groups": []},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [_PODS]},
}


class Visit(NamedTuple):
    server: str = "staging"
    authorization: str = "Bearer letmein"
    certificate: str = ""
    acting_as: str = ""
    via: str = ""


def id_token(serial: int, seconds: float) -> str:
    claims = json.dumps({"exp": int(time.time() + seconds)}).encode()
    return f"id{serial}.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


class Network:
    def __init__(self, certificates: Path) -> None:
        self.certificates = certificates
        self.ports: dict[str, int] = {}
        self.forget()

    def forget(self) -> None:
        self.visits: list[Visit] = []
        self.namespaces: set[str] = set()
        self.ways: dict[int, str] = {}
        """How the proxy was asked, by the port from which it called the server."""
        self.revoked: set[str] = set()
        """Headers and certificates that meet a 401."""
        self.throttled = 0
        """How many of the next listings meet a 429."""
        self.refreshes = 0
        """Only the refresh token of this number works."""

    def tls(self, name: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificates / f"{name}.crt", self.certificates / f"{name}.key")
        context.load_verify_locations(self.certificates / "ca.crt")
        context.verify_mode = ssl.CERT_OPTIONAL
        return context


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, network: Network, name: str, certificate: str, handler: Any) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.network, self.name = network, name
        network.ports[name] = self.server_address[1]
        if certificate:
            tls = network.tls(certificate)
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, *arguments: Any) -> None:
        """Clients refuse certificates on purpose."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*arguments)


class _Http(BaseHTTPRequestHandler):
    server: _Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, code: int, body: dict[str, Any]) -> None:
        content = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if code == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        pass


class _Api(_Http):
    def do_GET(self) -> None:
        network, path = self.server.network, urlsplit(self.path).path
        network.visits.append(visit := self._visit())
        if namespace := path.partition("/namespaces/")[2].partition("/")[0]:
            network.namespaces.add(namespace)
        if network.revoked & {visit.authorization, visit.certificate}:
            self.reply(401, {"kind": "Status", "apiVersion": "v1", "code": 401, "message": "Unauthorized"})
        elif namespace and network.throttled:
            network.throttled -= 1
            self.reply(429, {"kind": "Status", "apiVersion": "v1", "code": 429, "message": "too many requests"})
        else:
            self.reply(200, _DISCOVERY.get(path, _NOTHING))

    do_PATCH = do_GET

    def _visit(self) -> Visit:
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        peer = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        headers = [(name.lower(), value.encode("latin-1").decode()) for name, value in self.headers.items()]
        roles = [f"{name[12:]}={value}" for name, value in headers if name.startswith("impersonate-")]
        way = self.server.network.ways.get(self.client_address[1], "")
        certificate = peer["subject"][0][0][1] if peer else ""
        return Visit(self.server.name, self.headers["Authorization"] or "", certificate, " ".join(sorted(roles)), way)


class _Issuer(_Http):
    """Each refresh token works once. A client with a secret must give it in the form."""

    def do_GET(self) -> None:
        self.reply(200, {"token_endpoint": f"https://127.0.0.1:{self.server.server_address[1]}/token"})

    def do_POST(self) -> None:
        network, form = (
            self.server.network,
            dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())),
        )
        login = _decoded(self.headers["Authorization"] or "")
        if login != "public:" and (form.get("client_id"), form.get("client_secret")) != ("private", "hunter2"):
            self.reply(401, {"error": "invalid_client"})
        elif form.get("refresh_token") != f"refresh{network.refreshes}":
            self.reply(400, {"error": "invalid_grant"})
        else:
            network.refreshes += 1
            tokens = {"id_token": id_token(network.refreshes, 3600), "refresh_token": f"refresh{network.refreshes}"}
            self.reply(200, tokens | {"access_token": "unused"})


class _Proxy(socketserver.StreamRequestHandler):
    """Speaks SOCKS5 and HTTP. Whatever host it is asked for, it leads only to this network's own servers."""

    server: _Listener
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self) -> None:
        first = self.rfile.read(1)
        way, port, answer, passed_on = self._socks() if first == b"\5" else self._http(first)
        if port not in self.server.network.ports.values():
            return
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.server.network.ways[own := upstream.getsockname()[1]] = way.strip()
            self.wfile.write(answer)
            upstream.sendall(passed_on)
            self._relay(upstream)
            self.server.network.ways.pop(own, None)

    def _relay(self, upstream: socket.socket) -> None:
        peers = {self.connection: upstream, upstream: self.connection}
        while data := (source := select.select(list(peers), [], [])[0][0]).recv(1 << 16):
            peers[source].sendall(data)

    def _http(self, head: bytes) -> tuple[str, int, bytes, bytes]:
        while not head.endswith(b"\r\n\r\n") and (line := self.rfile.readline()):
            head += line
        request, *lines = head.decode().splitlines()
        method, target, _ = request.split()
        login = next((_decoded(line) for line in lines if line.lower().startswith("proxy-authorization:")), "")
        address = urlsplit(f"//{target}" if method == "CONNECT" else target)
        replies = (b"HTTP/1.1 200 OK\r\n\r\n", b"") if method == "CONNECT" else (b"", head)
        return f"{self.server.name} {method} {address.hostname} {login}", address.port or 0, *replies

    def _socks(self) -> tuple[str, int, bytes, bytes]:
        login = b""
        if 2 in self._counted():
            self.wfile.write(b"\5\2")
            self.rfile.read(1)
            login = self._counted() + b":" + self._counted()
        self.wfile.write(b"\1\0" if login else b"\5\0")
        is_name = self.rfile.read(4)[3] == 3
        host = self._counted().decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
        return f"socks {host} {login.decode()}", int.from_bytes(self.rfile.read(2)), b"\5\0\0\1" + bytes(6), b""

    def _counted(self) -> bytes:
        return self.rfile.read(self.rfile.read(1)[0])


def _decoded(basic: str) -> str:
    return base64.b64decode(basic.rpartition(" ")[2]).decode()


@contextmanager
def running(certificates: Path) -> Iterator[Network]:
    network = Network(certificates)
    plans = [(name, certificate, _Issuer if name == "issuer" else _Api) for name, certificate in SERVERS.items()]
    with ExitStack() as stack:
        for plan in [*plans, ("proxy", "", _Proxy), ("other", "", _Proxy), ("secure", "server", _Proxy)]:
            listener = stack.enter_context(_Listener(network, *plan))
            threading.Thread(target=listener.serve_forever, args=(0.1,), daemon=True).start()
            stack.callback(listener.shutdown)
        yield network
