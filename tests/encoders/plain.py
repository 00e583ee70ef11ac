"""The oracle: plain transformers in float32, one window at a time. It uses nothing of atlas."""

import math

import numpy as np
import torch
import transformers


class Plain:
    def __init__(self, model_class, folder, trimmed=False):
        model = getattr(transformers, model_class).from_pretrained(folder, dtype=torch.float32)
        self.model = getattr(model, "audio_model", model.base_model).eval()
        self.extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
        self.rate = self.extractor.sampling_rate
        self.trimmed = trimmed

    @torch.inference_mode()
    def frames(self, wave):
        """Return (frames, width) for each layer."""
        inputs = self.extractor(wave, sampling_rate=self.rate, return_tensors="pt")
        family = self.model.config.model_type
        if family == "clap_audio_model":
            features, unfused = inputs.input_features.float(), torch.tensor([[False]])
            maps = self.model(features, is_longer=unfused, output_hidden_states=True).hidden_states
            return [state[0].flatten(1).T.numpy() for state in maps]
        if self.trimmed:
            return self._trimmed(inputs.input_features, math.ceil(len(wave) / self.rate * 50))
        model = self.model.encoder if family == "whisper" else self.model
        out = model(**inputs, output_hidden_states=True)
        # Whether the last of `hidden_states` has had the final LayerNorm varies by version.
        return [state[0].numpy() for state in (*out.hidden_states[:-1], out.last_hidden_state)]

    def vectors(self, wave):
        return [layer.mean(axis=0, dtype=np.float64) for layer in self.frames(wave)]

    def _trimmed(self, mels, frames):
        """Run Whisper's own modules on the start of the 30 s spectrogram."""
        encoder, gelu = self.model.encoder, torch.nn.functional.gelu
        x = gelu(encoder.conv2(gelu(encoder.conv1(mels[:, :, : 2 * frames]))))
        states = [x.transpose(1, 2) + encoder.embed_positions.weight[:frames]]
        for block in encoder.layers:
            states.append(block(states[-1], None))
        states[-1] = encoder.layer_norm(states[-1])
        return [state[0].numpy() for state in states]
