"""What planning learns from the corpora and checkpoints.

A job on a cluster parses the Snakefile again. It reads the submitting host's survey, and so lists
no corpus, needs no network, and sees the plan as it was when the run began.
"""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from atlas.config import Config, CorruptionsConfig, EncoderConfig
from atlas.corpora.discover import list_dataset
from atlas.corpora.folders import audio_files
from atlas.corpora.sampling import sampled
from atlas.encoders.checkpoints import final_layer, frames_refusal, signature
from atlas.errors import InputError
from atlas.files import Json, absolute, file_states
from atlas.tasks import TASKS
from atlas.workflow.sizes import Shape, Size, shape_of, size_of

Cell = tuple[str, str]  # an encoder's name and a dataset's


@dataclass
class Survey:
    cells: list[Cell]
    audited: list[Cell]  # the cells of the depth study
    noise: str = ""  # this and the next two are signatures, which change when the files do
    weights: dict[str, str] = field(default_factory=dict)
    audio: dict[str, str] = field(default_factory=dict)
    final_layers: dict[str, int] = field(default_factory=dict)  # only for `layers: all`
    shapes: dict[str, Shape] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)
    given: Json = field(default_factory=dict)  # the config, whose file may change during the run

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> "Survey":
        found = json.loads(path.read_text())
        for key in ("cells", "audited"):
            found[key] = list(map(tuple, found[key]))
        for key, kind in (("shapes", Shape), ("sizes", Size)):
            found[key] = {name: kind(**values) for name, values in found[key].items()}
        return cls(**found)


def take_survey(
    config: Config, source: str, cells: list[Cell], audited: list[Cell], cache: str = ""
) -> Survey:
    """config: with absolute paths. source: names it in an error."""
    survey = Survey(cells, audited)
    for encoder in config.encoders:
        if encoder.adapter and Path(absolute(config.output)).is_relative_to(encoder.checkpoint):
            raise InputError(
                f"Results cannot go inside {encoder.checkpoint}: with an adapter, every file "
                "there counts as part of the checkpoint."
            )
        survey.weights[encoder.name] = signature(
            encoder.checkpoint, encoder.adapter, encoder.trust_remote_code
        )
        survey.shapes[encoder.name] = shape_of(encoder)
        if config.layers == "all":
            built_in = not (encoder.adapter or encoder.trust_remote_code)
            survey.final_layers[encoder.name] = final_layer(
                encoder.checkpoint, encoder.revision, built_in
            )
    survey.noise = _noise(config.corruptions)
    if gone := [d for d in config.datasets if not os.path.exists(d.path)]:
        raise InputError(
            " ".join(f"The corpus '{d.name}' is missing: {d.path} does not exist." for d in gone)
            + f" Put the audio there, or change {source}. docs/paper.md says where the "
            "papers' corpora come from."
        )
    for dataset in config.datasets:
        listing = sampled(list_dataset(dataset), dataset.max_clips, config.seed)
        survey.audio[dataset.name] = listing.signature()
        if listing.packed:  # clips.csv names files in the cache, which may have moved
            survey.audio[dataset.name] += cache
        survey.sizes[dataset.name] = size_of(listing)
        for encoder in config.encoders:
            if TASKS[listing.task].reads_frames and (encoder.name, dataset.name) in cells:
                _check_frames(encoder, f"{listing.task} {dataset.name}")
    return survey


def _noise(corruptions: CorruptionsConfig) -> str:
    if not (folder := corruptions.noise_folder):
        return ""
    if not (os.path.isdir(folder) and (files := list(audio_files(Path(folder))))):
        raise InputError(f"corruptions.noise_folder: {folder} is not a folder with audio in it.")
    return file_states(files)


def _check_frames(encoder: EncoderConfig, purpose: str) -> None:
    if encoder.adapter:  # only its code can tell, so the first job that imports it does
        return
    if refusal := frames_refusal(encoder.checkpoint, encoder.revision, encoder.trust_remote_code):
        raise InputError(f"{encoder.name} cannot be used to {purpose}. {refusal}")
