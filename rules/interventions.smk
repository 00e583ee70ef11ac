# Corrupted audio, and steering.


rule corrupt:
    input:
        checkpoint=rules.checkpoint_files.output[0],
        corpus=rules.clips.output.corpus,
        clips=rules.clips.output.clips,
    output:
        directory("activations/{encoder}/{dataset}/corrupted"),
    params:
        version=(VERSIONS["corrupt"], VERSIONS["extract"]),
        suite=settings.corruptions.model_dump(),
        noise=survey.noise,
        protocol=settings.protocol,
        seed=settings.seed,
        precision=settings.precision,
        whisper_window=lambda w: plan.encoders[w.encoder].whisper_window,
    log:
        "logs/corrupt/{encoder}/{dataset}.log",
    benchmark:
        "timings/corrupt/{encoder}/{dataset}.tsv"
    threads: needs.gpu_threads
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/corrupt.py"


rule perturbation:
    input:
        corrupted=rules.corrupt.output[0],
        **SCORED,
    output:
        "metrics/{encoder}/{dataset}/perturbation.json",
    params:
        version=VERSIONS["perturbation"],
    log:
        "logs/perturbation/{encoder}/{dataset}.log",
    benchmark:
        "timings/perturbation/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule feature_drift:
    input:
        selection=rules.selection.output[0],
        saes=rules.sae.output.saes,
        corrupted=rules.corrupt.output[0],
        **SCORED,
    output:
        "metrics/{encoder}/{dataset}/layer_{layer}/feature_drift.json",
    params:
        version=VERSIONS["feature_drift"],
    log:
        "logs/feature_drift/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/feature_drift/{encoder}/{dataset}/layer_{layer}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule robustness:
    localrule: True
    input:
        perturbations=audited(rules.perturbation.output),
        selections=audited(rules.selection.output),
    output:
        "comparisons/datasets/{dataset}/robustness.json",
    params:
        version=VERSIONS["robustness"],
        encoders=lambda w: [encoder for encoder, _ in audited_cells(w)],
    log:
        "logs/robustness/{dataset}.log",
    benchmark:
        "timings/robustness/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule steering:
    input:
        selection=rules.selection.output[0],
        checkpoint=rules.checkpoint_files.output[0],
        corpus=rules.clips.output.corpus,
        **SCORED,
    output:
        "metrics/{encoder}/{dataset}/layer_{layer}/steering.json",
    params:
        version=VERSIONS["steering"],
        strengths=settings.steering.strengths,
        max_clips=settings.steering.max_clips,
        precision=settings.precision,
        whisper_window=lambda w: plan.encoders[w.encoder].whisper_window,
    log:
        "logs/steering/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/steering/{encoder}/{dataset}/layer_{layer}.tsv"
    threads: needs.gpu_threads
    resources:
        gpu=1,
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"
