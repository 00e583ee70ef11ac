from atlas.report.columns import TABLES

# The analyses that may not apply, in the order in which a record lists them.
ANALYSES = ["cka", "similarity", "separability", "regime", "baseline", "retention"]
ANALYSES += ["selectors", "transfer", "mixture", "pruning", "depths"]
ANALYSES += ["transcoders", "perturbation", "robustness", "risk"]
BY_LAYER = ["sae", "ablation", "feature_drift", "steering"]
LAYER_METRICS = [getattr(rules, name).output[0] for name in BY_LAYER]


rule risk:
    input:
        geometry=rules.geometry.output[0],
        cost=rules.cost.output[0],
        descriptors=rules.descriptors.output[0],
        perturbation=rules.perturbation.output[0],
        transcoders=rules.transcoders.output[0],
        **SCORED,
        **{name: by_layer(getattr(rules, name).output[0]) for name in BY_LAYER},
    output:
        "metrics/{encoder}/{dataset}/risk.json",
    params:
        version=VERSIONS["risk"],
        weights=settings.risk.model_dump(),
    log:
        "logs/risk/{encoder}/{dataset}.log",
    benchmark:
        "timings/risk/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/layer.py"


rule digest:
    localrule: True
    input:
        selection=rules.selection.output[0],
        cost=rules.cost.output[0],
        **{name: getattr(rules, name).output[0] for name in ANALYSES},
    output:
        "metrics/{encoder}/{dataset}/audit.json",
    params:
        version=VERSIONS["digest"],
    log:
        "logs/digest/{encoder}/{dataset}.log",
    benchmark:
        "timings/digest/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/depth.py"


rule record:
    localrule: True
    input:
        corpus=rules.clips.output.corpus,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
        recognition=if_transcribed(RECOGNITION),
        audit=audited(rules.digest.output),  # one file, or none
    output:
        "records/{encoder}/{dataset}.json",
    params:
        version=VERSIONS["record"],
    log:
        "logs/record/{encoder}/{dataset}.log",
    benchmark:
        "timings/record/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/record.py"


rule figure:
    localrule: True
    input:
        rules.record.output[0],
    output:
        "figures/{encoder}/{dataset}/layers.png",
    params:
        version=VERSIONS["figure"],
    log:
        "logs/figure/{encoder}/{dataset}.log",
    benchmark:
        "timings/figure/{encoder}/{dataset}.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/figure.py"


rule tables:
    localrule: True
    input:
        records=audited(rules.record.output),
        costs=audited(rules.cost.output),
        analyses=audited([*outputs([*ANALYSES, "selector_summary"]), *LAYER_METRICS]),
    output:
        **{name: f"tables/{name}.csv" for name in TABLES},
    params:
        version=VERSIONS["tables"],
    log:
        "logs/tables.log",
    benchmark:
        "timings/tables.tsv"
    threads: 1
    resources:
        mem_mb=needs.memory,
        runtime=needs.minutes,
    script:
        "../workflow_scripts/tables.py"
