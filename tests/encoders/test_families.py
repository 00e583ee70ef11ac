"""A family's facts, its options, and what it takes to add one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from scipy.io import wavfile

from atlas import open_store
from atlas.config import EncoderConfig
from atlas.encoders.checkpoints import Checkpoint, frames_refusal
from atlas.encoders.cuts import CutModel
from atlas.encoders.families import FAMILIES, MODEL_TYPES
from atlas.encoders.options import OPTION_NAMES, OPTIONS, Options
from atlas.encoders.presets import PRESETS
from tests.checkpoints import AST, save_checkpoint
from tests.encoders.helpers import error, load
from tests.export.helpers import RECORD, STORE, make_table, run_card
from tests.test_docs import blocks

ROOT = Path(__file__).parents[2]
PADDED, TRIMMED = (Options.of({"whisper_window": window}) for window in ("padded", "trimmed"))
WITH_A_NEW_FAMILY = """
import sys
from pathlib import Path

from atlas.config import EncoderConfig
from atlas.encoders.checkpoints import Checkpoint, fetch_checkpoint, final_layer, frames_refusal
from atlas.encoders.options import Options
from atlas.encoders.presets import locate
from atlas.workflow.sizes import Shape, shape_of

source = str(Path("ast").absolute())
checkpoint = fetch_checkpoint(source)
assert (checkpoint.objective, checkpoint.predicted_regime) == ("tags", "R2")
assert frames_refusal(source).startswith("Its patches")
assert final_layer(locate("ast-small")) == 7
assert shape_of(EncoderConfig(checkpoint="owner/ast")) == Shape(7, 96, 10)

# Its option changes neither another family's stored settings nor a rule's params.
options = Options.of({"whisper_window": "padded", "ast_tokens": "all"})
assert Checkpoint("", None, "hubert", "").applied(options).stored() == {"whisper_window": None}
assert options.as_param() == "padded"
options = Options.of({"whisper_window": "padded", "ast_tokens": "a,b=c"})
assert Options.from_param(options.as_param()) == options
assert not {"torch", "transformers"} & set(sys.modules)

from atlas import export_encoder
from tests.export.helpers import make_results

export_encoder(make_results(Path.cwd(), source, "audio/clips.csv"), "enc", "cut", layer=1)
"""


def checkpoint(family, source="owner/model", adapter=None):
    return Checkpoint(source, None, family, "0", adapter, adapter and "1")


@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_one_module_and_one_line_add_a_family(tmp_path):
    families = shutil.copytree(ROOT / "atlas", tmp_path / "atlas") / "encoders/families"
    shutil.copy(ROOT / "tests/encoders/throwaway.py", families)
    registry = families / "__init__.py"
    registry.write_text(registry.read_text().replace("MODULES = (", 'MODULES = ("throwaway",'))
    (tmp_path / "ast_adapter.py").write_text(blocks("docs/new-encoder.md", "python")[0])
    save_checkpoint(AST, tmp_path / "ast")
    (tmp_path / "audio").mkdir()
    table = make_table(tmp_path / "audio", "ababab")

    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}
    subprocess.run([sys.executable, "-c", WITH_A_NEW_FAMILY], cwd=tmp_path, env=env, check=True)

    settings = json.loads((tmp_path / RECORD).read_text())["settings"]
    assert (settings["ast_tokens"], settings["whisper_window"]) == ("all", None)
    assert json.loads((tmp_path / "cut/config.json").read_text())["num_hidden_layers"] == 1
    card = (tmp_path / "cut/README.md").read_text()
    assert "- The mean is over all tokens.\n" in card
    assert "- There is no classifier.\n" in card
    assert "Whisper" not in card
    store = open_store(tmp_path / STORE)
    rate, samples = wavfile.read(table.parent / store.clip_ids[0])
    vector = run_card(tmp_path / "cut")["embed"](samples / 32768, rate)
    assert error([vector], [store.layer(1)[0]]) < 1e-4


def test_no_two_families_share_a_name():
    assert sum(len(family.model_types) for family in FAMILIES) == len(MODEL_TYPES)
    assert sum(len(family.presets) for family in FAMILIES) == len(PRESETS)


@pytest.mark.parametrize("name", OPTION_NAMES)
def test_an_option_is_a_config_key_with_the_same_default(name):
    assert EncoderConfig.model_fields[name].default == OPTIONS[name].default


@pytest.mark.parametrize("window", ["padded", "trimmed"])
def test_the_forms_of_options(window):
    options = EncoderConfig(checkpoint="hubert-base", whisper_window=window).options
    assert hash(options) == hash(Options.from_param(window))
    assert options == Options.from_param(window) == Options.of(options.stored() | {"seed": 1})
    assert options.stored() == {"whisper_window": window}
    assert options.as_param() == options.label == window
    assert options.phrase == f"{window} window"


def test_options_apply_only_to_their_family_with_its_own_adapter():
    assert checkpoint("whisper").applied(TRIMMED) == TRIMMED
    assert checkpoint("whisper").applied(Options()) == PADDED
    for other in (checkpoint("hubert"), checkpoint("whisper", adapter="own.py:Own")):
        options = other.applied(TRIMMED)
        assert options.stored() == {"whisper_window": None}
        assert options.label == options.phrase == ""
        assert Options.from_param(options.as_param()) == options


@pytest.mark.parametrize(
    ("preset", "family", "final", "layer", "rests_on"),
    [
        ("whisper-small", "whisper", 12, 9, "papers"),
        ("whisper-tiny", "whisper", 4, 3, "papers"),
        ("clap-htsat", "clap", 4, 4, "not measured"),
        ("hubert-base", "hubert", 12, 4, "not measured"),
        ("wavlm-large", "wavlm", 24, 12, "not measured"),
        ("wav2vec2-base", "wav2vec2", 12, 2, "not measured"),
        ("wav2vec2-base-960h", "wav2vec2", 12, 4, "our measurements"),
        ("whisper-base", "unknown", 6, 3, "no measurement"),
    ],
)
def test_each_kind_of_encoder_has_a_depth_and_a_reason(preset, family, final, layer, rests_on):
    prior = checkpoint(family, PRESETS[preset]).prior(final, Options())
    assert prior.layer(final) == layer
    assert rests_on in prior.basis


def test_a_prior_follows_the_window_and_knows_nothing_of_an_adapter():
    assert "trimmed" in checkpoint("whisper").prior(12, TRIMMED).basis
    assert "no measurement" in checkpoint("whisper", adapter="own.py:Own").prior(12, PADDED).basis


def test_the_objectives():
    found = {name: checkpoint(name).objective for name in [*MODEL_TYPES, "unknown"]}
    assert {name: objective for name, objective in found.items() if objective != "other"} == {
        **dict.fromkeys(["clap", "clap_audio_model"], "audio-text"),
        **dict.fromkeys(["hubert", "wavlm", "unispeech-sat"], "masked units"),
    }
    assert checkpoint("unknown").predicted_regime is None


@pytest.mark.parametrize("name", PRESETS)
def test_a_family_refuses_speech_just_where_its_adapter_has_no_frames(name):
    (family,) = (family for family in FAMILIES if name in family.presets)
    assert (frames_refusal(PRESETS[name]) is None) == family.encoder_class().defines("frame_count")


def test_only_a_mostly_padded_whisper_advises_trimming(saved):
    assert load(saved("whisper")).padding_advice(0.9).startswith("90% of Whisper's frames")
    assert load(saved("whisper")).padding_advice(0.5) is None
    assert load(saved("whisper"), whisper_window="trimmed").padding_advice(0.9) is None
    assert load(saved("clap")).padding_advice(0.9) is None


@pytest.mark.parametrize("adapter", [None, "own.py:Own"])
def test_a_checkpoint_is_read_from_its_stored_form(adapter):
    made = checkpoint("hubert", adapter=adapter)
    assert ("adapter" in made.as_json()) == bool(adapter)
    stored = made.as_json() | {"format_version": 1}
    assert Checkpoint.from_json(stored) == TypeAdapter(Checkpoint).validate_python(stored) == made


@pytest.mark.parametrize(
    "text",
    [
        '{"class":"A","read":"x","spare_block":false,"sample_rate":1,"window_samples":2,"weights":3}',
        '{"class":"A","cut":false,"sample_rate":1,"window_samples":2}',
    ],
)
def test_a_cut_model_is_stored_with_only_its_own_keys(text):
    assert CutModel.model_validate_json(text).model_dump_json() == text
