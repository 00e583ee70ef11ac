"""The workflow through a real SLURM, whose one GPU is a stand-in. Run by make test-slurm."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.speech.spelled import make_speech
from tests.test_docs import blocks
from tests.workflow.gpus import Gpus
from tests.workflow.grid import QUICK_AUDIT
from tests.workflow.programs import REPOSITORY, atlas, finish, started, until
from tests.workflow.results import contents, differences

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("AUDIO_ATLAS_TEST_CLUSTER" not in os.environ, reason="use make test-slurm"),
]
GPU_RULES = {"shard", "cost", "sae", "transcoders", "steering", "frame_features"}
# With a clip to a batch, sums are rounded alike however the clips are shared out.
QUICK = [*QUICK_AUDIT, "extraction.batch_seconds=0.1", "corruptions.sample=12"]
SETTINGS = [word for setting in QUICK for word in ("--set", setting)]


def accounts():
    """Return what SLURM knows of each job, in order."""
    fields = ["JobID", "Comment", "State", "ReqTRES", "TimelimitRaw", "Account", "Partition"]
    fields += ["SubmitLine"]
    words = ["sacct", "--allocations", "--parsable2", "--noheader", "--format", ",".join(fields)]
    words += ["--starttime", "now-1days"]  # the default forgets the jobs from before midnight
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    jobs = [dict(zip(fields, line.split("|"), strict=True)) for line in lines]
    for job in jobs:
        name = job["Comment"].removeprefix("rule_").partition("_wildcards_")[0]
        job["rule"] = re.sub(r"^(\w+)_\1$", r"\1", name)  # a group's name, and its rule's
        job.update(pair.split("=") for pair in job["ReqTRES"].split(","))
    return jobs


def site_profile(folder, *documented):
    """Return our profile, with those of the manual's examples added."""
    file = shutil.copytree(REPOSITORY / "profiles/slurm", folder) / "config.yaml"
    site = yaml.safe_load(file.read_text()) | {
        "max-threads": 1,  # as the local run has, so that sums are rounded alike
        "slurm-init-seconds-before-status-checks": 3,
        "seconds-between-status-checks": 2,
    }
    for number in documented:
        site |= yaml.safe_load(blocks("docs/cluster.md", "yaml")[number])
    file.write_text(yaml.safe_dump(site))
    return folder


@pytest.fixture(scope="module")
def audit(tmp_path_factory, demo_audio, tiny_wav2vec2):
    """An audit with shards, of which the first to start is cancelled."""
    home = tmp_path_factory.mktemp("cluster")
    profile = site_profile(home / "our site", 0)
    results, gpus = home / "it's {my} results", Gpus(home / "gpus")
    words = ["audit", demo_audio, "-e", tiny_wav2vec2, *SETTINGS]
    sharded = ["-o", results, "--profile", profile, "--set", "extraction.shard_clips=15"]
    with started("audio-atlas", *words, *sharded, env=gpus.env) as process:
        (cancelled,) = until(process, gpus.jobs)
        subprocess.run(["scancel", cancelled["slurm"]], check=True)
        until(process, lambda: len(gpus.jobs()) > 1)
        gpus.let_go()
        assert "Read layer" in finish(process)
    return words, results, cancelled, gpus.jobs()


def test_only_the_gpu_rules_ask_for_a_gpu(audit):
    jobs = accounts()
    assert {job["rule"] for job in jobs if job.get("gres/gpu") == "1"} == GPU_RULES
    others = {job["rule"] for job in jobs if "gres/gpu" not in job}
    assert {"clips", "extract", "corrupt", "probes", "cka"} <= others
    assert not others & {*GPU_RULES, "checkpoint_files"}  # the submitting host fetches
    assert {job["Account"] for job in jobs} == {"my-project"}
    assert {job["Partition"] for job in jobs if "gres/gpu" in job} == {"gpu-nodes"}
    assert {job["Partition"] for job in jobs if job["rule"] == "probes"} == {"cpu-nodes"}
    assert {job["gpus"] for job in audit[3]} == {"0"}


def test_a_cancelled_job_is_retried_with_more(audit):
    _, _, cancelled, began = audit
    jobs = {job["JobID"]: job for job in accounts()}
    first, second = (jobs[job["slurm"]] for job in began if job["job"] == cancelled["job"])
    assert (first["State"].split()[0], second["State"]) == ("CANCELLED", "COMPLETED")
    assert int(second["TimelimitRaw"]) == pytest.approx(2 * int(first["TimelimitRaw"]), abs=1)
    memory = [int(job["mem"].removesuffix("M")) for job in (first, second)]
    assert memory[1] == pytest.approx(2 * memory[0], abs=1)
    assert sum(job["State"] != "COMPLETED" for job in jobs.values()) == 1


def test_shards_give_the_results_of_one_local_job(audit, tmp_path):
    words, results, _, began = audit
    shards = {name for job in began for name in re.findall(r"shard (\S+) of", job["job"])}
    assert shards == {"1", "2", "3", "corrupt-1", "corrupt-2"}
    profile = shutil.copytree(REPOSITORY / "profiles/cpu", tmp_path / "one thread") / "config.yaml"
    profile.write_text(profile.read_text() + "max-threads: 1\n")
    atlas(*words, "-o", tmp_path / "local", "--profile", profile.parent)
    assert differences(contents(results), contents(tmp_path / "local")) == []


def test_shards_give_the_frames_of_one_local_job(tiny_wav2vec2, tmp_path):
    config = {"datasets": [str(make_speech(tmp_path / "audio", 20))], "layers": "all"}
    config["encoders"], cluster = [str(tiny_wav2vec2)], site_profile(tmp_path / "site", 1)
    for name, profile, most in (("shared", cluster, 10), ("local", "cpu", 20)):
        config["output"], file = str(tmp_path / name), tmp_path / f"{name}.yaml"
        config["extraction"] = {"batch_seconds": 0.1, "shard_clips": most}
        file.write_text(yaml.safe_dump(config))
        rest = ["--", "--until", "frames", "--max-threads", 1]
        atlas("run", "select", "--configfile", file, "--profile", profile, *rest)
    assert len(list(tmp_path.glob("shared/logs/shard/*/*/frames-*"))) == 2
    shared, local = (contents(tmp_path / name) for name in ("shared", "local"))
    assert any(name.endswith("frames.zarr") for name in local)
    assert differences(shared, local) == []


def test_a_refused_job_gives_slurms_reason(demo_audio, tiny_wav2vec2, tmp_path):
    profile = shutil.copytree(REPOSITORY / "profiles/slurm", tmp_path / "site") / "config.yaml"
    site = "default-resources: {slurm_account: my-project, slurm_partition: absent}\n"
    profile.write_text(profile.read_text() + site + "slurm-init-seconds-before-status-checks: 3\n")
    words = ["-e", tiny_wav2vec2, "-o", tmp_path / "out", "--profile", profile.parent]
    done = atlas("select", demo_audio, *words, status=1)
    assert "SLURM refused a job: sbatch: error: invalid partition specified: absent" in done.stderr


@pytest.fixture(scope="module")
def speech(tmp_path_factory, tiny_wav2vec2):
    """The config of a finished run with three heads."""
    home = tmp_path_factory.mktemp("speech")
    words = [make_speech(home, 20), "-e", tiny_wav2vec2, "--set", "asr.max_rounds=1"]
    atlas("select", *words, "-o", home / "results", "--profile", "cpu")
    return home / "results/config.yaml"


@pytest.mark.parametrize(
    ("documented", "requests"),
    [
        (0, {"frames": ["--gpus=1"], "asr": ["--gres=gpu:1"]}),
        (1, {"frames": [], "asr": []}),
        (2, {"frames": ["--gres=gpu:a100:1"], "asr": ["--gres=gpu:a100:1"]}),
    ],
    ids=["plain", "no GPUs", "gres"],
)
def test_gpus_are_asked_for_as_the_site_wants_and_heads_share_one(
    documented, requests, speech, tmp_path
):
    before, gpus = len(accounts()), Gpus(tmp_path / "gpus")
    words = ["--configfile", speech, "--profile", site_profile(tmp_path / "site", documented)]
    words += ["--", "--forcerun", "frames", "--until", "asr", "--retries", 0]
    with started("audio-atlas", "run", "select", *words, env=gpus.env) as process:
        if requests["asr"]:
            gpus.let_go(until(process, gpus.jobs)[0])
            until(process, lambda: len(gpus.jobs()) > 1)
            until(process, lambda: len(accounts()) >= before + 2)  # sacct lags behind the start
            assert len(accounts()) == before + 2
            until(process, lambda: len(gpus.jobs()) > 2)  # two heads at once, if only two cores
            gpus.let_go()
        finish(process)
    jobs = accounts()[before:]
    asked = {job["rule"]: re.findall(r"--(?:gpus|gres)=\S+", job["SubmitLine"]) for job in jobs}
    assert asked == requests
    assert len(jobs) == (2 if requests["asr"] else 4)
    assert [job["gpus"] for job in gpus.jobs()] == (["0"] * 4 if requests["asr"] else [])


def test_the_doctor_lists_the_partitions(tmp_path):
    assert "gpu-nodes: gpu:a100:1" in atlas("doctor", tmp_path).stdout
