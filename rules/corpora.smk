rule clips:
    input:
        plan.memory,
    output:
        clips="datasets/{dataset}/clips.csv",
        corpus="datasets/{dataset}/corpus.json",
    params:
        version=VERSIONS["clips"],
        dataset=lambda w: plan.datasets[w.dataset].model_dump(exclude_none=True),
        audio=lambda w: plan.audio[w.dataset],
        max_skipped=settings.max_skipped,
        test_fraction=settings.test_fraction,
        seed=settings.seed,
    log:
        "logs/clips/{dataset}.log",
        # Snakemake deletes a failed job's outputs, and this list is most needed then.
        skipped="datasets/{dataset}/skipped.csv",
    benchmark:
        "timings/clips/{dataset}.tsv"
    threads: 8
    resources:
        mem_mb=2000,
        runtime=120,
    script:
        "../workflow_scripts/clips.py"
