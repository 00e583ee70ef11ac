"""The model card, from what export.json holds."""

import re
from collections.abc import Iterable, Iterator

from atlas.encoders.families import family_named
from atlas.encoders.family import Family
from atlas.export.heads import calibration_sentences, novelty_sentences, tuned_sentences
from atlas.export.manifest import CHECKPOINT, Manifest
from atlas.export.recipe import adapted_recipe, recipe
from atlas.export.serving import graph_section, pipeline_section
from atlas.limits import MIN_SECONDS
from atlas.report.progress import printable
from atlas.tasks import TASKS
from atlas.tasks.head import CardLines, Head

MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#]")


def headline(export: Manifest) -> list[str]:
    """Return plain sentences on which layer this is, and how well it does."""
    layer, scores = f"Layer {export.layer} of {export.final_layer}", export.scores
    task = TASKS[export.task]
    known, reader, trained = f"{task.role}s", task.head_name, task.has_head(export)
    if export.method == "named":
        choice = f"{layer} was named with --layer. The run's own answer is layer "
        choice += f"{export.selected_layer}."
        if scores:
            choice += " If test scores guided that choice, those here flatter it."
    elif export.proposal:
        choice = (
            f"{layer} is only a proposal, by the '{export.method}' selector: no {known} played "
            "a part, and it can be worse than the final layer."
        )
        if not trained:
            choice += f" A few {known} would settle it."
    else:
        choice = f"{layer} was chosen with {known}, by the '{export.method}' selector."
    if export.sample:
        choice += f" The run read only {export.sample.words}, and every figure is of that."
    if not trained:
        return [choice, f"For want of {known}, there is no {reader} and no score."]
    tuned = tuned_sentences(export, task.metric(scores.metric).title if scores else "")
    if not scores:
        return [choice, f"The {reader} has no score, because no test clip has {known}.", *tuned]
    low, high = scores.test_interval
    return [
        choice,
        f"The {reader}'s {task.metric(scores.metric).title} on {task.tested(scores)} is "
        f"{scores.test_score:.3f} (95% interval {low:.3f} to {high:.3f}).",
        *tuned,
    ]


def adapter_notes(export: Manifest) -> list[str]:
    """Return plain sentences on what a user's adapter, or a model's own code, means for it."""
    if export.checkpoint.own_code:
        return ["It holds the model's own code, which embed runs only with --trust-remote-code."]
    if not (adapter := export.checkpoint.adapter):
        return []
    notes = [f"It runs only with its adapter, {adapter}, which embed takes as --adapter."]
    if not export.model.cut:
        notes.append(
            "The adapter does not define save_cut, so the whole checkpoint was copied. The blocks "
            "above the layer are loaded, and not run."
        )
    return notes


def _family(export: Manifest) -> Family:
    return family_named(export.checkpoint.family)


def render_card(export: Manifest, head: Head | None) -> str:
    checkpoint, lines = export.checkpoint, head.card(export) if head else None
    linear = head.linear() if head else None
    base = "" if checkpoint.local else f'base_model: "{checkpoint.source}"\n'
    library = "audio-atlas" if export.checkpoint.adapter else "transformers"
    parts = [
        f"---\nlibrary_name: {library}\n{base}tags: [audio, audio-atlas]\n---",
        f"# {_text(export.encoder)}, cut at layer {export.depth}",
        f'Made by audio-atlas from a run on the dataset "{_text(export.dataset)}". It maps a '
        f"clip to a vector of {export.width} numbers"
        + (f", and {lines.purpose}." if lines else "."),
        _text(" ".join(headline(export))),
    ]
    sections = {
        "Warnings": _bullets(map(_text, export.warnings)),
        "Use": "\n\n".join(_use(export, head, lines)),
        "ONNX": "\n\n".join(graph_section(export, linear, lines.imports if lines else ())),
        "transformers' pipeline": "\n\n".join(pipeline_section(export, linear)),
        "Scores": "\n\n".join(_scores(export, lines)),
        "Probabilities": " ".join(calibration_sentences(export)),
        "Unfamiliar clips": " ".join(novelty_sentences(export)),
        **{title: _text(text) for title, text in (lines.listed if lines else {}).items()},
        "Preprocessing": _bullets(_preprocessing(export)),
        "The model": _bullets(_model(export)),
    }
    parts += [f"## {title}\n\n{body}" for title, body in sections.items() if body]
    return "\n\n".join(parts) + "\n"


def _text(text: str) -> str:
    """Keep the user's text on one line, and from being read as Markdown or HTML."""
    return MARKUP.sub(r"\\\g<0>", printable(text))


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _use(export: Manifest, head: Head | None, lines: CardLines | None) -> Iterator[str]:
    if adapter := export.checkpoint.adapter:
        yield _text(" ".join(adapter_notes(export)))
        yield "An adapter is code, so read it before you run it. These lines need audio-atlas."
        yield f"```python\n{adapted_recipe(adapter, head)}```"
        return
    yield from map(_text, adapter_notes(export))
    yield "These lines need transformers 5, torch and soxr, and nothing of audio-atlas."
    yield f"```python\n{recipe(_family(export), export, lines)}```"
    call = export.task if head else "embed"
    command = (lines or CardLines).command
    yield f'With soundfile, a file is then `{call}(*soundfile.read("clip.wav"))`. {command}'
    if export.settings.dtype != "float32":
        yield (
            "The run used bfloat16 for its large products, and these lines use float32. Their "
            "vectors differ slightly from the run's, which can change a borderline answer."
        )


def _scores(export: Manifest, lines: CardLines | None) -> Iterator[str]:
    if not ((scores := export.scores) and lines):
        return
    task = TASKS[export.task]
    reader, title = task.head_name, task.metric(scores.metric).title
    own = f"Layer {export.layer}, {'the plain' if export.tuned else 'this'} {reader}"
    rows = [(own, scores.test_score, scores.test_interval)]
    if export.layer != export.final_layer:
        final = f"Layer {export.final_layer}, the whole encoder's last, with its own {reader}"
        rows += [(final, scores.final_score, scores.final_interval)]
        rows += [("Gain", scores.gain, scores.gain_interval)]
    if tuned := export.tuned and export.tuned.scores:
        rows += [("The tuned head, which gives the answers", tuned.test_score, tuned.test_interval)]
        rows += [(f"Its gain over the plain {reader}", tuned.gain, tuned.gain_interval)]
    table = [f"| | Test {title} | 95% interval |", "|---|---|---|"]
    table += [f"| {name} | {x:.3f} | {low:.3f} to {high:.3f} |" for name, x, (low, high) in rows]
    yield "\n".join(table)
    yield lines.scoring


def _preprocessing(export: Manifest) -> Iterator[str]:
    model, settings = export.model, export.settings
    rate, crop = model.sample_rate, settings.max_seconds
    window = model.window_seconds
    yield (
        f"Channels are averaged, and audio is resampled to {rate} Hz with soxr at its default "
        "quality. Another resampler gives somewhat different vectors."
    )
    yield f"Only the first {crop:g} s of a clip are read." if crop else "A clip is read whole."
    yield f"A clip must last at least {MIN_SECONDS * 1000:g} ms."
    if export.fitted_seconds:
        lasted = " to ".join(dict.fromkeys(f"{x:.3g}" for x in export.fitted_seconds))
        yield (
            f"Nearly all train clips lasted {lasted} s. A vector depends on its "
            "clip's length, so answers for clips of other lengths can be wrong."
        )
    if not crop or crop > window:
        yield (
            f"Audio longer than {window:g} s is cut into windows of that length. Each is encoded "
            "alone, and their vectors are averaged by length. Given such audio whole, transformers "
            "gives another vector."
        )
    if export.checkpoint.adapter:
        yield "The adapter's `prepare` makes each window's input."
    else:
        yield _family(export).input_note(model, settings.options)


def _model(export: Manifest) -> Iterator[str]:
    checkpoint, layer = export.checkpoint, export.layer
    source = _text(checkpoint.source)
    if checkpoint.local:
        source = f'a local folder named "{source}"'
    else:
        source += f" at revision `{checkpoint.revision}`"
    yield f"Source: {source}. Its licence applies to these weights."
    yield f"Fingerprint of the source's files: `{checkpoint.sha256}`."
    if export.checkpoint.adapter:
        yield f"Fingerprint of the adapter: `{checkpoint.adapter_sha256}`."
        yield f"The adapter loads the folder `{CHECKPOINT}`. A vector is the mean of layer {layer}."
        yield f"In the whole encoder: {_text(export.readout)}"
    else:
        yield from _cut(export)
    yield "`export.json` holds these facts, the library versions, and a hash of each file."


def _cut(export: Manifest) -> Iterator[str]:
    model, layer = export.model, export.layer
    yield f"A `{model.class_name}` of {model.weights:,} weights, in float32."
    yield f"Layer {layer} is its `{model.read}`, and a vector is the mean of that."
    if export.inner:
        yield (
            f"The folder `{CHECKPOINT}` has a second cut, at layer {export.depth}, since the tuned "
            "head reads that. `embed` and the code above run that one."
        )
    elif export.depth > layer:
        yield f"The blocks up to layer {export.depth} stay, since the tuned head reads that."
    elif model.spare_block:
        yield (
            "One spare block stays, so that the final LayerNorm does not fall on the layer. "
            "`last_hidden_state` is not the layer."
        )
    if model.cut is False:
        yield "Its config cannot leave out the blocks above the layer. They stay, and are not run."
    yield from _family(export).cut_notes
    yield f"In the whole encoder: {export.readout}"
