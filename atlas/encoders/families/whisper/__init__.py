"""Whisper, with the padded 30 s window or trimmed to the frames that hold audio."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlas.encoders.cuts import CutModel, CutPlan
from atlas.encoders.family import Family, Option, Preset, Prior

if TYPE_CHECKING:
    from atlas.encoders.base import Encoder
    from atlas.encoders.options import Options
    from atlas.encoders.tracing import Tracer

PADDED, TRIMMED = WINDOWS = "padded", "trimmed"
WINDOW = Option("whisper_window", PADDED, noun="window", applies_to="a Whisper", always_stored=True)
WINDOW_SECONDS = 30
PRIORS = {
    PADDED: Prior(3 / 4, "the papers' best layers of Whisper, and our trials of whisper-base"),
    TRIMMED: Prior(5 / 12, "our measurements of trimmed Whispers on other corpora"),
}

WINDOW_NOTES = {
    PADDED: "Whisper's window is `padded`: each is filled with silence to 30 s, and the mean is "
    "over all of its frames. Dropping the silent frames gives other vectors.",
    TRIMMED: "Whisper's window is `trimmed`: only the frames that hold audio are run. The usual "
    "call, `model.encoder(...)`, pads to 30 s and gives other vectors.",
}
PADDED_CODE = """\
# These are of all 30 s, silence included.
return {call}[0]"""
TRIMMED_CODE = """\
# The encoder's own forward pass insists on 30 s, so its parts are called here.
encoder, gelu = model.encoder, torch.nn.functional.gelu
count = -(-len(wave) // (2 * extractor.hop_length))  # the frames that hold audio
x = gelu(encoder.conv2(gelu(encoder.conv1(inputs.input_features[:, :, : 2 * count]))))
x = x.transpose(1, 2) + encoder.embed_positions.weight[:count]
for block in encoder.layers[:{layer}]:
    x = block(x, None)
return {normed}[0]"""
HEARD_CODE = "[: -(-len(window) // (2 * extractor.hop_length))]"


class Whisper(Family):
    depth_keys = ("encoder_layers", "num_hidden_layers")
    width_keys = ("d_model", "hidden_size")
    options = (WINDOW,)
    cut_notes = ("The decoder is an empty stub, so Whisper's own decoding does not work.",)

    def least_seconds(self, options: "Options") -> float:
        return WINDOW_SECONDS if options[WINDOW] == PADDED else 0

    def prior(self, source: str, final: int, options: "Options") -> Prior:
        return PRIORS[options[WINDOW]]

    def encoder_class(self) -> "type[Encoder]":
        from atlas.encoders.families.whisper.encoder import WhisperEncoder

        return WhisperEncoder

    def plain_class(self) -> "type[Encoder]":
        from atlas.encoders.families.whisper.plain import PlainWhisper

        return PlainWhisper

    def plan_cut(self, folder: Path, layer: int) -> CutPlan:
        from atlas.encoders.families.whisper.encoder import plan_cut

        return plan_cut(folder, layer)

    def tracer(self, encoder: Any) -> "Tracer":
        from atlas.encoders.families.whisper.tracer import WhisperTracer

        return WhisperTracer(encoder)

    def classifier_pools(self, options: "Options") -> bool:
        return options[WINDOW] == PADDED

    def input_note(self, model: CutModel, options: "Options") -> str:
        return WINDOW_NOTES[options[WINDOW]]

    def frames_code(self, model: CutModel, layer: int, options: "Options") -> str:
        if options[WINDOW] == PADDED:
            call = model.call_code("model.encoder", "inputs.input_features")
            return PADDED_CODE.format(call=call)
        normed = "x" if model.spare_block else "encoder.layer_norm(x)"
        return TRIMMED_CODE.format(layer=layer, normed=normed)

    def heard_code(self, options: "Options") -> str:
        return HEARD_CODE if options[WINDOW] == PADDED else ""


FAMILIES = [
    Whisper(
        model_types=("whisper",),
        predicted_regime="R2",
        presets={
            "whisper-tiny": Preset("openai/whisper-tiny", depth=4, width=384),
            "whisper-base": Preset("openai/whisper-base", depth=6, width=512),
            "whisper-small": Preset("openai/whisper-small"),
            "whisper-large-v3": Preset("openai/whisper-large-v3", depth=32, width=1280),
        },
    )
]
