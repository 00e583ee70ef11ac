rule geometry:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
    output:
        "metrics/{encoder}/{dataset}/geometry.json",
    params:
        version=VERSIONS["geometry"],
        concentration_k=settings.selection.concentration_k,
    log:
        "logs/geometry/{encoder}/{dataset}.log",
    benchmark:
        "timings/geometry/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/geometry.py"


rule probes:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
    output:
        "metrics/{encoder}/{dataset}/probes.json",
    params:
        version=VERSIONS["probes"],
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
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/probes.py"


rule selection:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
        recognition=if_transcribed(RECOGNITION),
    output:
        "metrics/{encoder}/{dataset}/selection.json",
    params:
        version=VERSIONS["selection"],
        method=settings.selection.method,
        shots=settings.selection.shots,
        seed=settings.seed,
    log:
        "logs/selection/{encoder}/{dataset}.log",
    benchmark:
        "timings/selection/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/selection.py"
