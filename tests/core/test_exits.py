import pytest

from jobledger import JobledgerError, Timeout
from jobledger.exits import fail


@pytest.mark.parametrize(
    ("error", "code", "line"),
    [
        (JobledgerError("no such\n  Job"), 1, "no such Job"),
        (Timeout("too late"), 4, "too late"),
        (KeyError("hunter2"), 1, "internal error (KeyError); report it, with JOBLEDGER_DEBUG=1 set"),
    ],
)
def test_an_error_gives_one_line_and_its_code(error, code, line, capsys, monkeypatch):
    monkeypatch.delenv("JOBLEDGER_DEBUG", raising=False)
    assert (fail(error), capsys.readouterr().err) == (code, f"jobledger: {line}\n")


def test_only_an_unforeseen_error_is_raised_for_debugging(monkeypatch):
    monkeypatch.setenv("JOBLEDGER_DEBUG", "1")
    assert fail(JobledgerError("foreseen")) == 1
    with pytest.raises(KeyError):
        fail(KeyError("hunter2"))
