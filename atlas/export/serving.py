"""What a model card says of the tools that serve an export: onnxruntime and `pipeline`."""

from collections.abc import Iterator, Mapping, Sequence

from atlas.export.linear import Linear
from atlas.export.manifest import GRAPH, GRAPH_DATA, Graph, Manifest
from atlas.limits import MIN_SECONDS
from atlas.tasks import TASKS

SESSION = f"""\
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession("{GRAPH}")  # from where this card is
about = {{key: json.loads(x) for key, x in session.get_modelmeta().custom_metadata_map.items()}}
RATE = about["sample_rate"]


def run(wave, rate):
    \"\"\"wave: floats with full scale at 1, as (samples,) or (samples, channels).\"\"\"
    if rate != RATE or np.asarray(wave).dtype.kind != "f":
        raise ValueError(f"The graph takes floats at {{RATE}} Hz. Convert the audio first.")
    wave = np.asarray(wave, np.float32).reshape(len(wave), -1).mean(axis=1)
    return [output[0] for output in session.run(None, {{"wave": wave[None]}})]


def embed(wave, rate):
    return run(wave, rate)[0]
"""
ANSWERS = """

def answers(wave, rate):
    return run(wave, rate)[1]


"""
CALL = 'pipeline("audio-classification", FOLDER)'


def graph_summary(export: Manifest) -> list[str]:
    """Return plain sentences on what the graph takes, and how far it is from `embed`."""
    if not (graph := export.onnx):
        return []
    crop, window = export.settings.max_seconds, export.model.window_seconds
    longer = f"to {window:g} s, and stops with an error on a longer one"
    if crop and crop <= window:
        longer = f"or more, and reads the first {crop:g} s"
    tried = f"{graph.sounds} synthetic sounds of different lengths"
    tried += f" and {graph.clips} of the run's clips" if graph.clips else ""
    lines = [
        f"{GRAPH} takes a clip of {MIN_SECONDS * 1000:g} ms {longer}.",
        f"On {tried}, it differed from embed by at most {_by(graph.differences)}.",
    ]
    return [*lines, _mixed(graph)] if export.settings.dtype != "float32" else lines


def _mixed(graph: Graph) -> str:
    said = "The graph is in float32, so embed runs this export in float32 too. The run and its "
    said += "scores used bfloat16, as embed does with --precision mixed"
    if not graph.mixed_differences:
        return f"{said}. This machine cannot measure how far that differs."
    return (
        f"{said}. On those {'clips' if graph.clips else 'sounds'}, that differed from the graph by "
        f"up to {_by(graph.mixed_differences)}, which can change a borderline answer."
    )


def _by(differences: Mapping[str, float]) -> str:
    return " and ".join(f"{x:g} in the {name}" for name, x in differences.items())


def graph_section(export: Manifest, head: Linear | None, imports: Sequence[str]) -> Iterator[str]:
    """imports: the standard modules that the head's code needs."""
    if not (graph := export.onnx):
        return
    rate, outputs = export.model.sample_rate, f"`vector` [1, {export.width}]"
    if head:
        frames = "frames, " * TASKS[export.task].reads_frames
        outputs += f" and `{head.output}` [1, {frames}{len(head.weight)}]"
        outputs += ", from the tuned head" if export.tuned else ""
    yield (
        f"`{GRAPH}` maps `wave` [1, samples], mono float32 at {rate} Hz, to {outputs}."
        + (f" Its weights are in `{GRAPH_DATA}`, which must stay beside it." * graph.weights_apart)
    )
    yield " ".join(graph_summary(export))
    yield "These lines need only onnxruntime and numpy."
    modules = "".join(f"import {name}\n" for name in ("json", *imports))
    yield f"```python\n{modules}\n{SESSION}{ANSWERS + head.code if head else ''}```"
    yield (
        f"Bring audio of another rate to {rate} Hz with `soxr.resample`, as the run did. Unlike "
        "`embed`, the graph warns of no clip, however unlike the train clips it is."
    )


def pipeline_section(export: Manifest, head: Linear | None) -> Iterator[str]:
    if not (export.pipeline and head):
        cause = "no head of transformers reads this layer as the probe does"
        if not head or TASKS[export.task].reads_frames:
            cause = "this export has no probe that transformers could run"
        yield (
            f"Do not use `{CALL}` or `AutoModelForAudioClassification`: {cause}. The pipeline "
            "stops with an error, and that class finds no trained head to load."
        )
        return
    probe = "plain probe's" if export.tuned else "probe's"
    yield (
        f"In transformers 5, `{CALL}` gives the {probe} {head.output}. "
        + ("It cannot run the tuned head, which the other ways use. " if export.tuned else "")
        + "Its head's weights are in `model.safetensors`, so other classes report them as unused."
    )
    rate, window = export.model.sample_rate, export.model.window_samples
    crop = round((export.settings.max_seconds or window) * rate)
    yield (
        f"Give it one clip at a time, as a mono array at {rate} Hz of at most {min(crop, window)} "
        "samples. It does not crop or divide a longer clip as the run did, resamples in another "
        "way, and pads a batch. Each of those changes the answer, with no warning. Pass "
        "`top_k=None` for more than its five highest scores."
    )
