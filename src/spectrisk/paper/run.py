"""One run of the workflow: what each rule reads, and what its script is told.

A result's path holds its key. A result with a fixed path, such as a figure, comes with a "receipt":
an empty file that is named after the key, and marks the result as up to date.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from spectrisk.paper import batches
from spectrisk.paper.config import load
from spectrisk.paper.jobs import RECORD, runs_jobs, span, withdraw_verdict
from spectrisk.paper.keys import key, sources
from spectrisk.paper.studies.sweep import Experiment
from spectrisk.specs.plan import Plan

Job = dict[str, Any]  # plain data, in which Snakemake expands no braces

_STUDIES = "spectrisk.paper.studies"
_BACK_ENDS = {"cvxpy": "spectrisk.solvers.convex", "native": "spectrisk.solvers.native"}
_PLOTS = ("spectrisk.estimators.lepskii.plot", "spectrisk.estimators.replica.plot")


@contextmanager
def planning(arguments: Sequence[str], dry_run: bool = False) -> Iterator[None]:
    """If planning fails, delete the last verdict, and report a bad config in one line.

    A user's own module may raise any exception. `arguments` are Snakemake's, and a profile may also
    ask for a `dry_run`.
    """
    try:
        yield
    except Exception as error:
        if not dry_run and runs_jobs(arguments):
            withdraw_verdict()
        if isinstance(error, ValueError | OSError):
            sys.exit(f"Invalid config: {error}")
        raise


def _commit(source: Path) -> str:
    if not ((source / ".git").exists() and shutil.which("git")):
        origin = json.loads(distribution("spectrisk").read_text("direct_url.json") or "{}")
        return str(origin.get("vcs_info", {}).get("commit_id", "none (not a git checkout)"))
    git = ["git", "-C", str(source)]
    commit = subprocess.run([*git, "rev-parse", "HEAD"], capture_output=True, text=True).stdout
    # A run may rewrite the figures, which does not change what made them.
    edited = subprocess.run([*git, "diff", "--quiet", "HEAD", "--", ":!figures"]).returncode
    return commit.strip() + (", with uncommitted changes" if edited else "")


class Run:
    """The workflow in `root`, with this config, in the working folder."""

    def __init__(self, raw_config: dict[str, Any], root: Path) -> None:
        self.config = load(raw_config)
        self.root, self.work = root, f"results/{self.config.scale}"
        self.figures, self.settings = self.config.figures(), self.config.figure_settings()
        record = root / RECORD
        self.committed = json.loads(record.read_text("utf-8")) if record.exists() else {}
        other = "custom" if self.config.scale == "default" else self.config.scale
        self.labels = {
            name: "default" if self.committed.get(name) == settings else other
            for name, settings in self.settings.items()
        }
        # Beside committed figures, only a run with their very settings may write to figures/.
        self.published = [
            name for name, label in self.labels.items() if label == "default" or not RECORD.exists()
        ]
        self.compiled = f"{self.work}/compiled/{self._key('compile', {})}"
        # Snakemake asks once for each batch.
        self.cost = cache(lambda name: self.config.drawn()[name].cost())
        self.measuring = cache(self._measuring)
        self.plotting = {name: self._plotting(name) for name in self.figures}
        self.claiming = self._claiming()
        texts = (root / f"workflow/report/{file}" for file in ("results.yaml", "page.html"))
        told = [self.claiming | {"texts": None}, [*map(self.receipt, self.figures)], self.published]
        self.key = self._key("claims", told, *texts)

    def start(self, receipt: str) -> None:
        """Lock the folder and clean up. `receipt` marks this run's claims as up to date."""
        # Unlike Snakemake's own lock, this one ends with its process, as when a run is killed.
        self._lock = FileLock(".snakemake/run.lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            sys.exit("Another run is working in this folder.")
        for leftover in [*Path().glob("results/**/.partial-*"), *Path().glob("figures/.partial-*")]:
            leftover.unlink(missing_ok=True)  # what a killed job was writing
        if not Path(receipt).exists():
            withdraw_verdict()

    def _key(self, script: str, settings: Any, *code: Path | str, **options: Any) -> str:
        return key(settings, self.root / f"scripts/{script}.py", *code, **options)

    def _measuring(self, name: str) -> Job:
        """The settings that decide an experiment's or study's draws. Their number is not one."""
        drawn = self.config.drawn()[name]
        job: Job = {"seed": self.config.seed}
        if isinstance(drawn, Experiment):
            job |= {"solver": drawn.solver, "models": drawn.models()}
            unused = [module for solver, module in _BACK_ENDS.items() if solver != drawn.solver]
            if not any(p.model.ensemble.file or p.model.prior.file for p in drawn.points):
                unused.append("spectrisk.tables")
            found = self._key("solve", job, self.root / "scripts/generate.py", skip=tuple(unused))
            return job | {"key": found, "native": drawn.solver == "native"}
        job["settings"] = drawn.model_dump(exclude={"draws", "tolerances"})
        module = f"{_STUDIES}.{name}.measure"
        native = sources(_BACK_ENDS["native"]) <= sources(module)
        return job | {"key": self._key("measure", job, module, skip=_PLOTS), "native": native}

    def uses_native(self) -> bool:
        return any(
            self.measuring(name)["native"] for f in self.figures.values() for name in f.drawn
        )

    def compilation(self, wildcards: Any) -> list[str]:
        return self._kernels(wildcards.name)

    def figure_compilation(self, wildcards: Any) -> list[str]:
        names = self.figures[wildcards.figure].drawn
        return sorted({file for name in names for file in self._kernels(name)})

    def _kernels(self, name: str) -> list[str]:
        """The logistic loss has kernels of its own, which are slow to compile."""
        drawn, losses = self.config.drawn()[name], ["squared"]
        if isinstance(drawn, Experiment) and any(g.loss.kind == "logistic" for g in drawn.groups):
            losses.append("logistic")
        return [f"{self.compiled}-{loss}" for loss in losses if self.measuring(name)["native"]]

    def batch_memory(self, wildcards: Any) -> int:
        return batches.memory_mb(self.cost(wildcards.name), len(span(wildcards.batch)))

    def batch_minutes(self, wildcards: Any) -> int:
        return batches.runtime_minutes(self.cost(wildcards.name), len(span(wildcards.batch)))

    def figure_memory(self, figure: str) -> int:
        drawn = self.figures[figure].drawn
        return batches.figure_memory_mb([(self.cost(name), d.draws) for name, d in drawn.items()])

    def figure_minutes(self, figure: str) -> int:
        costs = map(self.cost, self.figures[figure].drawn)
        solves = batches.CVXPY_SLOWDOWN * self.config.cross_check.draws
        return sum(batches.runtime_minutes(cost, solves) for cost in costs)

    def receipt(self, figure: str) -> str:
        return f"{self.work}/receipts/{figure}/{self.plotting[figure]['key']}"

    def draws(self, figure: str) -> list[str]:
        """The batches that a figure reads."""
        files = []
        for name, drawn in self.figures[figure].drawn.items():
            folder = Path(self.work, "draws", name, self.measuring(name)["key"])
            files += [
                f"{folder}/{b}.csv" for b in batches.plan(folder, drawn.draws, self.cost(name))
            ]
        return files

    def steps(self, figure: str) -> dict[str, Job]:
        """The jobs that a sweep needs beside its draws, by rule."""
        drawn = self.figures[figure].drawn.items()
        panels = {name: panel for name, panel in drawn if isinstance(panel, Experiment)}
        plans = {name: e.model_dump(include=set(Plan.model_fields)) for name, e in panels.items()}
        native = {name: e.checked_models() for name, e in panels.items() if e.solver == "native"}
        sample = self.config.cross_check.model_dump(exclude={"tolerance"})
        # A plan's models name the files of its compared values too.
        steps = {"formula": {"plans": plans, "models": [e.models() for e in panels.values()]}}
        checks = {"cross_check": sample | {"seed": self.config.seed, "models": native}}
        return (steps if panels else {}) | (checks if native else {})

    def _plotting(self, name: str) -> Job:
        study, settings, drawn = self.figures[name]
        label, known = self.labels[name], name in self.committed
        remark = "no evidence" if label == "smoke" else "not the settings of the committed figure"
        stamped = label == "smoke" or (known and label != "default")
        job = {
            "study": study,
            "settings": settings.model_dump(),
            "draws": {part: each.draws for part, each in drawn.items()},
            "steps": {
                step: f"{self.work}/{step}/{name}/{self._key(step, told)}.csv"
                for step, told in self.steps(name).items()
            },
            "smoke": self.config.scale == "smoke",
            "stamp": f"{label} run: {remark}" if stamped else "",
        }
        style, measured = (
            self.root / "workflow/paper.mplstyle",
            [self.measuring(n)["key"] for n in drawn],
        )
        found = self._key("plot", [job, measured], f"{_STUDIES}.{study}.figure", style)
        return job | {"key": found, "style": str(style)}

    def _claiming(self) -> Job:
        texts, figures = self.root / "workflow/report", {}
        for name, (study, _, _) in self.figures.items():
            own = texts / f"{name if study == 'sweep' and name in self.committed else study}.txt"
            figures[name] = {
                "label": self.labels[name],
                "caption": (own if own.exists() else texts / "sweep.txt").read_text("utf-8"),
                "settings": self.settings[name],
                "stem": f"{self.work}/figures/{name}",
            }
        origin = self.config.model_dump(include={"seed", "scale"}) | {"commit": _commit(self.root)}
        return {"figures": figures, "provenance": origin, "texts": str(texts)}

    def figures_folder(self, receipt: str) -> str:
        """The folder with all of this run's figures. `receipt` marks their copying to figures/."""
        copied = len(self.published) == len(self.figures) and Path(receipt).exists()
        return "figures" if copied else f"{self.work}/figures"
