"""From a cell's own files to its pages.

No comparison across the grid is read, not even through the record, so that a new encoder or
dataset leaves these pages as they are.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from atlas.corpora.clips import read_clips, read_csv
from atlas.files import Files, Json, StrPath, publish, read_json
from atlas.report.charts import Chart
from atlas.report.charts.audit import dictionary_charts, layer_charts
from atlas.report.charts.choice import choice_charts, confusion_charts, pick_rows
from atlas.report.charts.depth import depth_charts
from atlas.report.findings import findings
from atlas.report.pages import write_page
from atlas.report.pages.advice import export_command
from atlas.report.rows import Table, figure, first_seed, where
from atlas.stages.depth.digest import digest
from atlas.stages.record import assemble_record
from atlas.stages.tables import tidy_rows

ROOT = "../../../"
MOST_HYPOTHESES = 500


def make_page(
    encoder: str,
    dataset: str,
    out: StrPath,
    *,
    clips: StrPath,
    corpus: StrPath,
    geometry: StrPath,
    probes: StrPath,
    selection: StrPath,
    cost: StrPath,
    recognition: Files,
    hypotheses: Files,
    analyses: Files,
    by_layer: Files,
    catalogue: Files,
) -> None:
    """The lists are empty for a cell with no heads, or no audit."""
    named = {Path(path).stem: path for path in analyses}
    audit = [digest(selection=selection, cost=cost, **named)] if named else []
    contents = map(read_json, (corpus, geometry, probes, selection))
    record = assemble_record(encoder, dataset, [*contents], audit, [*map(read_json, recognition)])
    spent, rounds = read_json(cost), read_json(selection)["rounds"]
    sections: dict[str, list[Chart]] = {
        "The choice": [*_choice(record, spent["cost"], clips, read_json(probes), rounds)]
    }
    features = next(map(read_json, catalogue), {})
    if audit:
        tables = tidy_rows([record], [spent], map(read_json, [*analyses, *by_layer]))
        sections["Across the layers"] = [*depth_charts(record, tables)]
        sections["Sparse dictionaries"] = [*dictionary_charts(record, tables)]
        for found in features.get("layers", []):
            charts = layer_charts(record, tables, found["layer"], found["features"])
            sections[f"Layer {found['layer']}"] = [*charts]
    with publish(out) as draft:
        write_page(
            draft / "index.html",
            "cell.html",
            ROOT,
            record=record,
            command=export_command(record),
            findings=[*findings(record)] if audit else [],
            sections=sections,
            hypotheses=_hypotheses(record, recognition, hypotheses),
            browser="layers" in features,
        )
        if "layers" in features:
            data = _browser_data(features, clips)
            write_page(draft / "features.html", "features.html", ROOT, record=record, data=data)


def _choice(
    record: Json, costs: Sequence[float], clips: StrPath, probed: Json, rounds: Sequence[Json]
) -> Iterator[Chart]:
    picks = pick_rows(record)
    if not probed["test"]:
        yield from choice_charts(record, costs, picks)
        return
    from atlas.stages.arrays import Dataset

    dataset, predictions = Dataset(clips), np.array(probed["predictions"])
    scorer = dataset.scorer(probed)
    if record["folds"]:  # the record's picks have seen clips that the folds test
        layers = {name: [own["picks"][name] for own in rounds] for name in record["selectors"]}
        layers = {name: own for name, own in layers.items() if None not in own}
        answers = [scorer.follow(predictions, own) for own in layers.values()]
        picks = [
            {"pick": name} | {f"test_{key}": value for key, value in vars(outcome).items()}
            for name, outcome in zip(layers, scorer.outcomes(answers, predictions[-1]), strict=True)
        ]
    yield from choice_charts(record, costs, picks)
    truth = scorer.design.main.classes[scorer.design.tested()[0]]
    selected = scorer.follow(predictions, [own["selected_layer"] for own in rounds])
    yield from confusion_charts(record, dataset.class_names, truth, selected, predictions[-1])


def _hypotheses(record: Json, recognition: Files, tables: Files) -> Table | None:
    found = next(map(read_json, recognition), {})
    if record["selected_layer"] not in found.get("head_layers", []):
        return None
    folders = dict(zip(found["head_layers"], found["folders"], strict=True))
    files, split = {Path(path).parent.name: path for path in tables}, [*found["splits"]][-1]
    layers = list(dict.fromkeys([record["selected_layer"], record["final_layer"]]))
    heard = [where(first_seed(read_csv(files[folders[n]])), split=split) for n in layers]
    rows = []
    for clip in zip(*(own[:MOST_HYPOTHESES] for own in heard), strict=True):
        rates = [figure(int(row["character_errors"]) / int(row["characters"])) for row in clip]
        texts = (
            x for row, rate in zip(clip, rates, strict=True) for x in (row["hypothesis"], rate)
        )
        rows.append([clip[0]["clip_id"], clip[0]["reference"], *texts])
    header = ["Clip", "Reference", *(text for n in layers for text in (f"Layer {n}", "CER"))]
    note = (
        f"{len(rows)} of {len(heard[0])} {split} clips, after the text is normalised. The final "
        "layer is the baseline."
    )
    return Table("Hypotheses", note, header, rows)


def _browser_data(catalogue: Json, clips: StrPath) -> Json:
    """Each clip is listed once, and features give its place in that list."""
    places: dict[str, int] = {}
    layers = []
    for layer in catalogue["layers"]:
        features = [
            {key: value for key, value in feature.items() if key != "entropy_chance"}
            | {"top_clips": [places.setdefault(c, len(places)) for c in feature["top_clips"]]}
            for feature in layer["features"]
        ]
        layers.append(layer | {"features": features})
    known = {clip.clip_id: clip for clip in read_clips(clips)}
    listed = [[c.clip_id, c.label or c.transcript, c.split] for c in map(known.__getitem__, places)]
    return {"classes": catalogue["classes"], "layers": layers, "clips": listed}
