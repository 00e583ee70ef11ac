# Every selector, judged on 30 pairs of an encoder and a task. docs/selectors.md has the results,
# and says where each corpus comes from.
#
#   python -m benchmarks.tasks data
#   snakemake comparisons/selectors.json --profile profiles/cpu --configfile config/selectors.yaml
#   python -m benchmarks.selectors results/selectors

output: results/selectors
test_fraction: 0.5   # the test scores are the yardstick, so they should hold little luck

encoders:
  - wav2vec2-base-960h
  - {name: whisper-base-trimmed, checkpoint: openai/whisper-base, whisper_window: trimmed}
  - {name: whisper-small-trimmed, checkpoint: openai/whisper-small, whisper_window: trimmed}

datasets:
  # For designing a selector.
  - {path: data/esc10-sound.csv, max_seconds: 5}
  - {path: data/crema-emotion.csv, max_seconds: 5}
  - {path: data/crema-speaker.csv, max_seconds: 5}
  - {path: data/crema-sentence.csv, max_seconds: 5}
  # For judging it, once it is fixed.
  - {path: data/animals-sound.csv, max_seconds: 5}
  - {path: data/emodb-emotion.csv, max_seconds: 5}
  - {path: data/emodb-speaker.csv, max_seconds: 5}
  - {path: data/emodb-sentence.csv, max_seconds: 5}
  - {path: data/fsdd-digit.csv, max_seconds: 5}
  - {path: data/fsdd-speaker.csv, max_seconds: 5}
