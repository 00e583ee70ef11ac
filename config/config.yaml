# Every setting, at its default. Copy this file, or write just the keys that you change.
# Paths are relative to the working directory. python -m atlas.manual writes this file.

# The results folder.
output: results

# The folder of cached vectors, by default OUTPUT/cache. Runs may share one.
cache: null

# mixed uses bfloat16 where the hardware has it, and float32 is exact. The choices are mixed and
# float32.
precision: mixed

# Which clips choose the layer, and which score it. paper flatters the result. The choices are
# holdout, paper and folds.
protocol: holdout

# The seed of splits, folds, draws, corruptions and controls.
seed: 0

# Each trains every SAE, transcoder and CTC head anew, to show their spread.
seeds: [0]

# A run stops if a larger share of a dataset's clips cannot be read.
max_skipped: 0.1

# Whether a richer head is chosen on validation, which the export then uses.
tune: false

# The share that is held out where a dataset has no split of its own.
test_fraction: 0.2

# The encoders. Each is a checkpoint, or a mapping of keys.
#   name:
#     Its name in paths, by default the preset or the last part of the id.
#   checkpoint:
#     A preset, a Hugging Face id or a folder.
#   revision:
#     A branch, tag or commit on Hugging Face.
#   adapter:
#     Your own adapter, as FILE.py:CLASS or MODULE:CLASS.
#   trust_remote_code:
#     Whether the model's own code may run. An id then needs a commit as its revision.
#   whisper_window:
#     Whether Whisper pads each clip to 30 s, or reads only the clip. The choices are padded and
#     trimmed.
encoders: []

# The datasets. Each is a path, or a mapping of keys.
#   name:
#     Its name in paths, by default the folder's name or the table's stem.
#   path:
#     A folder, or a table of clips.
#   label:
#     The column of labels, if it is not called label.
#   target:
#     The column for objective alignment, such as a phoneme or a speaker.
#   columns:
#     Other headings for a table's roles, as in {path: file}. An empty heading means no column.
#   task:
#     The task, which is needed only if the data could mean several. The choices are classify, tag,
#     regress, transcribe and detect.
#   metric:
#     The score of classes, by default accuracy, or macro_f1 for CREMA-D. The choices are accuracy
#     and macro_f1.
#   max_seconds:
#     How much of each clip is read, by default all of it or a known layout's crop.
#   max_clips:
#     The size of a seeded sample that is read in place of the whole corpus.
#   picked_in:
#     Tables of `suggest` that say how its labelled clips were picked, so that the record can tell a
#     biased score. `select` adds those that it finds.
datasets: []

# Where SAEs, ablation, steering and extra CTC heads run: all, or a list of numbers and of selected,
# geometry, middle and final.
layers: [selected, final]

# How clips go through an encoder.
extraction:
  # The audio in one batch, by default 40 s on a processor and 240 s on a GPU.
  batch_seconds: null
  # More clips than this are encoded in shards, by separate jobs.
  shard_clips: 20000

# The probes that score each layer.
probe:
  # The inverse strength of the logistic regression's penalty.
  c: 1.0
  # The folds of cross-validation, where there is no validation split.
  folds: 5

# How the layer is chosen.
selection:
  # The selector that decides. The choices are auto, probe, evidence, few_shot, weighted,
  # geometry_pool, guided, prior, geometry, concentration, third, middle and final.
  method: auto
  # The labels per class that few_shot, weighted and geometry_pool see.
  shots: 5
  # The number of principal axes that concentration adds up.
  concentration_k: 10

# The 95% intervals.
bootstrap:
  # The most times that a score is taken again for its interval.
  resamples: 2000

# The audit's comparison of layers.
similarity:
  # The train clips sampled for CKA. Memory grows with its square.
  max_clips: 2048

# The audit's Fisher signal and objective alignment.
separability:
  # The Fisher signal's ridge, as a share of the layer's mean variance.
  ridge: 0.1
  # The k-means units that stand in for a dataset's target column.
  units: 8

# The audit's judging of the selectors.
judging:
  # How often labels are drawn for a selector, at each budget.
  draws: 20
  # How many of those draws judge probe too, which cross-validates every layer.
  probe_draws: 1

# The audit's early exits.
pruning:
  # The losses of score for which the earliest exit is found.
  tolerances: [0.0, 0.005, 0.01, 0.02, 0.05]
  # The amounts of score that the whole encoder's cost may be worth.
  cost_weights: [0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0]

# The CTC heads of speech recognition.
asr:
  # The head's first learning rate.
  learning_rate: 0.003
  # The frames in one batch.
  batch_frames: 2000
  # The rounds without progress before the rate is cut. The second cut ends training.
  patience: 2
  # The most rounds. A round is an epoch, but 30 to 200 steps.
  max_rounds: 60

# The audit's sparse autoencoders of clips.
sae:
  # The features for each dimension of the layer.
  expansion: 6
  # The active features, at most half the layer's width.
  k: 75
  # The passes over the train vectors.
  epochs: 600
  # The fewest steps, except under protocol paper.
  min_steps: 1800
  # The vectors in one batch.
  batch_size: 128
  # The optimiser's learning rate.
  learning_rate: 0.0001
  # Each of seeds is added to this.
  seed: 13
  # k falls from this over the first half of training.
  first_k: 130

# The audit's transcoders.
transcoder:
  # The features for each dimension of the layer.
  expansion: 5
  # The active features, at most half the layer's width.
  k: 16
  # The passes over the train vectors.
  epochs: 20
  # The fewest steps, except under protocol paper.
  min_steps: 300
  # The vectors in one batch.
  batch_size: 512
  # The optimiser's learning rate.
  learning_rate: 0.0009
  # Each of seeds is added to this.
  seed: 17

# The audit's sparse autoencoder of the selected layer's frames.
frame_features:
  # The features for each dimension of the layer.
  expansion: 3
  # The active features, at most half the layer's width.
  k: 32
  # The passes over the train vectors.
  epochs: 7
  # The fewest steps, except under protocol paper.
  min_steps: 200
  # The vectors in one batch.
  batch_size: 1024
  # The optimiser's learning rate.
  learning_rate: 0.003
  # Each of seeds is added to this.
  seed: 19
  # The most clips that are read, of which a fifth are held out.
  max_clips: 2000
  # The most frames that are read and held in memory.
  max_frames: 150000
  # k falls from this over the first half of training.
  first_k: 64

# The audit's monosemantic features.
features:
  # The labelled train clips that a feature must fire on, for supported_ratio.
  min_support: 5

# The audit's removal of features.
ablation:
  # The share of the recall that the minimum sufficient feature set removes.
  drop: 0.5
  # The largest set of features that is tried.
  max_features: 512

# The audit's corruptions. An empty list leaves one out.
corruptions:
  # The ratios of signal to white noise, in dB.
  noise: [20.0, 10.0, 0.0]
  # The reverberation times (RT60) of synthetic rooms, in seconds.
  reverb: [0.3, 1.0]
  # The cut-offs of a low-pass filter, in Hz.
  low_pass: [4000.0, 1000.0]
  # The shares of a clip's peak at which it is clipped.
  clipping: [0.3, 0.05]
  # The factors of speed, which move the pitch too.
  speed: [0.9, 1.1]
  # Recordings of your own noise, which is added at the ratios in noise.
  noise_folder: null
  # The clips outside test that are corrupted too, for the drift terms of V.
  sample: 40
  # The most test clips that are corrupted. Unset, it is a tenth of the corpus and at least 40, or
  # all under protocol paper.
  max_clips: null

# The audit's steering from one class to another.
steering:
  # The multiples of the difference of two class means. 0 always runs.
  strengths: [0.5, 1.0, 2.0]
  # The most labelled test clips that take part. Unset, it is a twentieth of the corpus, from 20 to
  # 200, but 200 at the final layer and under protocol paper.
  max_clips: null

# The weights of the risk-aware utility V, in units of score.
risk:
  # The penalty for the share of the encoder's operations.
  cost: 0.05
  # The penalty for the participation ratio over the layer's width.
  rank: 0.05
  # The penalty for centred drift.
  drift: 0.1
  # The penalty for feature drift.
  feature_drift: 0.1
  # The bonus for retaining the classical descriptors.
  retention: 0.05

# The report's sounds.
report:
  # The megabytes of sounds and spectrograms. 0 leaves them out.
  audio_mb: 30.0
  # The length of an excerpt, which is a clip's loudest part.
  excerpt_seconds: 4.0
