"""Each kind of figure is a study: a package of three modules.

__init__   `Settings`, a `StudySettings`: the study's section of config.yaml
measure    `measure(settings, streams) -> DataFrame`: the rows of one draw
figure     `summarize(settings, measured) -> DataFrame`: the numbers behind the figure;
           `claims(settings, table) -> Iterable[Claim]` and `draw(settings, table) -> Figure`

The pipeline batches the draws, adds a `draw` column to their rows, and writes every file. The
`sweep` is the one study that makes many figures, one for each group of `experiments`.
"""

from abc import abstractmethod
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, ClassVar

from pydantic import Field

from spectrisk.paper.batches import Cost
from spectrisk.specs.section import Section


class StudySettings(Section):
    """Changing `draws` or a field `tolerances` repeats no finished draw.

    The tolerances `agreement` and `solvers` default to the config's `agreement` and
    `cross_check.tolerance`.
    """

    figure: ClassVar[str | None] = None  # the figure's name, if it is not the study's
    # A NaN among the measurements fails the figure's claims, except in the columns that start
    # with one of these words, where it means "not measured".
    optional: ClassVar[tuple[str, ...]] = ()
    effort: ClassVar[float] = 1  # a problem's time, over that of one decomposition
    draws: Annotated[int, Field(ge=2)]

    @abstractmethod
    def problems(self) -> list[tuple[int, int]]:
        """The (M, N) of each problem that one draw solves. It sizes the jobs."""

    def cost(self) -> Cost:
        cost = Cost.of(self.problems())
        return cost._replace(seconds=cost.seconds * self.effort)


def study_settings(name: str) -> type[StudySettings]:
    known = [module.name for module in iter_modules(__path__) if module.name != "sweep"]
    if name not in known:
        raise ValueError(f"studies: unknown study {name!r}; choose from {', '.join(known)}")
    return import_module(f"{__name__}.{name}").Settings
