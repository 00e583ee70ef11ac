from typing import TYPE_CHECKING

from atlas.stages.arrays import Cell
from atlas.stages.metrics import make_selection
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    make_selection(
        Cell(snakemake.input.store, snakemake.input.clips),
        snakemake.input.geometry,
        snakemake.input.probes,
        snakemake.output[0],
        recognition=snakemake.input.recognition,
        method=snakemake.params.method,
        shots=snakemake.params.shots,
        seed=snakemake.params.seed,
    )
