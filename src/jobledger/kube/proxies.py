"""Which proxy leads to an address, by the rules of Go's HTTP client. Python's own differ in most details."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from jobledger.kube.errors import ClusterError

_SCHEMES = ("http", "https", "socks5", "socks5h")


def parse(spelling: str, origin: str) -> Url:
    """An error names `origin` and not the address, which may hold a password."""
    with suppress(LocationParseError):
        if (proxy := parse_url(spelling)).scheme in _SCHEMES and proxy.host:
            return proxy
    raise ClusterError(f"{origin} is not an http, https or socks5 address; write it like http://proxy.example.com:3128")


def from_environment(url: str, variables: Mapping[str, str]) -> Url | None:
    target = parse_url(url)
    name = f"{target.scheme}_proxy".upper()
    spelling, exceptions = (variables.get(each) or variables.get(each.lower(), "") for each in (name, "NO_PROXY"))
    host, port = (target.host or "").strip("[]"), target.port or (443 if target.scheme == "https" else 80)
    if not spelling or host == "localhost" or ((address := _address(host)) and address.is_loopback):
        return None
    if any(_covers(entry.strip(), host, port) for entry in exceptions.lower().split(",")):
        return None
    return parse(spelling if "://" in spelling else f"http://{spelling}", name)


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY does: `*`, a network, or an address or a domain with perhaps a port."""
    if entry == "*":
        return True
    entry = entry.removesuffix(f":{port}") if _address(entry) is None else entry
    if address := _address(host):
        with suppress(ValueError):
            return address in ip_network(entry.strip("[]"), strict=False)
        return False
    domain = entry[1:] if entry.startswith("*.") else entry
    return bool(domain) and (host == domain or host.endswith("." + domain.removeprefix(".")))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None
