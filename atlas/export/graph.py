"""model.onnx: one graph from the waveform to the vector and the head's answers.

It is recorded by torch's tracer, which follows a forward pass that is paused at a block. A trace
can be right at its own length alone, so no graph is kept before it has been compared at others.
"""

import json
import shutil
import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from atlas.analyses.readout import Readout, Statistic
from atlas.audio import Wave
from atlas.corpora.clips import Clip
from atlas.corpora.reading import beginning
from atlas.encoders.checkpoints import Checkpoint
from atlas.encoders.comparing import synthetic_sounds
from atlas.encoders.families import family_named
from atlas.encoders.guarded import Guarded
from atlas.encoders.loading import quiet
from atlas.encoders.timeline import as_source
from atlas.encoders.tracing import AdapterTracer, Tracer, Untraceable
from atlas.errors import InputError, tells_of_full_disk
from atlas.export.encoder import predictor_of
from atlas.export.linear import Linear
from atlas.export.manifest import GRAPH, GRAPH_DATA, Graph, Manifest
from atlas.limits import MIN_SECONDS
from atlas.predictor import Predictor

OPSET = 17
TOLERANCE = 1e-3  # for numbers up to 10. Beyond that, it grows with the largest.
MOST_BYTES = 2_000_000_000  # of weights inside the graph's file, which protobuf limits to 2 GiB
TRIED_SECONDS = (MIN_SECONDS, 0.337, 2.119)  # and the longest
TRACED_SECONDS = 0.713
LINKS = {"softmax": lambda x: x.softmax(dim=-1), "sigmoid": torch.sigmoid, "none": lambda x: x}
# It crops the wave. ONNX cannot raise an error, so a wrong length makes the Reshape impossible.
GATE = """
gate (float[1, samples] wave) => (float[1, kept] cropped) {{
    gate_zero = Constant <value_ints = [0]> ()
    gate_one = Constant <value_ints = [1]> ()
    gate_least = Constant <value_ints = [{least}]> ()
    gate_most = Constant <value_ints = [{most}]> ()
    gate_crop = Constant <value_ints = [{crop}]> ()
    gate_size = Shape <start = 1> (wave)
    gate_kept = Min (gate_size, gate_crop)
    gate_short = Less (gate_kept, gate_least)
    gate_long = Greater (gate_kept, gate_most)
    gate_wrong = Or (gate_short, gate_long)
    gate_shape = Where (gate_wrong, gate_most, gate_one)
    gate_start = Reshape (gate_zero, gate_shape)
    cropped = Slice (wave, gate_start, gate_kept, gate_one)
}}
"""

Outputs = dict[str, NDArray]


class Whole(nn.Module):
    """From (1, samples) to (1, width), and to the answers for the clip or for each frame."""

    def __init__(self, tracer: Tracer, model: Predictor, head: Linear | None) -> None:
        super().__init__()
        self.tracer, self.layer, self.head = tracer, model.layer, head
        self.readout = model.readout or Readout((model.layer,))
        self.of_frames = model.task.reads_frames

    def forward(self, waves: Tensor) -> tuple[Tensor, ...]:
        with closing(self.tracer.layers(wave := waves[0])) as found:
            layers = list(islice(found, self.readout.layers[-1] + 1))
        vector = _pooled(layers[self.layer], "mean")[None]
        if not (head := self.head):
            return (vector,)
        if self.of_frames:
            reading = self.tracer.heard(layers[self.layer], wave)
        else:
            reading = torch.cat([_pooled(layers[n], kind) for n, kind in self.readout.parts])
        arrays = head.mean, head.scale, head.weight.T, head.bias
        mean, scale, weight, bias = (torch.tensor(x, dtype=torch.float32) for x in arrays)
        return vector, LINKS[head.link]((reading[None] - mean) / scale @ weight + bias)


def _pooled(rows: Tensor, statistic: Statistic) -> Tensor:
    """onnxruntime adds rows one by one, which drifts in float32."""
    mean = rows.double().mean(dim=0)
    centred = rows.double() - mean
    return (mean if statistic == "mean" else (centred * centred).mean(dim=0).sqrt()).float()


def write_graph(
    folder: Path, export: Manifest, checkpoint: Checkpoint, clips: Sequence[Clip]
) -> Graph:
    """Add the graph to the export in `folder`, and return how well it agrees with `embed`.

    checkpoint: the run's own. clips: a few of the run's, which are tried if they are still there.
    """
    model = predictor_of(folder, export, checkpoint, "float32", "cpu")
    head = model.head.linear() if model.head else None
    names = ["vector", head.output] if head else ["vector"]
    rate, seconds = export.model.sample_rate, export.settings.max_seconds
    crop = round(seconds * rate) if seconds else np.iinfo(np.int64).max
    longest = min(crop, export.model.window_samples)
    *sounds, traced = _sounds(rate, longest)
    own = _read(clips, rate, longest)
    waves = [*sounds, *own]
    try:
        graph = _trace(Whole(_tracer(model), model, head), traced, names, folder)
        _gate(graph, rate, export.model.window_samples, crop)
        about = {"sample_rate": rate, "layer": export.layer, **(head.about if head else {})}
        onnx.helper.set_model_props(graph, {key: json.dumps(x) for key, x in about.items()})
        apart = _save(graph, folder)
        del graph
        found = _served(folder, waves, names)
    except Exception as error:  # the model's code and the exporter may raise anything
        if isinstance(error, OSError | MemoryError) or tells_of_full_disk(str(error)):
            raise
        cause = " ".join(str(error).split())[:300].rstrip(".")
        if not (of_input := isinstance(error, Untraceable)):
            cause = f"a trial of it fails, with {type(error).__name__}: {cause}"
        raise _refusal(export, cause, of_input) from error
    exact = _expected(model, head, waves)
    for wave, ours, theirs in zip(waves, found, exact, strict=True):
        for name, x in theirs.items():
            gap = np.abs(ours[name] - x).max() if ours[name].shape == x.shape else np.inf
            if not gap <= _allowed(x, head if name != "vector" else None):
                where = f"on a clip of {len(wave) / rate:.3g} s"
                raise _refusal(export, f"{where}, its `{name}` would be {gap:.2g} from embed's")
    mixed = None
    if export.settings.dtype != "float32":
        model = predictor_of(folder, export, checkpoint, "mixed", "auto")
        if model.encoder.dtype != torch.float32:
            tried = slice(len(sounds) if own else 0, None)
            mixed = _differences(found[tried], _expected(model, head, waves[tried]))
    return Graph(
        sounds=len(sounds),
        clips=len(own),
        differences=_differences(found, exact),
        mixed_differences=mixed,
        weights_apart=apart,
    )


def _allowed(expected: NDArray, head: Linear | None) -> float:
    """A number has the user's unit, so it may move as if each standardised input had."""
    unit = np.abs(head.weight).sum() if head and head.link == "none" else 0
    return TOLERANCE * max(1, np.abs(expected).max() / 10, unit)


def _refusal(export: Manifest, cause: str, of_input: bool = False) -> InputError:
    advice = "Nothing was written. Export it without --onnx"
    if of_input or export.checkpoint.adapter:
        advice += ", or use an adapter with `prepare_tensor`, as in docs/adapters.md"
    return InputError(f"{export.encoder} cannot become an ONNX graph: {cause}. {advice}.")


def _sounds(rate: int, longest: int) -> list[Wave]:
    """Return synthetic sounds of several lengths to try, and then one to trace."""
    sound = np.concatenate(synthetic_sounds(rate))
    sizes = {longest, *(min(round(seconds * rate), longest) for seconds in TRIED_SECONDS)}
    return [
        np.resize(sound, n) for n in (*sorted(sizes), min(round(TRACED_SECONDS * rate), longest))
    ]


def _read(clips: Sequence[Clip], rate: int, longest: int) -> list[Wave]:
    waves = []
    for clip in clips:
        with suppress(InputError):  # an export needs no audio
            waves.append(beginning(clip, rate, longest / rate)[:longest])
    return waves


def _tracer(model: Predictor) -> Tracer:
    how = model.device, torch.float32, model.fitted.options, model.folder
    encoder = model.checkpoint.load(*how, plain=True)
    if isinstance(encoder, Guarded):
        return AdapterTracer(encoder.own)
    return family_named(model.checkpoint.family).tracer(encoder)


def _trace(whole: Whole, wave: Wave, names: list[str], folder: Path) -> onnx.ModelProto:
    """A large model is written with a file for each weight, so it gets a folder of its own."""
    axes = {"cropped": {1: "kept"}} | (
        {names[1]: {1: "frames"}} if whole.of_frames and whole.head else {}
    )
    whole.register_forward_pre_hook(_hide_failed_graph)
    with TemporaryDirectory(dir=folder) as scratch:
        with torch.no_grad(), quiet(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of sizes that may be fixed, which the trials decide
            torch.onnx.export(
                whole.eval(),
                (torch.tensor(wave)[None],),
                file := str(Path(scratch, GRAPH)),
                input_names=["cropped"],
                output_names=names,
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
        return onnx.load(file)


def _hide_failed_graph(*_: object) -> None:
    """torch 2.14 turns its log on as an export begins, and would print all of a failed graph."""
    with suppress(AttributeError):
        torch._C._jit_set_onnx_log_enabled(False)


def _gate(model: onnx.ModelProto, rate: int, window: int, crop: int) -> None:
    """Put GATE before the graph. onnxruntime's error quotes the name of the node that fails."""
    least = round(MIN_SECONDS * rate)
    gate = onnx.parser.parse_graph(GATE.format(least=least, most=window, crop=crop))
    span = f"at least {least}" if crop <= window else f"{least} to {window}"
    gate.node[-2].name = f"The wave must have {span} samples, at {rate} Hz"
    for place, node in enumerate(gate.node):
        model.graph.node.insert(place, node)
    model.graph.input[0].CopyFrom(gate.input[0])


def _save(model: onnx.ModelProto, folder: Path) -> bool:
    """Return whether the weights needed a file of their own."""
    apart = sum(len(weight.raw_data) for weight in model.graph.initializer) > MOST_BYTES
    onnx.save(model, folder / GRAPH, save_as_external_data=apart, location=GRAPH_DATA)
    if apart:
        shutil.copymode(folder / GRAPH, folder / GRAPH_DATA)
    return apart


def _served(folder: Path, waves: Sequence[Wave], names: list[str]) -> list[Outputs]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
    found = (session.run(names, {"wave": wave[None]}) for wave in waves)
    return [{name: x[0] for name, x in zip(names, outputs, strict=True)} for outputs in found]


def _expected(model: Predictor, head: Linear | None, waves: Sequence[Wave]) -> list[Outputs]:
    found = model.run(as_source("a trial clip", wave, model.sample_rate) for wave in waves)
    return [
        {"vector": vector} | ({head.output: head.answers(reading)} if head else {})
        for vector, reading in found
    ]


def _differences(found: Sequence[Outputs], expected: Sequence[Outputs]) -> dict[str, float]:
    pairs = list(zip(found, expected, strict=True))
    largest = {name: max(np.abs(a[name] - b[name]).max() for a, b in pairs) for name in found[0]}
    return {name: float(f"{x:.2g}") for name, x in largest.items()}
