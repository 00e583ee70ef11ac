"""audio-atlas: which layer of a frozen audio encoder to read.

snakemake --profile profiles/cpu --configfile FILE
"""


include: "rules/common.smk"


# Every path in the rules is inside the results folder.
workdir: plan.output


include: "rules/corpora.smk"
include: "rules/extraction.smk"
include: "rules/selection.smk"
include: "rules/report.smk"


rule select:
    default_target: True
    localrule: True
    input:
        every_cell(rules.record.output),
        every_cell(rules.figure.output),


onstart:
    plan.lock()
