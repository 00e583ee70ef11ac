from typing import TYPE_CHECKING

from atlas.stages.arrays import Cell
from atlas.stages.metrics import make_geometry
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    cell = Cell(**snakemake.input)
    make_geometry(cell, snakemake.output[0], concentration_k=snakemake.params.concentration_k)
