from typing import TYPE_CHECKING

from atlas.stages.arrays import Cell
from atlas.stages.metrics import make_probes
from atlas.workflow.job import job, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_probes(
        title(snakemake),
        Cell(snakemake.input.store, snakemake.input.clips),
        snakemake.input.corpus,
        snakemake.output[0],
        protocol=snakemake.params.protocol,
        c=snakemake.params.c,
        folds=snakemake.params.folds,
        resamples=snakemake.params.resamples,
        seed=snakemake.params.seed,
        threads=snakemake.threads,
        reporter=reporter,
    )
