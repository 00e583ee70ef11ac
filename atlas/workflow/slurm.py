"""Making Snakemake's SLURM plugin notice a cancelled job."""

import sys
from typing import Any

PLUGIN = "snakemake_executor_plugin_slurm"


def notice_cancelled_jobs() -> None:
    """sacct says 'CANCELLED by 1000'. Version 2.8 looks for 'CANCELLED', and waits for ever."""
    plugin: Any = sys.modules.get(PLUGIN)
    if not (query := getattr(plugin, "query_job_status", None)):
        return

    async def first_words(*arguments: Any, **options: Any) -> tuple[dict[str, str] | None, Any]:
        states, seconds = await query(*arguments, **options)
        return states and {job: state.partition(" ")[0] for job, state in states.items()}, seconds

    plugin.query_job_status = first_words
