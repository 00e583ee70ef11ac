# The report, and the tables and figures for a paper.

# A new encoder or dataset changes these, so a cell's own pages must not rest on them.
ACROSS = ["similarity", "regime", "transfer", "depths", "robustness"]


rule catalogue:
    input:
        sae=by_layer(rules.sae.output[0]),
        saes=by_layer(rules.sae.output.saes),
        **SCORED,
    output:
        "metrics/{encoder}/{dataset}/catalogue.json",
    params:
        version=VERSIONS["catalogue"],
    log:
        "logs/catalogue/{encoder}/{dataset}.log",
    benchmark:
        "timings/catalogue/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule excerpts:
    input:
        catalogues=audited(rules.catalogue.output),
        clips=audited([rules.clips.output.clips]),
    output:
        directory("report/audio"),
    params:
        version=VERSIONS["excerpts"],
        limits=settings.report.model_dump(),
    log:
        "logs/excerpts.log",
    benchmark:
        "timings/excerpts.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/excerpts.py"


rule page:
    localrule: True
    input:
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
        recognition=if_transcribed(RECOGNITION),
        hypotheses=if_transcribed(rules.asr.output.hypotheses),
        cost=rules.cost.output[0],
        analyses=audited(outputs([name for name in ANALYSES if name not in ACROSS])),
        by_layer=audited(LAYER_METRICS),
        catalogue=audited(rules.catalogue.output),
    output:
        directory("report/cells/{encoder}/{dataset}"),
    params:
        version=VERSIONS["report"],
    log:
        "logs/page/{encoder}/{dataset}.log",
    benchmark:
        "timings/page/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/page.py"


GRID = {
    "records": files_of(plan.cells, rules.record.output),
    "corpora": files_of(plan.cells, [rules.clips.output.corpus]),
    "costs": files_of(plan.cells, rules.cost.output),
    "analyses": audited([*outputs([*ANALYSES, "selector_summary"]), *LAYER_METRICS]),
}


rule overview:
    localrule: True
    input:
        **GRID,
        linked=lambda w: files_of(plan.cells, rules.page.output) + audited(rules.excerpts.output)(w),
    output:
        "report/index.html",
        "report/grid.html",
        "report/made.html",
        directory("report/assets"),
    params:
        version=VERSIONS["report"],
        settings=settings.model_dump(exclude={"output", "cache", "encoders", "datasets", "extraction"}),
    log:
        "logs/overview.log",
    benchmark:
        "timings/overview.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/overview.py"


rule for_papers:
    localrule: True
    input:
        **GRID,
        catalogues=audited(rules.catalogue.output),
    output:
        tables=directory("tables/for-papers"),
        figures=directory("figures/for-papers"),
    params:
        version=VERSIONS["for_papers"],
    log:
        "logs/for_papers.log",
    benchmark:
        "timings/for_papers.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/for_papers.py"
