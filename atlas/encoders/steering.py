"""Adding vectors to every frame of a layer, and running the rest of the encoder."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from atlas.encoders.base import Encoder, Frames
from atlas.encoders.extraction import Source, Vectors, Window, over_windows
from atlas.errors import RunError


def steer(
    encoder: Encoder,
    sources: Iterable[Source],
    layer: int,
    offsets: NDArray[np.float32],
    batch_seconds: float | None = None,
) -> Iterator[Vectors]:
    """Yield, for each source, the last layer's vector under each of its edits.

    offsets: (sources, edits, the width of `layer`). The blocks up to `layer` run only once.
    """

    def pool(batch: list[Window]) -> Vectors:
        inputs = [window.features.to(encoder.device) for window in batch]
        frames = next(islice(encoder.layers(inputs), layer, None))
        lengths = torch.tensor(frames.lengths, device=encoder.device)
        edits = torch.tensor(offsets[[window.clip for window in batch]], device=encoder.device)
        pooled = []
        for edit in edits.unbind(dim=1):
            moved = frames.values + edit.repeat_interleave(lengths, dim=0)
            pooled.append(encoder.finish(Frames(moved, frames.lengths), layer).pooled())
        found = torch.stack(pooled).cpu().numpy()
        for row in np.flatnonzero(~np.isfinite(found).all(axis=(0, 2)))[:1]:
            raise RunError(
                f"The encoder gave NaN or infinity for {batch[row].name}, steered at layer "
                f"{layer}. Use smaller steering.strengths."
            )
        return list(found)

    return over_windows(encoder, sources, pool, batch_seconds)
