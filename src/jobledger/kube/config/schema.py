"""The entries of a kubeconfig. As in kubectl, null is the same as absent, and an unknown field means nothing."""

import base64
import os
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

from jobledger.core.manifest.tree import Tree, dotted
from jobledger.core.text.excerpts import one_line
from jobledger.kube.errors import ClusterError


def _beside_its_file(path: str, info: ValidationInfo) -> str:
    return path and os.path.abspath(os.path.join(os.path.dirname(info.context or ""), path))


def _program(command: str, info: ValidationInfo) -> str:
    return _beside_its_file(command, info) if os.sep in command else command


def _decoded(data: bytes) -> bytes:
    try:
        return base64.b64decode(b"".join(data.split()), validate=True)
    except ValueError:
        raise ValueError("it is not base64") from None


File = Annotated[str, AfterValidator(_beside_its_file)]
Data = Annotated[bytes, AfterValidator(_decoded), Field(repr=False)]
Secret = Annotated[str, Field(repr=False)]
_Kind = TypeVar("_Kind", bound="Entry")


class Entry(BaseModel):
    model_config = ConfigDict(
        frozen=True, defer_build=True, hide_input_in_errors=True, alias_generator=lambda name: name.replace("_", "-")
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    def changed(self, **fields: Any) -> Self:
        """With those of `fields` that are not empty."""
        return self.model_copy(update={name: value for name, value in fields.items() if value})


class Context(Entry):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class Cluster(Entry):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: File = ""
    certificate_authority_data: Data = b""
    proxy_url: Secret = ""
    disable_compression: bool = False
    """Only passed on to a plugin: we never ask for compression."""
    extensions: list[Tree] = Field(default=[], repr=False)


class Variable(Entry):
    name: str = Field(min_length=1)
    value: Secret = ""


class Exec(Entry):
    command: Annotated[str, Field(min_length=1), AfterValidator(_program)]
    args: list[str] = Field(default=[], repr=False)
    env: list[Variable] = []
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"] = Field(
        alias="apiVersion"
    )
    install_hint: str = Field(default="", alias="installHint")
    provide_cluster_info: bool = Field(default=False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] = Field(default="", alias="interactiveMode")


class Oidc(Entry):
    idp_issuer_url: str = Field(min_length=1)
    client_id: str = Field(min_length=1)
    client_secret: Secret = ""
    idp_certificate_authority: str = ""
    idp_certificate_authority_data: Data = b""
    id_token: Secret = ""
    refresh_token: Secret = ""


class AuthProvider(Entry):
    name: str
    config: Oidc

    @model_validator(mode="before")
    @classmethod
    def _is_oidc(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("name") != "oidc":
            raise ValueError(f"{given.get('name')} is not supported, only oidc and exec plugins are")
        return given


class User(Entry):
    client_certificate: File = ""
    client_certificate_data: Data = b""
    client_key: File = ""
    client_key_data: Data = b""
    token: Secret = ""
    token_file: File = Field(default="", alias="tokenFile")
    username: str = ""
    password: Secret = ""
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None
    as_user: str = Field(default="", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str] | None] = {}


@dataclass(frozen=True)
class Named:
    """An entry as its file has it."""

    name: str = ""
    file: str = ""
    body: Any = field(default=None, repr=False)

    def parse(self, kind: type[_Kind]) -> _Kind:
        """An error names the field, and never its value."""
        try:
            return kind.model_validate(self.body or {}, context=self.file)
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join(filter(None, (dotted(first["loc"]), first["msg"].removeprefix("Value error, "))))
            title = f"{kind.__name__.lower()} {one_line(self.name)} of {self.file}"
            raise ClusterError(f"cannot use {title}: {one_line(problem)}; correct it") from None
