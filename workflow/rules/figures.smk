# From the draws to each figure, its numbers and its claims.


# A sweep's two steps beside its draws.
for step, needs in {"formula": [], "cross_check": RUN.figure_compilation}.items():

    rule:
        name:
            step
        input:
            needs,
        output:
            f"{WORK}/{step}/{{figure}}/{{key}}.csv",
        log:
            f"{WORK}/logs/{step}/{{figure}}/{{key}}.log",
        priority: 2  # an ill-posed point should stop the run early
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=lambda w: RUN.figure_memory(w.figure),
            runtime=lambda w: RUN.figure_minutes(w.figure),
        params:
            step=step,
            job=lambda w, step=step: RUN.steps(w.figure)[step],
        script:
            "../../scripts/{params.step}.py"


for figure, job in RUN.plotting.items():

    rule:
        name:
            f"plot_{figure}"
        input:
            **job["steps"],
            draws=RUN.draws(figure),
        output:
            **{kind: f"{WORK}/figures/{figure}.{kind}" for kind in FORMATS},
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
