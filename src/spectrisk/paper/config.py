"""config.yaml, resolved to one scale and validated before any job runs."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    model_validator,
)

from spectrisk.paper.batches import require_within_limits
from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings, study_settings, sweep
from spectrisk.paper.studies.sweep import CrossCheck, Experiment, Solver
from spectrisk.specs.section import Name, Section, validated

Scale = Literal["smoke", "default", "paper"]
SCALES = get_args(Scale)
# Snakemake's --config hands nested values over as strings, so these stand for null, except in text.
_NULLS = ("null", "Null", "NULL", "~", "")
_TEXT = re.compile(r"only|data_folder|experiments\.[^.]+\.(title|figure|panel)")


class Figure(NamedTuple):
    study: str  # its package
    settings: sweep.Settings | StudySettings
    drawn: dict[str, Experiment | StudySettings]


class Limits(Section):
    memory_gb: PositiveFloat
    batches: PositiveInt


class Config(Section):
    scale: Scale
    solver: Solver
    seed: NonNegativeInt
    only: Annotated[list[str], BeforeValidator(lambda x: x.split(",") if isinstance(x, str) else x)]
    data_folder: str
    limits: Limits
    agreement: Agreement
    cross_check: CrossCheck
    experiments: dict[Name, Experiment]
    studies: dict[Name, SerializeAsAny[StudySettings]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        swept = [experiment.figure for experiment in self.experiments.values()]
        studied = [study.figure or name for name, study in self.studies.items()]
        # Compared without case, since each name becomes a file name.
        names = [*self.experiments, *self.studies], [*set(swept), *studied]
        for listed in ([name.lower() for name in kind] for kind in names):
            if repeated := {name for name in listed if listed.count(name) > 1}:
                raise ValueError(f"the name {min(repeated)!r} is used twice")
        if unknown := set(self.only) - {*swept, *studied}:
            known = ", ".join(dict.fromkeys(swept + studied))
            raise ValueError(f"only: no figure is named {min(unknown)!r}; choose from {known}")
        for name, drawn in self.drawn().items():
            require_within_limits(name, drawn.draws, drawn.cost(), **self.limits.model_dump())
        return self

    def drawn(self) -> dict[str, Experiment | StudySettings]:
        """Everything that has draws, by name."""
        return {**self.experiments, **self.studies}

    def figures(self) -> dict[str, Figure]:
        """The figures that this run is to make, by name."""
        figures = {}
        for figure in dict.fromkeys(experiment.figure for experiment in self.experiments.values()):
            panels = {name: e for name, e in self.experiments.items() if e.figure == figure}
            native = any(e.solver == "native" for e in panels.values())
            sample = self.cross_check if native else None
            settings = sweep.Settings(agreement=self.agreement, experiments=panels, sample=sample)
            figures[figure] = Figure("sweep", settings, {**panels})
        for name, study in self.studies.items():
            figures[study.figure or name] = Figure(name, study, {name: study})
        return {name: figure for name, figure in figures.items() if name in (self.only or figures)}

    def figure_settings(self) -> dict[str, dict[str, Any]]:
        """For each figure that is asked for, everything in the config that decides it."""
        found = {}
        for name, (study, settings, _) in self.figures().items():
            plain = settings.model_dump(mode="json", exclude_defaults=True)
            found[name] = {"seed": self.seed} | (plain if study == "sweep" else {study: plain})
        return found


def load(raw: dict[str, Any]) -> Config:
    """The validated config, or a ValueError of one line that names the fault."""
    scale, folder = raw.get("scale"), Path(str(raw.get("data_folder")))
    if scale not in SCALES:
        raise ValueError(f"scale: must be one of {', '.join(SCALES)}, got {scale!r}")

    def resolved(value: Any, path: str) -> Any:
        """Values given by scale are chosen, and files are found from the data folder."""
        if isinstance(value, list):
            return [resolved(entry, path) for entry in value]
        if value in _NULLS and not _TEXT.fullmatch(path):
            return None
        if not isinstance(value, dict):
            return str(folder / str(value)) if value and path.endswith(".file") else value
        if value.keys() & SCALES and path != "experiments":
            if unknown := value.keys() - SCALES:
                raise ValueError(f"{path}: unknown scale {unknown.pop()!r}")
            if not value.keys() & {scale, "default"}:
                raise ValueError(f"{path}: has no value for the {scale} scale and no default")
            return resolved(value.get(scale, value.get("default")), path)
        if str(value.get("parameter")).endswith(".file") and "values" in value:
            value = value | {"values": resolved(value["values"], f"{path}.file")}
        return {key: resolved(entry, f"{path}.{key}") for key, entry in value.items()}

    data = {key: resolved(value, str(key)) for key, value in raw.items()}
    data["experiments"] = {
        name: {"figure": name, "panel": name, "solver": data.get("solver")} | entry
        for name, entry in _entries(data, "experiments").items()
    }
    shared = {
        "agreement": validated(Agreement, data.get("agreement"), "agreement").model_dump(),
        "solvers": validated(CrossCheck, data.get("cross_check"), "cross_check").tolerance,
    }
    studies = _entries(data, "studies").items()
    data["studies"] = {name: _study(name, entry, shared) for name, entry in studies}
    return validated(Config, data)


def _study(name: str, entry: dict[str, Any], shared: dict[str, Any]) -> StudySettings:
    """A study's settings, with the `shared` tolerances that it uses and does not set itself."""
    section = study_settings(name)
    if isinstance(own := entry.get("tolerances"), dict) and "tolerances" in section.model_fields:
        used = getattr(section.model_fields["tolerances"].annotation, "model_fields", {})
        defaults = {key: value for key, value in shared.items() if key in used}
        if isinstance(own.get("agreement"), dict):
            own = own | {"agreement": shared["agreement"] | own["agreement"]}
        entry = entry | {"tolerances": defaults | own}
    return validated(section, entry, "studies", name)


def _entries(data: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    """A section's entries. Configs merge deeply, so null is how one removes an entry."""
    entries = data.get(section) or {}
    if not isinstance(entries, dict) or not all(
        isinstance(e, dict | None) for e in entries.values()
    ):
        raise ValueError(f"{section}: must map each name to its settings")
    return {name: entry for name, entry in entries.items() if entry is not None}
