import socket

from jobledger.kube import transport
from tests.operator.server import Server, listing


def test_the_kernel_probes_a_silent_connection() -> None:
    url = f"http://127.0.0.1:{Server(lambda _: listing()).server_port}"
    with transport.pool(transport.Endpoint(url)) as pool:
        response = pool.request("GET", url, preload_content=False)
        used = response.connection.sock
        options = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT, socket.TCP_NODELAY)
        idle, interval, count, is_undelayed = (used.getsockopt(socket.IPPROTO_TCP, each) for each in options)
        assert used.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert (idle + interval * count, is_undelayed) == (40, 1)
