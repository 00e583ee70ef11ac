"""Today's code beside version 0.1.0: the same numbers, and nothing done again in its folders.

Both are used through the command line and the public names of `atlas`. The new audit starts as a
user's does, with no help from the warm server.
"""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from jsonschema import ValidationError, validate
from numpy.testing import assert_allclose
from safetensors.numpy import load_file

from atlas import CutEncoder, open_store
from atlas.schema import record_schema
from tests.conftest import pytest_xdist_setupnodes as compile_librosa
from tests.speech.spelled import make_speech
from tests.warm.server import warm_jobs
from tests.workflow.grid import QUICK_AUDIT
from tests.workflow.programs import REPOSITORY, atlas, call, written_at
from tests.workflow.results import contents

RELEASE = "68a47c1"
# Intervals, warnings and what rests on them are not as the release gave them.
CORRECTED = re.compile(
    r"intervals?$|_(low|high)$|^(differences|gains|resampled|as_good_layers|better_layers)$"
    r"|^(warnings|summary|files|sha256|window_seconds)$"
)
INTERPOLATED = re.compile(r"/cost\.json/(operations|cost)/")  # from other lengths of window
NEW_FRAMES = re.compile(r"/frames\.zarr/(.*/)?identity$")  # it holds the type of device
KEYS = ("identity.json", "lock", "agreement.json")  # of the cache, which a run may touch
WORDED = ("report/", "figures/", "tables/for-papers/")
# Added to the release's atlas/__init__.py, so that each process which imports it signs a list.
SIGNATURE = """
import sys
with open({path!r}, "a") as _file:
    print(sys.argv[0], file=_file)
"""


@dataclass(frozen=True)
class Release:
    folder: Path
    signatures: Path
    environment: dict[str, str]

    def atlas(self, *arguments, cwd):
        """Run the release's command, and return the processes that imported its package."""
        self.signatures.write_text("")
        start = ["-P", "-c", "from atlas.cli.main import main; main()"]
        python, warm = Path(sys.executable).name, arguments[0] in ("export", "embed")
        call(python, *start, *arguments, cwd=cwd, env=self.environment, warm=warm)
        signed = self.signatures.read_text().splitlines()
        assert "-c" in signed
        return signed


@dataclass(frozen=True)
class Run:
    """What the release left in `home`: results, its export as model, and that model's out.zarr."""

    home: Path
    command: list
    audio: Path
    encoder: str
    results: dict  # their contents, before today's code has seen them


def environment_of(code):
    """Return variables under which `atlas` is imported from that folder, with no warm server."""
    variables = {name: value for name, value in os.environ.items() if name != "WARM_JOBS"}
    return variables | {"PYTHONPATH": str(code)}


def by_selector(rows):
    """More selectors and budgets are judged today, so a row is found by what it is of."""
    names = "dataset", "layers", "selector", "shots"
    found = {" ".join(str(row.get(name)) for name in names): row for row in rows}
    assert len(found) == len(rows)
    return found


def changed(old, new, place=""):
    """Yield the places where today's results lack a value of the release's. They may add some."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key == "tables/skipped.csv":  # an analysis that the release lacks may add a row
                yield from (f"{place}/{key}" for row in value if row not in new[key])
            elif not (CORRECTED.search(key) or key.startswith(WORDED)):
                yield from changed(value, new.get(key, "absent"), f"{place}/{key}")
    elif isinstance(old, list) and old and isinstance(old[0], dict) and "shots" in old[0]:
        yield from changed(by_selector(old), by_selector(new), place)
    elif isinstance(old, list | tuple) and isinstance(new, type(old)) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from changed(*pair, f"{place}/{number}")
    elif INTERPOLATED.search(place):
        yield from [place] * (new != pytest.approx(old, rel=0.01))
    elif old != new:
        yield place


def check_early_answer(results, said):
    """It is the first line, and only the jobs that it needs have run before it."""
    (record,) = (json.loads(file.read_bytes()) for file in results.glob("records/*/*"))
    assert said.splitlines()[0].endswith(f"before its audit: {record['summary']}")
    log = (results / "logs/snakemake.log").read_text()
    begun = re.findall(r"rule (\w+):", log.partition("(Rule: answer)")[0])
    needed = "checkpoint_files clips extract geometry probes selection answer"
    assert sorted(begun) == sorted(needed.split())


def git(*arguments):
    return subprocess.run(["git", "-C", REPOSITORY, *arguments], capture_output=True)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    if not (REPOSITORY / ".git").exists() or git("cat-file", "-e", RELEASE).returncode:
        pytest.skip(f"This checkout lacks the released commit, {RELEASE}.")
    if "PYTEST_XDIST_WORKER" not in os.environ:
        compile_librosa()
    home = tmp_path_factory.mktemp("release")
    git("archive", "-o", home / "code.zip", RELEASE).check_returncode()
    shutil.unpack_archive(home / "code.zip", folder := home / "code")
    with (folder / "atlas/__init__.py").open("a") as file:
        file.write(SIGNATURE.format(path=str(home / "signatures")))
    compileall.compile_dir(folder / "atlas", quiet=2)
    with warm_jobs(environment := environment_of(folder)) as variables:
        yield Release(folder, home / "signatures", environment | variables)


@pytest.fixture(scope="module", params=["audit", "speech"])
def old(request, release, demo_audio, tiny_whisper, tiny_wav2vec2, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    if request.param == "audit":
        audio, checkpoint, settings = demo_audio, tiny_whisper, QUICK_AUDIT
        command = ["audit", "--whisper-window", "trimmed"]
    else:
        audio, checkpoint = make_speech(home / "audio", count=30), tiny_wav2vec2
        command, settings = ["select"], ["asr.max_rounds=2", "asr.learning_rate=0.03"]
    command += [audio, "-e", checkpoint, "-o", "results"]
    command += [word for text in settings for word in ("--set", text)]

    signed = release.atlas(*command, cwd=home)
    assert str(release.folder / "Snakefile") in (home / "results/logs/snakemake.log").read_text()
    jobs = [name for name in signed if "/.snakemake/scripts/" in name]
    assert len(jobs) == len(list(home.glob("results/timings/**/*.tsv"))) > 0
    release.atlas("export", "results", "-e", checkpoint.name, "-o", "model", cwd=home)
    release.atlas("embed", "model", audio, "-o", "out.zarr", cwd=home)
    return Run(home, command, audio, checkpoint.name, contents(home / "results"))


def test_the_same_command_gives_the_same_results(old, tmp_path):
    env = environment_of(REPOSITORY) if "audit" in old.command else os.environ
    said = atlas(*old.command, cwd=tmp_path, env=env).stdout
    if "audit" in old.command:
        check_early_answer(tmp_path / "results", said)
    assert any(name.startswith(("saes/", "heads/")) for name in old.results)
    found = changed(old.results, contents(tmp_path / "results"))
    assert [place for place in found if not NEW_FRAMES.search(place)] == []


def test_an_old_record_fits_the_published_schema(old):
    (record,) = (json.loads(file.read_bytes()) for file in old.home.glob("results/records/*/*"))
    schema = json.loads((REPOSITORY / "docs/record.schema.json").read_bytes())
    assert schema == record_schema(), "Run: python -m atlas.manual"
    validate(record, schema)
    lacking = {key: value for key, value in record.items() if key != "gain"}
    other_task = {"classify": "transcribe", "transcribe": "sing"}[record["task"]]
    for wrong in (lacking, record | {"selected_layer": "3"}, record | {"task": other_task}):
        with pytest.raises(ValidationError):
            validate(wrong, schema)


def test_an_old_folder_is_exported_as_it_was(old, tmp_path):
    atlas("export", "results", "-e", old.encoder, "-o", tmp_path / "model", cwd=old.home, warm=True)
    before, after = (CutEncoder(home / "model").manifest for home in (old.home, tmp_path))
    assert [*changed(before, after)] == []
    for name in (name for name in before["files"] if name.endswith(".safetensors")):
        was, now = (load_file(home / "model" / name) for home in (old.home, tmp_path))
        added = {key.partition(".")[0] for key in now.keys() - was.keys()}
        assert added <= {"projector", "classifier", "layer_weights"}  # transformers' head
        if name != "probe.safetensors":
            assert all(was[key].tobytes() == now[key].tobytes() for key in was)
            continue
        for key in was:  # a temperature changes no prediction
            folded = after["calibration"]["temperature"] if key in ("weight", "bias") else 1
            assert_allclose(now[key] * folded, was[key], rtol=1e-12)


def test_an_old_export_embeds_and_predicts_as_it_did(old, tmp_path):
    atlas("embed", old.home / "model", old.audio, "-o", "out.zarr", cwd=tmp_path, warm=True)
    before, after = open_store(old.home / "out.zarr"), open_store(tmp_path / "out.zarr")
    assert (after.clip_ids, after.layers) == (before.clip_ids, before.layers)
    model = CutEncoder(old.home / "model")
    assert_allclose(after.layer(model.layer), before.layer(model.layer), atol=1e-6)
    assert_allclose(model.transform(old.audio), before.layer(model.layer), atol=1e-6)
    (answers,) = old.home.glob("out.*.csv")
    was, now = (pd.read_csv(home / answers.name, dtype=str) for home in (old.home, tmp_path))
    assert now.iloc[:, : was.shape[1]].equals(was)
    assert all(name.startswith("probability:") for name in now.columns[was.shape[1] :])


def test_an_old_folder_extracts_and_trains_nothing(old):
    results = old.home / "results"

    def cached():
        found = written_at(results / "cache", "**/*").items()
        files = [(path, at) for path, at in found if not path.name.startswith("window")]  # costs
        return {path: at for path, at in files if path.is_file() and not path.name.endswith(KEYS)}

    before = cached()
    said = atlas(*old.command, cwd=old.home).stderr
    assert "Extracting" not in said
    assert before.items() <= (after := cached()).items()
    # All that is new is a frame SAE and its second seed, which the release lacked.
    assert before
    assert len(after) - len(before) == 2 * ("audit" in old.command)
    assert [*changed(old.results, contents(results))] == []
