"""The stated limits on input. docs/audio.md lists them."""

MIN_SECONDS = 0.025  # 400 samples at 16 kHz: one frame of the wav2vec2 convolutions
MAX_SECONDS = 2 * 3600  # a resampled clip is held in memory whole
MAX_CLIPS = 2_000_000  # of one dataset, whose list is held in memory
MAX_CLASSES = 2000
FEWEST_IN_TRAIN = 3  # different clips
FEWEST_SAMPLED = 5  # that max_clips may ask for
MAX_TABLE_BYTES = 1_000_000_000  # room for MAX_CLIPS rows of 500 bytes
MAX_TABLE_CELLS = 100_000_000  # of a table that is held whole, as all but CSV and TSV are
MAX_ANNOTATION_BYTES = 50_000_000  # of one file, which is held in memory as text
MAX_CONFIG_BYTES = 1_000_000
MAX_UTTERANCE_SECONDS = 120  # of a transcribed clip; CTC's memory grows with its square
NOISE_SECONDS = 300  # that are read of each file of the user's own noise
MAX_FOLDS = 100  # that protocol: folds rotates over
# Of the heads that find events. A larger corpus is sampled.
MAX_TRAIN_SECONDS = 4 * 3600  # that frames are drawn from
MAX_FITTED_FRAMES = 30_000
MAX_VALIDATION_SCORES = 250_000_000  # frames, times classes, times heads
