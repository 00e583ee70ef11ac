"""What version 0.1.0 may have encoded wrongly is encoded again, and the rest is reused."""

import numpy as np
import pytest

from atlas import open_store
from atlas.corpora.clips import read_clips
from atlas.encoders import hardware
from atlas.stages import EXTRACTION
from atlas.stages.checkpoint_files import CheckpointResult
from atlas.stages.shared.calling import run_stage
from atlas.stores import frames as stores
from atlas.stores.cache import ClipCache
from tests.adapters.test_running import ready_to_extract
from tests.analyses.stages import quiet_job
from tests.export.helpers import write_table
from tests.formats import version_1 as v1
from tests.sounds import noise, write_wav

PLANTED = 7


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("kind", ["wav2vec2", "whisper"])
def test_only_wav2vec2s_long_clips_in_bfloat16_are_encoded_again(
    kind, dtype, request, tmp_path, monkeypatch
):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: dtype == "bfloat16")
    monkeypatch.setattr(stores, "PART_FRAMES", 1)
    lengths = [19, 21, *[0.5] * 8]
    for number, seconds in enumerate(lengths):
        write_wav(tmp_path / f"{number}.wav", noise(number, seconds) / 9)
    rows = [[f"{number}.wav", "ab"] for number in range(len(lengths))]
    table = write_table(tmp_path / "audio.csv", ["path", "transcript"], rows)
    given = ready_to_extract(tmp_path, table, request.getfixturevalue(f"tiny_{kind}"), None)
    given |= {"precision": "mixed", "store": tmp_path / "clean.zarr"}
    clips, folder = read_clips(given["clips"]), tmp_path / "frames.zarr"
    keys = [clip.sha256 for clip in clips]
    run_stage("extract", given | {"job": quiet_job(tmp_path / "other")})  # for the widths
    store = open_store(given["store"])
    planted = [np.full(store.layer(n).shape[1], PLANTED, np.float32) for n in store.layers]

    checkpoint = CheckpointResult.read(given["checkpoint"]).as_json()
    how = {"dtype": dtype, "whisper_window": "padded" if kind == "whisper" else None}
    cached = ClipCache(tmp_path / "cache", v1.cache_identity(checkpoint) | how, keys)
    cached.add((key, planted) for key in keys)
    writer = stores.FrameWriter(folder, v1.frames_identity(checkpoint) | how, [1], keys)
    for key in keys:
        writer.add(key, {1: planted[1][None].astype(np.float16)})
    writer.finish({})

    run_stage("extract", given)
    wanted = {"geometry": [], "asked": ["1"], "version": (1, EXTRACTION)}
    run_stage("frames", given | wanted | {"parts": folder / "zarr.json"})
    spoiled = [(kind, dtype) == ("wav2vec2", "bfloat16") and clip.seconds > 20 for clip in clips]
    assert [(row != PLANTED).any() for row in open_store(given["store"]).layer(1)] == spoiled
    frames = dict(stores.FrameStore(folder, 1).stream(keys, [0]))
    assert [(frames[row] != PLANTED).any() for row in range(len(keys))] == spoiled
