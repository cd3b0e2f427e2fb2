"""A log of any length, cut down to its start and its end, and masked as a whole. Its memory does not grow with it."""

import re

from jobledger.core.errors import printable
from jobledger.core.text.redact import COLOUR, redact

# What is masked with the rest but then dropped, on each side of a cut: more than the longest private key.
_MARGIN = 16 * 1024
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z ]{0,30}PRIVATE KEY")


class Clipping:
    """Holds at most `limit` bytes of what it is fed."""

    def __init__(self, limit: int) -> None:
        self._half, self._margin = max(limit // 2, 1), min(_MARGIN, max(limit // 8, 1))
        self._start, self._end = bytearray(), bytearray()
        self.size = 0
        """How many bytes it was fed."""

    @property
    def held(self) -> int:
        return len(self._start) + len(self._end)

    def feed(self, chunk: bytes) -> None:
        room = self._half - len(self._start)
        self._start += chunk[:room]
        self._end += chunk[room:]
        del self._end[: -self._half]
        self.size += len(chunk)

    def text(self, *, is_complete: bool = True) -> str:
        """Fit to store and to print. A line of its own says where something is missing."""
        if self.size == self.held:
            text = _masked(self._start + self._end)
        else:
            start, end = self._before_cut(_masked(self._start)), self._after_cut(_masked(self._end))
            missing = self.size - self.held + 2 * self._margin
            text = f"{start}[jobledger: about {missing:,} of {self.size:,} bytes are left out here]\n{end}"
        if not is_complete:
            text = f"{self._before_last_line(text)}[jobledger: the rest could not be read]\n"
        return printable(text)

    def _before_cut(self, masked: str) -> str:
        """Half a secret may lack the shape that gives it away."""
        kept = masked[: -self._margin] or masked[: masked.rfind("\n") + 1]
        newline = kept.rfind("\n", -self._margin)
        return kept[: newline + 1] if newline >= 0 else kept + "\n"

    def _after_cut(self, masked: str) -> str:
        """A secret may have lost the word, or the line, that gives it away."""
        edge = _KEY_EDGE.search(masked)
        kept = masked[max(self._margin, edge.start() if edge and edge[1] == "END" else 0) :]
        return kept[kept.rstrip().find("\n") + 1 :]

    @staticmethod
    def _before_last_line(masked: str) -> str:
        return masked[: masked.rfind("\n") + 1]


def _masked(raw: bytearray) -> str:
    return redact(COLOUR.sub("", raw.decode(errors="replace")).replace("\r\n", "\n"))
