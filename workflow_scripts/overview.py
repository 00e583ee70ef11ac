from pathlib import Path
from typing import TYPE_CHECKING

from atlas.stages.report.overview import make_overview
from atlas.stages.report.study import read_study
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    files = {key: paths for key, paths in snakemake.input.items() if key != "linked"}
    make_overview(read_study(**files), Path(snakemake.output[0]).parent, snakemake.params.settings)
