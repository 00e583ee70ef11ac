from atlas.config import ROLES
from atlas.stages import VERSIONS
from atlas.workflow.cards import Host
from atlas.workflow.disk import note_disk
from atlas.workflow.needs import Needs
from atlas.workflow.plan import Plan, explained
from atlas.workflow.slurm import prepare_cluster

with explained():
    plan = Plan(config, workflow.configfiles, workflow.is_main_process)
settings, survey, host = plan.config, plan.survey, Host(workflow)
needs = Needs(plan, host)

# Scripts read these from the config. They change no result, and as params they would force reruns.
config.update(cache=plan.cache, extraction={"batch_seconds": settings.extraction.batch_seconds})

# Files of the speech rules that earlier rules read. Snakemake deletes a job's outputs before it
# runs, so only the frame store's list of parts is declared, and the parts survive.
FRAMES = "activations/{encoder}/{dataset}/frames.zarr/zarr.json"
RECOGNITION = "metrics/{encoder}/{dataset}/recognition.json"


wildcard_constraints:
    encoder="[^/]+",
    dataset="[^/]+",
    shard="[0-9]+",
    shards="[0-9]+",
    layer="|".join(["[0-9]+", *ROLES]),


def files_of(cells, patterns, layers=plan.layers):
    paths = [
        str(pattern).format(encoder=e, dataset=d, layer=layer)
        for pattern in patterns
        for e, d in cells
        for layer in (layers[e] if "{layer}" in pattern else [None])
    ]
    return list(dict.fromkeys(paths))


def by_layer(pattern):
    """Return an input function: a file for each audited layer of the job's cell."""
    return lambda w: files_of([(w.encoder, w.dataset)], [pattern])


def if_transcribed(*patterns):
    """Return an input function: those files if the job's dataset has transcripts, else none."""
    return lambda w: files_of({(w.encoder, w.dataset)} & set(plan.transcribed), patterns, plan.heads)


def outputs(names):
    return [pattern for name in names for pattern in getattr(rules, name).output]


def audited_cells(wildcards):
    """Return those that share the job's wildcards."""
    cells = plan.audited(workflow.dag_settings.targets)
    return [
        (e, d)
        for e, d in cells
        if (wildcards.get("encoder", e), wildcards.get("dataset", d)) == (e, d)
    ]


def audited(patterns):
    """Return an input function: the files of the audited cells that share the job's wildcards."""
    return lambda wildcards: files_of(audited_cells(wildcards), patterns)


def state_disk(wildcards):
    """An input function with no files: Snakemake has no other hook in a dry run."""
    if workflow.dryrun:
        note_disk(plan, plan.audited(workflow.dag_settings.targets))
    return []
