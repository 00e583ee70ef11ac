# An audit of wav2vec2 on all 7,442 clips of CREMA-D, by the papers' recipes.
# docs/paper.md has the commands and the results.

output: results/reproduction-audit
cache: results/cache
precision: mixed
protocol: paper

encoders:
  - wav2vec2-base-960h

datasets:
  - {name: crema-d, path: data/CREMA-D, max_seconds: 5, metric: macro_f1}

layers: [selected]

judging:
  draws: 5   # under this protocol, each draw fits a probe at every layer and budget
