# Speech recognition. A cell gets these rules only if its dataset has transcripts.

from atlas.report.columns import SPEECH_TABLES


def proposal(wildcards):
    """Roles need the geometry. With every layer, frames come first and one pass makes all."""
    return [] if settings.layers == "all" else rules.geometry.output


rule frames:
    input:
        checkpoint=rules.checkpoint_files.output[0],
        clips=rules.clips.output.clips,
        corpus=rules.clips.output.corpus,
        geometry=proposal,
    output:
        FRAMES,
    params:
        version=(VERSIONS["frames"], VERSIONS["extract"]),
        asked=lambda w: plan.heads[w.encoder],
        precision=settings.precision,
        whisper_window=lambda w: plan.encoders[w.encoder].whisper_window,
    log:
        "logs/frames/{encoder}/{dataset}.log",
    benchmark:
        "timings/frames/{encoder}/{dataset}.tsv"
    threads: needs.gpu_threads
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/frames.py"


# A head is too small to gain from more threads, so several train side by side.
rule asr:
    input:
        frames=FRAMES,
        clips=rules.clips.output.clips,
        geometry=proposal,
    output:
        "metrics/{encoder}/{dataset}/layer_{layer}/asr.json",
        hypotheses="metrics/{encoder}/{dataset}/layer_{layer}/hypotheses.csv",
        head=directory("heads/{encoder}/{dataset}/layer_{layer}"),
    params:
        version=VERSIONS["asr"],
        schedule=settings.asr.model_dump(),
        seeds=settings.seeds,
    log:
        "logs/asr/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/asr/{encoder}/{dataset}/layer_{layer}.tsv"
    threads: 1
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule recognition:
    localrule: True
    input:
        heads=lambda w: files_of([(w.encoder, w.dataset)], rules.asr.output[:1], plan.heads),
        clips=rules.clips.output.clips,
        geometry=rules.geometry.output[0],
    output:
        RECOGNITION,
    params:
        version=VERSIONS["recognition"],
        protocol=settings.protocol,
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/recognition/{encoder}/{dataset}.log",
    benchmark:
        "timings/recognition/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule speech_tables:
    localrule: True
    input:
        records=files_of(plan.transcribed, rules.record.output),
        profiles=files_of(plan.transcribed, [RECOGNITION]),
    output:
        **{name: f"tables/{name}.csv" for name in SPEECH_TABLES},
    params:
        version=VERSIONS["speech_tables"],
    log:
        "logs/speech_tables.log",
    benchmark:
        "timings/speech_tables.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/speech_tables.py"
