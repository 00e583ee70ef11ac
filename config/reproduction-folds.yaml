# All 7,442 clips of CREMA-D in five folds of whole actors, so that every clip is tested once.
# docs/paper.md has the commands and the results.

output: results/reproduction-folds
cache: results/cache
precision: mixed
protocol: folds

encoders:
  - {name: whisper-small-trimmed, checkpoint: openai/whisper-small, whisper_window: trimmed}
  - wav2vec2-base-960h

datasets:
  - {path: data/crema-all-emotion.csv, max_seconds: 5, metric: macro_f1}
