"""The base of every section of config.yaml."""

from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """Validated, immutable settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Cost(NamedTuple):
    """A rough cost of one draw on one core, from which batches and resources follow."""

    seconds: float
    memory_bytes: float
    disk_bytes: float = 0.0


class StudySettings(Section):
    """A study's settings. Changing `draws` or a field `tolerances` repeats no finished draw."""

    figure: ClassVar[str | None] = None  # the figure's name, if it is not the study's
    draws: Annotated[int, Field(ge=2)]

    @abstractmethod
    def cost(self) -> Cost:
        """The cost of one call of `measure`."""
