"""Names, files and fingerprints. The hub is a stand-in that fills a real cache folder."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub import errors

from atlas.encoders.checkpoints import family_of, fetch_checkpoint, signature
from atlas.encoders.presets import PRESETS, locate
from atlas.errors import InputError, RunError

COMMIT = "a" * 40
FILES = {
    "config.json": '{"model_type": "hubert"}',
    "preprocessor_config.json": "{}",
    "pytorch_model.bin": "weights",
}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def refusal(status, kind=errors.HfHubHTTPError):
    return kind(f"HTTP {status}", response=Mock(status_code=status, headers={}))


def unreachable(cause):
    """The hub wraps whatever kept it from asking about a file."""
    error = errors.LocalEntryNotFoundError("not in the cache")
    error.__cause__ = cause
    return error


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Serve `files` as owner/model. Set `failure` to have every request raise it."""
    hub = SimpleNamespace(files=dict(FILES), failure=None, requests=[])
    repository = tmp_path / "cache" / "models--owner--model"

    def download(source, name, revision=None):
        hub.requests.append((name, revision))
        content = hub.failure or hub.files.get(name, refusal(404, errors.RemoteEntryNotFoundError))
        if isinstance(content, Exception):
            raise content
        file = repository / "snapshots" / COMMIT / name
        for path, text in ((repository / "refs" / "main", COMMIT), (file, content)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return str(file)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return hub


def test_the_presets():
    by_owner = {
        "openai": ["whisper-tiny", "whisper-base", "whisper-small", "whisper-large-v3"],
        "laion": ["clap-htsat-fused"],
        "microsoft": ["wavlm-base", "wavlm-large", "unispeech-sat-base"],
        "facebook": [
            "wav2vec2-base",
            "wav2vec2-base-960h",
            "wav2vec2-large",
            "data2vec-audio-base",
        ],
    }
    expected = {name: f"{owner}/{name}" for owner, names in by_owner.items() for name in names}
    expected["clap-htsat"] = "laion/clap-htsat-unfused"
    expected["hubert-base"] = "facebook/hubert-base-ls960"
    assert {name: locate(name) for name in PRESETS} == expected


def test_a_folder_is_located_absolutely_and_an_id_is_kept(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert locate("model") == str(folder)
    assert locate("owner/model") == "owner/model"


@pytest.mark.parametrize(
    ("name", "preset"), [("wisper-small", "whisper-small"), ("HuBERT", "hubert-base")]
)
def test_a_wrong_name_suggests_a_preset(hub, name, preset):
    with pytest.raises(InputError, match=f"Did you mean '{preset}'"):
        fetch_checkpoint(locate(name))
    assert hub.requests == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", "{", "not a valid JSON object"),
        ("config.json", "[1]", "not a valid JSON object"),
        ("config.json", "{}", "has no model_type"),
        ("config.json", '{"model_type": "bert"}', "'bert' model.*whisper, clap"),
        ("preprocessor_config.json", None, "has no preprocessor_config.json"),
        ("pytorch_model.bin", None, "has no model.safetensors"),
        ("model.safetensors.index.json", "{}", "lists no weights"),
        ("model.safetensors.index.json", '{"weight_map": {"w": "part-2"}}', "has no part-2"),
    ],
)
def test_a_folder_that_is_no_usable_checkpoint_is_refused(folder, name, text, message):
    if text is None:
        (folder / name).unlink()
    else:
        (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        fetch_checkpoint(str(folder))


def test_a_file_is_not_a_checkpoint(folder):
    with pytest.raises(InputError, match="is not a folder"):
        family_of(str(folder / "pytorch_model.bin"))


@pytest.mark.parametrize("name", [*FILES, "model.safetensors", "processor_config.json"])
def test_a_changed_file_changes_the_fingerprint(folder, name):
    before, state = fetch_checkpoint(str(folder)), signature(str(folder))
    (folder / name).write_text('{"model_type": "hubert", "changed": true}')
    assert fetch_checkpoint(str(folder)).sha256 != before.sha256
    assert signature(str(folder)) != state
    with pytest.raises(InputError, match="has changed since it was read"):
        before.folder()


def test_a_changed_shard_changes_the_fingerprint(folder):
    index = {"weight_map": {"a": "part-1", "b": "part-2"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "part-1").write_text("one")
    (folder / "part-2").write_text("two")
    before = fetch_checkpoint(str(folder))
    (folder / "part-2").write_text("TWO")
    assert fetch_checkpoint(str(folder)).sha256 != before.sha256


def test_the_fingerprint_is_the_same_wherever_the_files_are(folder, hub):
    copy = shutil.copytree(folder, folder.with_name("copy"))
    (copy / "README.md").write_text("notes")
    sources = str(folder), str(copy), "owner/model"
    assert len({fetch_checkpoint(source).sha256 for source in sources}) == 1


def test_all_files_come_from_the_commit_of_the_config(hub):
    checkpoint = fetch_checkpoint("owner/model", "v2")
    assert (checkpoint.revision, checkpoint.family) == (COMMIT, "hubert")
    assert {revision for name, revision in hub.requests if name != "config.json"} == {COMMIT}
    assert {file.name for file in checkpoint.folder().iterdir()} == set(FILES)


def test_an_unknown_family_is_refused_before_its_weights_are_fetched(hub):
    hub.files["config.json"] = '{"model_type": "llama"}'
    with pytest.raises(InputError, match="'llama' model"):
        fetch_checkpoint("owner/model")
    assert hub.requests == [("config.json", None)]


def test_a_cached_bin_checkpoint_is_found_without_the_network(hub):
    checkpoint = fetch_checkpoint("owner/model")
    hub.failure = unreachable(errors.OfflineModeIsEnabled("offline"))
    assert fetch_checkpoint("owner/model") == checkpoint
    assert (checkpoint.folder() / "pytorch_model.bin").is_file()


def test_a_failed_download_does_not_turn_to_other_weights(hub):
    hub.files["model.safetensors"] = refusal(503)
    with pytest.raises(RunError, match=r"Cannot download model\.safetensors"):
        fetch_checkpoint("owner/model")


@pytest.mark.parametrize(
    ("failure", "kind", "message"),
    [
        (refusal(401, errors.RepositoryNotFoundError), InputError, "Check the name"),
        (refusal(403, errors.GatedRepoError), InputError, "hf auth login"),
        (refusal(404, errors.RevisionNotFoundError), InputError, "the revision"),
        (unreachable(refusal(403)), InputError, "Check the name"),
        (unreachable(refusal(503)), RunError, "HTTP 503. Check the network"),
        (unreachable(ConnectionError("no route.\nmore")), RunError, "no route. Check the network"),
        (unreachable(TimeoutError()), RunError, "TimeoutError. Check the network"),
        (errors.HTTPError("connection lost"), RunError, "connection lost. Check the network"),
    ],
)
def test_a_failure_of_the_hub_is_explained(hub, failure, kind, message):
    hub.failure = failure
    with pytest.raises(kind, match=message):
        fetch_checkpoint("owner/model")


def test_planning_imports_neither_torch_nor_transformers(folder):
    code = (
        "import sys; from atlas.encoders.checkpoints import fetch_checkpoint; "
        "fetch_checkpoint(sys.argv[1]); print({'torch', 'transformers'} & set(sys.modules))"
    )
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", code, folder], cwd=root, text=True)
    assert output.strip() == "set()"
