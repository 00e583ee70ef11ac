from snakemake.script import snakemake

from atlas.stages.metrics import Cell, make_geometry
from atlas.workflow.job import job

with job(snakemake):
    cell = Cell(**snakemake.input)
    make_geometry(cell, snakemake.output[0], concentration_k=snakemake.params.concentration_k)
