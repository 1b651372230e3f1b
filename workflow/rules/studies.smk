# The figures that are not sweeps: each study measures batches of draws, then plots them.

NOT_MEASURING = ("spectrisk.estimators.lepskii.plot", "spectrisk.estimators.replica.plot")

for figure, study in STUDIES.items():
    measuring = f"spectrisk.paper.studies.{study}.measure"

    rule:
        name:
            f"run_{study}"
        input:
            COMPILED if may_solve_natively(measuring) else [],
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
            code=code("measure.py", measuring, skip=NOT_MEASURING),
            settings=CONFIG.studies[study].model_dump(exclude={"draws", "tolerances"}),
        script:
            "../../scripts/measure.py"

    rule:
        name:
            f"plot_{figure}"
        input:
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
            mem_mb=table_memory(study),
            runtime=10,
        params:
            code=code("plot_study.py", f"spectrisk.paper.studies.{study}.figure"),
            study=study,
            settings=CONFIG.studies[study].model_dump(),
            stamp=stamp(figure),
            caption=figure_caption(figure),
        script:
            "../../scripts/plot_study.py"
