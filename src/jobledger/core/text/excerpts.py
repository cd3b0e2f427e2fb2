"""Text from pods and from the API server, made fit to store: masked, bounded, and unable to drive a terminal."""

from jobledger.core.errors import printable
from jobledger.core.text.redact import COLOUR, redact

TAIL_LINES = 40
TAIL_BYTES = 2048
LINE_BYTES = 600
NO_LOG = ("unable to retrieve container logs for ", "failed to try resolving symlinks in path ")
"""How the kubelet begins when it has lost a log. It sends that as if the container had printed it."""

# Masking comes before the cut, which could part a secret from the word that gives it away.
_CONTEXT = 8192
_KUBELET_BYTES = 2048


def tail(log: str) -> str:
    log = log[-_CONTEXT:]
    if len(log.encode(errors="replace")) >= _KUBELET_BYTES:
        # It may have been cut already, between a secret and that word.
        log = log.rstrip().partition("\n")[2] or log
    lines = redact(COLOUR.sub("", log)).rstrip().splitlines()[-TAIL_LINES:]
    return printable("\n".join(lines)).encode()[-TAIL_BYTES:].decode(errors="ignore")


def one_line(message: str) -> str:
    line = printable(" ".join(redact(message[:_CONTEXT]).split())).encode()
    return line.decode() if len(line) <= LINE_BYTES else line[: LINE_BYTES - 3].decode(errors="ignore") + "..."


def log_line(line: str) -> str:
    """One line of a live log, at its full length."""
    return printable(redact(COLOUR.sub("", line).removesuffix("\r")))
