"""A CONNECT proxy that reaches one test server and nothing else, and keeps all that its clients send."""

import select
import socket
import socketserver

from tests.awx.server import Listener, Server


class Proxy(Listener):
    def __init__(self, target: Server) -> None:
        self.target = target.server_address
        super().__init__((self.target[0], 0), _Handler)
        self.url = "http://{}:{}".format(*self.server_address)
        self.tunnels = 0
        self.heard = bytearray()


class _Handler(socketserver.StreamRequestHandler):
    server: Proxy
    rbufsize = 0

    def handle(self) -> None:
        head = b""
        while (line := self.rfile.readline()).strip():
            head += line
        self.server.heard += head
        if not head.startswith("CONNECT {}:{} ".format(*self.server.target).encode()):
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(self.server.target) as upstream:
            self.server.tunnels += 1
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            self._relay(upstream)

    def _relay(self, upstream: socket.socket) -> None:
        peers = {self.connection: upstream, upstream: self.connection}
        while True:
            for source in select.select(list(peers), [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                if source is self.connection:
                    self.server.heard += data
                peers[source].sendall(data)
