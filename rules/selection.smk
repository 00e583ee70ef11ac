rule geometry:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
    output:
        "metrics/{encoder}/{dataset}/geometry.json",
    params:
        version=1,
        concentration_k=settings.selection.concentration_k,
    log:
        "logs/geometry/{encoder}/{dataset}.log",
    benchmark:
        "timings/geometry/{encoder}/{dataset}.tsv"
    resources:
        **needs(replace(ANALYSIS, in_blocks=True)),
    script:
        "../workflow_scripts/stage.py"


rule probes:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
    output:
        "metrics/{encoder}/{dataset}/probes.json",
    params:
        version=5,
        protocol=settings.protocol,
        c=settings.probe.c,
        folds=settings.probe.folds,
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/probes/{encoder}/{dataset}.log",
    benchmark:
        "timings/probes/{encoder}/{dataset}.tsv"
    threads: needs.cpu_threads
    resources:
        **needs(replace(FITTING, each_thread=True, in_blocks=True)),
    script:
        "../workflow_scripts/stage.py"


rule selection:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
        scores=of_task("scores"),
    output:
        "metrics/{encoder}/{dataset}/selection.json",
    params:
        version=5,
        protocol=settings.protocol,
        method=settings.selection.method,
        shots=settings.selection.shots,
        seed=settings.seed,
    log:
        "logs/selection/{encoder}/{dataset}.log",
    benchmark:
        "timings/selection/{encoder}/{dataset}.tsv"
    resources:
        **needs(replace(ANALYSIS, in_blocks=True)),
    script:
        "../workflow_scripts/stage.py"
