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
        weights=lambda w: survey.weights[w.encoder],
    log:
        "logs/checkpoint_files/{encoder}.log",
    benchmark:
        "timings/checkpoint_files/{encoder}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/checkpoint_files.py"


EXTRACTION = {
    "version": VERSIONS["extract"],
    "precision": settings.precision,
    "whisper_window": lambda w: plan.encoders[w.encoder].whisper_window,
}
SOURCES = {
    "checkpoint": rules.checkpoint_files.output[0],
    "clips": rules.clips.output.clips,
    "corpus": rules.clips.output.corpus,
    # The pass that makes every layer's frames also fills the cache.
    "after": if_transcribed(*[FRAMES] * (settings.layers == "all")),
}
RECEIPT = "activations/{encoder}/{dataset}/shard-{shard}-of-{shards}.json"


def receipts(wildcards):
    count = plan.shards(wildcards.dataset)
    return [RECEIPT.format(**wildcards, shard=n + 1, shards=count) for n in range(count)]


# The vectors go to the cache. The output only says where they are.
rule shard:
    input:
        **SOURCES,
    output:
        temp(RECEIPT),
    params:
        **EXTRACTION,
    log:
        "logs/shard/{encoder}/{dataset}/{shard}-of-{shards}.log",
    benchmark:
        "timings/shard/{encoder}/{dataset}/{shard}-of-{shards}.tsv"
    threads: needs.gpu_threads
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/shard.py"


# Where there are shards, this only assembles the store.
rule extract:
    input:
        **SOURCES,
        shards=receipts,
    output:
        directory("activations/{encoder}/{dataset}/clean.zarr"),
    params:
        **EXTRACTION,
    log:
        "logs/extract/{encoder}/{dataset}.log",
    benchmark:
        "timings/extract/{encoder}/{dataset}.tsv"
    threads: needs.extract_threads
    resources:
        gpu=needs.extract_gpu,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/extract.py"
