# Theory against simulation: Figure 1, the gallery, and any experiment in a user's config.
#
# Each job has one thread, since BLAS rounds differently on two and --cores must not change a number.


rule compile:
    output:
        touch(COMPILED),
    log:
        f"{WORK}/logs/compile.log",
    priority: 3
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1500,
        runtime=10,
    params:
        code=code("compile.py", skip=(BACK_ENDS["cvxpy"],)),
    script:
        "../../scripts/compile.py"


rule generate:
    input:
        lambda w: user_files(experiment(w)),
        # Waiting here, not in `solve`, keeps matrices from piling up meanwhile.
        lambda w: COMPILED if w.solver == "native" else [],
    output:
        temp(f"{WORK}/matrices/{{experiment}}/{{solver}}/{{batch}}.npz"),
    log:
        f"{WORK}/logs/generate/{{experiment}}/{{solver}}/{{batch}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        seed=CONFIG.seed,
        code=lambda w: code("generate.py", skip=unused(experiment(w))),
        problems=lambda w: [group.problem.model_dump() for group in experiment(w).groups],
    script:
        "../../scripts/generate.py"


rule solve:
    input:
        lambda w: user_files(experiment(w)),
        matrices=rules.generate.output,
    output:
        f"{WORK}/draws/{{experiment}}/{{solver}}/{{batch}}.csv",
    log:
        f"{WORK}/logs/solve/{{experiment}}/{{solver}}/{{batch}}.log",
    priority: 1  # ahead of `generate`, so that each core holds one batch of matrices at a time
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        seed=CONFIG.seed,
        code=lambda w: code("solve.py", skip=unused(experiment(w))),
        models=lambda w: models(experiment(w)),
    script:
        "../../scripts/solve.py"


rule cross_check:
    input:
        COMPILED,
        lambda w: user_files(*SWEEPS[w.figure].values()),
    output:
        f"{WORK}/cross_checks/{{figure}}.json",
    log:
        f"{WORK}/logs/cross_check/{{figure}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=lambda w: max(5 * batches.memory_mb(cost(name), 1) for name in SWEEPS[w.figure]),
        runtime=lambda w: sum(
            batches.runtime_minutes(cost(name), 20 * CONFIG.cross_check.draws)
            for name in SWEEPS[w.figure]
        ),
    params:
        seed=CONFIG.seed,
        code=code("cross_check.py"),
        draws=CONFIG.cross_check.draws,
        max_features=CONFIG.cross_check.max_features,
        models=lambda w: {name: models(e) for name, e in native_panels(w.figure).items()},
    script:
        "../../scripts/cross_check.py"


rule formula:
    input:
        lambda w: user_files(*SWEEPS[w.figure].values()),
    output:
        f"{WORK}/formula/{{figure}}.csv",
    log:
        f"{WORK}/logs/formula/{{figure}}.log",
    priority: 2  # an ill-posed point should stop the run early
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=lambda w: max(1000 + batches.memory_mb(cost(name), 0) for name in SWEEPS[w.figure]),
        runtime=lambda w: 10 * len(SWEEPS[w.figure]),
    params:
        code=code("formula.py"),
        plans=lambda w: panels(w.figure, Plan),
    script:
        "../../scripts/formula.py"


for figure in SWEEPS:

    rule:
        name:
            f"plot_{figure}"
        input:
            **{f"draws_{k}": files for k, files in enumerate(sweep_draws(figure).values())},
            formula=expand(rules.formula.output, figure=figure),
            cross_check=(
                expand(rules.cross_check.output, figure=figure) if native_panels(figure) else []
            ),
            style=STYLE,
        output:
            **figure_outputs(figure),
        log:
            f"{WORK}/logs/plot/{figure}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=table_memory(*SWEEPS[figure]),
            runtime=10,
        params:
            code=code("plot_sweep.py"),
            experiments=panels(figure, Experiment),
            agreement=CONFIG.agreement.model_dump(),
            solver_tolerance=CONFIG.cross_check.tolerance,
            stamp=stamp(figure),
            caption=figure_caption(figure),
        script:
            "../../scripts/plot_sweep.py"
