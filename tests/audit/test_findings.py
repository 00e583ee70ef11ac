"""From planted layers, through the stages, to what an audit concludes."""

import json
import re
from dataclasses import replace
from io import StringIO

import numpy as np
import pytest
from safetensors.numpy import save_file

from atlas.analyses.contest import pairwise_gains
from atlas.analyses.descriptors import FAMILIES
from atlas.analyses.mislabels import doubt_labels
from atlas.analyses.scores import accuracy, spread
from atlas.analyses.steering import Steered
from atlas.audit_record import Audit
from atlas.conclusions import FINDINGS, conclude
from atlas.files import stamp
from atlas.record import Record
from atlas.report import grid
from atlas.report.details import details
from atlas.report.glossary import TERMS
from atlas.report.papers import audit_tables
from atlas.report.progress import plain_console
from atlas.report.study import CellResults, Study
from atlas.report.terminal import show_record
from atlas.stages.contest import contest
from atlas.stages.digest import worst_of
from atlas.stages.perturbation import PerturbationResult, PerturbationRow
from atlas.stages.probes import ProbesResult
from atlas.stages.selection import SelectionResult
from atlas.stages.shared.calling import read_result
from atlas.stages.shared.cells import Dataset
from atlas.stages.steering import SteeringResult
from atlas.tasks import TASKS
from tests.analyses.planted import make_labels, planted_layers
from tests.analyses.stages import MADE, files, make_clips, run, run_stages, write_cost
from tests.audit.planted_frames import frame_features
from tests.audit.test_choices import means
from tests.speech.test_record import decide, recognised
from tests.test_docs import ROOT
from tests.test_record import CLASSES, SPLITS, scoring

NAMES = {"encoder": "enc", "dataset": "set"}
CLIPS = make_clips(CLASSES, SPLITS)


def audit(folder, layers, described, clips=CLIPS, protocol="holdout", **how):
    """described: the (clips, 1) values of every family of descriptors. Return the record."""
    folder.mkdir(exist_ok=True)
    run_stages(folder, clips, layers, protocol=protocol, **how)
    write_cost(folder, np.linspace(0.25, 1, len(layers)).tolist())
    metadata = {key: json.dumps(value) for key, value in stamp({}).items()}
    save_file({n: described.copy() for n in FAMILIES}, files(folder)["descriptors"], metadata)
    run("baseline", folder, protocol=protocol, c=1.0, folds=2, resamples=300, seed=0)
    run("mislabelled", folder, **NAMES)
    analyses = [folder / "baseline.json", folder / "mislabelled.json"]
    run("digest", folder, analyses=analyses, **NAMES)
    run("record", folder, digest=folder / "digest.json", analyses=analyses, **NAMES)
    return read_result(Record, folder / "record.json")


def texts(record, *analyses):
    found = conclude(CellResults(record, (), analyses)) if analyses else record.findings
    return {one.name: one.text for one in found}


def with_audit(record, **fields):
    record = record.replace(audit=record.audit.replace(**fields))
    return record.replace(findings=conclude(CellResults(record, (), ())))


@pytest.fixture(scope="module")
def level(tmp_path_factory):
    """Layer 0 has 0.90, the final layer 0.875 and the descriptors 0.8875."""
    return audit(tmp_path_factory.mktemp("level"), scoring(0.9, 0.875), *scoring(0.8875))


@pytest.mark.parametrize(
    ("theirs", "start"),
    [
        (0.65, "Layer 0 beats classical descriptors"),
        (0.8875, "Classical descriptors such as MFCCs do as well as layer 0, within the noise"),
        (1, "Classical descriptors such as MFCCs beat layer 0"),
    ],
)
def test_the_descriptors_are_paired_with_the_layer(theirs, start, tmp_path):
    record = audit(tmp_path, scoring(0.9, 0.65), *scoring(theirs))
    gain, said = 0.9 - theirs, texts(record)
    error = np.sqrt(abs(gain) * (1 - abs(gain)) / 80)  # McNemar's, as one errs wherever both do
    assert record.audit.baseline_gain == pytest.approx(gain)
    expected = [gain - 1.96 * error, gain + 1.96 * error]
    assert record.audit.baseline_gain_interval == pytest.approx(expected, abs=0.04)
    assert said["descriptors"].startswith(start)
    assert f"0.90 with the layer and {theirs:.2f} with them" in said["descriptors"]
    assert said["final_layer"].startswith("Layer 0 beats the final layer: accuracy is 0.90 with")
    assert "keeps 25% of the operations" in said["final_layer"]


def test_a_tiny_test_set_proves_neither_a_gain_nor_a_tie(tmp_path):
    splits = np.where((np.arange(160) >= 80) & (np.arange(160) % 5 == 0), "test", "train")
    layers = scoring(0.95, 0.8)
    said = texts(audit(tmp_path, layers, *scoring(0.8), make_clips(CLASSES, splits)))
    assert said["descriptors"].startswith("The test set cannot tell layer 0 from classical")
    assert said["final_layer"].startswith("The test set cannot tell layer 0 from the final")


def test_no_gain_is_said_whether_or_not_the_final_layer_was_chosen(level, tmp_path):
    assert texts(level)["final_layer"].startswith("Layer 0 shows no gain over the final layer")
    said = texts(audit(tmp_path, scoring(0.6, 0.8875, 0.9), *scoring(0.6)))
    assert said["final_layer"].startswith("There is no gain over the final layer, since that was")
    assert "try layer 1," in said["final_layer"]
    assert [*said][-1] == "descriptors"  # which the layer beats, so it asks for nothing


def test_a_layer_at_chance_leads_and_no_gain_is_claimed_for_it(tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, 160, 1)).astype(np.float32)
    said = texts(audit(tmp_path, [*noise], *scoring(0.95)))
    assert [*said] == ["doubt", "descriptors"]
    assert "It may hold nothing of these labels" in said["doubt"]


def test_without_labels_the_layer_is_called_unchecked(tmp_path):
    record = audit(tmp_path, scoring(0.9, 0.8), *scoring(0.8), make_clips(0 * CLASSES - 1, SPLITS))
    (finding,) = record.findings
    assert "proposed without labels" in finding.text
    assert "0 of 80 test clips are labelled" in finding.text


def test_under_folds_the_figures_are_the_folds_means(tmp_path):
    clips = [replace(c, fold=str(n // 2 % 4)) for n, c in enumerate(CLIPS)]
    record = audit(tmp_path, scoring(0.9, 0.6), *scoring(0.7), clips, "folds")
    assert (len(record.folds), record.audit.baseline_gain) == (4, pytest.approx(0.2))
    assert texts(record)["descriptors"].startswith("The layer that each fold chose beats")


@pytest.mark.parametrize(("metric", "title"), [("mean_ap", "mean AP"), ("r2", "R²")])
def test_tags_and_numbers_have_findings_but_no_suspects(metric, title, tmp_path):
    clips = [replace(clip, label=clip.label[1:]) for clip in CLIPS]
    record = audit(tmp_path / "a", scoring(0.95, 0.7), *scoring(0.7), clips, metric=metric)
    gain = record.score - record.audit.baseline_score
    assert record.audit.baseline_gain == pytest.approx(gain)
    assert f"MFCCs: {title} is {record.score:.2f} with" in texts(record)["descriptors"]
    assert "needs one class for each clip" in record.audit.skipped["mislabelled"]
    found = compared(tmp_path / "b", 0.7, 0.95, clips=clips, metric=metric).contest[0]
    assert (found.encoder, found.score) == ("b", pytest.approx(record.score))
    assert 0 < found.gain_low < found.gain < found.gain_high


def corruptions(*drops, arm=0.1, **more):
    about = {"corruption": "noise", "unit": "dB SNR", "clips": 80, "layer": 0, **more}
    return [
        PerturbationRow(strength=n, clean_score=0.9, score=0.9 - x, drop=x, **about).replace(
            drop_low=x - arm, drop_high=x + arm, score_chance=0.1
        )
        for n, x in enumerate(drops)
    ]


def test_the_worst_corruption_is_not_hidden_by_the_mean(level):
    worst = worst_of(corruptions(0, 0.51, 0.45, 0.04), 80)
    record = with_audit(level, worst_corruption=worst, layers=[means(layer=0, drop=0.25)])
    assert texts(record)["corruption"] == (
        "Of 4 corruptions, noise 1 dB SNR hurts layer 0 most: accuracy goes from 0.90 on clean "
        "audio to 0.39 (drop 0.51, 95% interval 0.41 to 0.61; chance 0.10), and noise 2 dB SNR may "
        "be as bad. If your audio can be like that, add such clips to train."
    )
    assert "0.51 (0.41 to 0.61) of score. The mean of all 4 is 0.25." in " ".join(details(record))


def test_a_sample_of_the_test_clips_is_named(level):
    said, rows = " on a sample of 80 of the 1,500 test clips", corruptions(0.5, test_clips=1500)
    layers = [means(layer=0, drop=0.5, feature_drift=0.3, feature_drift_chance=0.9)]
    record = with_audit(level, worst_corruption=worst_of(rows, 80), layers=layers)
    assert said in texts(record)["corruption"]
    assert [said in line for line in details(record) if "corruption" in line] == [True, True]

    moved = PerturbationResult(perturbation=rows, sample_drift_by_layer=[], **MADE)
    study = Study([CellResults(record, (), [moved])], {}, [moved])
    pooled = [audit_tables.signatures(study), audit_tables.robustness(study)]
    charts = [*grid.fingerprints(study), *grid.corruptions(study)]
    assert len(charts) == 2
    assert all(said in table.note for table in pooled)
    assert all(said in plot.reading for plot in charts)


@pytest.mark.parametrize(
    ("test_clips", "advice"), [(80, "Add test clips if"), (81, "Raise corruptions.max_clips if")]
)
def test_an_unclear_drop_asks_for_the_clips_that_would_settle_it(level, test_clips, advice):
    worst = worst_of(corruptions(0.08, test_clips=test_clips), 80)
    assert advice in texts(with_audit(level, worst_corruption=worst))["corruption"]


def test_the_worst_of_many_corruptions_must_beat_the_luck_of_many(level):
    assert worst_of(corruptions(0.12), 80).beyond_noise
    worst = worst_of(corruptions(0.12, *[0] * 10), 80)
    assert texts(with_audit(level, worst_corruption=worst))["corruption"].startswith(
        "No corruption"
    )


def test_without_scores_a_corruption_is_ranked_by_drift(level):
    about = {"corruption": "reverb", "unit": "s", "clips": 9, "layer": 0, "centred_drift_chance": 1}
    rows = [PerturbationRow(strength=x, centred_drift=x / 2, **about) for x in (0.3, 1)]
    said = texts(with_audit(level, worst_corruption=worst_of(rows, 0)))["corruption"]
    assert "reverb 1 s moves layer 0's vectors most: by a centred cosine distance of 0.50" in said
    assert "No score was measured" in said


def test_an_odd_sound_is_named_with_what_contradicts_it(level):
    said = texts(level, frame_features(layer=0))
    assert said["odd_sound"].startswith("'dog' seems to rest on one odd sound (tonal, near 3 kHz")
    assert "100% of that class's clips and 0% of the others" in said["odd_sound"]
    assert "outside train in 0% and 100%" in said["odd_sound"]
    assert next(iter(said)) == "odd_sound"
    assert "odd_sound" not in texts(level, frame_features(layer=0, odd=False))


def steered(hit_rate, low):
    rows = [Steered(x, 20, hit_rate, low, 0.9, 0.2, *[None] * 4) for x in (0, 1)]
    return SteeringResult(analysis="steering", layer=0, steering=rows, **MADE)


def test_only_the_analyses_that_do_not_beat_their_controls_are_listed(level):
    good = {"layer": 0, "sae_r2": 0.9, "pca_r2": 0.8, "transcoder_r2": 0.7, "ridge_r2": 0.6}
    good |= {"msfs": 3, "msfs_chance": 9, "held_out_purity": 0.6, "held_out_purity_untrained": 0.3}
    frames = frame_features(layer=0, odd=False)
    assert "controls" not in texts(
        with_audit(level, layers=[means(**good)]), frames, steered(1, 0.8)
    )
    bad = means(**good | {"sae_r2": 0.78, "pca_r2": 0.89, "msfs": 9})
    weak = frames.replace(sae=frames.sae.replace(r2_held_out=0.7))
    assert texts(with_audit(level, layers=[bad]), weak, steered(0.3, 0.15))["controls"] == (
        "These analyses do not beat their controls: the frame SAE of layer 0 in held-out R² (0.70, "
        "PCA 0.73); the clip SAE of layer 0 in held-out R² (0.78, PCA 0.89); ablation (9 features "
        "needed, random ones 9); steering in hits beyond the noise (0.30, 95% interval 0.15 to "
        "0.90, shuffled labels 0.20). Rest no claim on them."
    )


@pytest.mark.parametrize(("pure", "listed"), [(1, 0), (9, 0), (11, 2), (300, 2)])
def test_a_share_of_a_few_untrained_features_is_no_control(level, pure, listed):
    both = {"pure_features": 600, "held_out_purity": 0.4, "held_out_purity_untrained": 1.0}
    ratios = {"monosemantic_ratio": 0.6, "monosemantic_ratio_untrained": pure / 1000}
    record = with_audit(level, layers=[means(layer=0, **both, **ratios)])
    frames = frame_features(layer=0, odd=False)
    frames = frames.replace(sae=frames.sae.replace(**both, pure_features_untrained=pure))
    assert texts(record, frames).get("controls", "").count("(0.40, untrained 1.00)") == listed


def test_an_ablation_that_never_breaks_the_probe_has_not_beaten_its_control(level):
    record = with_audit(level, layers=[means(layer=0, msfs_outcome="not reached")])
    assert "ablation (it found no features" in texts(record)["controls"]


def test_frame_features_that_mark_their_classes_no_better_than_a_control_are_listed(level):
    dog, rain = (frames := frame_features(layer=0, odd=False)).classes
    ours, neuron = dog.features[0].held_out_phi, dog.neuron.replace(held_out_phi=0.99)
    behind = frames.replace(classes=[dog.replace(neuron=neuron), rain.replace(neuron=None)])
    said = texts(level, behind)["controls"]
    assert f"correlation with the class ({ours:.2f}, the best neuron 0.99)" in said


def test_a_layer_that_the_test_clips_chose_is_not_said_to_be_ready(tmp_path):
    said = texts(audit(tmp_path, scoring(0.9, 0.65), *scoring(0.65), protocol="paper"))
    assert all(said[name].endswith("'holdout'.") for name in ("descriptors", "final_layer"))


def test_the_terminal_explains_the_terms_that_it_uses(level):
    record = with_audit(level, layers=[means(layer=0, msfs=3, msfs_chance=9)])
    show_record(record, plain_console(out := StringIO()))
    said = " ".join(out.getvalue().split())
    explained = {term.name for term in TERMS if term.meaning in said}
    assert explained == {"participation ratio", "isotropy", "geometry score", "MSFS"}


def test_there_are_at_most_seven_and_the_terminal_leads_with_them(level, monkeypatch):
    def many(cell):
        yield from (f"Thing \x1b{n}." for n in range(9))

    monkeypatch.setattr("atlas.conclusions.FINDINGS", [many])
    show_record(record := with_audit(level), plain_console(out := StringIO()))
    assert len(record.findings) == 7
    lines = out.getvalue().strip().splitlines()
    assert lines[1:8] == [f"{n + 1}. Thing \\x1b{n}." for n in range(7)]
    assert lines.index("Details") > lines.index(record.summary)


def test_the_manual_lists_the_findings_in_their_order():
    section = (ROOT / "docs/audit.md").read_text().partition("## Findings")[2].partition("##")[0]
    assert re.findall(r"^- `(\w+)`", section, re.M) == [one.__name__ for one in FINDINGS]


def flipped(classes, count, rng):
    rows, labels = rng.permutation(len(classes))[:count], classes.copy()
    labels[rows] = (labels[rows] + rng.integers(1, classes.max() + 1, count)) % (classes.max() + 1)
    return labels


def test_planted_flips_are_named_in_any_split(tmp_path):
    classes = np.arange(160) % 4
    labels, layers = flipped(classes, 8, np.random.default_rng(0)), [0, 0, 0, 1.0]
    layers = planted_layers(classes, layers)[2:]
    record = audit(tmp_path, layers, layers[0][:, :1], make_clips(labels, SPLITS))
    rows = json.loads((tmp_path / "mislabelled.json").read_bytes())["mislabelled"]
    found = {row["clip_id"]: (row["label"], row["sounds_like"]) for row in rows}
    wrong = np.flatnonzero(labels != classes)
    assert found == {f"{n}.wav": (f"c{labels[n]}", f"c{classes[n]}") for n in wrong}
    assert {row["split"] for row in rows} == {"train", "test"}
    assert texts(record)["mislabelled"].startswith(
        f"8 of 160 clips are probably mislabelled: {rows[0]['clip_id']} ("
    )


@pytest.mark.parametrize(
    ("strength", "shares", "tail"),
    [(0, [1] * 4, 99), (0.25, [1] * 4, 99), (0.6, [1] * 4, 3), (0.5, [40, 40, 3], 99)],
    ids=["no signal", "a weak layer", "outliers", "a rare class"],
)
def test_a_probes_own_mistakes_are_not_called_wrong_labels(strength, shares, tail):
    rng, mistakes, accused = np.random.default_rng(0), 0, 0
    for _ in range(4):
        classes = rng.choice(len(shares), 300, p=np.divide(shares, sum(shares)))
        noise = rng.normal(size=(300, 32)) / np.sqrt(rng.chisquare(tail, (300, 1)) / tail)
        x = strength * rng.normal(size=(len(shares), 32))[classes] + noise
        found = doubt_labels(x, make_labels(classes), 5, 0)
        mistakes += np.sum(found.answers != classes[found.rows])
        accused += len(found.suspects)
    assert accused <= 2 < 40 < mistakes


def test_a_class_that_no_probe_could_learn_is_not_judged():
    classes = np.append(np.arange(60) % 2, [2, 2, 2, -1])
    (x,) = planted_layers(classes, [3.0])
    assert sorted(doubt_labels(x, make_labels(classes), 5, 0).rows) == [*range(60)]
    assert doubt_labels(x[:8], make_labels(classes[:8]), 5, 0) is None


def compared(folder, *accuracies, clips=CLIPS, **how):
    """Each encoder's first layer has that accuracy on validation and on test."""
    folders = [folder / name for name in "abc"[: len(accuracies)]]
    for own, score in zip(folders, accuracies, strict=True):
        own.mkdir(parents=True)
        run_stages(own, clips, scoring(score, 0.6), **how)
    return contest(
        [own.name for own in folders],
        Dataset(folders[0] / "clips.csv"),
        [ProbesResult.read(own / "probes.json") for own in folders],
        [SelectionResult.read(own / "selection.json") for own in folders],
        [],
    )


def test_an_encoder_wins_only_if_it_beats_every_other(level, tmp_path_factory):
    clear = compared(tmp_path_factory.mktemp("two"), 0.7, 0.9)
    (won,) = (one for one in conclude(CellResults(level, (), [clear])) if one.across)
    assert won.text.startswith("The encoder b wins on set, of the 2 compared: accuracy is 0.90")
    assert "holdout" in texts(level.replace(protocol="paper"), clear)["encoders"]
    three = compared(tmp_path_factory.mktemp("three"), 0.7, 0.9, 0.8875)
    said = texts(level, three)["encoders"]
    assert said.startswith("No encoder wins on set, of the 3 compared: accuracy is 0.90 for b")
    assert "widened for 3 pairs). Choose between b and c by" in said
    alone, among = clear.contest[0], three.of_the_leader[1]
    assert among.gain_low < alone.gain_low < alone.gain == among.gain < alone.gain_high
    assert alone.gain_low == pytest.approx(0.2 - 1.96 * np.sqrt(0.2 * 0.8 / 80), abs=0.02)


def test_among_equal_encoders_hardly_any_pair_is_told_apart():
    rng, truth, alarms = np.random.default_rng(0), np.ones(100, int), []
    for _ in range(60):
        found = spread(truth, rng.random((6, 100)) < 0.7, np.arange(100), accuracy, 200, 0)
        plain = max(low for n in range(6) for low, _ in found.differences(n))
        alarms.append(
            [plain > 0, max(low for _, low, _ in pairwise_gains(found, True).values()) > 0]
        )
    unadjusted, adjusted = np.mean(alarms, axis=0)
    assert adjusted <= 0.05 < 0.2 < unadjusted


def test_a_lower_error_rate_wins(level, tmp_path):
    """The heads of layers 1, 2 and 4 have a CER of 1, 0.1 and 0.5 on test."""
    record, heads = decide(tmp_path), recognised(tmp_path)
    data = type("Speech", (), {"metric": TASKS["transcribe"].metrics[0]})
    probes = ProbesResult.model_construct(test=None, settings=record.settings)
    picks = [SelectionResult.model_construct(selected_layer=n) for n in (4, 2, 3)]
    picks = [one.replace(checkpoint=record.checkpoint, settings=record.settings) for one in picks]
    found = contest(["late", "early", "headless"], data, [probes] * 3, picks, [heads] * 3)
    said = texts(record.replace(audit=Audit(**dict(level.audit) | {"baseline_gain": None})), found)
    assert said["encoders"].startswith(
        "The encoder early wins on dataset, of the 2 compared: CER is 0.10 for early and 0.50 for "
        "late (gain 0.40, 95% interval 0.3"
    )
    assert said["final_layer"].startswith("Layer 2 beats the final layer: CER is 0.10 with it and")
