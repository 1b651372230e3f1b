"""Assemble a study's figure, with its numbers and claims."""

from importlib import import_module

from spectrisk.paper.figures import read_draws, write_figure
from spectrisk.paper.jobs import logged
from spectrisk.paper.studies import study_settings

with logged(snakemake):
    study = snakemake.params.study
    figure = import_module(f"spectrisk.paper.studies.{study}.figure")
    settings = study_settings(study)(**snakemake.params.settings)
    table = figure.summarize(settings, read_draws(snakemake.input.draws, settings.draws))
    claims = figure.claims(settings, table)
    write_figure(snakemake, table, claims, lambda: figure.draw(settings, table))
