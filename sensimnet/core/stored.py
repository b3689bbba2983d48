"""Pydantic models that hold arrays and are their own stored form.

A field names the axes of its array, as in `Annotated[FloatArray, numbers("targets", "sensors")]`.
When a stored document is read, all the axes of one name must have one length. A model that is
made in Python is not checked, so the planner can make thousands.
"""

from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import core_schema

from sensimnet.core.aliases import Fields
from sensimnet.core.covariance import check_covariance
from sensimnet.core.errors import InputError

_LARGEST = 1e150  # The square of anything more overflows.
_Model = TypeVar("_Model", bound=BaseModel)


Share = Annotated[float, Field(ge=0, le=1)]


class Stored(BaseModel):
    """A frozen model whose docstrings describe it in the JSON Schema."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def to_dict(self) -> Fields:
        """Return all of it as strict JSON's values."""
        return self.model_dump(mode="json")


def numbers(
    *axes: str,
    least: float = -_LARGEST,
    most: float | str = _LARGEST,
    whole: bool = False,
    missing: bool = False,
    semidefinite: bool = True,
) -> GetPydanticSchema:
    """Describe an array, which is stored as lists.

    Where `most` names an axis, the array holds distinct indices into that axis. With `missing` it
    may hold NaN, which is stored as null. A matrix with the same axis twice is a covariance,
    and is checked as one if it must be `semidefinite`.
    """

    def validate(given: Any, info: ValidationInfo) -> Any:
        lengths = info.context
        if lengths is None:
            return given
        array = np.array(given, dtype=float) if isinstance(given, list) else np.zeros(())
        if not array.size:  # JSON loses the shape of an empty table.
            array = array.reshape([0, *(lengths.get(axis, 0) for axis in axes[1:])])
        wanted = tuple(map(lengths.setdefault, axes, array.shape))
        if array.ndim != len(axes) or array.shape != wanted:
            sizes = (f"{lengths.get(axis, 'some')} ({axis})" for axis in axes)
            raise ValueError(f"it must be {' by '.join(sizes)} numbers")
        indices = isinstance(most, str)
        top: Any = lengths[most] - 1 if indices else most
        if not (((least <= array) & (array <= top)) | (missing & np.isnan(array))).all():
            raise ValueError(f"its numbers must be from {least:g} to {top:g}")
        if (whole and (array % 1).any()) or (indices and (np.diff(array) <= 0).any()):
            raise ValueError("its numbers must be whole" + " and rising" * indices)
        if array.size and semidefinite and len(set(axes)) < len(axes):
            check_covariance(array, "it")
        return array.astype(int) if whole else array

    def lists(array: Any) -> Any:
        return np.where(np.isnan(array), np.array(None), array).tolist()

    return GetPydanticSchema(
        lambda *_: core_schema.with_info_plain_validator_function(
            validate,
            json_schema_input_schema=core_schema.list_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(lists),
        )
    )


def indices(axis: str) -> GetPydanticSchema:
    """Describe an array of distinct indices of sensors, in rising order."""
    return numbers(axis, least=0, most="sensors", whole=True)


def read(model: type[_Model], stored: object, key: str, **lengths: int) -> _Model:
    """Return the model in a stored document, or refuse it and name the damaged entry."""
    try:
        return model.model_validate(stored, context=lengths)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its top"
        fault = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{key} is damaged at {where}: {fault}. Save it again.") from error
    except TypeError as error:  # NumPy's word for an object among numbers.
        raise InputError(f"{key} is damaged: {error}. Save it again.") from error
