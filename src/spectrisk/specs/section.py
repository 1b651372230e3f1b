"""Validated settings: the base of every section of a config."""

import re
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise ValueError(f"{name!r} must be a letter and up to 63 letters, digits, _ or -")
    return name


Name = Annotated[str, AfterValidator(_safe_name)]  # becomes part of a path


class Section(BaseModel):
    """Validated, immutable settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


S = TypeVar("S", bound=Section)


def validated(section: type[S], data: object, *within: str) -> S:
    """The section, or a ValueError of one line on one fault."""
    try:
        return section.model_validate(data)
    except ValidationError as error:
        # A misspelt key comes before the key that it leaves missing.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    path = ".".join(key for key in map(str, [*within, *fault["loc"]]) if "[" not in key)
    reason = {
        "extra_forbidden": "unknown key",
        "missing": "is missing",
        "value_error": fault["msg"].removeprefix("Value error, "),
    }.get(fault["type"], f"{fault['msg']}, got {fault['input']!r:.60}")
    raise ValueError(" ".join(f"{path}: {reason}".removeprefix(": ").split()))
