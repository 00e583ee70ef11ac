from typing import TYPE_CHECKING

from atlas.stages.shards import make_shard
from atlas.workflow.job import job, machine, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    make_shard(
        title(snakemake),
        **{key: snakemake.input[key] for key in ("checkpoint", "clips", "corpus")},
        shard=int(snakemake.wildcards.shard),
        shards=int(snakemake.wildcards.shards),
        receipt=snakemake.output[0],
        precision=snakemake.params.precision,
        whisper_window=snakemake.params.whisper_window,
        **machine(snakemake),
        **snakemake.config["extraction"],
        reporter=reporter,
    )
