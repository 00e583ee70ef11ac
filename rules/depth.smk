# What the layers hold, and how they differ.

GRAMS = Need(mb=6000, minutes=30, layers=4)


rule cka:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
    output:
        analysis("metrics/{encoder}/{dataset}/cka.json", tables="cka velocity"),
    params:
        version=1,
        max_clips=settings.similarity.max_clips,
        seed=settings.seed,
    log:
        "logs/cka/{encoder}/{dataset}.log",
    benchmark:
        "timings/cka/{encoder}/{dataset}.tsv"
    resources:
        **needs(GRAMS),
    script:
        "../workflow_scripts/stage.py"


rule similarity:
    input:
        stores=audited(rules.extract.output),
        probes=audited(rules.probes.output),
        clips=rules.clips.output.clips,
    output:
        analysis("comparisons/datasets/{dataset}/similarity.json", tables="cka_across profile_similarity", across=True),
    params:
        version=1,
        encoders=lambda w: [encoder for encoder, _ in audited_cells(w)],
        max_clips=settings.similarity.max_clips,
        seed=settings.seed,
    log:
        "logs/similarity/{dataset}.log",
    benchmark:
        "timings/similarity/{dataset}.tsv"
    resources:
        **needs(GRAMS),
    script:
        "../workflow_scripts/stage.py"


rule separability:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
    output:
        analysis("metrics/{encoder}/{dataset}/separability.json", tables="separability correlations"),
    params:
        version=1,
        ridge=settings.separability.ridge,
        units=settings.separability.units,
        seed=settings.seed,
    log:
        "logs/separability/{encoder}/{dataset}.log",
    benchmark:
        "timings/separability/{encoder}/{dataset}.tsv"
    resources:
        **needs(ANALYSIS),
    script:
        "../workflow_scripts/stage.py"


rule regime:
    localrule: True
    input:
        probes=audited(rules.probes.output),
        geometries=audited(rules.geometry.output),
    output:
        analysis("comparisons/encoders/{encoder}/regime.json", tables="regimes", across=True),
    params:
        version=2,
        datasets=lambda w: [dataset for _, dataset in audited_cells(w)],
    log:
        "logs/regime/{encoder}.log",
    benchmark:
        "timings/regime/{encoder}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"


rule descriptors:
    input:
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
    output:
        out="datasets/{dataset}/descriptors.safetensors",
    params:
        version=1,
    log:
        "logs/descriptors/{dataset}.log",
    benchmark:
        "timings/descriptors/{dataset}.tsv"
    threads: needs.few_threads
    resources:
        **needs(Need(mb=4000, minutes=20, decodes=10)),
    script:
        "../workflow_scripts/stage.py"


rule baseline:
    input:
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
        descriptors=rules.descriptors.output[0],
    output:
        analysis("comparisons/datasets/{dataset}/baseline.json", tables="baseline"),
    params:
        version=3,
        protocol=settings.protocol,
        c=settings.probe.c,
        folds=settings.probe.folds,
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/baseline/{dataset}.log",
    benchmark:
        "timings/baseline/{dataset}.tsv"
    resources:
        **needs(Need(mb=2000, minutes=60)),
    script:
        "../workflow_scripts/stage.py"


rule retention:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        descriptors=rules.descriptors.output[0],
    output:
        analysis("metrics/{encoder}/{dataset}/retention.json", tables="retention"),
    params:
        version=1,
    log:
        "logs/retention/{encoder}/{dataset}.log",
    benchmark:
        "timings/retention/{encoder}/{dataset}.tsv"
    resources:
        **needs(ANALYSIS),
    script:
        "../workflow_scripts/stage.py"
