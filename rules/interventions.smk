# Corrupted audio, and steering.

CORRUPT = Sharded("corrupt", plan.corrupted_clips)


rule corrupt:
    input:
        **CORRUPT.inputs(),
    output:
        corrupted=directory("activations/{encoder}/{dataset}/corrupted"),
    params:
        version=(1, EXTRACTION),
        suite=settings.corruptions.model_dump(),
        noise=survey.noise,
        protocol=settings.protocol,
        seed=settings.seed,
        precision=settings.precision,
        options=family_options,
    log:
        "logs/corrupt/{encoder}/{dataset}.log",
    benchmark:
        "timings/corrupt/{encoder}/{dataset}.tsv"
    threads: CORRUPT.threads
    resources:
        **needs(CORRUPT.need, gpu=CORRUPT.gpu, decoded=CORRUPT.encoded),
    script:
        "../workflow_scripts/stage.py"


rule perturbation:
    input:
        corrupted=rules.corrupt.output[0],
        **SCORED,
    output:
        analysis("metrics/{encoder}/{dataset}/perturbation.json", tables="perturbation"),
    params:
        version=2,
    log:
        "logs/perturbation/{encoder}/{dataset}.log",
    benchmark:
        "timings/perturbation/{encoder}/{dataset}.tsv"
    resources:
        **needs(FITTING),
    script:
        "../workflow_scripts/stage.py"


rule feature_drift:
    input:
        selection=rules.selection.output[0],
        saes=rules.sae.output.saes,
        corrupted=rules.corrupt.output[0],
        **SCORED,
    output:
        analysis("metrics/{encoder}/{dataset}/layer_{layer}/feature_drift.json", tables="feature_drift"),
    params:
        version=1,
    log:
        "logs/feature_drift/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/feature_drift/{encoder}/{dataset}/layer_{layer}.tsv"
    resources:
        **needs(FITTING),
    script:
        "../workflow_scripts/stage.py"


rule robustness:
    localrule: True
    input:
        perturbations=audited(rules.perturbation.output),
        selections=audited(rules.selection.output),
    output:
        analysis("comparisons/datasets/{dataset}/robustness.json", tables="robustness", across=True),
    params:
        version=1,
        encoders=lambda w: [encoder for encoder, _ in audited_cells(w)],
    log:
        "logs/robustness/{dataset}.log",
    benchmark:
        "timings/robustness/{dataset}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"


def steered_clips(size):
    """Each strength runs for a target and a bystander, and for their controls."""
    clips = min(size.clips, settings.steering.budget(size.clips, settings.protocol))
    return (1 + 4 * len(settings.steering.strengths)) * clips


rule steering:
    input:
        selection=rules.selection.output[0],
        checkpoint=rules.checkpoint_files.output[0],
        corpus=rules.clips.output.corpus,
        **SCORED,
    output:
        analysis("metrics/{encoder}/{dataset}/layer_{layer}/steering.json", tables="steering"),
    params:
        version=1,
        sweep=settings.steering.model_dump(),
        precision=settings.precision,
        options=family_options,
    log:
        "logs/steering/{encoder}/{dataset}/layer_{layer}.log",
    benchmark:
        "timings/steering/{encoder}/{dataset}/layer_{layer}.tsv"
    threads: needs.gpu_threads
    resources:
        **needs(ENCODING, gpu=1, decoded=steered_clips),
    script:
        "../workflow_scripts/stage.py"
