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
}
