"""What jobs ask of a scheduler, and what a dry run says of the disk."""

import os
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import yaml

from atlas.files import write_json
from atlas.stages.shared.calling import find_stage
from atlas.workflow.disk import needed_bytes
from atlas.workflow.gpus import Host
from atlas.workflow.guard import TICKET_VARIABLE
from atlas.workflow.needs import ANALYSIS, ENCODING, FITTING, Needs
from atlas.workflow.plan import Plan
from atlas.workflow.sizes import Shape, Size
from tests.test_docs import blocks
from tests.workflow.programs import REPOSITORY, atlas, planned_jobs

CLUSTER = SimpleNamespace(gpus=[], gpu_limit=None, default={}.get)


@pytest.fixture
def plan(demo_audio, tmp_path):
    encoders = ["wav2vec2-base", "wavlm-large", "whisper-small"]
    return Plan({"encoders": encoders, "datasets": [str(demo_audio)], "output": str(tmp_path)})


def ask(plan, need, clips, encoder="wav2vec2-base", attempt=1, **how):
    plan.survey.sizes["tones"] = Size("classify", clips, 0, 5.0)
    asked = Needs(plan, CLUSTER)(need, **how)
    job = {"encoder": encoder, "dataset": "tones"}, 8, attempt
    return asked["mem_mb"](*job), asked["runtime"](*job)


def test_every_rule_declares_its_needs_and_leads_to_its_function():
    text = "".join(path.read_text() for path in REPOSITORY.glob("rules/*.smk"))
    rules = dict(re.findall(r"^rule (\w+):\n((?: .*\n)+)", text, re.MULTILINE))
    assert rules.keys() == {path.stem for path in REPOSITORY.glob("atlas/stages/[!_]*.py")}
    for name, body in rules.items():
        assert all(word in body for word in ("log:", "benchmark:", "needs(", "/stage.py"))
        assert callable(find_stage(name))
    listed = yaml.safe_load(blocks("docs/cluster.md", "yaml")[0])["set-resources"]
    assert {name for name, body in rules.items() if "gpu=" in body} == set(listed)


def test_a_shard_asks_for_the_time_of_its_share(tmp_path):
    (tmp_path / "set.csv").write_text("path\n" + "".join(f"{n}.wav\n" for n in range(20_000)))

    def asked(shard_clips):
        output, sharding = tmp_path / str(shard_clips), f"extraction.shard_clips={shard_clips}"
        words = ["-e", "whisper-small", "-o", output, "--set", sharding, "--profile", "slurm"]
        atlas("select", tmp_path / "set.csv", *words, "--dry-run")
        log = (output / "logs/snakemake.log").read_text()
        found = re.findall(r"^rule (shard|extract):.*?resources: (.*?)$", log, re.S | re.M)
        return {rule: dict(re.findall(r"(\w+)=(\d+)", text)) for rule, text in found}

    whole, halves = asked(20_000), asked(10_000)
    work = [int(job["runtime"]) - ENCODING.minutes for job in (whole["extract"], halves["shard"])]
    assert work[0] == pytest.approx(2 * work[1], abs=2)
    assert work[1] > 5
    assert [job["gpu"] for job in (whole["extract"], halves["shard"], halves["extract"])] == [
        *"110"
    ]


def test_the_sizes_are_known_without_a_download(plan):
    assert plan.survey.sizes == {"tones": Size("classify", 40, 40, pytest.approx(0.4))}
    assert list(plan.survey.shapes.values()) == [Shape(), Shape(24, 1024), Shape(12, 768, 30)]


def test_needs_grow_with_the_corpus_the_encoder_and_a_retry(plan):
    for need in (FITTING, ENCODING):
        base = ask(plan, need, 100_000)
        for more in (ask(plan, need, 10**6), ask(plan, need, 100_000, "wavlm-large")):
            assert more[0] > base[0]
            assert more[1] > base[1]
        assert ask(plan, need, 100_000, attempt=2) == pytest.approx([2 * n for n in base], abs=1)
    one_layer = 10**6 * 768 * 4 / 1e6
    assert ask(plan, ANALYSIS, 10**6)[0] > 3 * one_layer
    probes = replace(FITTING, each_thread=True, in_blocks=True)
    asked = [ask(plan, probes, clips)[0] for clips in (10_000, 10_001, 10**6)]
    assert asked[1] == pytest.approx(asked[0], rel=0.01)
    assert 2 * one_layer < asked[2] < 8000
    assert ask(plan, ENCODING, 10**6, gpu=1)[1] < ask(plan, ENCODING, 10**6)[1]


@pytest.mark.parametrize(
    ("cores", "main", "local", "threads"),
    [
        (1, True, True, (1, 1)),
        (2, True, True, (1, 1)),
        (32, True, True, (16, 8)),
        (None, True, False, (32, 8)),  # as it is sent to a cluster
        (8, False, True, (32, 8)),  # and inside its job there
    ],
)
def test_a_job_of_short_steps_leaves_half_of_a_machine_free(plan, cores, main, local, threads):
    workflow = MagicMock(cores=cores, is_main_process=main, local_exec=local)
    workflow.global_resources.get("gpu").value = 0
    needs = Needs(plan, Host(workflow))
    assert (needs.shared_threads(FITTING)({}, "sae"), needs.few_threads({})) == threads


def test_the_disk_is_two_copies_of_the_vectors(plan):
    plan.survey.sizes["tones"] = Size("classify", 100_000, 0, 5.0)
    vectors = 100_000 * 4 * (13 * 768 + 25 * 1024 + 13 * 768)
    assert needed_bytes(plan, []) == pytest.approx(2 * vectors, rel=0.02)


def test_the_sounds_of_mistakes_count_up_to_their_limit(plan):
    def need(labelled):
        plan.survey.sizes["tones"] = Size("classify", 100_000, labelled, 5.0)
        return needed_bytes(plan, [])

    assert need(0) < need(100) < need(100_000) == need(0) + plan.config.report.audio_mb * 1e6


def test_a_dry_run_states_the_jobs_and_the_disk(demo_audio, tmp_path):
    words = ["-e", "whisper-small", "-o", tmp_path, "--set", "extraction.shard_clips=15"]
    done = atlas("select", demo_audio, *words, "--dry-run", "--profile", "workstation")
    assert planned_jobs(done.stdout)["shard"] == 3
    assert done.stderr.count("Disk: about 8.7 MB more") == 1


def test_new_clips_need_disk_too(plan, tmp_path):
    for encoder in plan.encoders:
        (tmp_path / "activations" / encoder / "tones/clean.zarr").mkdir(parents=True)
    write_json(tmp_path / "datasets/tones/corpus.json", {"clips": {"used": 38, "skipped": 2}})
    assert needed_bytes(plan, []) == 0
    plan.survey.sizes["tones"] = Size("classify", 1040, 0, 5.0)
    (tmp_path / "report").mkdir()
    vectors = 1000 * 4 * (13 * 768 + 25 * 1024 + 13 * 768)
    assert needed_bytes(plan, []) == pytest.approx(2 * vectors, rel=0.02)


def test_the_documented_limits_cap_a_clusters_requests(demo_audio, tmp_path):
    profile = shutil.copytree(REPOSITORY / "profiles/slurm", tmp_path / "site") / "config.yaml"
    limits = blocks("docs/cluster.md", "yaml")[1].replace("180000", "2500").replace("2880", "15")
    profile.write_text(profile.read_text() + limits)
    words = ["-e", "whisper-small", "-o", tmp_path, "--profile", profile.parent, "--dry-run"]
    atlas("select", demo_audio, *words)
    log = (tmp_path / "logs/snakemake.log").read_text()
    asked = re.search(r"^rule extract:.*?resources: (.*?)$", log, re.DOTALL | re.MULTILINE)
    assert {"gpu=0", "mem_mb=2500", "runtime=15"} <= set(asked[1].split(", "))


@pytest.mark.parametrize(("name", "cause"), [("a,b", "the , in the name a,b"), ("a", "no sbatch")])
def test_what_no_cluster_job_survives_is_refused(name, cause, demo_audio, tmp_path):
    words = ["-e", "whisper-small", "-o", tmp_path, "--profile", "slurm", "--name", name]
    (tmp_path / "which").symlink_to(shutil.which("which"))  # the plugin runs it
    bare = os.environ | {"PATH": str(tmp_path)}
    assert cause in atlas("select", demo_audio, *words, env=bare, status=2).stderr


def test_a_job_keeps_the_config_that_its_run_began_with(demo_audio, tmp_path, monkeypatch):
    given = {"encoders": ["whisper-small"], "datasets": [str(demo_audio)], "output": str(tmp_path)}
    monkeypatch.setenv(TICKET_VARIABLE, "")
    Plan(given | {"seed": 3}).start(["select"], [])
    assert Plan(given | {"seed": 4}, main=False).config.seed == 3
