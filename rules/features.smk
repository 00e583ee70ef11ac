# Sparse features and routes. {layer} is a number or a role, which the job resolves.

# What every audit of a layer reads.
SCORED = {
    "store": rules.extract.output[0],
    "clips": rules.clips.output.clips,
    "probes": rules.probes.output[0],
}


rule sae:
    input:
        selection=rules.selection.output[0],
        **SCORED,
    output:
        "metrics/{encoder}/{dataset}/layer_{layer}/sae.json",
        features="metrics/{encoder}/{dataset}/layer_{layer}/features.csv",
        saes=directory("saes/{encoder}/{dataset}/layer_{layer}"),
    params:
        version=(VERSIONS["sae"], VERSIONS["training"]),
        recipe=settings.sae.recipe(settings.protocol),
        seeds=settings.seeds,
        min_support=settings.features.min_support,
        precision=settings.precision,
    log:
        "logs/sae/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/sae/{encoder}/{dataset}/layer_{layer}.tsv"
    threads: needs.gpu_threads
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule transcoders:
    input:
        **SCORED,
    output:
        "metrics/{encoder}/{dataset}/transcoders.json",
    params:
        version=(VERSIONS["transcoders"], VERSIONS["training"]),
        recipe=settings.transcoder.recipe(settings.protocol),
        seeds=settings.seeds,
        min_support=settings.features.min_support,
        precision=settings.precision,
    log:
        "logs/transcoders/{encoder}/{dataset}.log",
    benchmark:
        "timings/transcoders/{encoder}/{dataset}.tsv"
    threads: needs.gpu_threads
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule transcoder:
    localrule: True
    input:
        selection=rules.selection.output[0],
        transcoders=rules.transcoders.output[0],
    output:
        "metrics/{encoder}/{dataset}/layer_{layer}/transcoder.json",
    params:
        version=VERSIONS["transcoder"],
    log:
        "logs/transcoder/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/transcoder/{encoder}/{dataset}/layer_{layer}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule ablation:
    input:
        selection=rules.selection.output[0],
        saes=rules.sae.output.saes,
        **SCORED,
    output:
        "metrics/{encoder}/{dataset}/layer_{layer}/ablation.json",
    params:
        version=VERSIONS["ablation"],
        drop=settings.ablation.drop,
        max_features=settings.ablation.max_features,
    log:
        "logs/ablation/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/ablation/{encoder}/{dataset}/layer_{layer}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"
