"""A store of each clip's standard deviation over time, at every layer. Only tuning reads it."""

from functools import partial

from atlas.corpora.clips import read_clips
from atlas.files import Files, StrPath
from atlas.stages.shared.extraction import Extraction
from atlas.stages.shared.sharding import Gathered, Receipt, Share


def deviations(
    clips: StrPath, deviations: StrPath, extraction: Extraction, receipts: Files = ()
) -> None:
    """If `tune` was set when the means were extracted, these are all in the cache."""
    gathered = Gathered(receipts, extraction.job, partial(fill, clips, extraction))
    gathered.write(deviations, read_clips(clips), statistic="std")


def fill(clips: StrPath, extraction: Extraction, share: Share) -> Receipt:
    extractor, own = extraction.start(), share.of(read_clips(clips))
    extractor.deviations(own)
    return extractor.receipt(own)
