rule checkpoint_files:
    localrule: True  # compute nodes often have no network
    input:
        plan.memory,
    output:
        "encoders/{encoder}.json",
    params:
        version=VERSIONS["checkpoint"],
        source=lambda w: plan.encoders[w.encoder].checkpoint,
        revision=lambda w: plan.encoders[w.encoder].revision or "",
        weights=lambda w: plan.weights[w.encoder],
    log:
        "logs/checkpoint_files/{encoder}.log",
    benchmark:
        "timings/checkpoint_files/{encoder}.tsv"
    resources:
        mem_mb=1000,
        runtime=60,
    script:
        "../workflow_scripts/checkpoint_files.py"


rule extract:
    input:
        checkpoint="encoders/{encoder}.json",
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
        # The pass that makes every layer's frames also fills the cache.
        after=if_transcribed(*[FRAMES] * (settings.layers == "all")),
    output:
        directory("activations/{encoder}/{dataset}/clean.zarr"),
    params:
        version=VERSIONS["extract"],
        precision=settings.precision,
        whisper_window=lambda w: plan.encoders[w.encoder].whisper_window,
    log:
        "logs/extract/{encoder}/{dataset}.log",
    benchmark:
        "timings/extract/{encoder}/{dataset}.tsv"
    threads: 32
    resources:
        gpu=1,
        mem_mb=8000,
        runtime=480,
    script:
        "../workflow_scripts/extract.py"
