"""A whole family in one module: the Audio Spectrogram Transformer, as in docs/new-encoder.md."""

from atlas.encoders.cuts import CutPlan, hidden_state
from atlas.encoders.family import Family, Option, Preset

TOKENS = Option("ast_tokens", "all", noun="tokens", applies_to="an AST")


class Ast(Family):
    options = (TOKENS,)
    frames_refusal = "Its patches are not in time order."
    cut_notes = ("There is no classifier.",)

    def least_seconds(self, options):
        return 10

    def encoder_class(self):
        from ast_adapter import AstEncoder

        return AstEncoder

    def plan_cut(self, folder, layer):
        import torch

        whole = self.encoder_class().load(folder, torch.device("cpu"), torch.float32)
        changes = {"num_hidden_layers": layer}
        window, read = whole.window_samples, hidden_state(layer)
        return CutPlan(whole.model, whole.extractor, window, changes, read)

    def input_note(self, model, options):
        return f"The mean is over {options.phrase}."

    def frames_code(self, model, layer, options):
        return f"return {model.call_code('model', 'inputs.input_values')}[0]"


FAMILIES = [
    Ast(
        model_types=("audio-spectrogram-transformer",),
        presets={"ast-small": Preset("owner/ast", depth=7, width=96)},
        objective="tags",
        predicted_regime="R2",
    )
]
