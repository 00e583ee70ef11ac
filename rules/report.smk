rule record:
    localrule: True
    input:
        corpus=rules.clips.output.corpus,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
        tuning=TUNING,
        scores=of_task("scores"),
        digest=audited(rules.digest.output),  # one file, or none
        analyses=audited([*BY_LAYER, *OF_A_CELL]),
    output:
        "records/{encoder}/{dataset}.json",
    params:
        version=6,
    log:
        "logs/record/{encoder}/{dataset}.log",
    benchmark:
        "timings/record/{encoder}/{dataset}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"


rule figure:
    localrule: True
    input:
        record=rules.record.output[0],
    output:
        png="figures/{encoder}/{dataset}/layers.png",
    params:
        version=2,
    log:
        "logs/figure/{encoder}/{dataset}.log",
    benchmark:
        "timings/figure/{encoder}/{dataset}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"


rule page:
    localrule: True
    input:
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
        tuning=TUNING,
        scores=of_task("scores"),
        answers=of_task("answers"),
        timeline=of_task("timeline"),
        cost=rules.cost.output[0],
        analyses=audited([path for path in OF_A_CELL if not ANALYSES[path].across]),
        by_layer=audited([*rules.catalogue.output, *BY_LAYER]),
    output:
        out=directory("report/cells/{encoder}/{dataset}"),
    params:
        version=4,
    log:
        "logs/page/{encoder}/{dataset}.log",
    benchmark:
        "timings/page/{encoder}/{dataset}.tsv"
    resources:
        **needs(DRAWING),
    script:
        "../workflow_scripts/stage.py"


EVERY_ANALYSIS = sorted(ANALYSES, key=BY_LAYER.__contains__)
GRID = {
    "records": files_of(plan.cells, rules.record.output),
    "corpora": files_of(plan.cells, [rules.clips.output.corpus]),
    "costs": files_of(plan.cells, rules.cost.output),
}


rule excerpts:
    input:
        clips=files_of(plan.cells, [rules.clips.output.clips]),
        records=GRID["records"],
        probes=files_of(plan.cells, rules.probes.output),
        selections=files_of(plan.cells, rules.selection.output),
        catalogues=audited(rules.catalogue.output),
        frame_features=audited(FRAME_FEATURES),
        timelines=lambda _: task_files("timeline", plan.cells),
    output:
        out=directory("report/audio"),
    params:
        version=2,
        limits=settings.report.model_dump(),
    log:
        "logs/excerpts.log",
    benchmark:
        "timings/excerpts.tsv"
    threads: needs.cpu_threads
    resources:
        **needs(DRAWING),
    script:
        "../workflow_scripts/stage.py"


rule overview:
    localrule: True
    input:
        **GRID,
        analyses=audited(EVERY_ANALYSIS),
        linked=files_of(plan.cells, [*rules.page.output, *rules.excerpts.output]),
    output:
        "report/grid.html",
        "report/made.html",
        directory("report/assets"),
        first_page="report/index.html",
    params:
        version=2,
        settings=settings.model_dump(exclude={"output", "cache", "encoders", "datasets", "extraction"}),
    log:
        "logs/overview.log",
    benchmark:
        "timings/overview.tsv"
    resources:
        **needs(DRAWING),
    script:
        "../workflow_scripts/stage.py"
