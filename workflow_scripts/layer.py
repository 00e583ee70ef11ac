"""Every analysis that audits a layer, and those of speech. A rule has the name of its stage."""

from importlib import import_module
from typing import TYPE_CHECKING

from atlas.stages.depth import run_analysis
from atlas.stages.homes import HOMES
from atlas.workflow.job import job, machine, title

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake) as reporter:
    names, (metrics, *_) = dict(snakemake.wildcards.items()), snakemake.output
    given = {key: value for key, value in snakemake.params.items() if key != "version"}
    given |= {**snakemake.input, **snakemake.output}
    if "layer" in names:
        given["layer"] = names["asked"] = names.pop("layer")
    if snakemake.rule in ("sae", "transcoders", "steering", "asr"):
        given |= {"title": title(snakemake), "reporter": reporter, **machine(snakemake)}
    if snakemake.rule == "steering":
        given |= snakemake.config["extraction"]
    run_analysis(
        getattr(import_module(HOMES[snakemake.rule]), snakemake.rule), metrics, names, **given
    )
