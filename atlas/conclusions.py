"""What an audit concludes. docs/audit.md lists the findings.

A finding is a function of a cell's results, and has its place in `FINDINGS`. It yields one text
with the figure, the control and what to do, or nothing where it does not apply.
"""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from statistics import fmean

from atlas.audit_record import Monosemanticity
from atlas.checks import counted
from atlas.errors import examples
from atlas.record import Finding, Record
from atlas.report.study import CellResults
from atlas.results import Interval, Model
from atlas.sentence import validation_name
from atlas.stages.contest import ContestResult
from atlas.stages.frame_features import FrameFeaturesResult
from atlas.stages.mislabelled import MislabelledResult
from atlas.stages.steering import SteeringResult
from atlas.tasks import TASKS, metric_title

MOST = 7
CLOSE = 0.15  # how far from 0 the interval of a gain may reach, for two scores to be called level
SLIGHT = 0.05  # of a drop in score
FEWEST_PURE = 10  # of an untrained dictionary's features, for a share of them to be a control
# After one of these checks there is no score to lose, or to gain over another layer.
NO_SIGNAL = ("no_better_than_chance", "no_better_than_baseline")
FLATTERED = "These test clips also chose the layer, so confirm that under protocol 'holdout'."


class Fine(str):
    """A text that asks for no change. It comes after those that do."""


def conclude(cell: CellResults) -> list[Finding]:
    drawn = [(draw, text) for draw in FINDINGS for text in draw(cell)]
    drawn.sort(key=lambda pair: isinstance(pair[1], Fine))
    return [
        Finding(name=draw.__name__, text=str(text), across=draw in ACROSS)
        for draw, text in drawn[:MOST]
    ]


def doubt(cell: CellResults) -> Iterator[str]:
    """Every other finding rests on the scores, so the worst reason to doubt them comes first."""
    grave = [one for one in cell.record.caveats if one.gravity == "grave" or one.check in NO_SIGNAL]
    yield from sorted(grave, key=lambda one: one.check not in NO_SIGNAL)[:1]


def unchecked(cell: CellResults) -> Iterator[str]:
    if (record := cell.record).score is not None:
        return
    known, test = TASKS[record.task].known, record.splits["test"]
    how = ", which was proposed without labels," if record.proposal else ""
    yield (
        f"No test score shows that layer {record.selected_layer}{how} is better than the final "
        f"layer, or any good: {test.labelled:,} of {counted(test.clips, 'test clip')} are {known}. "
        f"Score it on {known} clips before you rely on it."
    )


def odd_sound(cell: CellResults) -> Iterator[str]:
    if not ((found := cell.find(FrameFeaturesResult)) and found.odd_sounds):
        return
    (own, odd), *rest = found.odd_sounds
    held = f"{odd.held_out_share or 0:.0%} and {odd.held_out_other_share or 0:.0%}"
    also = f" Check {examples(repr(one.label) for one, _ in rest)} too." if rest else ""
    yield (
        f"{own.label!r} seems to rest on one odd sound ({odd.description}; frame feature "
        f"{odd.feature}): on train it is in {odd.share:.0%} of that class's {found.counted} and "
        f"{odd.other_share:.0%} of the others, but outside train in {held}. Listen to its moments, "
        f"and mend the recordings if it does not belong to the class.{also}"
    )


def descriptors(cell: CellResults) -> Iterator[str]:
    record, audit = cell.record, cell.record.audit
    if not (audit and audit.baseline_gain is not None and (ends := audit.baseline_gain_interval)):
        return
    layer, them = _layer(record), "classical descriptors such as MFCCs"
    figures = (
        f"{metric_title(record)} is {record.score:z.2f} with the layer and "
        f"{audit.baseline_score:z.2f} with them ({_paired('gain', audit.baseline_gain, ends)})"
    )
    if ends[0] > 0:
        yield _won(record, f"{layer} beats {them}: {figures}.", "Prefer the encoder.")
    elif ends[1] < 0:
        yield _upper(f"{them} beat {layer}: {figures}. Use them, or try another encoder.")
    elif _is_level(ends):
        yield _upper(
            f"{them} do as well as {layer}, within the noise: {figures}. Try them before you pay "
            "for an encoder."
        )
    else:
        yield f"The test set cannot tell {layer} from {them}: {figures}. Add test clips."


def spectrogram(cell: CellResults) -> Iterator[str]:
    """For a head of frames, that control takes the place of the descriptors."""
    yield from (one for one in cell.record.caveats if one.check == "no_better_than_spectrogram")


def corruption(cell: CellResults) -> Iterator[str]:
    record = cell.record
    if not (worst := record.audit and record.audit.worst_corruption) or _lacks_signal(record):
        return
    layer, most = f"layer {record.selected_layer}", " most" * (worst.tried > 1)
    which = f"Of {worst.tried} corruptions, {worst.name}" if most else _upper(worst.name)
    if worst.drop is None or not worst.drop_interval:
        if worst.centred_drift_chance is not None:
            yield (
                f"{which} moves {layer}'s vectors{most}: by a centred cosine distance of "
                f"{worst.centred_drift:z.2f}{worst.sampled}, where another clip is "
                f"{worst.centred_drift_chance:z.2f} away. No score was measured under it, so "
                "score such audio before you rely on it."
            )
        return
    chance = "" if worst.score_chance is None else f"; chance {worst.score_chance:z.2f}"
    figures = (
        f"{metric_title(record)}{' on the one test split' if record.folds else ''} goes from "
        f"{worst.clean_score:z.2f} on clean audio to {worst.score:z.2f}{worst.sampled} "
        f"({_paired('drop', worst.drop, worst.drop_interval)}{chance})"
    )
    if worst.beyond_noise:
        near = f", and {examples(worst.close)} may be as bad" if worst.close else ""
        yield (
            f"{which} hurts {layer}{most}: {figures}{near}. If your audio can be like that, add "
            "such clips to train."
        )
        return
    more = "Raise corruptions.max_clips" if worst.sampled else "Add test clips"
    text = (
        f"No corruption, of {worst.tried} tried, is shown to hurt {layer} more than luck could: "
        f"under the worst, {worst.name}, {figures}. "
        f"{more} if a drop in that interval would matter."
    )
    yield Fine(text) if worst.drop < SLIGHT else text


def mislabelled(cell: CellResults) -> Iterator[str]:
    if not ((found := cell.find(MislabelledResult)) and (rows := found.mislabelled)):
        return
    named = (f"{row.clip_id} ({row.label!r}, sounds like {row.sounds_like!r})" for row in rows)
    most, one = max(row.label_probability for row in rows), len(rows) == 1
    yield (
        f"{len(rows):,} of {found.clips:,} clips {'is' if one else 'are'} probably mislabelled: "
        f"{examples(named, 2)}. Probes that never saw such a clip give its label "
        f"{max(ceil(100 * most), 1)}% or less, against {found.usual_probability:.0%} for the "
        "median clip. Listen to those in tables/mislabelled.csv, and correct the wrong labels."
    )


def encoders(cell: CellResults) -> Iterator[str]:
    if not (found := cell.find(ContestResult)):
        return
    record, rows = cell.record, found.of_the_leader
    level = [row for row in rows if row.gain_low <= 0]
    row, pairs = (level or rows)[0], len(found.contest) // 2
    widened = f", widened for {pairs} pairs" if pairs > 1 else ""
    figures = (
        f"{metric_title(record)} is {row.score:z.2f} for {row.encoder} and {row.other_score:z.2f} "
        f"for {row.other_encoder} ({_paired('gain', row.gain, [row.gain_low, row.gain_high])}"
        f"{widened})"
    )
    on = f"on {record.dataset}, of the {len(rows) + 1} compared"
    if level:
        names = [row.encoder, *(one.other_encoder for one in level)]
        yield (
            f"No encoder wins {on}: {figures}. Choose between {', '.join(names[:-1])} and "
            f"{names[-1]} by their cost and robustness, or add test clips."
        )
    elif record.protocol == "paper":
        yield f"The encoder {row.encoder} leads {on}: {figures}. {FLATTERED}"
    else:
        yield f"The encoder {row.encoder} wins {on}: {figures}. Use it if you can afford it."


def final_layer(cell: CellResults) -> Iterator[str]:
    record, audit = cell.record, cell.record.audit
    if not (audit and record.score_interval and (ends := record.gain_interval)):
        return
    if record.gain is None or _lacks_signal(record):
        return
    layer, score = _layer(record), f"{metric_title(record)} is {record.score:z.2f}"
    chosen = {fold.selected_layer for fold in record.folds or ()} or {record.selected_layer}
    if chosen == {record.final_layer}:
        cheaper = [n for n in record.as_good_layers or () if n < record.final_layer]
        advice = "Read it"
        if cheaper:
            judge = validation_name(record)
            advice = f"To save time, try layer {cheaper[-1]}, which {judge} cannot tell from it"
        yield (
            f"There is no gain over the final layer, since that was chosen: {score} "
            f"({_interval(record.score_interval)}). {advice}."
        )
        return
    figures = (
        f"{score} with it and {record.final.test_score:z.2f} with the final layer "
        f"({_paired('gain', record.gain, ends)})"
    )
    cut = f"cut at layer {record.selected_layer} keeps {audit.cost:.0%} of the operations"
    if ends[0] > 0:
        yield _won(record, f"{layer} beats the final layer: {figures}.", f"Export it; a {cut}.")
    elif ends[1] < 0:
        yield _upper(
            f"{layer} is worse on test than the final layer: {figures}. Add "
            f"{TASKS[record.task].known} clips and select again before you cut."
        )
    else:
        lead = f"the test set cannot tell {layer} from the final layer"
        if _is_level(ends):
            lead = f"{layer} shows no gain over the final layer beyond the noise"
        yield _upper(f"{lead}: {figures}. Claim no better score for it, only that a {cut}.")


def controls(cell: CellResults) -> Iterator[str]:
    if failed := list(_unbeaten(cell)):
        lead = "These analyses do not beat their controls"
        lead = lead if failed[1:] else "One analysis does not beat its control"
        yield f"{lead}: {'; '.join(failed)}. Rest no claim on {'them' if failed[1:] else 'it'}."


def _unbeaten(cell: CellResults) -> Iterator[str]:
    """With several seeds, the figures of the clip SAE and the transcoder are their means."""
    if frames := cell.find(FrameFeaturesResult):
        sae, at = frames.sae, f"the frame SAE of layer {frames.layer}"
        yield from _behind(f"{at} in held-out R²", sae.r2_held_out, "PCA", sae.pca_r2_held_out)
        control = _unless_few(sae.held_out_purity_untrained, sae.pure_features_untrained)
        purity = sae.held_out_purity, "untrained", control
        yield from _behind(f"{at} in features that keep to their class when held out", *purity)
        firsts = [one for one in frames.frame_classes if one.rank == 1]
        at = "the classes' first frame features in mean held-out"
        yield from _behind_a_control(f"{at} correlation with the class", firsts, "held_out_phi")
        yield from _behind_a_control(f"{at} event F1", frames.frame_events, "event_f1")
    rows = cell.record.audit.layers if cell.record.audit else []
    for row in [row for row in rows if row.layer == cell.record.selected_layer] or rows[:1]:
        at = f"the clip SAE of layer {row.layer}"
        yield from _behind(f"{at} in held-out R²", row.sae_r2, "PCA", row.pca_r2)
        ratio = row.monosemantic_ratio, "untrained", row.monosemantic_ratio_untrained
        control = _unless_few(row.held_out_purity_untrained, _pure_untrained(row))
        purity = row.held_out_purity, "untrained", control
        yield from _behind(f"{at} in features that keep to one class on train", *ratio) or _behind(
            f"{at} in features that keep to their class on test", *purity
        )
        ridge = row.transcoder_r2, "ridge regression", row.ridge_r2
        yield from _behind("the transcoder to the next layer in held-out R²", *ridge)
        if row.msfs is not None and row.msfs_chance is not None and row.msfs >= row.msfs_chance:
            yield f"ablation ({row.msfs:.4g} features needed, random ones {row.msfs_chance:.4g})"
        elif row.msfs_outcome == "not reached":
            yield "ablation (it found no features whose removal breaks the probe)"
        steering = cell.find(SteeringResult, row.layer)
        if steering and (one := steering.near_one()).hit_rate_low <= one.hit_rate_chance:
            yield (
                f"steering in hits beyond the noise ({one.hit_rate:.2f}{steering.sampled}, "
                f"{_interval([one.hit_rate_low, one.hit_rate_high])}, shuffled labels "
                f"{one.hit_rate_chance:.2f})"
            )


def _unless_few(share: float | None, features: float | None) -> float | None:
    """One lucky feature makes a share of 1, which no dictionary beats."""
    return None if features is not None and features < FEWEST_PURE else share


def _pure_untrained(row: Monosemanticity) -> float | None:
    """Estimate the control's pure features, as if it had as many live ones as the SAE."""
    ours, theirs = row.monosemantic_ratio, row.monosemantic_ratio_untrained
    return row.pure_features * theirs / ours if row.pure_features and ours and theirs else None


def _behind(what: str, value: float | None, name: str, control: float | None) -> list[str]:
    """A lead too small to be printed is none."""
    if value is None or control is None or round(value, 2) > round(control, 2):
        return []
    return [f"{what} ({value:z.2f}, {name} {control:z.2f})"]


def _behind_a_control(what: str, rows: Sequence[Model], field: str) -> list[str]:
    """Name the control that leads furthest, on the classes that have a figure for both."""
    means = []
    for end, name in (("untrained", "untrained"), ("neuron", "the best neuron")):
        pairs = [(getattr(row, field), getattr(row, f"{field}_{end}")) for row in rows]
        if known := [pair for pair in pairs if None not in pair]:
            ours, theirs = map(fmean, zip(*known, strict=True))
            means.append((theirs - ours, ours, name, theirs))
    return _behind(what, *max(means)[1:]) if means else []


def _won(record: Record, claim: str, advice: str) -> str:
    """A layer that the test clips chose has not won on them."""
    if record.protocol == "paper":
        return _upper(f"{claim} {FLATTERED}")
    return Fine(_upper(f"{claim} {advice}"))


def _layer(record: Record) -> str:
    return "the layer that each fold chose" if record.folds else f"layer {record.selected_layer}"


def _lacks_signal(record: Record) -> bool:
    return any(one.name in NO_SIGNAL for one in record.checks)


def _is_level(ends: Interval) -> bool:
    return max(map(abs, ends)) <= CLOSE


def _paired(noun: str, value: float, ends: Interval) -> str:
    return f"{noun} {value:z.2f}, {_interval(ends)}"


def _interval(ends: Interval) -> str:
    """An end keeps its sign, since the verdict rests on that."""
    low, high = (format(end, ".1g" if 1e-4 <= abs(end) < 0.005 else "z.2f") for end in ends)
    return f"95% interval {low} to {high}"


def _upper(text: str) -> str:
    return text[0].upper() + text[1:]


FINDINGS: tuple[Callable[[CellResults], Iterator[str]], ...] = (  # the most important first
    doubt,
    unchecked,
    odd_sound,
    descriptors,
    spectrogram,
    corruption,
    mislabelled,
    encoders,
    final_layer,
    controls,
)
ACROSS = (encoders,)  # those that another cell can change
