"""The commands that hand over a cut encoder and run it. They import torch only when called."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from atlas.config import parse_config
from atlas.corpora.roles import parse_columns
from atlas.errors import InputError
from atlas.report.progress import Display, printable

Model = Annotated[str, Argument(metavar="MODEL_DIR", help="A folder that export wrote.")]
Audio = Annotated[str, Argument(metavar="AUDIO", help="A folder, a table or one audio file.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="ROLE=NAME", help="A table's heading for path, start, end or duration."
    ),
]
Adapter = Annotated[
    str | None, Option(metavar="FILE.py:CLASS", help="Needed if the export was made with your own.")
]
Trust = Annotated[
    bool, Option("--trust-remote-code", help="Let the model's own code run. Read it first.")
]
Precision = Annotated[
    Literal["mixed", "float32"] | None,
    Option(help="The default is that of the exported run, or float32 after export --onnx."),
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]


def export(
    results: Annotated[str, Argument(metavar="DIR", help="A results folder.")],
    encoder: Annotated[
        str, Option("--encoder", "-e", metavar="ENCODER", help="An encoder that has run in DIR.")
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL_DIR", help="The folder to write.")
    ],
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Needed only when the encoder has run on several.")
    ] = None,
    layer: Annotated[
        int | None, Option(metavar="N", help="The default is the selected layer.")
    ] = None,
    onnx: Annotated[
        bool,
        Option(
            "--onnx",
            help="Also write model.onnx, one graph from the waveform to the vector and the "
            "probabilities, which onnxruntime alone runs.",
        ),
    ] = False,
) -> None:
    """Write the encoder cut at its layer, with its probe or CTC head and a model card."""
    from atlas.export.card import adapter_notes, headline
    from atlas.export.manifest import Manifest
    from atlas.export.serving import graph_summary
    from atlas.export.writing import export_encoder

    written = export_encoder(results, encoder, output, dataset=dataset, layer=layer, onnx=onnx)
    made = Manifest(**written)
    for warning in made.warnings:
        Display().note(f"Warning: {warning}")
    for line in (*headline(made), *adapter_notes(made), *graph_summary(made), f"Export: {output}"):
        print(printable(line))


def embed(
    model: Model,
    audio: Audio,
    output: Annotated[str, Option("--output", "-o", metavar="OUT.zarr", help="The store.")],
    frames: Annotated[
        bool, Option("--frames", help="Also store every frame, with its time and its clip.")
    ] = False,
    columns: Columns = None,
    adapter: Adapter = None,
    trust_remote_code: Trust = False,
    precision: Precision = None,
    device: Device = "auto",
    assignment: Annotated[
        str | None,
        Option("--set", metavar="max_skipped=SHARE", help="The share that may be unreadable."),
    ] = None,
) -> None:
    """Run an export on audio: its layer's vectors, and predictions or transcripts."""
    max_skipped, roles = _max_skipped(assignment), parse_columns(columns or ())
    from atlas.export.embedding import embed_corpus
    from atlas.export.running import Running

    with Display() as display:
        run = Running.open(model, adapter, precision, device, display, trust_remote_code)
        written = embed_corpus(
            run, audio, output, roles=roles, max_skipped=max_skipped, frames=frames
        )
    _tell(written)


def detect(
    model: Model,
    audio: Audio,
    output: Annotated[
        str, Option("--output", "-o", metavar="FOLDER", help="Where detections.csv is written.")
    ],
    annotations: Annotated[
        bool,
        Option(
            "--annotations",
            help="Also write a Raven selection table and an Audacity label track for each "
            "recording.",
        ),
    ] = False,
    window: Annotated[
        float | None,
        Option(
            metavar="S",
            help="The seconds of the window that a model of clips slides. The default is the "
            "length of its train clips.",
        ),
    ] = None,
    background: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS",
            help="A class of such a model that is no event. Repeat for more, or give '' for none. "
            "The default goes by names such as 'background' and 'noise'.",
        ),
    ] = None,
    columns: Columns = None,
    adapter: Adapter = None,
    trust_remote_code: Trust = False,
    precision: Precision = None,
    device: Device = "auto",
) -> None:
    """Find events in recordings of any length, with an export."""
    roles = parse_columns(columns or ())
    from atlas.export.detection import detect_corpus
    from atlas.export.running import Running

    with Display() as display:
        written = detect_corpus(
            Running.open(model, adapter, precision, device, display, trust_remote_code),
            audio,
            output,
            roles=roles,
            annotations=annotations,
            window=window,
            background=background or None,
        )
    _tell(written)


def _tell(written: Mapping[str, Path]) -> None:
    for name, path in written.items():
        print(printable(f"{name}: {path}"))


def _max_skipped(assignment: str | None) -> float:
    if assignment is None:
        return parse_config({}, "The options").max_skipped
    key, _, value = assignment.partition("=")
    if key.strip() != "max_skipped":
        raise InputError(
            f"--set {assignment}: embed takes only max_skipped. The export fixes the rest."
        )
    return parse_config({"max_skipped": value}, "--set").max_skipped
