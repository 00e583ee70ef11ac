"""Training a sparse coder once, however many jobs ask for it and however often they are stopped."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from numpy.typing import NDArray

from atlas.analyses.coder import SparseCoder
from atlas.analyses.training import Recipe, Trainer
from atlas.encoders.hardware import exact_float32, pick_device, pick_dtype
from atlas.errors import InputError
from atlas.files import Json, StrPath
from atlas.stages import VERSIONS
from atlas.stores.work import Arrays, digest, shared_work

SAVE_SECONDS = 60  # of training, which is the most that a stopped job loses


@dataclass(frozen=True)
class Training:
    recipe: Recipe  # with the seed that goes with 0 in the config's `seeds`
    cache: StrPath
    precision: str
    device: str

    def once(
        self,
        inputs: NDArray,
        outputs: NDArray | None,
        seed: int,
        keep: Callable[[SparseCoder], Arrays],
        progress: Callable[[float, float], None],
        also: object = None,
    ) -> Arrays:
        """Return what `keep` makes of the trained coder. also: whatever else `keep` reads."""
        device = pick_device(self.device)
        dtype = pick_dtype(self.precision, device)
        recipe = replace(self.recipe, seed=self.recipe.seed + seed)
        identity: Json = {"training": VERSIONS["training"], "dtype": str(dtype), **asdict(recipe)}
        identity |= {"data": [digest(x) for x in (inputs, outputs) if x is not None], "also": also}
        with shared_work(self.cache, identity) as work:
            if kept := work.read("result"):
                return kept
            trainer, saved = Trainer(inputs, outputs, recipe, device, dtype), time.monotonic()
            if state := work.read("state"):
                trainer.restore(state)

            def after_step() -> None:
                nonlocal saved
                if time.monotonic() - saved >= SAVE_SECONDS:
                    work.write("state", trainer.state())
                    saved = time.monotonic()
                progress(trainer.done, trainer.steps)

            with exact_float32():
                coder = trainer.run(after_step)
            if not all(weight.isfinite().all() for weight in trainer.weights.values()):
                raise InputError("Training gave NaN or infinity. Set a smaller learning_rate.")
            work.write("result", kept := keep(coder))
            work.drop("state")
            return kept
