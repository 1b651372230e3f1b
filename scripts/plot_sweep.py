"""Assemble a figure of theory against simulation, with its numbers and claims."""

import json
from pathlib import Path

import pandas as pd

from spectrisk.paper.claims import Agreement, Claim
from spectrisk.paper.figures import read_draws, write_figure
from spectrisk.paper.jobs import logged
from spectrisk.paper.studies.sweep import Experiment, plot, summary

with logged(snakemake):
    given, params = snakemake.input, snakemake.params
    formulas = pd.read_csv(given.formula[0], converters={"experiment": str})
    checked = json.loads(Path(given.cross_check[0]).read_text()) if given.cross_check else {}
    agreement, panels, claims = Agreement(**params.agreement), [], []
    for index, (name, settings) in enumerate(params.experiments.items()):
        experiment, formula = Experiment(**settings), formulas[formulas.experiment == name]
        draws = read_draws(given[f"draws_{index}"], experiment.draws)
        table = summary.summarize(experiment, draws, formula, agreement)
        panels.append(plot.Panel(experiment, table, formula[formula.point.isna()]))
        found = summary.claims(experiment, table, agreement)
        if name in checked:
            found.append(Claim.solvers_agree(checked[name], params.solver_tolerance))
        claims += [claim._replace(claim=f"{experiment.panel}: {claim.claim}") for claim in found]
    table = pd.concat(panel.table for panel in panels)
    write_figure(snakemake, table, claims, lambda: plot.draw(panels))
