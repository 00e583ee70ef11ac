# The depth study of "Where to Read a Frozen Audio Encoder: Objective-Induced Geometry and
# Zero-Label Layer Selection". docs/paper.md says where each corpus comes from.
#
#   audio-atlas run audit --configfile config/paper.yaml

output: results/paper
precision: float32
protocol: paper   # the held-out clips choose the layer, which flatters it; holdout does not

encoders:
  - whisper-small
  - clap-htsat
  - hubert-base
  - wavlm-base
  - unispeech-sat-base
  - wav2vec2-base
  - data2vec-audio-base
  # For the large and fused checkpoints, uncomment these. Only their own jobs and the summaries run.
  # - wavlm-large
  # - whisper-large-v3
  # - clap-htsat-fused

datasets:
  - {name: esc50, path: data/ESC-50, max_seconds: 5, metric: accuracy}
  - {name: gtzan, path: data/GTZAN, max_seconds: 30, metric: accuracy}
  - {name: crema-d, path: data/CREMA-D, max_seconds: 5, metric: macro_f1}
  - {name: urbansound8k, path: data/UrbanSound8K, max_seconds: 5, metric: accuracy}

judging:
  draws: 5   # under this protocol, each draw fits a probe at every layer and budget
