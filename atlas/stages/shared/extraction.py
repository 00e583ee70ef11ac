"""How a job's clips go through its encoder. Until it starts, torch is not imported."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from atlas.corpora.clips import read_clips
from atlas.encoders.families import family_named
from atlas.files import Json, StrPath
from atlas.stages.checkpoint_files import CheckpointResult
from atlas.stages.clips import CorpusResult
from atlas.stages.shared.calling import Job

if TYPE_CHECKING:
    from atlas.stages.shared.extractor import Extractor


@dataclass(frozen=True)
class Extraction:
    checkpoint: CheckpointResult
    corpus: CorpusResult
    clips: StrPath  # a few of them check the encoder
    precision: str
    options: str  # the family's, as a rule's param
    job: Job

    def start(self) -> "Extractor":
        from atlas.stages.shared.extractor import Extractor

        return Extractor(self)

    def spoiled(self, identity: Json) -> set[str]:
        """Return the hashes of the clips for which the work of version 0.1.0 will not do."""
        least = family_named(self.checkpoint.family).spoiled_seconds
        if not least or self.checkpoint.adapter or identity["dtype"] != "bfloat16":
            return set()
        return {clip.sha256 for clip in read_clips(self.clips) if clip.seconds >= least}
