"""The heads of one cell side by side: which layer validation chooses, and how the proposal did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from atlas.analyses.bootstrap import interval, whole_groups
from atlas.analyses.error_rates import rate_draws, relative_reduction
from atlas.analyses.geometry import label_free_layers
from atlas.errors import examples
from atlas.files import Json, StrPath, read_json
from atlas.stages.depth import NotApplicable, made_from
from atlas.stages.speech import Spoken, read_spoken

RATES = {"cer": ("character_errors", "characters"), "wer": ("word_errors", "words")}
ADVICE = {
    "still improving": "Its error rate may be too high. Raise asr.max_rounds.",
    "mostly blanks": "It writes almost nothing, so its error rate says little of the layer. More "
    "transcripts may help, or a larger asr.max_rounds.",
}


@dataclass(frozen=True)
class Rates:
    """One rate of every head, on the same resamples of one split."""

    values: NDArray[np.float64]  # (heads,)
    draws: NDArray[np.float64]  # (resamples, heads)

    def of(self, name: str, head: int) -> Json:
        low, high = interval(self.draws)[head]
        return {name: float(self.values[head]), f"{name}_low": low, f"{name}_high": high}

    def gains(self, head: int) -> list[list[float]]:
        """Return the interval of each head's rate less this one's."""
        return interval(self.draws - self.draws[:, [head]])


def recognition(
    *,
    heads: Sequence[StrPath],
    clips: StrPath,
    geometry: StrPath,
    protocol: str,
    resamples: int,
    seed: int,
) -> Json:
    contents, spoken = list(map(read_json, heads)), read_spoken(clips)
    trained = {one["layer"]: one for one in contents if not one["skipped"]}
    if not trained:
        raise NotApplicable(contents[0]["skipped"])
    layers, first = sorted(trained), next(iter(trained.values()))
    # The first seed's heads come first. They are the ones that choose, and are exported.
    runs = [(n, trained[n]["runs"][k]) for k in range(len(first["runs"])) for n in layers]
    rows = [
        {"layer": n, "seed": run["seed"], "outcome": run["outcome"]}
        | {"steps": int(run["checks"]["steps"][-1])}
        for n, run in runs
    ]
    cers: dict[str, Rates] = {}
    splits = {}
    for split in (split for split in ("validation", "test") if spoken[split]):
        units = np.array([clip.unit for clip, _ in spoken[split]])
        for name, (errors, lengths) in RATES.items():
            counts = np.array([run[split][errors] for _, run in runs])
            sizes = np.array(runs[0][1][split][lengths])
            rates = Rates(*rate_draws(counts, sizes, units, resamples, seed))
            rows = [row | rates.of(f"{split}_{name}", head) for head, row in enumerate(rows)]
            cers |= {split: rates} if name == "cer" else {}
        splits[split] = {
            "clips": len(units),
            "units": len(set(units)),
            "resampled": "groups" if whole_groups([units]) else "clips",
            "gains": [cers[split].gains(head)[: len(layers)] for head in range(len(layers))],
        }
    proposed = label_free_layers(read_json(geometry)["geometry_score"])["geometry"]
    warnings = [one["skipped"] for one in contents if one["skipped"]]
    if protocol != "holdout":
        warnings.append(f"Protocol '{protocol}' does not apply to speech, so 'holdout' was used.")
    return {
        "head_layers": layers,
        "folders": [f"layer_{trained[layer]['asked']}" for layer in layers],
        "best_layer": layers[int(cers["validation"].values[: len(layers)].argmin())],
        "proposal": _proposal(cers, layers, proposed),
        "asr": rows,
        "splits": splits,
        **{key: first[key] for key in ("train_clips", "too_short", "characters", "data")},
        "warnings": [*warnings, *_doubts(first, spoken, rows)],
        **made_from(first, resamples=resamples),
    }


def _proposal(cers: dict[str, Rates], layers: list[int], proposed: int) -> Json:
    """It holds if validation puts it below the final layer. Test says by how much."""
    own, final = layers.index(proposed), len(layers) - 1
    on_validation = cers["validation"].values[[own, final]].tolist()
    found = {
        "layer": proposed,
        "held": None if own == final else on_validation[0] < on_validation[1],
        "validation_reduction": relative_reduction(*on_validation),
        "reduction": None,
        "reduction_interval": None,
    }
    if test := cers.get("test"):
        found["reduction"] = relative_reduction(*test.values[[own, final]].tolist())
        if test.draws[:, final].all():
            (found["reduction_interval"],) = interval(
                1 - test.draws[:, [own]] / test.draws[:, [final]]
            )
    return found


def _doubts(head: Json, spoken: Spoken, rows: Sequence[Json]) -> Iterator[str]:
    for outcome, advice in ADVICE.items():
        if stalled := sorted({row["layer"] for row in rows if row["outcome"] == outcome}):
            yield f"The head did not converge at layer {examples(map(str, stalled), 8)}. {advice}"
    if count := head["too_short"]:
        yield (
            f"Clips with more characters than frames were left out of training: {count}. Check "
            "that their transcripts belong to their audio."
        )
    held = "".join(text for split in ("validation", "test") for _, text in spoken[split])
    if unseen := sorted(set(held) - set(head["characters"])):
        yield (
            "Characters that no train transcript has count as errors: "
            f"{examples(map(repr, unseen), 8)}, {sum(map(held.count, unseen))} times in all."
        )
