"""Naming an adapter: on the command line, in a package, and wrongly."""

import os
import sys

import pytest

from atlas import InputError
from atlas.cli.settings import Request, merge, save
from atlas.encoders.checkpoints import fetch_checkpoint, signature, signed_adapter
from tests.export.helpers import command
from tests.workflow.programs import REPOSITORY, atlas


@pytest.mark.parametrize(
    ("name", "added", "message"),
    [
        ("", "", "Write FILE.py:Class"),
        (":SpechToy", "", "has no class 'SpechToy'. Did you mean 'SpeechToy'?"),
        (":HOP", "", "is not a subclass of atlas.Encoder"),
        (":Toy", "import absent", "at line 2: ModuleNotFoundError: No module named 'absent'"),
        (":Toy", "def (", "SyntaxError"),
        (":Toy", "raise SystemExit", "cannot be imported, at line 2: SystemExit"),
        (":X", "class X(Encoder): ...", "does not define above, embed, load, prepare, readout"),
        (":X", "class X(Toy): sample_rate = 8e3", "sample_rate must be a positive integer"),
        (":X", "class X(Toy): load = lambda *_: None", "load returned NoneType"),
        (":X", "class X(Toy): __init__ = lambda *_: None", "must call super().__init__"),
        (":X", "class X(Toy): load = lambda *_: {}[3]", "at line 2: KeyError: 3"),
    ],
)
def test_a_wrong_adapter_is_refused_by_name(name, added, message, source, weights, capsys):
    source.write_text(f"from tests.adapters.toy import *\n{added}")
    assert command("check-adapter", f"{source}{name}", "-e", weights) == 2
    said = capsys.readouterr().err
    assert message in said
    assert str(source) in said


@pytest.mark.parametrize(
    ("adapter", "message"),
    [
        ("absent.py:Toy", "absent.py cannot be read: No such file"),
        ("tests.absent:Toy", "tests.absent is not installed"),
        ("absent:Toy", "absent is not installed"),
        (None, "write an adapter and name it with --adapter"),
    ],
)
def test_select_refuses_a_missing_adapter_at_once(adapter, message, weights, demo_audio, capsys):
    (weights / "config.json").write_text('{"model_type": "toy"}')
    output, option = weights.with_name("results"), ["--adapter", adapter] if adapter else []
    assert command("select", demo_audio, "-e", weights, *option, "-o", output) == 2
    assert message in capsys.readouterr().err
    assert not output.exists()


def test_planning_runs_no_adapter_and_takes_any_config_json(source, weights, demo_audio, tmp_path):
    (site := tmp_path / "site").mkdir()
    for file in (site / "torch.py", site / "transformers.py", source):
        file.write_text("raise ImportError('planning ran this')")
    odd = '{"num_hidden_layers": 3, "hidden_size": [8, 16], "depths": 2, "audio_config": "mel"}'
    (weights / "config.json").write_text(odd)
    options = ["-e", weights, "--adapter", f"{source.name}:Toy", "--set", "layers=all", "--dry-run"]
    environment = {**os.environ, "PYTHONPATH": f"{site}{os.pathsep}{REPOSITORY}"}
    atlas("audit", demo_audio, *options, "-o", "out", cwd=tmp_path, env=environment)
    assert "layer_3/sae.json" in (tmp_path / "out/logs/snakemake.log").read_text()


def test_the_option_is_for_unknown_families_and_is_kept(
    source, weights, tiny_whisper, demo_audio, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "config.yaml"

    def adapters(*encoders, **options):
        merged = merge(Request(str(demo_audio), list(map(str, encoders)), ".", **options), file)
        save(merged.config, file)
        return {entry["name"]: entry.get("adapter") for entry in merged.config["encoders"]}

    given, whole = f"{source.name}:Toy", f"{source}:Toy"
    expected = {"hubert-base": None, "murmur": None, "toy": whole}
    assert adapters("hubert-base", tiny_whisper, weights, adapter=given) == expected
    assert adapters("toy", whisper_window="trimmed") == expected
    with pytest.raises(InputError, match=r"--set encoders\.NAME\.adapter"):
        adapters("hubert-base", "murmur", adapter=given)
    assert adapters("murmur", adapter=given)["murmur"] == whole


def test_the_signature_follows_the_code_and_every_file_of_the_checkpoint(source, weights):
    def signed(name="Toy"):
        return signature(str(weights), f"{source}:{name}")

    seen = [signed()]
    assert signed_adapter(seen[0]) == f"{source}:Toy"
    os.utime(source)
    (weights / "README.md").write_text("notes")
    assert signed() == seen[0]
    source.write_text(source.read_text().replace("tanh", "sinh"))
    seen += [signed(), signed("SpeechToy")]
    (weights / "means.txt").write_text("0.5")
    seen.append(signed())
    (weights / "parts").mkdir()
    (weights / "parts/means.txt").write_text("0.5")
    assert len({*seen, signed()}) == 5


def test_a_checkpoint_without_an_adapter_is_described_as_ever(tiny_wav2vec2):
    checkpoint = fetch_checkpoint(str(tiny_wav2vec2))
    assert list(checkpoint.as_json()) == ["source", "revision", "family", "sha256"]
    assert checkpoint.identity == checkpoint.sha256
    assert signed_adapter(signature(str(tiny_wav2vec2))) is None


@pytest.mark.parametrize("module", ["my_lab.models", "my_lab.models.toy"])
def test_a_package_is_signed_without_its_import(module, source, weights, tmp_path, monkeypatch):
    package = tmp_path / "site/my_lab/models"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    (package / "__init__.py").write_text("from .toy import Toy")
    source = source.rename(package / "toy.py")
    monkeypatch.syspath_prepend(tmp_path / "site")
    adapter = f"{module}:Toy"
    before = signature(str(weights), adapter)
    assert "my_lab" not in sys.modules
    try:
        found = fetch_checkpoint(str(weights), adapter=adapter).encoder_class()
        assert found is sys.modules["my_lab.models.toy"].Toy
        source.write_text(source.read_text().replace("tanh", "sinh"))
        assert signature(str(weights), adapter) != before
        with pytest.raises(InputError, match="Restart Python"):
            fetch_checkpoint(str(weights), adapter=adapter)
    finally:
        for name in ("my_lab", "my_lab.models", "my_lab.models.toy"):
            sys.modules.pop(name, None)
