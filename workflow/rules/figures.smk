# From the draws to each figure, its numbers and its claims.


rule formula:
    output:
        f"{WORK}/formula/{{figure}}/{{key}}.csv",
    log:
        f"{WORK}/logs/formula/{{figure}}/{{key}}.log",
    priority: 2  # an ill-posed point should stop the run early
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=lambda w: RUN.figure_memory(w.figure),
        runtime=lambda w: RUN.figure_minutes(w.figure),
    params:
        job=lambda w: RUN.steps(w.figure)["formula"],
    script:
        "../../scripts/formula.py"


rule cross_check:
    input:
        RUN.compiled,
    output:
        f"{WORK}/cross_check/{{figure}}/{{key}}.csv",
    log:
        f"{WORK}/logs/cross_check/{{figure}}/{{key}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=lambda w: RUN.figure_memory(w.figure),
        runtime=lambda w: RUN.figure_minutes(w.figure),
    params:
        job=lambda w: RUN.steps(w.figure)["cross_check"],
    script:
        "../../scripts/cross_check.py"


for figure, job in RUN.plotting.items():

    rule:
        name:
            f"plot_{figure}"
        input:
            **job["steps"],
            draws=RUN.draws(figure),
        output:
            **{
                kind: report(
                    f"{WORK}/figures/{figure}.{kind}",
                    caption=str(ROOT / "workflow/report/caption.rst"),
                    category="Figures",
                    labels={"figure": figure, "file": kind},
                )
                for kind in FORMATS
            },
            claims=f"{WORK}/claims/{figure}.csv",
            receipt=touch(RUN.receipt(figure)),
        log:
            f"{WORK}/logs/plot/{figure}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=RUN.figure_memory(figure),
            runtime=10,
        params:
            job=job,
        script:
            "../../scripts/plot.py"
