import os
import re
import zipfile

import yaml

import atlas
from atlas.config import Config, DatasetConfig, EncoderConfig
from tests.workflow.programs import REPOSITORY, call


def test_the_wheel_plans_outside_the_checkout_without_torch(demo_audio, tiny_wav2vec2, tmp_path):
    call("python", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=REPOSITORY)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    for heavy in ("torch", "transformers"):
        (site / f"{heavy}.py").write_text(f"raise ImportError('planning imported {heavy}')")
    options = ["-e", tiny_wav2vec2, "-o", "out", "--dry-run", "--profile", "cpu"]
    environment = {**os.environ, "PYTHONPATH": str(site)}
    done = call("audio-atlas", "select", demo_audio, *options, cwd=tmp_path, env=environment)
    assert "rule probes" in done.stdout
    carried = site / "atlas/workflow/files"
    assert str(carried / "Snakefile") in (tmp_path / "out/logs/snakemake.log").read_text()
    scripts = [
        sorted(p.name for p in at.glob("workflow_scripts/*.py")) for at in (carried, REPOSITORY)
    ]
    assert scripts[0] == scripts[1]


def test_the_commented_config_holds_every_key_at_its_default():
    text = (REPOSITORY / "config/config.yaml").read_text()
    assert yaml.safe_load(text) == Config().model_dump()
    shown = set(re.findall(r"^#  [ -]+(\w+):", text, re.MULTILINE))
    assert shown == {*EncoderConfig.model_fields, *DatasetConfig.model_fields}


def test_every_public_name_imports():
    assert [getattr(atlas, name).__name__ for name in atlas.__all__] == atlas.__all__
