"""audio-atlas: which layer of a frozen audio encoder to read.

snakemake --profile profiles/cpu --configfile FILE
"""


include: "rules/common.smk"


# Every path in the rules is inside the results folder.
workdir: plan.output


include: "rules/corpora.smk"
include: "rules/extraction.smk"
include: "rules/selection.smk"
include: "rules/depth.smk"
include: "rules/comparisons.smk"
include: "rules/report.smk"


# A cell that has been audited stays so, and then selection keeps its analyses and the tables current.
rule select:
    localrule: True
    input:
        every_cell(rules.record.output),
        every_cell(rules.figure.output),
        lambda wildcards: rules.tables.output if audited_cells(wildcards) else [],


rule audit:
    default_target: True
    localrule: True
    input:
        every_cell(rules.figure.output),
        rules.tables.output,


onstart:
    plan.lock()
