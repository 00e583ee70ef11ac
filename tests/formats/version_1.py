"""A small results folder and an export in format version 1, with planted values.

This file is frozen. It imports nothing from `atlas`, and shows what users have on their disks. If
a test of it fails, mend the reader. A new format gets a builder of its own.
"""

import csv
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import zarr
from safetensors.numpy import save

LIBRARIES = ("audio-atlas", "av", "soxr", "numpy", "torch", "transformers", "scikit-learn", "zarr")
CHECKPOINT_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
LAYERS, WIDTH, SELECTED = 4, 32, 1
CLASSES = ["=zéro", "NA"]
CLIP_IDS = [f"clips/{row}.wav" for row in range(8)]
KEYS = [hashlib.sha256(name.encode()).hexdigest() for name in CLIP_IDS]
SPLITS = ["train"] * 6 + ["test"] * 2
FAMILIES = {"cepstral": 60, "spectral": 24, "chroma": 24, "energy": 6, "pitch": 5, "rhythm": 5}
READOUT = "Layer 0 is the input to the first block, and layer k the output of block k."
EXTRACTION = {"dtype": "float32", "whisper_window": None, "max_seconds": None}
STORED = {"precision": "float32", **EXTRACTION, "seed": 0}
LISTED = {"max_seconds": None, "max_skipped": 0.2, "test_fraction": 0.2, "seed": 0}
PROBED = {"protocol": "holdout", "c": 1.0, "folds": 2, "resamples": 100}
WARNING = "With only 8 clips, the choice of layer is rough."


def vectors(layer):
    """Each class has an axis. Only at the selected layer are the test clips on their own."""
    axes = [(row + (row >= 6 and layer != SELECTED)) % 2 for row in range(8)]
    return (np.eye(WIDTH)[axes] * (layer + 1 + np.arange(8)[:, None] / 64)).astype("<f4")


def frames(row):
    """Under the saved head, a frame on axis 1 is 'a', on axis 2 'é', and on axis 0 the blank."""
    return (np.eye(WIDTH)[[1, 1, 0, 2, *[0] * row]] * (row + 1)).astype("<f2")


def descriptors(family):
    return np.full((8, FAMILIES[family]), len(family), "<f4") + np.arange(8, dtype="<f4")[:, None]


def cache_identity(checkpoint):
    return {"weights": checkpoint["sha256"], "method": 1, **EXTRACTION}


def frames_identity(checkpoint):
    return {"weights": checkpoint["sha256"], "stored": "float16", **EXTRACTION, "method": [1, 1]}


def describe_checkpoint(model):
    """model: a folder of a wav2vec2 checkpoint of three blocks and width 32."""
    files = {name: _hash((model / name).read_bytes()) for name in CHECKPOINT_FILES}
    return {"source": str(model), "revision": None, "family": "wav2vec2", "sha256": _print(files)}


def build_results(folder: Path, checkpoint: dict) -> Path:
    """Write the encoder 'enc' on the dataset 'set'."""
    _json(folder / "encoders/enc.json", checkpoint)
    counts = _dataset(folder / "datasets/set")
    made = {"checkpoint": checkpoint, "readout": READOUT, "settings": STORED}
    _activations(folder / "activations/enc/set/clean.zarr", made)
    _frames(folder / "activations/enc/set/frames.zarr", made)
    _cache(folder / "cache", cache_identity(checkpoint))
    _metrics_and_record(folder, checkpoint, counts)
    made = {"seed": 0, "layer": SELECTED, "checkpoint": checkpoint, "settings": STORED}
    _sae(folder / "saes/enc/set/layer_selected", made)
    _head(folder / "heads/enc/set/layer_1", made)
    return folder


def build_export(folder: Path, checkpoint: dict) -> Path:
    """Write the last layer, with a probe that gives every clip odds of 1 to 3."""
    folder.mkdir(parents=True)
    for name in CHECKPOINT_FILES:
        shutil.copy(Path(checkpoint["source"], name), folder)
    shipped = {**checkpoint, "source": Path(checkpoint["source"]).name, "local": True}
    made = {"layer": 3, "checkpoint": shipped, "settings": STORED | {"c": 1.0, "resamples": 100}}
    probe = {"mean": np.zeros(WIDTH), "scale": np.ones(WIDTH), "weight": np.zeros((2, WIDTH))}
    _bytes(folder / "probe.safetensors", save(probe | {"bias": np.log([1.0, 3.0])}))
    formula = "softmax((vector - mean) / scale @ weight.T + bias)"
    _json(folder / "probe.json", {"classes": CLASSES, "probabilities": formula, **made})
    _bytes(folder / "README.md", b"# enc, cut at layer 3\n")
    model = {"class": "Wav2Vec2Model", "read": "last_hidden_state", "spare_block": False}
    model |= {"sample_rate": 16000, "window_samples": 480000, "weights": 32000}
    content = {"kind": "audio-atlas export", "encoder": "enc", "dataset": "set", "task": "classify"}
    content |= {"selected_layer": SELECTED, "final_layer": 3, "width": WIDTH, "method": "named"}
    content |= {"proposal": False, "readout": READOUT, "classes": CLASSES, "characters": [], **made}
    content |= {"train_clips": 6, "scores": None, "warnings": [WARNING], "model": model}
    content["files"] = {file.name: _hash(file.read_bytes()) for file in sorted(folder.iterdir())}
    _json(folder / "export.json", content | {"sha256": _print(_stamp(content))})
    return folder


def _dataset(folder):
    header = "clip_id,path,label,transcript,group,split,seconds,sha256,fold,unit,target"
    rows = [
        [name, f"/audio/{name}", ["'=zéro", "NA"][row % 2], "aé", "", split, 0.5, key, "", row, ""]
        for row, (name, split, key) in enumerate(zip(CLIP_IDS, SPLITS, KEYS, strict=True))
    ]
    _csv(folder / "clips.csv", [header.split(","), *rows])
    _csv(folder / "skipped.csv", [["path", "reason"], ["/audio/clips/8.wav", "empty file"]])
    sizes = {name: SPLITS.count(name) for name in ("train", "validation", "test")}
    counts = {"task": "classify", "metric": "accuracy", "clips": {"used": 8, "skipped": 1}}
    counts["splits"] = {name: {"clips": n, "labelled": n} for name, n in sizes.items()}
    counts["warnings"] = [WARNING]
    corpus = {"source": "/audio/set.csv", "layout": "table", "classes": dict.fromkeys(CLASSES, 4)}
    corpus |= {"classes_not_in_test": [], "split_by": "given", "settings": LISTED}
    _json(folder / "corpus.json", corpus | counts)
    features = {family: [f"{family}_{n}" for n in range(size)] for family, size in FAMILIES.items()}
    about = _stamp({"features": features, "settings": {"sample_rate": 16000, "max_seconds": None}})
    arrays = {family: descriptors(family) for family in FAMILIES}
    metadata = {key: json.dumps(value) for key, value in about.items()}
    _bytes(folder / "descriptors.safetensors", save(arrays, metadata))
    return counts


def _activations(path, made):
    group = zarr.create_group(path, zarr_format=3)
    ids = group.create_array("clip_id", shape=(8,), chunks=(8,), dtype="str")
    ids[:] = np.array(CLIP_IDS, dtype=object)
    hashes = {"clip_id": _print(CLIP_IDS)}
    for layer in range(LAYERS):
        name, values = f"layer_{layer:02d}", vectors(layer)
        group.create_array(name, data=values, chunks=values.shape, fill_value=np.nan)
        hashes[name] = _hash(values.tobytes())
    group.attrs.update(_stamp({**made, "layers": list(range(LAYERS)), "sha256": hashes}))


def _frames(path, made):
    identity, names = _print(frames_identity(made["checkpoint"])), []
    store = zarr.create_group(path, zarr_format=3)
    layer = store.create_group("layer_01")
    for rows in (range(5), range(5, 8)):
        values = np.concatenate([frames(row) for row in rows])
        lengths = {KEYS[row]: len(frames(row)) for row in rows}
        names.append(f"part-{_print(list(lengths))[:16]}")
        about = {"identity": identity, "sha256": _hash(values.tobytes()), "frames_by_clip": lengths}
        how = {"chunks": values.shape, "compressors": None, "fill_value": np.nan}
        layer.create_array(names[-1], data=values, attributes=about, **how)
    listed = {"identity": identity, "layers": [1], "parts": {"layer_01": names}}
    store.attrs.update(_stamp(made | listed))


def _cache(root, identity):
    folder = root / _print(identity)[:24]
    _json(folder / "identity.json", identity)
    tensors = {f"layer_{layer:02d}": vectors(layer) for layer in range(LAYERS)}
    tensors["sha256"] = np.array([list(bytes.fromhex(key)) for key in KEYS], np.uint8)
    content = save(tensors)
    _bytes(folder / f"part-{_hash(content)[:32]}.safetensors", content)


def _metrics_and_record(folder, checkpoint, counts):
    def write(name, content, settings):
        _json(folder / name, content | {"checkpoint": checkpoint, "settings": STORED | settings})

    def scored(clips, scores):
        found = {"clips": clips, "units": clips, "resampled": "clips", "scores": scores}
        found["intervals"] = [[a, a] for a in scores]
        return found | {"differences": [[[a - b, a - b] for b in scores] for a in scores]}

    # In train, a clip has cosine 1 with two of the other five, and 0 with the rest.
    geometry = {"participation_ratio": 1.0, "isotropy": 0.6, "concentration": 1.0}
    geometry["geometry_score"] = 0.0
    columns = {key: [value] * LAYERS for key, value in geometry.items()}
    write("metrics/enc/set/geometry.json", {"clips": 6, **columns}, {"concentration_k": 10})

    validation, test = [1.0] * LAYERS, [float(layer == SELECTED) for layer in range(LAYERS)]
    probes = {"metric": "accuracy", "warnings": [], "validated_by": "cross-validation", "folds": 2}
    probes |= {"enough_labels": True, "validation": scored(6, validation), "test": scored(2, test)}
    probes["rounds"] = [{"fold": "", "enough_labels": True, "validation": validation, "test": test}]
    probes |= {"unconverged": [], "predictions": [[0, 1] if right else [1, 0] for right in test]}
    write("metrics/enc/set/probes.json", probes, PROBED)

    picks = {"final": 3, "middle": 1, "geometry": 0, "concentration": 0, "probe": SELECTED}
    picks |= {"few_shot": 0, "weighted": 0, "geometry_pool": 0, "evidence": 0}
    choice, asked = {"method": "probe", "selected_layer": SELECTED}, {"method": "auto", "shots": 5}
    selection = {**choice, "picks": picks, "evidence": [-0.5] * LAYERS, "budgets": []}
    selection["rounds"] = [{**choice, "picks": picks, "geometry_score": [0.0] * LAYERS}]
    ends = ("score", "score_low", "score_high", "gain", "gain_low", "gain_high")
    selection["outcome"] = dict.fromkeys(ends, 1.0)
    write("metrics/enc/set/selection.json", selection, {"protocol": "holdout", **asked})

    record = {"summary": "Read layer 1 of 3.", "encoder": "enc", "dataset": "set", **counts}
    record |= {**choice, "higher_is_better": True, "final_layer": 3, "proposal": False}
    record |= {"protocol": "holdout", "score": 1.0, "score_interval": [1.0, 1.0], "gain": 1.0}
    record |= {"gain_interval": [1.0, 1.0], "folds": None, "as_good_layers": None}
    record |= {"better_layers": None, "validated_by": "cross-validation", "scored_clips": 2}
    record |= {"selectors": picks, "audit": None}
    record["layers"] = [
        {"layer": layer, **geometry, "evidence": -0.5, "validation_score": 1.0}
        | {"validation_interval": [1.0, 1.0], "test_score": score, "test_interval": [score, score]}
        for layer, score in enumerate(test)
    ]
    write("records/enc/set.json", record, LISTED | PROBED | asked | {"concentration_k": 10})


def _sae(folder, made):
    """Feature n is axis n. It keeps the largest of (x - 1) / 2, and scales that by 4."""
    arrays = {"encoder": np.eye(WIDTH), "decoder": np.eye(WIDTH)}
    arrays |= {"encoder_bias": np.zeros(WIDTH), "decoder_bias": np.zeros(WIDTH)}
    arrays |= {"input_mean": np.ones(WIDTH), "input_scale": np.array([2])}
    arrays |= {"output_mean": np.full(WIDTH, 10), "output_scale": np.array([4])}
    content = save({name: values.astype("<f4") for name, values in arrays.items()})
    _bytes(folder / "seed_0.safetensors", content)
    formulas = {
        "encode": "relu(top_k((x - input_mean) / input_scale @ encoder.T + encoder_bias))",
        "decode": "(codes @ decoder + decoder_bias) * output_scale + output_mean",
    }
    _json(folder / "seed_0.json", {"k": 1, **formulas, "sha256": _hash(content), **made})


def _head(folder, made):
    arrays = {"mean": np.zeros(WIDTH), "scale": np.ones(WIDTH)}
    arrays |= {"weight": np.eye(3, WIDTH), "bias": np.zeros(3)}
    content = save({name: values.astype("<f4") for name, values in arrays.items()})
    _bytes(folder / "head.safetensors", content)
    about = {"characters": ["a", "é"], "data": _print(KEYS), "sha256": _hash(content)}
    about["logits"] = (
        "(frames - mean) / scale @ weight.T + bias; row 0 is the blank, and row n is character "
        "n - 1"
    )
    _json(folder / "head.json", about | made)


def _hash(content):
    return hashlib.sha256(content).hexdigest()


def _print(value):
    """The fingerprint of plain data."""
    return _hash(json.dumps(value, sort_keys=True).encode())


def _stamp(content):
    return {"format_version": 1, **content, "versions": dict.fromkeys(LIBRARIES, "0.1.0")}


def _bytes(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _json(path, content):
    _bytes(path, (json.dumps(_stamp(content), indent=1, ensure_ascii=False) + "\n").encode())


def _csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
