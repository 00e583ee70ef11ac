# A richer head, for the key `tune`. Without it, nothing here is asked for.

DEVIATIONS = Sharded("deviations", lambda size: size.clips, after=lambda w: [rules.extract.output[0].format(**w)])


rule deviations:
    input:
        **DEVIATIONS.inputs(),
    output:
        deviations=directory("activations/{encoder}/{dataset}/std.zarr"),
    params:
        **HOW,
    log:
        "logs/deviations/{encoder}/{dataset}.log",
    benchmark:
        "timings/deviations/{encoder}/{dataset}.tsv"
    threads: DEVIATIONS.threads
    resources:
        **needs(DEVIATIONS.need, gpu=DEVIATIONS.gpu),
    script:
        "../workflow_scripts/stage.py"


rule tuning:
    input:
        store=rules.extract.output[0],
        deviations=of_task("deviations"),
        clips=rules.clips.output.clips,
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
    output:
        "metrics/{encoder}/{dataset}/tuning.json",
    params:
        version=3,
    log:
        "logs/tuning/{encoder}/{dataset}.log",
    benchmark:
        "timings/tuning/{encoder}/{dataset}.tsv"
    threads: needs.cpu_threads
    resources:
        **needs(replace(FITTING, layers=40, multiplications=2000, each_thread=True)),
    script:
        "../workflow_scripts/stage.py"


TUNING = [*rules.tuning.output] if settings.tune else []
for name in (name for name, task in TASKS.items() if settings.tune and not task.reads_frames):
    TASK_FILES[name] = dict.fromkeys(["deviations", "targets"], rules.deviations.output)
