"""The figures that are not sweeps. Each study is a package of three modules.

settings   `Settings`, a `StudySettings`: the study's section of config.yaml
measure    `measure(settings, streams) -> DataFrame`: the rows of one draw
figure     `summarize(settings, measured) -> DataFrame`: the numbers behind the figure;
           `claims(settings, table) -> list[Claim]` and `draw(settings, table) -> Figure`

The pipeline batches the draws, adds a `draw` column to their rows, and writes every file.
"""

from importlib import import_module
from pkgutil import iter_modules

from spectrisk.experiments.settings import StudySettings


def study_settings(name: str) -> type[StudySettings]:
    known = [module.name for module in iter_modules(__path__) if module.ispkg]
    if name not in known:
        raise ValueError(f"studies: unknown study {name!r}; choose from {', '.join(known)}")
    return import_module(f"{__name__}.{name}.settings").Settings
