# Whisper's two windows on the same 2,031 clips of CREMA-D.
# docs/paper.md has the commands and the results.

output: results/windows
cache: results/cache
precision: float32
protocol: folds   # five folds of five actors, so that every clip is tested once

encoders:
  - whisper-small
  - {name: whisper-small-trimmed, checkpoint: openai/whisper-small, whisper_window: trimmed}

datasets:
  - {path: data/crema-emotion.csv, max_seconds: 5, metric: macro_f1}
  - {path: data/crema-speaker.csv, max_seconds: 5}
  - {path: data/crema-sentence.csv, max_seconds: 5}
