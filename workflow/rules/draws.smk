# Batches of draws. A sweep's matrices are drawn and solved apart, so that --notemp can keep them.
#
# Each job has one thread, since BLAS rounds differently on two and --cores must not change a number.

BATCH = "{name}/{key}/{batch}"


rule compile:
    output:
        touch(f"{RUN.compiled}-{{loss}}"),
    log:
        f"{WORK}/logs/compile/{{loss}}.log",
    priority: 3
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1500,
        runtime=10,
    script:
        "../../scripts/compile.py"


rule generate:
    input:
        RUN.compilation,  # waiting here, not in `solve`, keeps matrices from piling up meanwhile
    output:
        temp(f"{WORK}/matrices/{BATCH}.npz"),
    log:
        f"{WORK}/logs/generate/{BATCH}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.batch_memory,
        runtime=RUN.batch_minutes,
    params:
        job=lambda w: RUN.measuring(w.name),
    script:
        "../../scripts/generate.py"


rule solve:
    input:
        rules.generate.output,
    output:
        f"{WORK}/draws/{BATCH}.csv",
    log:
        f"{WORK}/logs/solve/{BATCH}.log",
    wildcard_constraints:
        name="|".join(RUN.config.experiments) or "-",
    priority: 1  # ahead of `generate`, so that each core holds one batch of matrices at a time
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.batch_memory,
        runtime=RUN.batch_minutes,
    params:
        job=lambda w: RUN.measuring(w.name),
    script:
        "../../scripts/solve.py"


for study in RUN.config.studies:

    rule:
        name:
            f"run_{study}"
        input:
            RUN.compilation,
        output:
            f"{WORK}/draws/{BATCH}.csv",
        log:
            f"{WORK}/logs/measure/{BATCH}.log",
        wildcard_constraints:
            name=study,
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=RUN.batch_memory,
            runtime=RUN.batch_minutes,
        params:
            job=lambda w: RUN.measuring(w.name),
        script:
            "../../scripts/measure.py"
