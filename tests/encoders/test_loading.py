"""Checkpoints as they are published, and damaged ones."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from atlas.errors import InputError
from tests.checkpoints import CLAP_AUDIO, KINDS, WHISPER, Kind, save_checkpoint
from tests.encoders.helpers import edit_json, encode, error, load, sound

ONE_OF_EACH_ADAPTER = ["wav2vec2", "whisper", "clap"]


def vectors(folder):
    encoder = load(folder)
    return encode(encoder, [sound(0.3, encoder.sample_rate)])[0]


def rewrite_weights(folder, change, name="model.safetensors"):
    weights = change(load_file(folder / "model.safetensors"))
    (folder / "model.safetensors").unlink()
    (torch.save if name.endswith(".bin") else save_file)(weights, folder / name)


def remove_weights(folder, part):
    def remove(weights):
        assert any(part in key for key in weights)
        return {key: value for key, value in weights.items() if part not in key}

    rewrite_weights(folder, remove)


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("wav2vec2", "layers.1.attention.q_proj.bias"),
        ("hubert", "pos_conv_embed.conv.parametrizations"),
        ("wavlm", "rel_attn_embed"),
        ("whisper", "encoder.layer_norm.weight"),
        ("whisper-large-v3", "encoder.embed_positions"),
        ("clap", "audio_encoder.batch_norm.running_var"),
    ],
)
def test_a_missing_weight_is_refused(copied, kind, part):
    folder = copied(kind)
    remove_weights(folder, part)
    with pytest.raises(InputError, match=f"lacks .*{part}"):
        load(folder)


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("wav2vec2", "masked_spec_embed"),
        ("whisper", "decoder"),
        ("clap", "text_"),
        ("clap", "num_batches_tracked"),
        ("clap", "relative_position_index"),
    ],
)
def test_what_is_unused_or_not_learned_may_be_missing(saved, copied, kind, part):
    folder = copied(kind)
    remove_weights(folder, part)
    assert error(vectors(folder), vectors(saved(kind))) == 0


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("wav2vec2", {"intermediate_size": 40}, r"does not fit.*intermediate_dense"),
        ("whisper", {"encoder_ffn_dim": 40}, r"does not fit.*fc1"),
        ("wav2vec2", {"conv_kernel": [10, 3]}, "cannot be loaded"),
        ("wav2vec2", {"hidden_size": "wide"}, "cannot be loaded"),
    ],
)
def test_a_config_that_does_not_fit_the_weights_is_refused(copied, kind, changes, message):
    folder = copied(kind)
    edit_json(folder / "config.json", **changes)
    with pytest.raises(InputError, match=message):
        load(folder)


@pytest.mark.parametrize(
    ("kind", "other"),
    [
        ("whisper", "whisper-large-v3"),
        ("whisper", "wav2vec2"),
        ("wav2vec2", "whisper"),
        ("clap", "wav2vec2"),
    ],
)
def test_another_models_feature_extractor_is_refused(saved, copied, kind, other):
    folder, name = copied(kind), "preprocessor_config.json"
    (folder / name).write_bytes((saved(other) / name).read_bytes())
    with pytest.raises(InputError, match=r"feature extractor .* does not fit"):
        load(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize("kept", [0, 1000])
def test_weights_that_are_cut_short_are_refused(copied, name, kept):
    folder = copied("wav2vec2")
    rewrite_weights(folder, dict, name)
    (folder / name).write_bytes((folder / name).read_bytes()[:kept])
    with pytest.raises(InputError, match="cannot be loaded"):
        load(folder)


@pytest.mark.parametrize("kind", ONE_OF_EACH_ADAPTER)
def test_float16_weights_run_in_float32(copied, kind):
    def cast(dtype):
        rewrite_weights(
            folder,
            lambda weights: {
                k: v.to(dtype) if v.is_floating_point() else v for k, v in weights.items()
            },
        )
        edit_json(folder / "config.json", dtype=str(dtype).removeprefix("torch."))
        return vectors(folder)

    folder = copied(kind)
    assert error(cast(torch.float16), cast(torch.float32)) == 0


@pytest.mark.parametrize("kind", [*ONE_OF_EACH_ADAPTER, "hubert", "wavlm", "unispeech-sat"])
def test_an_old_bin_checkpoint_loads(saved, copied, kind):
    def old_name(key):
        key = key.replace("parametrizations.weight.original0", "weight_g")
        return key.replace("parametrizations.weight.original1", "weight_v")

    folder = copied(kind)
    rewrite_weights(folder, lambda w: {old_name(k): v for k, v in w.items()}, "pytorch_model.bin")
    edit_json(folder / "config.json", gradient_checkpointing=True)
    edit_json(folder / "preprocessor_config.json", drop=["feature_extractor_type"])
    assert error(vectors(folder), vectors(saved(kind))) == 0


@pytest.mark.parametrize("kind", ONE_OF_EACH_ADAPTER)
def test_a_sharded_checkpoint_loads(saved, copied, kind):
    folder = copied(kind)
    (folder / "model.safetensors").unlink()
    model = getattr(transformers, KINDS[kind].model).from_pretrained(saved(kind))
    model.save_pretrained(folder, max_shard_size="60KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    assert error(vectors(folder), vectors(saved(kind))) == 0


def test_a_feature_extractor_saved_inside_a_processor_loads(saved, copied):
    folder = copied("wavlm")
    alone = folder / "preprocessor_config.json"
    nested = {"feature_extractor": json.loads(alone.read_text())}
    (folder / "processor_config.json").write_text(json.dumps(nested))
    alone.unlink()
    assert error(vectors(folder), vectors(saved("wavlm"))) == 0


@pytest.mark.parametrize(
    "kind",
    [
        Kind("whisper", "WhisperForAudioClassification", WHISPER),
        Kind("clap_audio_model", "ClapAudioModelWithProjection", CLAP_AUDIO),
    ],
    ids=["whisper", "clap"],
)
def test_an_encoder_under_another_head_keeps_its_weights(kind, tmp_path):
    folder = save_checkpoint(kind, tmp_path)
    model = getattr(transformers, kind.model).from_pretrained(folder)
    found = vectors(folder)
    if kind.family == "whisper":
        whole = transformers.WhisperModel(model.config)
        whole.encoder = model.encoder
    else:
        whole = model.audio_model
    whole.save_pretrained(folder)
    assert error(found, vectors(folder)) == 0


def test_whispers_dither_is_switched_off(saved, copied):
    folder = copied("whisper")
    edit_json(folder / "preprocessor_config.json", dither=0.1)
    assert error(vectors(folder), vectors(saved("whisper"))) == 0


def test_a_misspelt_whisper_window_is_refused(saved):
    with pytest.raises(InputError, match="Did you mean 'trimmed'"):
        load(saved("whisper"), whisper_window="trimed")


def test_loading_prints_nothing_and_restores_the_logging_level(saved, capfd):
    folder, level = saved("wav2vec2"), transformers.logging.get_verbosity()
    capfd.readouterr()
    load(folder)
    assert tuple(capfd.readouterr()) == ("", "")
    assert transformers.logging.get_verbosity() == level
