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
include: "rules/features.smk"
include: "rules/interventions.smk"
include: "rules/report.smk"
include: "rules/speech.smk"
include: "rules/pages.smk"

# Every file is a target. Otherwise, after a job has failed and its output has been deleted,
# Snakemake would take the old record beyond it to be current.
SELECTION = ["clips", "checkpoint_files", "extract", "geometry", "probes", "selection", "record", "figure"]
SELECTION += ["cost", "page", "overview"]
STUDY = [*ANALYSES, "descriptors", "selector_summary", "digest", "tables"]
STUDY += [*BY_LAYER, "transcoder", "corrupt", "catalogue", "excerpts", "for_papers"]
# Frame stores are large, and are not targets, so that deleting one runs nothing again.
SPEECH = files_of(plan.transcribed, outputs(["asr", "recognition", "speech_tables", "for_papers"]), plan.heads)


# A cell that has been audited stays so, and this keeps its analyses and the tables current.
rule select:
    localrule: True
    input:
        files_of(plan.cells, outputs(SELECTION)),
        SPEECH,
        audited(outputs(STUDY)),
        state_disk,


rule audit:
    default_target: True
    localrule: True
    input:
        files_of(plan.cells, outputs(SELECTION + STUDY)),
        SPEECH,
        state_disk,


onstart:
    with explained():
        prepare_cluster(workflow, plan)
        config["cards"] = host.share_cards()
        plan.start(workflow.dag_settings.targets)
