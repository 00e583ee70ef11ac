rule record:
    localrule: True
    input:
        corpus=rules.clips.output.corpus,
        geometry=rules.geometry.output[0],
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
    output:
        "records/{encoder}/{dataset}.json",
    params:
        version=VERSIONS["record"],
    log:
        "logs/record/{encoder}/{dataset}.log",
    benchmark:
        "timings/record/{encoder}/{dataset}.tsv"
    resources:
        mem_mb=500,
        runtime=5,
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
    resources:
        mem_mb=1000,
        runtime=5,
    script:
        "../workflow_scripts/figure.py"
