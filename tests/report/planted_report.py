"""A report of planted results, with no workflow. Each dataset is there for some views."""

from dataclasses import replace

import numpy as np

from atlas.files import read_json, write_json
from atlas.record import Finding
from atlas.spreadsheets import write_csv
from atlas.stages.catalogue import CatalogueResult, Feature, LayerFeatures
from atlas.stages.perturbation import PerturbationResult, PerturbationRow
from atlas.stages.shared.calling import run_stage
from tests.analyses.stages import MADE, make_clips, quiet_job, run_stages, write_cost
from tests.audit.planted_frames import frame_features
from tests.sounds import tone, write_wav

ODD = "<img src=x onerror=hit()> it's #1 $a_%"
CELLS = [(ODD, "many"), (ODD, ODD), ("plain", "folds"), ("plain", "heard"), (ODD, "heard")]
AUDITED = "plain", "heard"
HEARD = [ODD, "dog", "rain"]  # its classes, of ten clips each. Every fifth clip is for test.
MISTAKEN = {4: 1, 9: 1, 14: 2}  # its clips that lie in another class
SKIPPED = [["broken.wav", "holds no samples"], [f"{ODD}.wav", ODD]]
FINDINGS = [
    Finding(name="a", text=f"{ODD} rests on a beep."),
    Finding(name="b", text="No encoder wins.", across=True),
]
OPERATIONS = {"plain": 2e9, ODD: 5e10}  # of the whole encoder


def plant(results, dataset, classes, protocol="holdout"):
    """Make a dataset whose layer 1 is the best. In 'heard', layer 2 is as good."""
    rng, folder = np.random.default_rng(0), results / "datasets" / dataset
    folder.mkdir(parents=True)
    truth = np.repeat(np.arange(classes or 3), 10)
    splits = np.where(np.arange(len(truth)) % 5 == 4, "test", "train")
    clips = make_clips(truth if classes else truth * 0 - 1, splits)
    clips = [replace(clip, fold=str(n % 5)) for n, clip in enumerate(clips)]
    gaps = 0.3, 1, 0.5
    if dataset == "heard":
        paths = [write_wav(folder / f"{n}.wav", tone(200 + 100 * n, 0.6)) for n in range(30)]
        facts = zip(clips, map(str, paths), truth, strict=True)
        clips = [replace(clip, path=path, label=HEARD[c], seconds=0.6) for clip, path, c in facts]
        truth[list(MISTAKEN)], gaps = list(MISTAKEN.values()), (0, 5, 5)
    centres = rng.normal(size=(classes or 3, 12))[truth]
    layers = [np.float32(gap * centres + rng.normal(size=centres.shape)) for gap in gaps]
    run_stages(folder, clips, layers, protocol=protocol)


def files(results, dataset):
    folder, stems = results / "datasets" / dataset, ("corpus", "geometry", "probes", "selection")
    return {stem: folder / f"{stem}.json" for stem in stems} | {"clips": folder / "clips.csv"}


def audit():
    """Return a catalogue of 45 features, three frame features, and two corruptions."""
    cell = dict(zip(("encoder", "dataset"), AUDITED, strict=True))
    rest = {"clips": 6, "support": 6, "entropy_chance": 1.0, "shares": [1.0]}
    features = [
        Feature(
            feature=n, rate=1 / (2 + n), entropy=n / 99, classes=[n % 3], top_clips=[clip], **rest
        )
        for n, clip in enumerate(f"{n % 30}.wav" for n in range(45))
    ]
    layers = [LayerFeatures(layer=1, seed=0, min_support=5, features=features)]
    catalogue = CatalogueResult(classes=HEARD, layers=layers, **cell, **MADE)
    clips = {label: [f"{10 * c + n}.wav" for n in range(2)] for c, label in enumerate(HEARD)}
    framed = frame_features(
        clips, layer=1, **cell, checkpoint=catalogue.checkpoint, settings=catalogue.settings
    )
    rest = {"layer": 1, "unit": "dB", "clips": 6, "clean_score": 0.9, "corruption": "noise"}
    rows = [
        PerturbationRow(strength=db, score=0.9 - x, drop=x, drop_low=x / 2, drop_high=0.6, **rest)
        for db, x in ((20, 0.1), (0, 0.51))
    ]
    moved = PerturbationResult(perturbation=rows, sample_drift_by_layer=[], **cell, **MADE)
    return catalogue.replace(analysis="catalogue"), framed, moved.replace(analysis="perturbation")


def add_cell(results, encoder, dataset):
    given = {"encoder": encoder, "dataset": dataset, **files(results, dataset)}
    write_cost(metrics := results / "metrics" / encoder / dataset, shares := [0.2, 0.6, 1])
    amounts = {"operations": [share * OPERATIONS[encoder] for share in shares]}
    write_json(cost := metrics / "cost.json", read_json(cost) | amounts)
    record, analyses = run_stage("record", given), []
    if (encoder, dataset) == AUDITED:
        analyses = list(audit())
        digest = run_stage("digest", given | {"cost": cost, "analyses": analyses})
        found = digest.audit.replace(baseline_score=0.875, baseline_gain_interval=[-0.6, 0.1])
        record = record.replace(findings=FINDINGS, audit=found)
    record.write(results / "records" / encoder / f"{dataset}.json")
    lists = {"scores": [], "answers": [], "analyses": analyses, "by_layer": []}
    out = results / "report/cells" / encoder / dataset
    run_stage("page", given | lists | {"out": out, "cost": cost})


def add_sounds(results, out, megabytes):
    each = [files(results, dataset) for _, dataset in CELLS]
    catalogue, framed, _ = audit()
    given = {
        "clips": list(dict.fromkeys(one["clips"] for one in each)),
        "records": [results / "records" / e / f"{d}.json" for e, d in CELLS],
        "probes": [one["probes"] for one in each],
        "selections": [one["selection"] for one in each],
        "catalogues": [catalogue],
        "frame_features": [framed],
        "timelines": [],
        "job": quiet_job(results / "cache"),
    }
    run_stage("excerpts", given | {"out": out, "limits": {"audio_mb": megabytes}})


def plant_report(results):
    for dataset, classes in {"many": 70, ODD: 0, "heard": 3}.items():
        plant(results, dataset, classes)
    plant(results, "folds", 3, "folds")
    corpus = read_json(path := files(results, "many")["corpus"])
    write_json(path, corpus | {"clips": {"used": 700, "skipped": len(SKIPPED)}})
    write_csv(path.with_name("skipped.csv"), ["path", "reason"], SKIPPED)
    for cell in CELLS:
        add_cell(results, *cell)
    add_sounds(results, results / "report/audio", 5)
    both = [files(results, dataset) for dataset in ("folds", "heard")]
    probes = [one["probes"] for one in both]
    chosen = {"datasets": ["folds", "heard"], "selections": [one["selection"] for one in both]}
    given = {
        "records": [results / "records" / e / f"{d}.json" for e, d in CELLS],
        "costs": [results / "metrics" / e / d / "cost.json" for e, d in CELLS],
        "corpora": [files(results, dataset)["corpus"] for _, dataset in CELLS],
        "analyses": [*audit(), run_stage("transfer", chosen | {"probes": probes})],
        "first_page": results / "report/index.html",
        "settings": {"probe": {"c": 1.0}},
    }
    run_stage("overview", given)
