"""One layer's frames for a sample of a corpus, with their times and a spectrogram."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, tee

import numpy as np

from atlas.analyses.reels import Reel, within_budget
from atlas.audio import Wave
from atlas.audio.spans import span_name
from atlas.corpora.clips import Clip
from atlas.corpora.reading import in_reading_order, loaders
from atlas.encoders.base import Encoder
from atlas.encoders.logmel import LogMel
from atlas.encoders.timeline import Clock, stream_recordings
from atlas.limits import MIN_SECONDS
from atlas.results import NotApplicable
from atlas.stages.shared.extractor import Extractor
from atlas.stages.shared.samples import Sample

TRAIN_SHARE = 0.8  # of each budget. Held-out clips have the rest, so they never displace train's.


def hear_sample(
    extractor: Extractor, clips: Sequence[Clip], layer: int, budget: tuple[int, int], seed: int
) -> Sample:
    """budget: the most clips, and the most frames."""
    encoder, job, sample = extractor.encoder, extractor.job, list[Clip]()
    hop = Clock.of(encoder).hop_seconds
    for train, share in ((True, TRAIN_SHARE), (False, 1 - TRAIN_SHARE)):
        own = [clip for clip in clips if (clip.split == "train") == train]
        lengths, labels = np.array([clip.seconds for clip in own]), [clip.label for clip in own]
        most = round(share * budget[0]), share * budget[1] * hop
        rows, longest = within_budget(lengths, labels, *most, seed)
        longest = max(longest, 2 * MIN_SECONDS)
        sample += [replace(own[row], seconds=min(own[row].seconds, longest)) for row in rows]
    rate, window = encoder.sample_rate, encoder.window_samples
    sample = [c for c in sample if encoder.frame_count(min(round(c.seconds * rate), window))]
    if not any(clip.split == "train" for clip in sample):
        raise NotApplicable("No train clip is as long as one of this encoder's frames.")
    ordered, cut = in_reading_order(sample), max(clip.seconds for clip in sample)
    waves = (
        (span_name(clip.path, clip.start, clip.end), load(rate)[: round(clip.seconds * rate)])
        for clip, load in zip(ordered, loaders(ordered, cut), strict=True)
    )
    progress = job.progress(f"Reading the frames of {job.title}")
    heard = extractor.reported(ordered, hear(encoder, waves, layer, job.batch_seconds), progress)
    reels = {clip.clip_id: reel for clip, reel in zip(ordered, heard, strict=True)}
    return Sample(sample, joined([reels[clip.clip_id] for clip in sample]))


def hear(
    encoder: Encoder, waves: Iterable[tuple[str, Wave]], layer: int, batch_seconds: float | None
) -> Iterator[Reel]:
    """Yield a reel of each named clip, from the windows that `embed --frames` reads."""
    plain, hop = LogMel(encoder), Clock.of(encoder).hop_seconds
    widths = plain.bank.sum(axis=0).clip(1e-3)
    bands = np.fft.rfftfreq(plain.size, 1 / encoder.sample_rate) @ plain.bank / widths
    full_scale = np.log(widths * np.square(plain.taper).sum() * encoder.sample_rate / 2)
    ours, again = tee((name, [wave]) for name, wave in waves)
    heard = stream_recordings(encoder, ours, [layer], batch_seconds)
    pairs = zip(heard, stream_recordings(plain, again, [0], batch_seconds), strict=True)
    for _, own in groupby(pairs, lambda pair: pair[0].recording):
        stretches, spectra = zip(*own, strict=True)
        powers = np.concatenate([one.layers[0] for one in spectra])
        yield Reel(
            frames=np.concatenate([one.layers[layer] for one in stretches]),
            spectra=((powers - full_scale) * 10 / np.log(10)).astype(np.float32),
            times=np.concatenate([one.times for one in stretches]),
            edges=np.array([0, len(powers)]),
            hop=hop,
            bands=bands,
        )


def joined(reels: Sequence[Reel]) -> Reel:
    parts = zip(*((one.frames, one.spectra, one.times) for one in reels), strict=True)
    frames, spectra, times = map(np.concatenate, parts)
    edges = np.cumsum([0, *(len(one.times) for one in reels)])
    return replace(reels[0], frames=frames, spectra=spectra, times=times, edges=edges)
