"""What the Snakefile and its jobs call, and what starts Snakemake."""
