"""config.yaml, resolved to one scale and validated before any job runs."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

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
from spectrisk.paper.studies import StudySettings, study_settings
from spectrisk.paper.studies.sweep import Experiment, Solver
from spectrisk.specs.section import Name, Section, validated

Scale = Literal["smoke", "default", "paper"]
SCALES = get_args(Scale)


class CrossCheck(Section):
    """The sample of native solutions that cvxpy solves again."""

    draws: PositiveInt
    max_features: PositiveInt
    tolerance: PositiveFloat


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
        for name, work in self.work().items():
            require_within_limits(name, work.draws, work.cost(), **self.limits.model_dump())
        return self

    def work(self) -> dict[str, Experiment | StudySettings]:
        """Everything that has draws, by name."""
        return {**self.experiments, **self.studies}

    def sweep_figures(self) -> dict[str, dict[str, Experiment]]:
        """The experiments of each figure that is asked for, by name."""
        figures: dict[str, dict[str, Experiment]] = {}
        for name, experiment in self.experiments.items():
            figures.setdefault(experiment.figure, {})[name] = experiment
        return self._wanted(figures)

    def study_figures(self) -> dict[str, str]:
        """The study of each figure that is asked for."""
        return self._wanted({study.figure or name: name for name, study in self.studies.items()})

    def _wanted(self, figures: dict[str, Any]) -> dict[str, Any]:
        return {name: what for name, what in figures.items() if name in (self.only or figures)}

    def figure_settings(self) -> dict[str, dict[str, Any]]:
        """For each figure that is asked for, everything in the config that decides it."""
        whole = self.model_dump(mode="json", exclude_defaults=True)
        shared = {key: whole[key] for key in ("seed", "agreement")}
        return {
            figure: shared | {"experiments": {name: whole["experiments"][name] for name in panels}}
            for figure, panels in self.sweep_figures().items()
        } | {
            figure: {"seed": self.seed, name: whole["studies"][name]}
            for figure, name in self.study_figures().items()
        }


def load(raw: dict[str, Any]) -> Config:
    """The validated config, or a ValueError of one line that names the fault."""
    scale, folder = raw.get("scale"), Path(str(raw.get("data_folder")))
    if scale not in SCALES:
        raise ValueError(f"scale: must be one of {', '.join(SCALES)}, got {scale!r}")

    def resolved(value: Any, path: str) -> Any:
        """Values given by scale are chosen, and files are found from the data folder."""
        if isinstance(value, list):
            return [resolved(entry, path) for entry in value]
        if not isinstance(value, dict):
            return str(folder / str(value)) if value and path.endswith(".file") else value
        if value.keys() & SCALES and path != "experiments":
            if unknown := value.keys() - SCALES:
                raise ValueError(f"{path}: unknown scale {unknown.pop()!r}")
            if not value.keys() & {scale, "default"}:
                raise ValueError(f"{path}: has no value for the {scale} scale and no default")
            return resolved(value.get(scale, value.get("default")), path)
        return {key: resolved(entry, f"{path}.{key}") for key, entry in value.items()}

    data = {key: resolved(value, str(key)) for key, value in raw.items()}
    data["experiments"] = {
        name: {"figure": name, "panel": name, "solver": data.get("solver")} | entry
        for name, entry in _entries(data, "experiments").items()
    }
    data["studies"] = {
        name: validated(study_settings(name), entry, "studies", name)
        for name, entry in _entries(data, "studies").items()
    }
    return validated(Config, data)


def _entries(data: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    """A section's entries. Configs merge deeply, so null is how one removes an entry."""
    entries = data.get(section) or {}
    if not isinstance(entries, dict) or not all(
        isinstance(e, dict | None) for e in entries.values()
    ):
        raise ValueError(f"{section}: must map each name to its settings")
    return {name: entry for name, entry in entries.items() if entry is not None}
