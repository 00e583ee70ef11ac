"""What the heads that find events scored, and the record that says so."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import Field

from atlas import sentence
from atlas.analyses.scores import Scores
from atlas.checks import counted
from atlas.checks.events import no_better_than_spectrogram
from atlas.files import Json
from atlas.record import ENOUGH_TO_COMPARE, Layer, Record, rivals
from atlas.report.rows import Table, figure
from atlas.results import INTERVAL, HeadScores, Interval, Model, Warned

BACKGROUND = "All of an annotated recording outside its events counts as background."
MATCHING = (
    "A found event is right if it has the class of an annotated one, and their overlap is at "
    "least half of their union."
)


class ClassRow(Model):
    """One class of one head: its events on test, and the settings that validation chose."""

    label: str = Field(description="The class.")
    annotated: int = Field(description="Its annotated test events.")
    found: int = Field(description="The events that the head found.")
    matched: int = Field(description="How many of those match.")
    frame_ap: float | None = Field(description="The average precision of its frames' scores.")
    smoothing_seconds: float = Field(description="The span over which scores are averaged.")
    threshold: float = Field(description="The average that starts an event.")
    shortest_seconds: float = Field(description="The shortest event that is kept.")


def rates(rows: Sequence[ClassRow]) -> dict[str, float | None]:
    """Return the figures of these classes' events together. Frame AP is their mean."""
    annotated, found = sum(row.annotated for row in rows), sum(row.found for row in rows)
    matched = sum(row.matched for row in rows)
    precisions = [row.frame_ap for row in rows if row.frame_ap is not None]
    return {
        "precision": matched / found if found else None,
        "recall": matched / annotated if annotated else None,
        "frame_ap": fmean(precisions) if precisions else None,
    }


class HeadRow(Model):
    classes: list[ClassRow]
    sha256: str | None  # of its files. The baseline's head is not kept.


class DetectionResult(HeadScores, Warned):
    """Each list has the layers in turn, and then the baseline."""

    validation: Scores
    test: Scores | None
    heads: list[HeadRow]
    events: dict[str, int]  # that are annotated, by split
    fitted_frames: int

    def figures(self, head: int) -> Json:
        found: Json = {f"test_{name}": x for name, x in rates(self.heads[head].classes).items()}
        for split, scores in (("validation", self.validation), ("test", self.test)):
            found[f"{split}_score"] = scores and scores.scores[head]
            found[f"{split}_interval"] = scores and scores.intervals[head]
        return found


class EventFigures(Model):
    test_precision: float | None = Field(description="The share of the found events that match.")
    test_recall: float | None = Field(description="The share of the annotated events that match.")
    test_frame_ap: float | None = Field(description="The mean over the classes of frame_ap.")


class DetectionLayer(EventFigures, Layer):
    def figures(self) -> dict[str, str]:
        cells = super().figures()
        more = {"precision": self.test_precision, "recall": self.test_recall}
        more |= {"frame AP": self.test_frame_ap}
        scores = {
            name: cells[name] for name in ("validation", "test", "95% interval") if name in cells
        }
        return scores | {name: figure(x) for name, x in more.items() if self.test_interval}


class Spectrogram(EventFigures):
    """The same head on a log-mel spectrogram. `gain` is the selected layer's over it."""

    validation_score: float = Field(description="Its event F1 on validation.")
    validation_interval: Interval = Field(description=INTERVAL)
    test_score: float | None = Field(description="Its event F1 on test.")
    test_interval: Interval | None = Field(description=INTERVAL)
    gain: float | None = Field(description="The selected layer's advantage over it.")
    gain_interval: Interval | None = Field(description=INTERVAL)


class DetectionRecord(Record):
    """The record of annotated recordings. Its clips are pieces of those."""

    layers: Sequence[DetectionLayer] = Field(description="The figures of each layer.")
    spectrogram: Spectrogram = Field(
        description="The baseline, which is the same head on a log-mel spectrogram."
    )
    events: dict[str, int] = Field(description="The number of annotated events in each split.")
    resampled: str | None = Field(
        description="What the intervals leave out in turn, such as recordings."
    )
    classes: list[ClassRow] = Field(description="Each class's results at the selected layer.")

    BASELINE = "log-mel spectrogram"


def with_detection(plain: Record, found: DetectionResult) -> DetectionRecord:
    """plain: the record as it is without labels."""
    layer, final, test = plain.selected_layer, plain.final_layer, found.test

    def gain(other: int) -> Json:
        return {
            "gain": test and test.scores[layer] - test.scores[other],
            "gain_interval": test and test.differences[layer][other],
        }

    own = found.figures(layer)
    changes: Json = {
        "layers": [DetectionLayer(**dict(row) | found.figures(row.layer)) for row in plain.layers],
        "spectrogram": Spectrogram(**found.figures(-1), **gain(-1)),
        "baseline_score": test and test.scores[-1],
        "events": found.events,
        "resampled": test and test.resampled,
        "classes": found.heads[layer].classes,
        "validated_by": "validation split",
        "scored_clips": test.clips if test else 0,
        "score": own["test_score"],
        "score_interval": own["test_interval"],
        **gain(final),
    }
    if found.events["validation"] >= ENOUGH_TO_COMPARE:
        leads = enumerate(found.validation.differences[layer][:-1])
        changes["as_good_layers"], changes["better_layers"] = rivals(layer, leads)
    record = DetectionRecord(**dict(plain) | changes).warned(*found.caveats)
    if not test:
        return record
    scores = test.scores[layer], test.scores[-1], test.differences[layer][-1][0]
    return record.warned(*no_better_than_spectrogram(*scores))


def summary(record: DetectionRecord, baseline: str) -> str:
    """baseline: its name."""
    by_events = record.replace(scored_clips=record.events["test"])
    parts = [*sentence.choice(by_events, "event F1", tested="events")]
    if (score := record.spectrogram.test_score) is not None:
        events = counted(record.events["test"], "test event")
        parts.insert(1, f"{baseline} scores {score:.2f} on those {events}.")
    return " ".join([*parts, sentence.rivals(record), BACKGROUND])


def class_table(record: DetectionRecord) -> Table:
    def line(row: ClassRow) -> list[str]:
        events, own = row.annotated + row.found, rates([row])
        scores = 2 * row.matched / events if events else None, *own.values()
        settings = row.smoothing_seconds, row.threshold, row.shortest_seconds
        counts = row.label, row.annotated, row.found
        return [*map(figure, (*counts, *scores)), *(figure(x, "g") for x in settings)]

    header = ["Class", "Annotated", "Found", "Event F1", "Precision", "Recall", "Frame AP"]
    header += ["Smoothing (s)", "Threshold", "Shortest (s)"]
    note = (
        f"Test events at layer {record.selected_layer}. {MATCHING} Validation chose the last "
        "three columns."
    )
    return Table("Each class", note, header, list(map(line, record.classes)))
