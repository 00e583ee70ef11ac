"""wav2vec2, HuBERT, WavLM, UniSpeech-SAT and Data2Vec: convolutions, then transformer blocks."""

from pathlib import Path
from typing import TYPE_CHECKING

from atlas.encoders.cuts import CutModel, CutPlan
from atlas.encoders.family import MASKED_UNITS, Family, Preset, Prior

if TYPE_CHECKING:
    from atlas.encoders.base import Encoder
    from atlas.encoders.options import Options

BASE_LAYERS = 12
UNMEASURED = "which we have not measured"
# Speech tasks peak later than others, so a base model's depth is the latest of its best layers on
# the papers' three corpora without speech (paper W, table 13). WavLM-large's mean peak is at 0.55
# (paper A, table 14).
MASKED = Prior(4 / 12, f"the papers' best layers of HuBERT, WavLM and UniSpeech-SAT, {UNMEASURED}")
EARLY = Prior(2 / 12, f"the papers' best layers of wav2vec2-base and Data2Vec, {UNMEASURED}")
LARGE = Prior(1 / 2, f"the papers' best layers of WavLM-large, {UNMEASURED}")
MEASURED = Prior(4 / 12, "our measurements of wav2vec2-base-960h on other corpora")
# Another checkpoint of their families may be fine-tuned, which keeps its layers useful for longer.
ONLY_PRETRAINED = ("facebook/wav2vec2-base", "facebook/data2vec-audio-base")


class Waveform(Family):
    depth_keys = ("num_hidden_layers",)
    width_keys = ("hidden_size",)
    spoiled_seconds = 20  # it rounded the attention's scores in windows of 1,000 frames or more

    def prior(self, source: str, final: int, options: "Options") -> Prior:
        if final > BASE_LAYERS:
            return LARGE
        if self.objective == MASKED_UNITS:
            return MASKED
        return EARLY if source in ONLY_PRETRAINED else MEASURED

    def encoder_class(self) -> "type[Encoder]":
        from atlas.encoders.families.waveform.encoder import WaveformEncoder

        return WaveformEncoder

    def plain_class(self) -> "type[Encoder]":
        from atlas.encoders.families.waveform.plain import PlainWaveform

        return PlainWaveform

    def plan_cut(self, folder: Path, layer: int) -> CutPlan:
        from atlas.encoders.families.waveform.encoder import plan_cut

        return plan_cut(folder, layer)

    def classifier_pools(self, options: "Options") -> bool:
        return True

    def input_note(self, model: CutModel, options: "Options") -> str:
        return "Do not pad clips to one length for a batch: padding changes their vectors."

    def frames_code(self, model: CutModel, layer: int, options: "Options") -> str:
        return f"return {model.call_code('model', 'inputs.input_values')}[0]"


FAMILIES = [
    Waveform(
        model_types=("hubert",),
        objective=MASKED_UNITS,
        predicted_regime="R3",
        presets={"hubert-base": Preset("facebook/hubert-base-ls960")},
    ),
    Waveform(
        model_types=("wavlm",),
        objective=MASKED_UNITS,
        predicted_regime="R2",
        presets={
            "wavlm-base": Preset("microsoft/wavlm-base"),
            "wavlm-large": Preset("microsoft/wavlm-large", depth=24, width=1024),
        },
    ),
    Waveform(
        model_types=("unispeech-sat",),
        objective=MASKED_UNITS,
        predicted_regime="R3",
        presets={"unispeech-sat-base": Preset("microsoft/unispeech-sat-base")},
    ),
    Waveform(
        model_types=("wav2vec2",),
        predicted_regime="R1",
        presets={
            "wav2vec2-base": Preset("facebook/wav2vec2-base"),
            "wav2vec2-base-960h": Preset("facebook/wav2vec2-base-960h"),
            "wav2vec2-large": Preset("facebook/wav2vec2-large", depth=24, width=1024),
        },
    ),
    Waveform(
        model_types=("data2vec-audio",),
        predicted_regime="R1",
        presets={"data2vec-audio-base": Preset("facebook/data2vec-audio-base")},
    ),
]
