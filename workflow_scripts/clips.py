from typing import TYPE_CHECKING

from atlas.config import DatasetConfig
from atlas.stages.clips import list_dataset, make_clips
from atlas.workflow.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_clips(
        snakemake.wildcards.dataset,
        list_dataset(DatasetConfig(**snakemake.params.dataset)),
        **snakemake.output,
        skipped=snakemake.log.skipped,
        max_skipped=snakemake.params.max_skipped,
        test_fraction=snakemake.params.test_fraction,
        seed=snakemake.params.seed,
        threads=snakemake.threads,
        reporter=reporter,
    )
