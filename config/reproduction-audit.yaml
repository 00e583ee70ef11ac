# An audit of Whisper on 2,031 clips of CREMA-D, by the papers' recipes.
# docs/reproduction.md has the commands and the results.

output: results/reproduction-audit
cache: results/cache
precision: mixed
protocol: paper

encoders:
  - {name: whisper-small-trimmed, checkpoint: openai/whisper-small, whisper_window: trimmed}

datasets:
  - {path: data/crema-emotion.csv, max_seconds: 5, metric: macro_f1}

layers: [selected]

judging:
  draws: 5   # under this protocol, each draw fits a probe at every layer and budget
