# The selectors on Whisper's default, padded window. Run it as config/selectors.yaml says.

output: results/selectors-padded
test_fraction: 0.5

encoders:
  - whisper-base

datasets:
  - {path: data/esc10-sound.csv, max_seconds: 5}
  - {path: data/animals-sound.csv, max_seconds: 5}
  - {path: data/emodb-emotion.csv, max_seconds: 5}
  - {path: data/emodb-speaker.csv, max_seconds: 5}
  - {path: data/emodb-sentence.csv, max_seconds: 5}
  - {path: data/fsdd-few-digit.csv, max_seconds: 5}
  - {path: data/fsdd-few-speaker.csv, max_seconds: 5}
