# The low-resource speech study of "Where to Read a Frozen Audio Encoder: Objective-Induced Geometry
# and Zero-Label Layer Selection". docs/paper.md says where the corpora come from.
#
#   audio-atlas run select --configfile config/paper-asr.yaml
#
# The paper's table is then results/paper-asr/tables/asr_proposals.csv.

output: results/paper-asr
precision: float32

encoders:
  - wav2vec2-large
  - data2vec-audio-base

datasets:
  - {name: amharic, path: data/fleurs/am_et}
  - {name: welsh, path: data/fleurs/cy_gb}
  - {name: hausa, path: data/fleurs/ha_ng}
  - {name: kyrgyz, path: data/fleurs/ky_kg}
  - {name: swahili, path: data/fleurs/sw_ke}
  - {name: yoruba, path: data/fleurs/yo_ng}
