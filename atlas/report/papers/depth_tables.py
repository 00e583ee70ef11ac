"""The papers' tables of scores, depth and geometry."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from atlas.analyses.pruning import final_layer_loss
from atlas.analyses.similarity import correlation
from atlas.files import Json
from atlas.report.pooling import how_scored, own_datasets
from atlas.report.rows import Rows, Study, Table, figure, groups, mean, one, where, with_interval
from atlas.report.sentence import METRIC_NAMES

LUCKY = "The best layer is found on test, so its score is no estimate for new audio."
CLAP = ("clap", "clap_audio_model")
MASKED = ("hubert", "wavlm", "unispeech-sat")


def by_cell(study: Study, records: Rows, text: Callable[[Json], str]) -> tuple[list, list]:
    """Return the header and the rows of a table with a column for each dataset."""
    datasets = list(dict.fromkeys(record["dataset"] for record in records))
    rows = []
    for encoder, own in groups(records, "encoder"):
        cells = {record["dataset"]: text(record) for record in own}
        rows.append([study.names[encoder], *(cells.get(d, figure(None)) for d in datasets)])
    return ["Encoder", *datasets], rows


def _loss(record: Json) -> Json:
    return vars(final_layer_loss([row["test_score"] for row in record["layers"]]))


def best_layers(study: Study) -> Table:
    def text(record: Json) -> str:
        return "{best_score:.3f} ({best_layer})".format_map(_loss(record))

    header, rows = by_cell(study, study.classified, text)
    if plain := where(study.tables["baseline"], family="combined"):
        scores = [figure(one(plain, dataset=dataset).get("score")) for dataset in header[1:]]
        rows.append(["Classical descriptors", *scores])
    note = f"{LUCKY} {how_scored(study.classified)}"
    return Table("Best test score, with its layer", note, header, rows)


def choices(study: Study) -> Table:
    scored, rows = [record for record in study.records if record["score"] is not None], []
    for dataset, records in groups(scored, "dataset"):
        for record in records:
            layers = [own["selected_layer"] for own in record["folds"] or [record]]
            gains = record["gain"], *record["gain_interval"]
            rows.append(
                [
                    dataset,
                    study.names[record["encoder"]],
                    f"{', '.join(map(str, layers))} of {record['final_layer']}",
                    figure(record["score"]),
                    *(figure(value, "+z.3f") for value in gains),
                    figure(fmean(study.cost(record, layer) for layer in layers), ".0%"),
                ]
            )
    header = ["Dataset", "Encoder", "Layer", "Score", "Gain", "Low", "High", "Cost"]
    note = "Gain is over the final layer on test, with its 95% interval. "
    note += "For CER it is the fall. " * bool(where(scored, metric="cer"))
    if where(scored, protocol="folds"):
        note += "Each fold has its own layer, and the figures are means. "
    return Table("The selected layers", note + how_scored(scored), header, rows)


def losses(study: Study) -> Table:
    found = [record | _loss(record) for record in study.classified]
    rows = [
        [
            study.names[row["encoder"]],
            row["dataset"],
            "{best_layer} of {final_layer} ({depth:.0%})".format_map(row),
            *(figure(row[key]) for key in ("best_score", "final_score", "loss")),
        ]
        for row in sorted(found, key=lambda row: -row["loss"])
    ]
    header = ["Encoder", "Dataset", "Best layer", "Best", "Final", "Loss"]
    return Table("What the final layer loses", f"{LUCKY} {how_scored(found)}", header, rows)


def kept_depth(study: Study) -> Table:
    rows = [
        [
            study.names[row["encoder"]],
            row["without"] or figure(None),
            ", ".join(map(str, row["best_layers"])),
            f"{row['kept']}/{row['layers']}",
            figure(row["best_score"]),
            figure(row["gain"], "+z.3f"),
        ]
        for row in study.tables["kept_depth"]
    ]
    header = ["Encoder", "Without", "Best layers", "Kept", "Best", "Gain"]
    note = f"Best layers follow the datasets' order, and scores are means. {LUCKY} "
    note += own_datasets(study)
    return Table("The layers that serve every dataset", note, header, rows)


def peaks(study: Study) -> Table:
    rows = [
        [
            study.names[row["encoder"]],
            _family(study, row["encoder"]),
            str(row["datasets"]),
            *(
                with_interval(*(row.get(key + end) for end in ("", "_low", "_high")), form=form)
                for key, form in (("depth", ".2f"), ("score", ".3f"))
            ),
        ]
        for row in study.tables["mean_peaks"]
    ]
    header = ["Encoder", "Family", "Datasets", "Peak depth", "Peak score"]
    note = f"With three datasets or more, 95% intervals resample them. {LUCKY} "
    note += own_datasets(study)
    return Table("Mean depth and score of the peak", note, header, rows)


def regimes(study: Study) -> Table:
    keys = ("r_participation", "r_isotropy", "regime", "predicted_regime")
    rows = [
        [study.names[row["encoder"]], *(figure(row[key], "+z.2f") for key in keys)]
        for row in study.tables["regimes"]
    ]
    if len(rows) > 1:
        layers = [row for record in study.audited for row in record["layers"]]
        scores, *measures = (
            [row[key] for row in layers]
            for key in ("test_score", "participation_ratio", "isotropy")
        )
        pooled = [correlation(scores, values) for values in measures]
        rows.append(["All", *(figure(r, "+z.2f") for r in (*pooled, None, None))])
    header = ["Encoder", "r, participation", "r, isotropy", "Regime", "Predicted"]
    note = "Pearson's r with the test score, over all layers of all audited datasets. "
    return Table("Geometry and utility", note + own_datasets(study), header, rows)


def profile_similarity(study: Study) -> Table:
    def kinds(pairs: Rows) -> Iterator[Rows]:
        families = [
            (pair, [_family(study, pair[key]) for key in ("encoder", "other_encoder")])
            for pair in pairs
        ]
        yield pairs
        yield [pair for pair, (a, b) in families if (a in CLAP) != (b in CLAP)]
        yield [pair for pair, (a, b) in families if a in MASKED and b in MASKED]

    pairs = [pair for pair in study.tables["profile_similarity"] if pair["r_score"] is not None]
    found: list[tuple[str, Sequence[Json]]] = list(groups(pairs, "dataset"))
    rows = [
        [name, *(figure(mean(own, "r_score")) for own in kinds(some))]
        for name, some in found + [("All", pairs)] * (len(found) > 1)
    ]
    header = ["Dataset", "All pairs", "CLAP with others", "HuBERT, WavLM, UniSpeech-SAT"]
    note = "The mean, over pairs of encoders, of Pearson's r between their test scores by depth."
    return Table("How alike the depth profiles are", note, header, rows)


def datasets(study: Study) -> Table:
    rows = [
        [
            name,
            METRIC_NAMES[corpus["metric"]],
            str(corpus["clips"]["used"]),
            figure(len(corpus["classes"]) or None),
            *(str(corpus["splits"][split]["clips"]) for split in ("train", "validation", "test")),
        ]
        for name, corpus in study.corpora.items()
    ]
    header = ["Dataset", "Metric", "Clips", "Classes", "Train", "Validation", "Test"]
    return Table("Datasets", "Skipped clips are not counted.", header, rows)


def encoders(study: Study) -> Table:
    rows = [
        [
            study.names[name],
            own[0]["checkpoint"]["family"],
            own[0]["checkpoint"]["source"],
            f"0 to {own[0]['final_layer']}",
        ]
        for name, own in groups(study.records, "encoder")
    ]
    note = "Layer 0 is the input to the first block."
    return Table("Encoders", note, ["Encoder", "Family", "Checkpoint", "Layers"], rows)


def _family(study: Study, encoder: str) -> str:
    return one(study.records, encoder=encoder)["checkpoint"]["family"]
