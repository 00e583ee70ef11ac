# The papers' CREMA-D column, on all 7,442 clips, as far as two cores can run it.
# docs/paper.md has the commands and the results.

output: results/reproduction
cache: results/cache
precision: mixed
protocol: paper

encoders:
  - {name: whisper-small-trimmed, checkpoint: openai/whisper-small, whisper_window: trimmed}
  - wav2vec2-base-960h

datasets:
  - {name: crema-d, path: data/CREMA-D, max_seconds: 5, metric: macro_f1}
