from typing import TYPE_CHECKING

from atlas.stages.report.papers import make_for_papers
from atlas.stages.report.study import read_study
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    make_for_papers(read_study(**snakemake.input), **snakemake.output)
