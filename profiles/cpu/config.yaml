# Every core of this machine, and no GPU.
cores: all
resources:
  gpu: 0

# An edited comment in a script reruns nothing: each rule has a method version among its params.
rerun-triggers: [mtime, params, input]
rerun-incomplete: true
# The Snakefile takes a lock of its own, which a killed run does not leave behind.
nolock: true
scheduler: greedy
