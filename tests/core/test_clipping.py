"""A long log keeps its start and its end, and no secret survives at a cut."""

import random
import tracemalloc

import pytest

from jobledger.core.errors import JobledgerError
from jobledger.core.ledger import stored_logs
from jobledger.core.ledger.stored_logs import LOG_BYTES
from jobledger.core.text.clipping import Clipping

LIMIT = 4096


def clipped(log: bytes, limit: int = LIMIT, *, is_complete: bool = True) -> str:
    clipping = Clipping(limit)
    for start in range(0, len(log), 1000):
        clipping.feed(log[start : start + 1000])
    return clipping.text(is_complete=is_complete)


def key(lines: int, prefix: str = "") -> str:
    body = ["-----BEGIN RSA PRIVATE KEY-----", *["SECRET" * 8] * lines, "-----END RSA PRIVATE KEY-----"]
    return "\n".join(prefix + line for line in body)


def filler(size: int) -> str:
    return ("some words\n" * size)[: size - 1] + "\n"


@pytest.mark.parametrize(
    ("log", "kept"),
    [
        (b"", ""),
        (b"one\r\ntwo", "one\ntwo"),
        (b"\x1b[31mpassword\x1b[0m=hunter2\n", "password=***\n"),
        (b"\x1b]0;title\x07 \xff\n", "\\x1b]0;title\\x07 \ufffd\n"),
        (b"a" * LIMIT, "a" * LIMIT),
    ],
    ids=["empty", "line ends", "colours", "controls", "at the limit"],
)
def test_a_short_log_is_whole(log, kept):
    assert clipped(log) == kept


def test_a_long_log_keeps_whole_lines_of_its_start_and_end_and_says_what_is_missing():
    lines = [f"line {number:04}" for number in range(1, 3001)]
    text = clipped("".join(f"{line}\n" for line in lines).encode())
    kept = text.splitlines()
    (cut,) = (place for place, line in enumerate(kept) if line not in lines)
    assert kept[:cut] == lines[:cut] != []
    assert kept[cut + 1 :] == lines[cut + 1 - len(kept) :] != []
    assert kept[cut] == "[jobledger: about 26,928 of 30,000 bytes are left out here]"
    assert abs(30_000 - 10 * (len(kept) - 1) - 26_928) < 30


def test_one_long_line_keeps_its_start_and_end():
    text = clipped(b"start " + b"x" * 50_000 + b" end\n")
    assert (text[:7], text[-6:], len(text) < LIMIT) == ("start x", "x end\n", True)


@pytest.mark.parametrize(
    "secret",
    [
        "password=SECRETSECRETSECRET",
        'token: "SECRET SECRET SECRET"',
        "postgres://app:SECRETSECRETSECRET@db",
        "Authorization:\n  Bearer SECRETSECRET",
        "eyJSECRETSECRET.SECRETSECRET.SECRET",
        key(3),
        key(20, "app | "),
    ],
    ids=["value", "quoted", "URL", "two lines", "JWT", "key", "long key with a prefix"],
)
def test_no_secret_survives_wherever_the_cuts_fall(secret):
    for distance in range(900, 2100, 7):
        log = f"{filler(distance)}{secret}\n{filler(5000)}{secret}\n{filler(distance)}"
        assert "SECRET" not in clipped(log.encode()), distance


def test_a_key_that_never_ends_does_not_take_the_rest_with_it():
    clipping = Clipping(LOG_BYTES)
    clipping.feed(b"expected -----BEGIN OPENSSH PRIVATE KEY-----\n" + b"a line\n" * 5000 + b"the error\n")
    assert clipping.text().endswith("the error\n")


def test_a_log_that_broke_off_says_so_and_drops_its_half_line():
    assert clipped(b"one\npostgres://app:SECR", is_complete=False) == "one\n[jobledger: the rest could not be read]\n"


def test_memory_does_not_grow_with_the_log():
    clipping, chunk = Clipping(LOG_BYTES), b"x" * 65536
    tracemalloc.start()
    for _ in range(500):
        clipping.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * LOG_BYTES


def test_random_bytes_fit_a_config_map_and_come_back():
    text = clipped(random.Random(1).randbytes(2 * LOG_BYTES), LOG_BYTES)
    content = stored_logs.content({"prepare": "ready\n", "main": text})
    assert sum(map(len, content["binaryData"].values())) < 1024 * 1024
    assert [*stored_logs.parse(content).items()] == [("prepare", "ready\n"), ("main", text)]


def test_an_edited_log_is_bounded_escaped_or_refused():
    assert len(stored_logs.parse(stored_logs.content({"main": "x" * 20 * LOG_BYTES}))["main"]) == 8 * LOG_BYTES
    assert stored_logs.parse(stored_logs.content({"main": "\x1b[2J"})) == {"main": "\\x1b[2J"}
    with pytest.raises(JobledgerError, match="ConfigMap shop/a holds a damaged log; delete it"):
        stored_logs.parse({"metadata": {"namespace": "shop", "name": "a"}, "binaryData": {"01.main.gz": "AAAA"}})
