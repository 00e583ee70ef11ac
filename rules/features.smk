# Sparse features. {layer} is a number or a role, which the job resolves.

# What every audit of a layer reads.
SCORED = {
    "store": rules.extract.output[0],
    "clips": rules.clips.output.clips,
    "probes": rules.probes.output[0],
}
SAE = Need(mb=4000, minutes=60, layers=20, multiplications=2000, small=True)
TRANSCODERS = replace(SAE, multiplications=1000)


rule sae:
    input:
        selection=rules.selection.output[0],
        **SCORED,
    output:
        analysis("metrics/{encoder}/{dataset}/layer_{layer}/sae.json", tables="sae"),
        features="metrics/{encoder}/{dataset}/layer_{layer}/features.csv",
        saes=directory("saes/{encoder}/{dataset}/layer_{layer}"),
    params:
        version=(2, TRAINING),
        recipe=settings.sae.recipe(settings.protocol),
        seeds=settings.seeds,
        min_support=settings.features.min_support,
        precision=settings.precision,
    log:
        "logs/sae/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/sae/{encoder}/{dataset}/layer_{layer}.tsv"
    group: needs.group("sae", SAE)
    threads: needs.shared_threads(SAE)
    resources:
        **needs(SAE, gpu=1),
    script:
        "../workflow_scripts/stage.py"


rule transcoders:
    input:
        **SCORED,
    output:
        analysis("metrics/{encoder}/{dataset}/transcoders.json", tables="transcoders monosemantic"),
    params:
        version=(2, TRAINING),
        recipe=settings.transcoder.recipe(settings.protocol),
        seeds=settings.seeds,
        min_support=settings.features.min_support,
        precision=settings.precision,
    log:
        "logs/transcoders/{encoder}/{dataset}.log",
    benchmark:
        "timings/transcoders/{encoder}/{dataset}.tsv"
    group: needs.group("transcoders", TRANSCODERS)
    threads: needs.shared_threads(TRANSCODERS)
    priority: 1  # it is long, so shorter jobs should run beside it and not before it
    resources:
        **needs(TRANSCODERS, gpu=1),
    script:
        "../workflow_scripts/stage.py"


rule transcoder:
    localrule: True
    input:
        selection=rules.selection.output[0],
        transcoders=rules.transcoders.output[0],
    output:
        "metrics/{encoder}/{dataset}/layer_{layer}/transcoder.json",
    params:
        version=1,
    log:
        "logs/transcoder/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/transcoder/{encoder}/{dataset}/layer_{layer}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"


rule ablation:
    input:
        selection=rules.selection.output[0],
        saes=rules.sae.output.saes,
        **SCORED,
    output:
        analysis("metrics/{encoder}/{dataset}/layer_{layer}/ablation.json", tables="msfs ablation"),
    params:
        version=1,
        drop=settings.ablation.drop,
        max_features=settings.ablation.max_features,
    log:
        "logs/ablation/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/ablation/{encoder}/{dataset}/layer_{layer}.tsv"
    resources:
        **needs(FITTING),
    script:
        "../workflow_scripts/stage.py"
