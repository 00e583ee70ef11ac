from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from snakemake.io import IOFile

from atlas.config import ROLES
from atlas.filters import require_torchaudio
from atlas.stages import EXTRACTION, HEADS, TRAINING
from atlas.tasks import TASKS
from atlas.workflow.disk import FRAMES_A_SECOND, note_disk
from atlas.workflow.gpus import Host
from atlas.workflow.hooks import Hooks
from atlas.workflow.local import prepare_local
from atlas.workflow.needs import ANALYSIS, DRAWING, ENCODING, FITTING, Need, Needs
from atlas.workflow.plan import Plan, explained
from atlas.workflow.slurm import prepare_cluster

with explained():
    plan = Plan(config, workflow.configfiles, workflow.is_main_process)
settings, survey, host = plan.config, plan.survey, Host(workflow)
needs = Needs(plan, host)

# Scripts read these from the config. They change no result, and as params they would force reruns.
config.update(cache=plan.cache, extraction={"batch_seconds": settings.extraction.batch_seconds})
config.update(tune=settings.tune)

ANALYSES = {}  # by result file, in the order in which a record lists those that were skipped
TASK_FILES = {}  # by task, for one that has rules of its own. speech.smk shows the keys.


wildcard_constraints:
    encoder="[^/]+",
    dataset="[^/]+",
    shard="([a-z]+-)?[0-9]+",
    shards="[0-9]+",
    layer="|".join(["[0-9]+", *ROLES]),


class Declared(NamedTuple):
    tables: list[str]
    across: bool


def analysis(path, tables="", across=False):
    """Mark a rule's output as an analysis, which the record, the tables and the pages then read.

    tables: the files under tables/ that it adds, with spaces between their names.
    across: whether another cell can change it. A cell's own pages must not rest on those.
    """
    ANALYSES[path] = Declared(tables.split(), across)
    return path


def family_options(wildcards):
    return plan.encoders[wildcards.encoder].options.as_param()


def files_of(cells, patterns, layers=plan.layers):
    paths = [
        str(pattern).format(encoder=e, dataset=d, layer=layer)
        for pattern in patterns
        for e, d in cells
        for layer in (layers[e] if "{layer}" in pattern else [None])
    ]
    return list(dict.fromkeys(paths))


def by_layer(*patterns):
    """Return an input function: those files for each audited layer of the job's cell."""
    return lambda w: files_of([(w.encoder, w.dataset)], patterns)


def task_files(kind, cells):
    """Return the files of one kind that the cells' tasks make with rules of their own."""
    return [
        path
        for task, files in TASK_FILES.items()
        for path in files_of([c for c in plan.cells_of(task) if c in cells], files.get(kind, ()), plan.heads)
    ]


def of_task(kind):
    """Return an input function: those files for the job's cell."""
    return lambda w: task_files(kind, [(w.encoder, w.dataset)])


def outputs_in(*files):
    """Return the outputs of every rule in these files of rules/, but for the shards' receipts."""
    found = [getattr(rules, one.name) for one in workflow.rules if Path(one.snakefile).stem in files]
    return [path for one in found for path in one.output if "{shard}" not in path]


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


def current_files():
    """Return every output that this plan stands for, whichever of them the run was asked for."""
    study = audited(STUDY)({})
    return [*files_of(plan.cells, SELECTION), *task_files("targets", plan.cells), *study]


def remembered(path):
    """Whether Snakemake has made this file."""
    return bool(workflow.persistence.metadata(IOFile(path)))


hooks = Hooks(workflow, plan, current_files, remembered)


def memory(wildcards):
    """The input of the first rules. Every run has one, so the folder is looked over here."""
    hooks.planning()
    return plan.memory


def state_disk(wildcards):
    """An input function with no files: Snakemake has no other hook in a dry run."""
    if workflow.dryrun:
        note_disk(plan, plan.audited(workflow.dag_settings.targets))
    return []
