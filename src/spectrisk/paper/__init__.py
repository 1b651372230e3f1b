"""The paper: its studies, and what the workflow needs to run them. Nothing imports Snakemake."""
