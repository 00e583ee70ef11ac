"""The stages that choose a layer for speech recognition."""

from collections.abc import Sequence

from atlas.analyses.geometry import label_free_layers
from atlas.corpora.clips import Clip, read_clips
from atlas.corpora.text import normalise
from atlas.files import StrPath, read_json
from atlas.stages.depth import NotApplicable, layer_for

SPLITS = ("train", "validation", "test")

Spoken = dict[str, list[tuple[Clip, str]]]  # by split: clips, with their normalised texts


def read_spoken(clips: StrPath) -> Spoken:
    """Return the clips that have text, in an order that their names and rows do not change."""
    pairs = [(clip, text) for clip in read_clips(clips) if (text := normalise(clip.transcript))]
    pairs.sort(key=lambda pair: (pair[0].sha256, pair[1]))
    spoken = {split: [pair for pair in pairs if pair[0].split == split] for split in SPLITS}
    for split in SPLITS[:2]:
        if not spoken[split]:
            raise NotApplicable(f"No {split} clip has a transcript, so no head was trained.")
    return spoken


def resolve(asked: str, geometry: Sequence[StrPath]) -> int:
    """geometry: the cell's geometry.json, or no file where every layer is asked for by number."""
    if not geometry:
        return int(asked)
    return layer_for(asked, label_free_layers(read_json(geometry[0])["geometry_score"]))
