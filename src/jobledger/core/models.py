"""The bases of the typed models, and the one way to change a field of one."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from jobledger.core.manifest.tree import Tree

__all__ = ["Model", "StoredModel", "updated"]


if TYPE_CHECKING:  # Under this name, type checkers hold the keywords to the model's fields.
    from dataclasses import replace as updated
else:

    def updated(model, /, **changes):
        if unknown := changes.keys() - type(model).model_fields.keys():
            raise TypeError(f"{type(model).__name__} has no field {min(unknown)}")
        return model.model_copy(update=changes)


class StoredModel(BaseModel):
    """JSON in a ledger or a record. Fields that a later release adds are carried along, not dropped."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, extra="allow", defer_build=True
    )


class Model(BaseModel):
    """Part of a resource. The CRDs are generated from these, docstrings included."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    def as_json(self) -> Tree:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)
