"""CLAP's HTS-AT audio encoder: a stem and four stages of different widths."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlas.encoders.cuts import CutModel, CutPlan
from atlas.encoders.family import AUDIO_TEXT, Family, Preset, Prior

if TYPE_CHECKING:
    from atlas.encoders.base import Encoder
    from atlas.encoders.options import Options
    from atlas.encoders.tracing import Tracer

CODE = """\
# The extractor's own is_longer can be random. No window is longer.
features, is_longer = inputs.input_features.float(), torch.tensor([[False]])
maps = {call}
return maps[0].flatten(1).T  # a row for each time and frequency"""


class Clap(Family):
    stage_keys = ("depths",)
    depth_keys = ("num_hidden_layers",)
    width_keys = ("hidden_size",)
    frames_refusal = (
        "CLAP's layers are maps of time and frequency with too few steps a second to time events "
        "or spell speech."
    )
    cut_notes = (
        "There is no text tower. `last_hidden_state` and `pooler_output` are not the layer.",
    )

    def prior(self, source: str, final: int, options: "Options") -> Prior:
        """Its last stage is within a point of its best on average (paper W, table 13)."""
        return Prior(1, "the papers' best layers of CLAP, which we have not measured")

    def encoder_class(self) -> "type[Encoder]":
        from atlas.encoders.families.clap.encoder import ClapEncoder

        return ClapEncoder

    def plain_class(self) -> "type[Encoder]":
        from atlas.encoders.families.clap.plain import PlainClap

        return PlainClap

    def plan_cut(self, folder: Path, layer: int) -> CutPlan:
        from atlas.encoders.families.clap.encoder import plan_cut

        return plan_cut(folder, layer)

    def tracer(self, encoder: Any) -> "Tracer":
        from atlas.encoders.families.clap.tracer import ClapTracer

        return ClapTracer(encoder)

    def input_note(self, model: CutModel, options: "Options") -> str:
        return (
            f"The feature extractor fills a short window to {model.window_seconds:g} s. "
            "`is_longer` is false."
        )

    def frames_code(self, model: CutModel, layer: int, options: "Options") -> str:
        return CODE.format(call=model.call_code("model", "features, is_longer=is_longer"))


FAMILIES = [
    Clap(
        model_types=("clap", "clap_audio_model"),
        objective=AUDIO_TEXT,
        predicted_regime="R1",
        presets={
            "clap-htsat": Preset("laion/clap-htsat-unfused", depth=4),
            "clap-htsat-fused": Preset("laion/clap-htsat-fused", depth=4),
        },
    )
]
