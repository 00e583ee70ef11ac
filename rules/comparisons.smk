# The depth study across the audited cells of a dataset, of an encoder, or of the whole grid.


rule baseline:
    input:
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
        descriptors=rules.descriptors.output[0],
    output:
        "comparisons/datasets/{dataset}/baseline.json",
    params:
        version=VERSIONS["baseline"],
        protocol=settings.protocol,
        c=settings.probe.c,
        folds=settings.probe.folds,
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/baseline/{dataset}.log",
    benchmark:
        "timings/baseline/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule similarity:
    input:
        stores=audited(rules.extract.output),
        probes=audited(rules.probes.output),
        clips=rules.clips.output.clips,
    output:
        "comparisons/datasets/{dataset}/similarity.json",
    params:
        version=VERSIONS["similarity"],
        encoders=lambda w: [encoder for encoder, _ in audited_cells(w)],
        max_clips=settings.similarity.max_clips,
        seed=settings.seed,
    log:
        "logs/similarity/{dataset}.log",
    benchmark:
        "timings/similarity/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule regime:
    localrule: True
    input:
        probes=audited(rules.probes.output),
        geometries=audited(rules.geometry.output),
    output:
        "comparisons/encoders/{encoder}/regime.json",
    params:
        version=VERSIONS["regime"],
        datasets=lambda w: [dataset for _, dataset in audited_cells(w)],
    log:
        "logs/regime/{encoder}.log",
    benchmark:
        "timings/regime/{encoder}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule transfer:
    localrule: True
    input:
        probes=audited(rules.probes.output),
        selections=audited(rules.selection.output),
    output:
        "comparisons/encoders/{encoder}/transfer.json",
    params:
        version=VERSIONS["transfer"],
        datasets=lambda w: [dataset for _, dataset in audited_cells(w)],
    log:
        "logs/transfer/{encoder}.log",
    benchmark:
        "timings/transfer/{encoder}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule depths:
    localrule: True
    input:
        probes=audited(rules.probes.output),
    output:
        "comparisons/encoders/{encoder}/depths.json",
    params:
        version=VERSIONS["depths"],
        datasets=lambda w: [dataset for _, dataset in audited_cells(w)],
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/depths/{encoder}.log",
    benchmark:
        "timings/depths/{encoder}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule selector_summary:
    localrule: True
    input:
        selectors=audited(rules.selectors.output),
    output:
        "comparisons/selectors.json",
    params:
        version=VERSIONS["selector_summary"],
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/selector_summary.log",
    benchmark:
        "timings/selector_summary.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"
