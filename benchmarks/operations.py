"""Count the operations of config/paper.yaml's audit: python -m benchmarks.operations

It needs no download and no corpus. The encoders have random weights at full size, and wav2vec2-base
stands for all five waveform encoders. Sparse coders are taken to be 768 wide, as most are.
"""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from atlas.analyses.coder import Recipe
from atlas.config import Config
from atlas.encoders.checkpoints import fetch_checkpoint
from atlas.encoders.cost import measure_cost
from benchmarks.random_weights import save_clap, save_wav2vec2, save_whisper_small

# The papers' train and held-out clips, and about a clip's mean seconds.
CORPORA = {
    "ESC-50": (1600, 400, 5.0),
    "GTZAN": (799, 200, 30.0),
    "CREMA-D": (6136, 1306, 2.5),
    "UrbanSound8K": (7079, 1653, 3.6),
}
ENCODERS = {save_wav2vec2: 5, save_whisper_small: 1, save_clap: 1}
WIDTH = 768
DIRECTIONS = 4  # of steering: a target and a bystander, each with its control


def count_cell(by_layer: list[float], train: int, held: int) -> Counter[str]:
    """by_layer: a clip's operations up to each layer. The selected layer is taken as the middle."""
    config, whole = Config(), by_layer[-1]
    corruptions = sum(len(levels) for _, levels in config.corruptions if isinstance(levels, list))
    edits = DIRECTIONS * len(config.steering.strengths)
    # Steering at the final layer runs no block.
    steered = whole + edits * (whole - by_layer[(len(by_layer) - 1) // 2])
    found = Counter[str](
        extraction=round((train + held) * whole),
        corruptions=round(corruptions * (held + config.corruptions.sample) * whole),
        steering=round(min(held, config.steering.most) * steered),
    )
    for settings, count in ((config.sae, 2), (config.transcoder, len(by_layer) - 1)):
        recipe = Recipe(**settings.recipe("paper"))
        clip = 2 * WIDTH * (recipe.expansion * WIDTH + 4 * recipe.first_k)
        found["sparse coders"] += count * recipe.epochs * train * clip
        found["steps"] += count * recipe.steps(train)
    return found


def main() -> None:
    total: Counter[str] = Counter()
    for save, count in ENCODERS.items():
        with TemporaryDirectory() as scratch:
            checkpoint = fetch_checkpoint(str(save(Path(scratch))))
            encoder = checkpoint.load(torch.device("cpu"), torch.float32)
            for train, held, seconds in CORPORA.values():
                cell = count_cell(measure_cost(encoder, [seconds]).operations, train, held)
                total.update({work: count * amount for work, amount in cell.items()})
    print(f"{total.pop('steps'):,} steps of sparse coders")
    for work, amount in [*total.items(), ("all", total.total())]:
        print(f"{work}: {amount / 1e15:.1f} PFLOP")


if __name__ == "__main__":
    main()
