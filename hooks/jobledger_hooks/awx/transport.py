"""HTTP to one AWX. The token goes to the configured origin alone, and no secret comes back in an error."""

import json
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlencode, urljoin

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, LocationParseError, ProxyError, SSLError

from jobledger.core.ansible import runner
from jobledger.core.ansible.request import Request
from jobledger.core.errors import JobledgerError
from jobledger.core.manifest.tree import Tree, sequence, text, walk
from jobledger.core.text.excerpts import one_line
from jobledger.core.text.redact import MASK
from jobledger.core.version import __version__

_TIMEOUT_SECONDS = 60
_MOST_REDIRECTS = 5
_MOST_PAGES = 1000
_LONGEST_BODY = 32 << 20


class AwxError(JobledgerError):
    """AWX did not do what was asked."""


class NoAnswer(AwxError):
    """It is unknown what AWX did. `was_sent` is false if the request cannot have reached it."""

    def __init__(self, message: str, *, was_sent: bool = True) -> None:
        super().__init__(message)
        self.was_sent = was_sent


class Denied(AwxError):
    def __init__(self, message: str, code: int, body: Tree) -> None:
        super().__init__(message)
        self.code, self.body = code, body


class Transport:
    def __init__(self, folder: Path, request: Request) -> None:
        """`folder` holds the Secret's keys, and perhaps a CA bundle."""
        self._folder = folder
        address = self._host()
        self.url, self.origin = address.url.rstrip("/"), _origin(address)
        proxy = self._read(runner.PROXY) or request.proxy
        through = _parsed(proxy, "proxy") if proxy else None
        self._pool = _pool(through, _trust(self._read(runner.CA), request.verify_ssl))
        self._timeout = request.request_timeout or _TIMEOUT_SECONDS
        values = (value for _, value in walk(request.extra_vars or {}) if isinstance(value, str | int | float))
        self._secrets = {str(value) for value in values} | {unquote((through and through.auth) or "").partition(":")[2]}

    def get(self, path: str, query: Mapping[str, object] | None = None) -> Tree:
        return self._call("GET", f"{path}?{urlencode(query)}" if query else path, None)

    def post(self, path: str, body: Tree) -> Tree:
        return self._call("POST", path, body)

    def rows(self, path: str, query: Mapping[str, object] | None = None) -> Iterator[Tree]:
        page = self.get(path, {"page_size": 200, **(query or {})})
        for _ in range(_MOST_PAGES):
            yield from (row for row in sequence(page, "results") if isinstance(row, dict))
            if not (following := text(page, "next")):
                return
            page = self.get(following)
        raise AwxError(f"{path} has more than {_MOST_PAGES} pages")

    def scrubbed(self, said: str) -> str:
        """AWX's words, which may quote what we sent."""
        spellings = {spelling for each in self._secrets for spelling in _spellings(each)} if said else ()
        for secret in sorted(spellings, key=len, reverse=True):
            # A short value would match within every other word.
            pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            said = re.sub(pattern, MASK, said)
        return one_line(said)

    def expect(self, origin: str) -> None:
        """Another AWX has other jobs under the same ids, and its token is not for this one."""
        if (now := _origin(self._host())) != origin:
            raise AwxError(f"the Secret's host has changed from {origin} to {now} during the run")

    def _read(self, key: str) -> str:
        file = self._folder / key
        return file.read_text(encoding="utf-8-sig", errors="replace").strip() if file.exists() else ""

    def _host(self) -> urllib3.util.Url:
        host = self._read(runner.HOST)
        address = _parsed(host if "://" in host else f"https://{host}", "host")
        if address.auth:
            raise AwxError("the Secret's host holds a user name; give only the address, and the token as token")
        return address

    def _call(self, method: str, path: str, body: Tree | None) -> Tree:
        action, url = f"{method} {one_line(path.partition('?')[0])}", urljoin(f"{self.url}/", path)
        for _ in range(_MOST_REDIRECTS):
            if (origin := _origin(_parsed(url, "link"))) != self.origin:
                remedy = "if that is AWX, make it the host"
                raise AwxError(f"{self.url} points to {self.scrubbed(origin)}, which gets no token; {remedy}")
            code, location, content = self._exchange(method, url, body)
            if not (300 <= code < 400 and location and method == "GET"):
                return self._answer(action, code, content)
            url = urljoin(url, location)
        raise AwxError(f"{action} is redirected without end; check the Secret's host")

    def _exchange(self, method: str, url: str, body: Tree | None) -> tuple[int, str, bytes]:
        token = self._read(runner.TOKEN)  # Read each time, so that it can be rotated during a long job.
        self.expect(self.origin)  # Afterwards, so that a new token is never seen beside the old host.
        if not re.fullmatch(r"[!-~]+", token):
            raise AwxError("the Secret's token is empty, or has spaces or other characters that no token has")
        self._secrets.add(token)
        headers = {
            "Accept": "application/json",
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "User-Agent": f"jobledger/{__version__}",
        }
        try:
            response = self._pool.request(
                method,
                url,
                body=None if body is None else json.dumps(body).encode(),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(self._timeout, 10), read=self._timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            return response.status, response.headers.get("Location", ""), response.read(_LONGEST_BODY)
        except (HTTPError, OSError) as error:
            raise self._silence(error) from None
        finally:
            # A kept connection that the server has closed would make a launch that never left look like a lost one.
            self._pool.clear()

    def _silence(self, error: Exception) -> AwxError:
        cause = error.original_error if isinstance(error, ProxyError) else error
        if isinstance(cause, SSLError) and (why := getattr(cause.args[0], "verify_message", None)):
            remedy = "give its authority in ca_bundle, or set verify_ssl: false"
            return AwxError(f"the certificate of {self.url} is not trusted ({one_line(why)}); {remedy}")
        detail = getattr(cause.__cause__ or cause, "strerror", None)
        plain = "timed out" if isinstance(cause, urllib3.exceptions.TimeoutError) else "the connection broke"
        who = "the proxy does not lead to" if isinstance(error, ProxyError) else "no answer from"
        message = f"{who} {self.url} ({detail or plain}); check the Secret's host and the network"
        return NoAnswer(message, was_sent=not isinstance(error, ConnectTimeoutError))

    def _answer(self, action: str, code: int, content: bytes) -> Tree:
        try:
            value = json.loads(content or "{}")
        except (ValueError, RecursionError):
            value = None
        if code >= 500 or code in (408, 429):
            raise NoAnswer(f"{action} met HTTP {code} at {self.url}", was_sent=code != 429)
        if code >= 300:
            detail = self.scrubbed(text(value, "detail"))
            remedy = {401: "; put a valid token in the Secret", 403: "; check the token's scope and its user's roles"}
            message = f"{action} was refused with HTTP {code}{detail and f' ({detail})'}{remedy.get(code, '')}"
            raise Denied(message, code, value if isinstance(value, dict) else {})
        if not isinstance(value, dict):
            raise NoAnswer(f"{action} did not give JSON; check that {self.url} is AWX")
        return value


def _spellings(secret: str) -> Iterator[str]:
    """As it is, and as JSON and Python would quote it."""
    quoted = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    return filter(None, (secret, *(each[1:-1] for each in quoted)))


def _parsed(url: str, what: str) -> urllib3.util.Url:
    with suppress(LocationParseError):
        if (address := urllib3.util.parse_url(url)).scheme in ("http", "https") and address.host:
            return address
    raise AwxError(f"the {what} is not an http or https address; write it like https://awx.example.com")


def _origin(address: urllib3.util.Url) -> str:
    return f"{address.scheme}://{address.host}:{address.port or (443 if address.scheme == 'https' else 80)}"


def _trust(bundle: str, verifies: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse what lacks a key identifier.
    if not verifies:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif bundle:
        try:
            context.load_verify_locations(cadata=bundle.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError):
            raise AwxError("ca_bundle holds no certificate; give it in PEM") from None
    return context


def _pool(proxy: urllib3.util.Url | None, trust: ssl.SSLContext) -> urllib3.PoolManager:
    checks = {"ssl_context": trust, "cert_reqs": trust.verify_mode}
    if proxy is None:
        return urllib3.PoolManager(10, None, **checks)
    headers = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth) if proxy.auth else None)
    return urllib3.ProxyManager(proxy._replace(auth=None).url, 10, None, headers, trust, **checks)  # type: ignore[arg-type]
