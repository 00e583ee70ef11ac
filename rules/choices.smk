# How good the choice of a layer is, and what else could be chosen.


rule selectors:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
    output:
        analysis("metrics/{encoder}/{dataset}/selectors.json", tables="selectors"),
    params:
        version=3,
        draws=settings.judging.draws,
        probe_draws=settings.judging.probe_draws,
        seed=settings.seed,
    log:
        "logs/selectors/{encoder}/{dataset}.log",
    benchmark:
        "timings/selectors/{encoder}/{dataset}.tsv"
    resources:
        **needs(FITTING),
    script:
        "../workflow_scripts/stage.py"


rule selector_summary:
    localrule: True
    input:
        selectors=audited(rules.selectors.output),
    output:
        analysis("comparisons/selectors.json", tables="selector_summary"),
    params:
        version=2,
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/selector_summary.log",
    benchmark:
        "timings/selector_summary.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"


rule transfer:
    localrule: True
    input:
        probes=audited(rules.probes.output),
        selections=audited(rules.selection.output),
    output:
        analysis("comparisons/encoders/{encoder}/transfer.json", tables="transfer", across=True),
    params:
        version=1,
        datasets=lambda w: [dataset for _, dataset in audited_cells(w)],
    log:
        "logs/transfer/{encoder}.log",
    benchmark:
        "timings/transfer/{encoder}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"


rule mixture:
    input:
        store=rules.extract.output[0],
        clips=rules.clips.output.clips,
        probes=rules.probes.output[0],
        selection=rules.selection.output[0],
    output:
        analysis("metrics/{encoder}/{dataset}/mixture.json", tables="mixture mixture_weights"),
    params:
        version=1,
    log:
        "logs/mixture/{encoder}/{dataset}.log",
    benchmark:
        "timings/mixture/{encoder}/{dataset}.tsv"
    resources:
        **needs(Need(mb=2000, minutes=30, stores=4, multiplications=400)),
    script:
        "../workflow_scripts/stage.py"


rule pruning:
    input:
        clips=rules.clips.output.clips,
        probes=rules.probes.output[0],
        cost=rules.cost.output[0],
    output:
        analysis("metrics/{encoder}/{dataset}/pruning.json", tables="exits utility losses peaks"),
    params:
        version=1,
        tolerances=settings.pruning.tolerances,
        cost_weights=settings.pruning.cost_weights,
    log:
        "logs/pruning/{encoder}/{dataset}.log",
    benchmark:
        "timings/pruning/{encoder}/{dataset}.tsv"
    resources:
        **needs(Need(mb=2000, minutes=30)),
    script:
        "../workflow_scripts/stage.py"


rule depths:
    localrule: True
    input:
        probes=audited(rules.probes.output),
    output:
        analysis("comparisons/encoders/{encoder}/depths.json", tables="mean_peaks kept_depth", across=True),
    params:
        version=1,
        datasets=lambda w: [dataset for _, dataset in audited_cells(w)],
        resamples=settings.bootstrap.resamples,
        seed=settings.seed,
    log:
        "logs/depths/{encoder}.log",
    benchmark:
        "timings/depths/{encoder}.tsv"
    resources:
        **needs(),
    script:
        "../workflow_scripts/stage.py"
