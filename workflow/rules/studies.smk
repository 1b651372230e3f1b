"""The figures that are not sweeps: each study measures batches of draws, then plots them."""

for figure, study in STUDIES.items():
    measuring = code("measure.py", f"spectrisk.studies.{study}.measure")

    rule:
        name:
            f"run_{study}"
        input:
            measuring,
            compiled(measuring),
        output:
            f"{WORK}/draws/{{experiment}}/{{batch}}.csv",
        log:
            f"{WORK}/logs/measure/{{experiment}}/{{batch}}.log",
        wildcard_constraints:
            experiment=study,
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=memory,
            runtime=minutes,
        params:
            seed=CONFIG.seed,
            settings=CONFIG.studies[study].model_dump(exclude={"draws", "tolerances"}),
        script:
            "../../scripts/measure.py"

    rule:
        name:
            f"plot_{figure}"
        input:
            code("plot_study.py", f"spectrisk.studies.{study}.figure"),
            draws=batch_files(study, f"{WORK}/draws/{study}"),
            style=STYLE,
        output:
            **figure_outputs(figure),
        log:
            f"{WORK}/logs/plot/{figure}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=table_memory,
            runtime=10,
        params:
            study=study,
            settings=CONFIG.studies[study].model_dump(),
            stamp=stamp(figure),
            caption=figure_caption(figure),
        script:
            "../../scripts/plot_study.py"
