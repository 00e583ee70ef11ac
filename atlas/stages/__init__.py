"""The steps of the work, from files to files. The workflow and the Python API both call them."""

# Raise a stage's number when its results change. The workflow then reruns it, and a new number
# for extraction also starts a new cache.
VERSIONS = {
    "clips": 1,
    "checkpoint": 1,
    "extract": 1,
    "geometry": 1,
    "probes": 1,
    "selection": 1,
    "record": 1,
    "figure": 1,
    "descriptors": 1,
    "baseline": 1,
    "cost": 1,
    "cka": 1,
    "separability": 1,
    "retention": 1,
    "selectors": 1,
    "mixture": 1,
    "pruning": 1,
    "similarity": 1,
    "regime": 1,
    "transfer": 1,
    "depths": 1,
    "selector_summary": 1,
    "digest": 1,
    "tables": 1,
}
