"""Any other audio model of transformers, read from its own forward pass."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlas.encoders.cuts import CutModel, CutPlan
from atlas.encoders.family import Family
from atlas.files import Json

if TYPE_CHECKING:
    from atlas.encoders.base import Encoder
    from atlas.encoders.options import Options
    from atlas.encoders.tracing import Tracer


@dataclass(frozen=True)
class Generic(Family):
    own_code: bool = False  # whether the checkpoint's own code runs, which the user has allowed

    cut_notes = ("The hook in the code above reads the layer, and ends the forward pass there.",)

    def encoder_class(self) -> "type[Encoder]":
        from atlas.encoders.families.generic.encoder import GenericEncoder, TrustingEncoder

        return TrustingEncoder if self.own_code else GenericEncoder

    def outlined_depth(self, source: str, folder: Path, config: Json) -> int | None:
        if self.own_code:
            return None
        from atlas.encoders.families.generic.tower import count_blocks, refusing

        with refusing(source, config.get("model_type")):
            return count_blocks(folder, self.depth(config))

    def plan_cut(self, folder: Path, layer: int) -> CutPlan:
        from atlas.encoders.families.generic.cut import plan_cut

        return plan_cut(self.encoder_class(), folder, layer)

    def tracer(self, encoder: Any) -> "Tracer":
        from atlas.encoders.tracing import SampleTracer

        return SampleTracer(encoder, encoder.shortest)

    def classifier_pools(self, options: "Options") -> bool | None:
        return False if self.own_code else None

    def input_note(self, model: CutModel, options: "Options") -> str:
        return "Run each window alone: padding clips to one length can change their vectors."
