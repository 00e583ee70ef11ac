"""The CTC head that a run trained, as an export holds it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self
from unicodedata import category

from numpy.typing import NDArray
from scipy.special import softmax

from atlas.analyses.head import CtcHead
from atlas.corpora.text import spacing
from atlas.errors import InputError
from atlas.export.linear import Linear
from atlas.export.manifest import ExportScores, Manifest
from atlas.export.recipe import heard_frames
from atlas.files import Json
from atlas.results import Interval
from atlas.stages.shared.spoken import held_out_texts, read_spoken
from atlas.stores.heads import load_head, save_head
from atlas.tasks.head import CardLines, Head
from atlas.tasks.transcribe.record import RecognitionResult, SpeechRecord

if TYPE_CHECKING:
    from atlas.export.results import Run

CODE = """\
head = load_file(f"{{FOLDER}}/head.safetensors")
characters = ["", *json.loads(Path(FOLDER, "head.json").read_bytes())["characters"]]  # "" is blank


def transcribe(wave, rate):
    frames = np.concatenate([{heard} for window in windows_of(wave, rate)])
    logits = (frames - head["mean"]) / head["scale"] @ head["weight"].T + head["bias"]
    best = logits.argmax(axis=1)
    text = "".join(characters[row] for row in best[np.diff(best, prepend=0) != 0])
    return " ".join(unicodedata.normalize("NFC", text).split())
"""
GRAPH_CODE = """\
def transcribe(wave, rate):
    best = answers(wave, rate).argmax(axis=1)  # of each frame. Row 0 is the blank.
    text = "".join(about["classes"][row] for row in best[np.diff(best, prepend=0) != 0])
    return " ".join(unicodedata.normalize("NFC", text).split())
"""


class SpeechScores(ExportScores):
    test_wer: float | None  # None for a script without spaces
    test_wer_interval: Interval | None


@dataclass(frozen=True)
class Transcriber(Head):
    weights: CtcHead

    method, table, columns = "transcribe", "transcripts", ("transcript",)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(load_head(folder)[0])

    def save(self, folder: Path, provenance: Json) -> None:
        save_head(folder, self.weights, provenance)

    def transcribe(self, frames: Iterable[NDArray]) -> list[str]:
        return list(map(self.weights.transcribe, frames))

    def cells(self, reading: NDArray) -> tuple[str]:
        return (self.weights.transcribe(reading),)

    def linear(self) -> Linear:
        def probabilities(frames: NDArray) -> NDArray:
            return softmax(self.weights.logits(frames), axis=-1)

        rows = ["", *self.weights.characters]
        about = {"classes": rows}
        return Linear.of(self.weights, "softmax", rows, probabilities, about, GRAPH_CODE)

    def outputs(self) -> Json:
        return {"characters": self.weights.characters}

    def card(self, export: Manifest) -> CardLines:
        scoring = ""
        if isinstance(scores := export.scores, SpeechScores):
            words = "There is no word error rate, since the script puts no spaces between words."
            if scores.test_wer is not None:
                words = f"The word error rate is {scores.test_wer:.3f}."
            signs = any(category(letter)[0] == "P" for letter in self.weights.characters)
            scoring = (
                f"{words} The head is linear, is decoded greedily with no language model, and "
                f"writes lower case without punctuation{' between words' if signs else ''}. "
                f"Train had {export.train_clips} transcribed clips. Intervals allow for the "
                f"luck of the held-out {scores.resampled}. Other "
                "speakers can have more errors."
            )
        return CardLines(
            "a linear CTC head maps its frames to text",
            scoring,
            {"Characters": " ".join(self.weights.characters).strip()},
            CODE.format(heard=heard_frames(export)),
            imports=("unicodedata",),
        )


def stored_head(run: "Run", layer: int) -> tuple[Transcriber | None, SpeechScores | None]:
    record = run.record
    assert isinstance(record, SpeechRecord)
    if not record.geometry_proposal:
        return None, None
    found = RecognitionResult.read(run.folder("metrics") / "recognition.json")
    if not (scored := found.head(layer)):
        raise InputError(
            f"Layer {layer} of {run.path} has no head; layers {found.head_layers} do. To train "
            f"one, run select again with --set layers=[{layer}]."
        )
    weights, made = load_head(run.folder("heads") / found.folder(layer))
    own, final = record.layers[layer], record.layers[-1]
    if not (
        (made.checkpoint, made.data) == (found.checkpoint, found.data)
        and (made.layer, scored.validation_cer) == (layer, own.validation_score)
        and made.settings
        and made.settings.as_dict().items() <= record.settings.as_dict().items()
    ):
        raise run.mismatch(f"the head of layer {layer}")
    if own.test_score is None or final.test_score is None:
        return Transcriber(weights), None
    test = found.splits["test"]
    rates = own.model_dump(include={"test_score", "test_interval", "test_wer", "test_wer_interval"})
    if not spacing(held_out_texts(read_spoken(run.dataset / "clips.csv"))).has_words:
        rates |= {"test_wer": None, "test_wer_interval": None}  # a record of 0.1.0 has them
    return Transcriber(weights), SpeechScores(
        metric=record.metric,
        test_clips=test.clips,
        resampled=test.resampled,
        gain=final.test_score - own.test_score,
        gain_interval=found.gains("test", layer)[-1],
        final_score=final.test_score,
        final_interval=final.test_interval or [],
        **rates,
    )
