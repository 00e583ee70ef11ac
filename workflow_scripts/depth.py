"""Every analysis of the depth study. A rule has the name of its stage."""

from typing import TYPE_CHECKING

from atlas.analyses.probes import steady_fits
from atlas.stages.depth import run_analysis
from atlas.stages.depth.registry import SLOW, STAGES
from atlas.workflow.job import job, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter, steady_fits():
    settings = {key: value for key, value in snakemake.params.items() if key != "version"}
    names = dict(snakemake.wildcards.items())
    if snakemake.rule in SLOW:
        reporter.note(f"Auditing {title(snakemake)}: {snakemake.rule} ...")
    run_analysis(STAGES[snakemake.rule], snakemake.output[0], names, **snakemake.input, **settings)
