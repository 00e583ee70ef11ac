# The depth study of one encoder on one dataset.


rule cka:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
    output:
        "metrics/{encoder}/{dataset}/cka.json",
    params:
        version=VERSIONS["cka"],
        max_clips=settings.similarity.max_clips,
        seed=settings.seed,
    log:
        "logs/cka/{encoder}/{dataset}.log",
    benchmark:
        "timings/cka/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule separability:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
    output:
        "metrics/{encoder}/{dataset}/separability.json",
    params:
        version=VERSIONS["separability"],
        ridge=settings.separability.ridge,
        units=settings.separability.units,
        seed=settings.seed,
    log:
        "logs/separability/{encoder}/{dataset}.log",
    benchmark:
        "timings/separability/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule descriptors:
    input:
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
    output:
        "datasets/{dataset}/descriptors.safetensors",
    params:
        version=VERSIONS["descriptors"],
    log:
        "logs/descriptors/{dataset}.log",
    benchmark:
        "timings/descriptors/{dataset}.tsv"
    threads: needs.cpu_threads
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/descriptors.py"


rule retention:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        descriptors=rules.descriptors.output[0],
    output:
        "metrics/{encoder}/{dataset}/retention.json",
    params:
        version=VERSIONS["retention"],
    log:
        "logs/retention/{encoder}/{dataset}.log",
    benchmark:
        "timings/retention/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule selectors:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
    output:
        "metrics/{encoder}/{dataset}/selectors.json",
    params:
        version=VERSIONS["selectors"],
        draws=settings.judging.draws,
        seed=settings.seed,
    log:
        "logs/selectors/{encoder}/{dataset}.log",
    benchmark:
        "timings/selectors/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule mixture:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
    output:
        "metrics/{encoder}/{dataset}/mixture.json",
    params:
        version=VERSIONS["mixture"],
    log:
        "logs/mixture/{encoder}/{dataset}.log",
    benchmark:
        "timings/mixture/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule cost:
    input:
        checkpoint=rules.checkpoint_files.output[0],
        clips=rules.clips.output.clips,
    output:
        "metrics/{encoder}/{dataset}/cost.json",
    params:
        version=VERSIONS["cost"],
        precision=settings.precision,
        whisper_window=lambda w: plan.encoders[w.encoder].whisper_window,
    log:
        "logs/cost/{encoder}/{dataset}.log",
    benchmark:
        "timings/cost/{encoder}/{dataset}.tsv"
    threads: 32  # so that no other job spoils the timing
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/cost.py"


rule pruning:
    input:
        clips=rules.clips.output.clips,
        probes=rules.probes.output[0],
        cost=rules.cost.output[0],
    output:
        "metrics/{encoder}/{dataset}/pruning.json",
    params:
        version=VERSIONS["pruning"],
        tolerances=settings.pruning.tolerances,
        cost_weights=settings.pruning.cost_weights,
    log:
        "logs/pruning/{encoder}/{dataset}.log",
    benchmark:
        "timings/pruning/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"
