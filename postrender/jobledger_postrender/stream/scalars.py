"""What an unquoted scalar means to Kubernetes.

Kubernetes and Helm read YAML with go-yaml v2, which agrees with neither YAML 1.1 nor 1.2: `y` is true, `08`
and `1e3` are numbers, `12:30` and `2024-01-01` are strings.
"""

import re
from typing import Any

_WORDS: dict[str, Any] = {
    spelling: value
    for value, spellings in (
        (None, ("", "~", "null", "Null", "NULL")),
        (True, ("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE")),
        (False, ("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE")),
        (float("inf"), (".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF")),
        (float("-inf"), ("-.inf", "-.Inf", "-.INF")),
        (float("nan"), (".nan", ".NaN", ".NAN")),
    )
    for spelling in spellings
}
_NUMBER = (
    r"[-+]?(?:(?P<prefixed>0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64})"
    r"|(?P<octal>0[0-7]{1,22})|(?P<decimal>0|[1-9][0-9]{0,18})"
    r"|(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)


def resolve(plain: str) -> Any:
    if plain in _WORDS:
        return _WORDS[plain]
    # Most streams hold only words, quantities such as `100m`, and small numbers, and never compile the pattern.
    if plain[0] not in "+-.0123456789" or plain[-1] not in "0123456789abcdefABCDEF._":
        return plain
    if plain.isascii() and plain.isdigit() and len(plain) < 19 and (plain[0] != "0" or plain == "0"):
        return int(plain)
    if not (match := re.fullmatch(_NUMBER, plain.replace("_", ""))):
        return plain
    if plain[0] == "." and re.search("(?<![0-9])_|_(?![0-9])", plain):  # Here they may only part digits.
        return plain
    if match.lastgroup:
        whole = int(match[0], {"prefixed": 0, "octal": 8, "decimal": 10}[match.lastgroup])
        if -(2**63) <= whole < 2**63 or plain[0] not in "+-":  # Only an unsigned one may take all 64 bits.
            return whole
        if match.lastgroup == "prefixed":
            return plain
    return plain if abs(float(match[0])) == float("inf") else number(match[0])


def number(spelling: str) -> int | float:
    """Manifests reach the API server as JSON, where `1.0` and `1e3` are whole numbers."""
    value = float(spelling)
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def as_key(value: Any, spelling: str) -> str:
    """The key that a scalar other than a string becomes in JSON."""
    digits = spelling.replace("_", "")
    if isinstance(value, float) or ((match := re.fullmatch(_NUMBER, digits)) and not match.lastgroup):
        return _float_key(value or float(digits or 0))  # Only the spelling has the sign of -0.0.
    return "null" if value is None else str(value).lower()


def _float_key(value: float) -> str:
    """As Go prints it in single precision: with the fewest digits that read back the same."""
    from array import array

    (single,) = array("f", [value])
    if (text := str(single)) in ("inf", "-inf", "nan"):
        return text[:-3] + "." + text[-3:]
    text = next(text for digits in range(9) if array("f", [float(text := f"{single:.{digits}e}")])[0] == single)
    return f"{float(text):.9g}" if -4 <= int(text.partition("e")[2]) < 6 else text
