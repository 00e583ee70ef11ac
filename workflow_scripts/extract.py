from typing import TYPE_CHECKING

from atlas.stages.shards import assemble
from atlas.workflow.job import job, machine, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    name, store, given = title(snakemake), snakemake.output[0], snakemake.input
    if given.shards:
        cache = snakemake.config["cache"]
        assemble(name, clips=given.clips, receipts=given.shards, cache=cache, store=store)
    else:
        from atlas.stages.extract import make_store

        make_store(
            name,
            **{key: given[key] for key in ("checkpoint", "clips", "corpus")},
            store=store,
            precision=snakemake.params.precision,
            whisper_window=snakemake.params.whisper_window,
            **machine(snakemake),
            **snakemake.config["extraction"],
            reporter=reporter,
        )
