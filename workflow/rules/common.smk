# The validated config, and what the rules work out from it.

import os
import shlex
import sys
from functools import cache
from pathlib import Path

ROOT = Path(workflow.basedir)
if (ROOT / "src/spectrisk").is_dir():  # a checkout runs its own code, in any environment
    sys.path.insert(0, str(ROOT / "src"))
    search_path = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
    shell.prefix("export PYTHONPATH={search_path:q}; ")
# Snakemake puts this path into commands unquoted, which fails in a folder with spaces.
sys.executable = shlex.quote(sys.executable)

from filelock import FileLock, Timeout

from spectrisk.paper.studies.sweep import Experiment
from spectrisk.specs.plan import Plan
from spectrisk.paper import batches, committed
from spectrisk.paper.config import load
from spectrisk.paper.jobs import span
from spectrisk.paper.report import caption, provenance
from spectrisk.paper.sources import digest, sources

try:
    CONFIG = load(config)
except (ValueError, OSError) as error:
    sys.exit(f"Invalid config: {error}")

SWEEPS, STUDIES = CONFIG.sweep_figures(), CONFIG.study_figures()
FIGURES, SETTINGS = [*SWEEPS, *STUDIES], CONFIG.figure_settings()
COMMITTED = committed.recorded(ROOT)
RUNS = committed.run_labels(CONFIG, COMMITTED)
# Beside committed figures, only a run with their very settings may write to figures/.
PUBLISHED = [f for f in FIGURES if RUNS[f] == "default" or not committed.RECORD.exists()]

WORK = f"results/{CONFIG.scale}"
FORMATS = ("pdf", "png", "csv")
ENVIRONMENT = str(ROOT / "envs/environment.yaml")
STYLE = str(ROOT / "workflow/paper.mplstyle")
COMPILED = f"{WORK}/native.compiled"
BACK_ENDS = {"cvxpy": "spectrisk.solvers.convex", "native": "spectrisk.solvers.native"}
# Unlike Snakemake's own lock, this one ends with its process, so a killed run can just be repeated.
LOCK = FileLock(".snakemake/run.lock", blocking=False)


wildcard_constraints:
    experiment=r"[\w-]+",
    figure=r"[\w-]+",
    solver="cvxpy|native",
    batch=r"\d+-\d+",


onstart:
    try:
        LOCK.acquire()
    except Timeout:
        sys.exit("Another run is working in this folder.")
    for leftover in [*Path().glob("results/**/.partial-*"), *Path().glob("figures/.partial-*")]:
        leftover.unlink(missing_ok=True)  # what a killed job was writing


@cache
def code(script, *modules, skip=()):
    """A digest of a script and the library behind it. As a param, it reruns what an edit affects."""
    path = ROOT / "scripts" / script
    return digest([path, *sources(path, *modules, skip=skip)])


def may_solve_natively(module):
    return set(sources(BACK_ENDS["native"])) <= set(sources(module))


def unused(experiment):
    """The modules that drawing and solving an experiment never load."""
    reader = [] if user_files(experiment) else ["spectrisk.tables"]
    return (*reader, *(module for name, module in BACK_ENDS.items() if name != experiment.solver))


@cache
def cost(name):
    return CONFIG.work()[name].cost()


def batch_files(name, folder):
    draws = CONFIG.work()[name].draws
    return [f"{folder}/{batch}.csv" for batch in batches.plan(Path(folder), draws, cost(name))]


def memory(wildcards):
    return batches.memory_mb(cost(wildcards.experiment), len(span(wildcards.batch)))


def minutes(wildcards):
    return batches.runtime_minutes(cost(wildcards.experiment), len(span(wildcards.batch)))


def table_memory(*names):
    """For a job that reads every draw of these experiments or studies."""
    work = [CONFIG.work()[name] for name in names]
    return 1000 + sum(w.draws * len(getattr(w, "points", range(100))) for w in work) // 1000


def experiment(wildcards):
    return CONFIG.experiments[wildcards.experiment]


def user_files(*experiments):
    return sorted({file for e in experiments for point in e.points for file in point.model.files()})


def models(experiment):
    return [point.model.model_dump() for point in experiment.points]


def panels(figure, section):
    """A figure's experiments as plain data, with only the keys of `section`."""
    keys = set(section.model_fields)
    return {name: e.model_dump(include=keys) for name, e in SWEEPS[figure].items()}


def sweep_draws(figure):
    return {
        name: batch_files(name, f"{WORK}/draws/{name}/{e.solver}")
        for name, e in SWEEPS[figure].items()
    }


def native_panels(figure):
    return {name: e for name, e in SWEEPS[figure].items() if e.solver == "native"}


def figure_outputs(figure):
    """The outputs of a rule that plots, with their places in the report."""
    files = {kind: f"{WORK}/figures/{figure}.{kind}" for kind in FORMATS}
    shown = {
        kind: report(
            file,
            caption=str(ROOT / "workflow/report/caption.rst"),
            category="Figures",
            labels={"figure": figure, "file": kind},
        )
        for kind, file in files.items()
    }
    return shown | {"claims": f"{WORK}/claims/{figure}.csv"}


def figure_caption(figure):
    own = ROOT / f"workflow/report/{STUDIES.get(figure, figure)}.rst"
    known = own.exists() and (figure in STUDIES or figure in COMMITTED)
    text = (own if known else ROOT / "workflow/report/sweep.rst").read_text("utf-8")
    return caption(text, SETTINGS[figure])


def stamp(figure):
    """The line that keeps another run's figure from passing for the committed one."""
    if RUNS[figure] == "smoke" or (RUNS[figure] != "default" and figure in COMMITTED):
        return f"{RUNS[figure]} run: not the settings of the committed figure"
    return ""
