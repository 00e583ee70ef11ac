OF_THE_AUDIT = ("digest", "analyses")


# The record as `select` would give it. On one machine, its jobs go before the rest of an audit.
rule answer:
    localrule: True
    input:
        **{name: files for name, files in rules.record.input.items() if name not in OF_THE_AUDIT},
    output:
        "metrics/{encoder}/{dataset}/answer.json",
    params:
        **dict(rules.record.params.items()),
    log:
        "logs/answer/{encoder}/{dataset}.log",
    benchmark:
        "timings/answer/{encoder}/{dataset}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"
