"""Kinds of field that the API server and the operator check alike."""

from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, Field

from jobledger.core.manifest.tree import Tree
from jobledger.core.policy import durations


def checked_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(spelling: str) -> str:
        parse(spelling)
        return spelling

    return AfterValidator(check)


def rules(*checks: tuple[str, str]) -> Tree:
    """Checks that the API server makes when the resource is applied."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in checks]}


_POSITIVE = rules(("duration(self) > duration('0s')", "must be longer than zero"))

NAME = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
Name = Annotated[str, Field(pattern=NAME, max_length=253)]
Duration = Annotated[
    str,
    Field(max_length=64, json_schema_extra={"pattern": durations.PATTERN} | _POSITIVE),
    checked_by(durations.parse_duration),
]
