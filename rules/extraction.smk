rule checkpoint_files:
    localrule: True  # compute nodes often have no network
    input:
        memory,
    output:
        "encoders/{encoder}.json",
    params:
        version=1,
        source=lambda w: plan.encoders[w.encoder].checkpoint,
        revision=lambda w: plan.encoders[w.encoder].revision or "",
        weights=lambda w: survey.weights[w.encoder],
    log:
        "logs/checkpoint_files/{encoder}.log",
    benchmark:
        "timings/checkpoint_files/{encoder}.tsv"
    resources:
        **needs(Need(mb=2000, minutes=60)),  # an adapter imports torch
    script:
        "../workflow_scripts/stage.py"


HOW = {"version": EXTRACTION, "precision": settings.precision, "options": family_options}
SOURCES = {
    "checkpoint": rules.checkpoint_files.output[0],
    "clips": rules.clips.output.clips,
    "corpus": rules.clips.output.corpus,
}
RECEIPT = "activations/{encoder}/{dataset}/shard-{shard}-of-{shards}.json"
ASSEMBLY = Need(mb=2000, minutes=20, multiplications=1)
SHARDED = {}  # by the name of its rule


class Sharded:
    """A rule whose encoding `shard` jobs share if it is large. It then only assembles their work.

    encoded: how many clips it encodes, given a corpus's size. inputs: its own, beyond SOURCES.
    """

    def __init__(self, name, encoded, assembly=ASSEMBLY, **inputs):
        self.name, self.encoded, self.assembly, self.own_inputs = name, encoded, assembly, inputs
        self.prefix = "" if name == "extract" else f"{name}-"
        SHARDED[self.prefix] = self

    @staticmethod
    def of(wildcards):
        """Return the one that a shard works for."""
        return SHARDED[wildcards.shard.rstrip("0123456789")]

    def count(self, wildcards):
        return plan.shards(self.encoded(survey.sizes[wildcards.dataset]))

    def receipts(self, w):
        count = self.count(w)
        return [RECEIPT.format(**w, shard=f"{self.prefix}{n + 1}", shards=count) for n in range(count)]

    def inputs(self):
        return {**SOURCES, **self.own_inputs, "receipts": self.receipts}

    def need(self, wildcards):
        return self.assembly if self.count(wildcards) else ENCODING

    def gpu(self, wildcards):
        return int(not self.count(wildcards))

    def threads(self, wildcards):
        return 1 if self.count(wildcards) else needs.gpu_threads(wildcards)


def shard_inputs(w):
    return {name: files(w) for name, files in Sharded.of(w).own_inputs.items()}


def shard_params(w):
    """Return the params and the named outputs of the rule that a shard works for."""
    own = getattr(rules, Sharded.of(w).name)
    params = {name: value(w) if callable(value) else value for name, value in own.params.items()}
    return params | {name: str(path).format(**w) for name, path in own.output.items()}


def shard_runtime(wildcards, threads, attempt):
    share = lambda size: Sharded.of(wildcards).encoded(size) / int(wildcards.shards)
    return needs(ENCODING, 1, share)["runtime"](wildcards, threads, attempt)


# The work goes to the cache, or to the frame store. The output only says where it is.
rule shard:
    input:
        unpack(shard_inputs),
        **SOURCES,
    output:
        temp(RECEIPT),
    params:
        **HOW,
        own=shard_params,
    log:
        "logs/shard/{encoder}/{dataset}/{shard}-of-{shards}.log",
    benchmark:
        "timings/shard/{encoder}/{dataset}/{shard}-of-{shards}.tsv"
    threads: needs.gpu_threads
    resources:
        **(needs(ENCODING, gpu=1) | {"runtime": shard_runtime}),
    script:
        "../workflow_scripts/stage.py"


EXTRACT = Sharded("extract", lambda size: size.clips, after=of_task("before_extraction"))


rule extract:
    input:
        **EXTRACT.inputs(),
    output:
        store=directory("activations/{encoder}/{dataset}/clean.zarr"),
    params:
        **HOW,
    log:
        "logs/extract/{encoder}/{dataset}.log",
    benchmark:
        "timings/extract/{encoder}/{dataset}.tsv"
    threads: EXTRACT.threads
    resources:
        **needs(EXTRACT.need, gpu=EXTRACT.gpu),
    script:
        "../workflow_scripts/stage.py"


rule cost:
    input:
        checkpoint=rules.checkpoint_files.output[0],
        clips=rules.clips.output.clips,
    output:
        "metrics/{encoder}/{dataset}/cost.json",
    params:
        version=2,
        precision=settings.precision,
        options=family_options,
    log:
        "logs/cost/{encoder}/{dataset}.log",
    benchmark:
        "timings/cost/{encoder}/{dataset}.tsv"
    threads: 32  # so that no other job spoils the timing
    resources:
        **needs(ENCODING, gpu=1, decoded=lambda size: 0),
    script:
        "../workflow_scripts/stage.py"
