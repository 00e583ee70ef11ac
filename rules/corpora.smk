rule clips:
    input:
        plan.memory,
    output:
        clips="datasets/{dataset}/clips.csv",
        corpus="datasets/{dataset}/corpus.json",
    params:
        version=VERSIONS["clips"],
        dataset=lambda w: plan.datasets[w.dataset].model_dump(exclude_none=True),
        audio=lambda w: survey.audio[w.dataset],
        max_skipped=settings.max_skipped,
        test_fraction=settings.test_fraction,
        seed=settings.seed,
    log:
        "logs/clips/{dataset}.log",
        # Snakemake deletes a failed job's outputs, and this list is most needed then.
        skipped="datasets/{dataset}/skipped.csv",
    benchmark:
        "timings/clips/{dataset}.tsv"
    threads: needs.cpu_threads
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/clips.py"
