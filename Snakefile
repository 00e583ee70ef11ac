"""audio-atlas: which layer of a frozen audio encoder to read.

snakemake --profile profiles/cpu --configfile FILE
"""


include: "rules/common.smk"


# Every path in the rules is inside the results folder.
workdir: plan.output


include: "rules/corpora.smk"
include: "rules/extraction.smk"
include: "rules/selection.smk"
include: "rules/tuning.smk"
include: "rules/depth.smk"
include: "rules/choices.smk"
include: "rules/features.smk"
include: "rules/moments.smk"
include: "rules/interventions.smk"
include: "rules/audit.smk"
include: "rules/report.smk"
include: "rules/answer.smk"
include: "rules/tables.smk"
include: "rules/speech.smk"
include: "rules/detection.smk"

# Every file is a target. Otherwise, after a job has failed and its output has been deleted,
# Snakemake would take the old record beyond it to be current.
SELECTION = outputs_in("corpora", "extraction", "selection", "report") + TUNING
STUDY = outputs_in("depth", "choices", "features", "interventions", "audit", "tables")
STUDY += outputs_in("answer")
STUDY += outputs_in("moments") if FRAME_FEATURES else []


# A cell that has been audited stays so, and this keeps its analyses and the tables current.
rule select:
    localrule: True
    input:
        files_of(plan.cells, SELECTION),
        task_files("targets", plan.cells),
        audited(STUDY),
        state_disk,


rule audit:
    default_target: True
    localrule: True
    input:
        files_of(plan.cells, SELECTION + STUDY),
        task_files("targets", plan.cells),
        state_disk,


onstart:
    with explained():
        if any(job.name == "corrupt" for job in workflow.dag.needrun_jobs()):
            require_torchaudio()
        prepare_cluster(workflow, plan)
        config["gpus"] = host.share_gpus()
        plan.start(workflow.dag_settings.targets, workflow.dag.needrun_jobs())
        hooks.starting()
        prepare_local(workflow)
