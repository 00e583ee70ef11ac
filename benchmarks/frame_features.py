"""The frame features of docs/audit.md, with whisper-tiny and its trimmed window.

    python -m benchmarks.frame_features AUDIO -o DIR [--splits N] [--plant SOUND CLASS]

--splits counts the odd sounds that are reported, wrongly, under new splits of the clean corpus.
--plant adds a synthetic sound to one class's train clips and to the other classes' test clips.
Runs that name the same DIR share its cache.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from scipy.signal import chirp
from scipy.sparse import csc_array, vstack

from atlas import FrameSae
from atlas.analyses.firing import Cases, is_odd, judge_firing, rank_features
from atlas.audio import load_audio
from atlas.config import Config
from atlas.corpora.clips import Clip, read_clips
from atlas.corpora.discover import list_dataset
from atlas.estimator import run_stages
from atlas.report.progress import Display
from atlas.spreadsheets import write_csv
from atlas.stages.frame_features import FrameFeaturesResult
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.calling import Job, run_stage
from atlas.stages.shared.resting import EVENT_SCORES, RANKS, column

RATE, LEVEL = 16_000, 0.1
SECOND = np.arange(RATE) / RATE
SOUNDS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "beep": lambda _: np.sin(2 * np.pi * 3000 * SECOND),
    "chirp": lambda _: chirp(SECOND, 500, 1, 4000),
    "noise": lambda rng: rng.standard_normal(RATE // 2),
}


def measure(audio: Path, folder: Path, options: argparse.Namespace) -> FrameFeaturesResult:
    """Run `select`, and then the frame features at the layer that was asked for."""
    encoder = {"name": "whisper-tiny", "whisper_window": "trimmed"}
    dataset = {"path": str(audio), "task": options.task}
    given = {"encoders": [encoder], "datasets": [dataset], "cache": str(options.output / "cache")}
    config, display = Config.model_validate(given), Display(quiet=True)
    folder.mkdir(parents=True, exist_ok=True)
    record, _ = run_stages(config, list_dataset(config.datasets[0]), folder, "cpu", display)
    print(f"Test score at layer {options.layer}:", record["layers"][options.layer]["test_score"])
    files = {name: folder / f"{name}.json" for name in ("checkpoint", "corpus", "probes")}
    files |= {name: folder / f"{name}.csv" for name in ("clips", "features", "moments")}
    files |= {"store": folder / "clean.zarr", "saes": folder / "frames"}
    chosen = SelectionResult.read(folder / "selection.json").replace(selected_layer=options.layer)
    params = {
        **vars(config.frame_features),
        **vars(config.features),
        "recipe": config.frame_features.recipe(config.protocol),
        "seeds": config.seeds,
        "precision": config.precision,
        "options": config.encoders[0].options.as_param(),
        "job": Job(folder.name, display, options.output / "cache"),
    }
    start = time.process_time()
    found = run_stage("frame_features", {**files, **params, "selection": chosen})
    assert isinstance(found, FrameFeaturesResult)
    found.write(folder / "frame_features.json")
    print(f"{time.process_time() - start:.0f} s of processor time:", found.sae.as_dict())
    return found


def report(found: FrameFeaturesResult) -> None:
    controls = "", "_untrained", "_neuron"
    firsts = [vars(row) for row in found.frame_classes if row.rank == 1]
    events = [vars(row) for row in found.frame_events]
    for name, rows in {"held_out_phi": firsts, **dict.fromkeys(EVENT_SCORES, events)}.items():
        if rows:
            table = np.array([[row[name + end] for end in controls] for row in rows], np.float64)
            print(f"Mean {name} of a feature, an untrained one, a neuron:", np.nanmean(table, 0))
    print("Odd sounds:", [(own.label, odd.rank, odd.description) for own, odd in found.odd_sounds])


def false_alarms(folder: Path, splits: int) -> None:
    """Hold out a random fifth of each class's groups. The dictionary stays as it was trained."""
    clips, rng = read_clips(folder / "clips.csv"), np.random.default_rng(0)
    heard = FrameSae(folder / "frames").activations([clip.path for clip in clips])
    codes = vstack([one.codes for one in heard], format="csr")
    labels, units = np.array([c.label for c in clips]), np.array([c.unit for c in clips])
    members, edges = labels[:, None] == np.unique(labels), [0, *(len(one.times) for one in heard)]
    cases = Cases(np.cumsum(edges), csc_array(members * 1.0), labels != "", labels == "", units)
    peaks, columns, alarms = cases.sparse_peaks(codes), codes.tocsc(), []
    for _ in range(splits):
        shuffled = (rng.permutation(np.unique(units[own])) for own in members.T)
        held = np.isin(units, np.concatenate([own[: len(own) // 5] for own in shuffled]))
        split = replace(cases, train=~held, held_out=held)
        odd = [
            any(is_odd(split, n, judge_firing(split, n, column(columns, f), t)) for f, t in own)
            for n, own in enumerate(rank_features(split, [peaks], RANKS))
        ]
        alarms.append(any(odd))
    print(f"An odd sound is reported under {sum(alarms)} of {splits} splits.")


def plant(clips: Sequence[Clip], sound: str, label: str, table: Path) -> dict[str, np.ndarray]:
    """Write a table of the changed corpus, and return where the sound is, by the file's name."""
    rng, rows, spans = np.random.default_rng(0), [], {}
    table.parent.mkdir(parents=True, exist_ok=True)
    for number, clip in enumerate(clips):
        path = clip.path
        if (clip.label == label) == (clip.split == "train"):
            wave, added = load_audio(Path(path), RATE), LEVEL * SOUNDS[sound](rng)
            first, path = int(rng.integers(len(wave) - len(added))), f"{number}.wav"
            wave[first : first + len(added)] += added
            wavfile.write(table.with_name(path), RATE, wave)
            spans[path] = np.array([first, first + len(added)]) / RATE
        rows.append([path, clip.label, clip.split, clip.group])
    write_csv(table, ["path", "label", "split", "group"], rows)
    return spans


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--task")
    parser.add_argument("--layer", type=int, default=2)
    parser.add_argument("--splits", type=int, default=0)
    parser.add_argument("--plant", nargs=2, action="append", default=[], metavar=("SOUND", "CLASS"))
    options = parser.parse_args()
    clean = options.output / options.audio.stem
    if not (options.plant and (clean / "frame_features.json").exists()):
        report(measure(options.audio, clean, options))
    if options.splits:
        false_alarms(clean, options.splits)
    for sound, label in options.plant:
        print(f"With a {sound} in {label}:")
        table = options.output / f"{sound}-audio" / "clips.csv"
        spans = plant(read_clips(clean / "clips.csv"), sound, label, table)
        report(found := measure(table, options.output / sound, options))
        for feature in next(one.features for one in found.classes if one.label == label):
            times = np.array([(one.start, one.end) for one in feature.moments])
            truth = np.array([spans[one.clip_id] for one in feature.moments])
            inside = np.diff(times.clip(truth[:, :1], truth[:, 1:])).sum() / np.diff(times).sum()
            print(f"{inside:.0%} of the time is on it:", feature.model_dump(exclude={"moments"}))


if __name__ == "__main__":
    main()
