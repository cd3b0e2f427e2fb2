"""NO_PROXY for the hosts that a test must not call. The others are compared with kubectl."""

import pytest

from jobledger.kube import proxies


@pytest.mark.parametrize(
    ("exceptions", "direct", "proxied"),
    [
        ("", ["localhost", "127.8.0.1", "[::1]"], ["corp.test", "10.0.0.1"]),
        ("*", ["corp.test", "10.0.0.1"], []),
        ("Corp.test", ["corp.test", "API.corp.test:6443"], ["notcorp.test", "corp.test.other.test"]),
        (".corp.test,*.lab.test", ["api.corp.test", "api.lab.test"], ["corp.test", "lab.test"]),
        ("corp.test:443", ["corp.test", "api.corp.test:443"], ["corp.test:6443"]),
        ("10.0.0.0/8 , 192.0.2.1:6443", ["10.1.2.3", "192.0.2.1:6443"], ["11.0.0.1", "192.0.2.1"]),
        ("fd00::/16,2001:db8::443,[2001:db8::2]:443", ["[fd00::1]", "[2001:db8::443]", "[2001:db8::2]"], ["[fd01::1]"]),
    ],
)
def test_no_proxy(exceptions: str, direct: list[str], proxied: list[str]) -> None:
    variables = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": exceptions}
    assert [host for host in direct + proxied if proxies.from_environment(f"https://{host}", variables)] == proxied
