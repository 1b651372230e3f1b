# From the figures to a verdict.


localrules:
    claims,
    publish,
    verdict,
    verify,
    accept,


rule claims:
    input:
        [RUN.receipt(figure) for figure in RUN.figures],
        claims=expand(f"{WORK}/claims/{{figure}}.csv", figure=RUN.figures),
        files=expand(f"{WORK}/figures/{{figure}}.{{kind}}", figure=RUN.figures, kind=FORMATS),
    output:
        table="results/claims.csv",
        provenance="results/provenance.csv",
        page=REPORT,
        verdict=VERDICT,
        receipt=touch(f"results/receipts/claims/{RUN.key}"),
    log:
        f"{WORK}/logs/claims.log",
    conda:
        ENVIRONMENT
    params:
        job=RUN.claiming,
    script:
        "../../scripts/claims.py"


rule publish:
    input:
        [RUN.receipt(figure) for figure in RUN.published],
        files=expand(f"{WORK}/figures/{{figure}}.{{kind}}", figure=RUN.published, kind=FORMATS),
    output:
        files=expand("figures/{figure}.{kind}", figure=RUN.published, kind=FORMATS),
        receipt=touch(f"results/receipts/publish/{RUN.key}"),
    log:
        f"{WORK}/logs/publish.log",
    priority: 1  # ahead of the verdict, so that a failed claim leaves the figures to look at
    conda:
        ENVIRONMENT
    script:
        "../../scripts/publish.py"


rule verdict:
    input:
        rules.claims.output,
    output:
        touch("results/claims.passed"),
    log:
        f"{WORK}/logs/verdict.log",
    conda:
        ENVIRONMENT
    script:
        "../../scripts/verdict.py"


rule verify:
    input:
        rules.claims.output,
        tables=expand(f"{WORK}/figures/{{figure}}.csv", figure=RUN.figures),
    log:
        f"{WORK}/logs/verify.log",
    conda:
        ENVIRONMENT
    params:
        job={
            "committed": str(ROOT / "figures"),
            "unlike": [f for f in RUN.figures if RUN.labels[f] != "default"],
            "absent": [f for f in RUN.committed if f not in RUN.figures and not RUN.config.only],
        },
    script:
        "../../scripts/verify.py"


rule accept:
    log:
        f"{WORK}/logs/accept.log",
    conda:
        ENVIRONMENT
    params:
        job=(RUN.committed if RUN.config.only else {}) | RUN.settings,
    script:
        "../../scripts/accept.py"
