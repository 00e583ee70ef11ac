from typing import TYPE_CHECKING

from atlas.stages.descriptors import make_descriptors
from atlas.workflow.job import job, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_descriptors(
        title(snakemake),
        **snakemake.input,
        out=snakemake.output[0],
        cache=snakemake.config["cache"],
        threads=snakemake.threads,
        reporter=reporter,
    )
