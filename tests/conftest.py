import compileall
import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest

from atlas.demo import make_corpus
from tests.checkpoints import save_checkpoint
from tests.warm.server import warm_jobs
from tests.workflow.programs import REPOSITORY

COMPILE = """
import numpy as np
from atlas.analyses.descriptors import describe
from atlas.compiling import compiler_lock
with compiler_lock():
    describe(np.random.default_rng(0).random(16000, np.float32))
"""


def pytest_xdist_setupnodes():
    """Tests and the released code use librosa without the lock, so compile before they start."""
    subprocess.run([sys.executable, "-c", COMPILE], check=True)


@pytest.fixture(scope="session", autouse=True)
def quick_jobs():
    compileall.compile_dir(
        REPOSITORY / "atlas", quiet=2
    )  # where Python is told to keep no bytecode
    with warm_jobs(os.environ) as variables, mock.patch.dict(os.environ, variables):
        yield


@pytest.fixture(scope="session")
def demo_audio(tmp_path_factory):
    """Four class folders of ten short synthetic clips. No test may change it."""
    folder = tmp_path_factory.mktemp("audio") / "tones"
    make_corpus(folder, per_class=10, seconds=0.4)
    return folder


@pytest.fixture(scope="session")
def tiny_wav2vec2(tmp_path_factory):
    return save_checkpoint("wav2vec2", tmp_path_factory.mktemp("model") / "tiny")


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    return save_checkpoint("whisper", tmp_path_factory.mktemp("model") / "murmur")


@pytest.fixture(scope="module")
def browser():
    """Chromium, from PATH. In CI its absence is a failure."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
