# From the figures to a verdict.


localrules:
    claims,
    publish,
    verdict,
    verify,
    accept,


rule claims:
    input:
        claims=expand(f"{WORK}/claims/{{figure}}.csv", figure=FIGURES),
    output:
        table=report("results/claims.csv", category="Claims", labels={"table": "claims"}),
        provenance=report(
            "results/provenance.csv", category="Provenance", labels={"table": "provenance"}
        ),
        summary="results/summary.rst",
    log:
        f"{WORK}/logs/claims.log",
    conda:
        ENVIRONMENT
    params:
        code=code("claims.py"),
        runs=[RUNS[figure] for figure in FIGURES],
        provenance=provenance(CONFIG.seed, CONFIG.scale, ROOT),
    script:
        "../../scripts/claims.py"


rule publish:
    input:
        expand(f"{WORK}/figures/{{figure}}.{{kind}}", figure=PUBLISHED, kind=FORMATS),
    output:
        expand("figures/{figure}.{kind}", figure=PUBLISHED, kind=FORMATS),
    log:
        f"{WORK}/logs/publish.log",
    priority: 1  # ahead of the verdict, so that a failed claim leaves the figures to look at
    conda:
        ENVIRONMENT
    script:
        "../../scripts/publish.py"


rule verdict:
    input:
        rules.claims.output.table,
    output:
        touch("results/claims.passed"),
    log:
        f"{WORK}/logs/verdict.log",
    conda:
        ENVIRONMENT
    params:
        places={f: "figures" if f in PUBLISHED else f"{WORK}/figures" for f in FIGURES},
    script:
        "../../scripts/verdict.py"


rule verify:
    input:
        claims=rules.claims.output.table,
        tables=expand(f"{WORK}/figures/{{figure}}.csv", figure=FIGURES),
    log:
        f"{WORK}/logs/verify.log",
    conda:
        ENVIRONMENT
    params:
        committed=lambda w: str(ROOT / "figures"),
        unlike=[f for f in FIGURES if RUNS[f] != "default"],
        absent=[f for f in COMMITTED if f not in FIGURES and not CONFIG.only],
    script:
        "../../scripts/verify.py"


rule accept:
    log:
        f"{WORK}/logs/accept.log",
    conda:
        ENVIRONMENT
    params:
        settings=(COMMITTED if CONFIG.only else {}) | SETTINGS,
    script:
        "../../scripts/accept.py"
