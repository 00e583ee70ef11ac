from typing import TYPE_CHECKING

from atlas.stages.speech.tables import make_speech_tables
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    make_speech_tables(**snakemake.input, **snakemake.output)
