import numpy as np
import pytest
from scipy.stats import binom, binomtest, ttest_1samp
from sklearn.metrics import accuracy_score, f1_score

from atlas.analyses.protocols import Labels, Scorer, design
from atlas.analyses.scores import accuracy, error_rate, macro_f1, r2, score_layers, spread
from tests.analyses.simulated import CORPORA, WORLDS, Transcripts, coverage, f1


def right_on(hits, clips, units=None):
    """Score a layer for each count of right answers."""
    wrong = (np.arange(clips) >= np.array(hits)[:, None]).astype(int)
    units = np.arange(clips) if units is None else units
    return score_layers(np.zeros(clips, int), wrong, units, accuracy, 2000, 0)


@pytest.mark.parametrize("seed", range(10))
def test_scores_equal_scikit_learn_on_a_resample(seed):
    # So few clips that some classes are absent, only predicted, or never predicted.
    rng = np.random.default_rng(seed)
    truth, predictions = rng.integers(6, size=12), rng.integers(8, size=(3, 12))
    predictions[0, :8] = truth[:8]
    drawn = rng.integers(12, size=12)
    times = np.bincount(drawn, minlength=12)
    pairs = [(truth[drawn], row[drawn]) for row in predictions]
    accuracies = [accuracy_score(*pair) for pair in pairs]
    f1s = [f1_score(*pair, average="macro", zero_division=0) for pair in pairs]
    assert accuracy(truth, predictions, times) == pytest.approx(accuracies)
    assert macro_f1(truth, predictions, times) == pytest.approx(f1s)


@pytest.mark.parametrize(("hits", "clips"), [(32, 32), (0, 32), (72, 80), (40, 80), (2100, 3000)])
def test_accuracy_over_clips_has_wilsons_interval(hits, clips):
    found, wilson = right_on([hits], clips), binomtest(hits, clips).proportion_ci(method="wilson")
    assert (found.clips, found.units, found.resampled) == (clips, clips, "clips")
    assert found.intervals[0] == pytest.approx(wilson, abs=0.003)


@pytest.mark.parametrize("clips", [1, 2, 5, 12, 32, 80])
def test_every_accuracy_is_covered_by_the_exact_binomial(clips):
    low, high = np.transpose(right_on(range(clips + 1), clips).intervals)
    truths = np.linspace(0, 1, 2001)[:, None]
    odds = binom.pmf(np.arange(clips + 1), clips, truths)
    assert (odds * ((low <= truths) & (truths <= high))).sum(axis=1).min() >= 0.9


@pytest.mark.parametrize("clips", [5, 20])
def test_every_gain_is_covered_by_the_exact_trinomial(clips):
    rows, cases = np.arange(clips), [(a, b) for a in range(clips + 1) for b in range(clips + 1 - a)]
    answers = [np.array([(rows >= a) & (rows < a + b), rows < a]).astype(int) for a, b in cases]
    found = [score_layers(0 * rows, one, rows, accuracy, 100, 0) for one in answers]
    low, high = np.transpose([one.differences[0][1] for one in found])
    wins, losses = np.transpose(cases)
    for win in np.arange(0.005, 1, 0.03):
        for loss in np.arange(0, 1 - win, 0.03):
            odds = binom.pmf(wins, clips, win) * binom.pmf(losses, clips - wins, loss / (1 - win))
            assert odds @ ((low <= win - loss) & (win - loss <= high)) >= 0.9, (win, loss)


def test_pairing_shows_a_difference_that_the_two_intervals_hide():
    truth = np.zeros(200, int)
    predictions = np.array([np.arange(200) >= 110, np.arange(200) >= 100]).astype(int)
    found = score_layers(truth, predictions, np.arange(200), accuracy, 1000, 0)
    assert found.intervals[0][0] < found.intervals[1][1]
    assert found.differences[0][1][0] > 0
    assert found.differences[0][0] == [0, 0]


def test_intervals_over_many_groups_are_near_students_on_the_group_means():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(60) * 7, 10)
    wrong = rng.random((2, 600)) < np.repeat(rng.beta(0.3, 0.3, size=(2, 60)), 10, axis=1)
    found = score_layers(np.zeros(600, int), wrong.astype(int), units, accuracy, 2000, 0)
    means = 1 - wrong.reshape(2, 60, 10).mean(axis=2)
    assert (found.units, found.resampled) == (60, "groups")
    for ours, values in (
        (found.intervals[0], means[0]),
        (found.differences[0][1], -np.diff(means.T)),
    ):
        assert ours == pytest.approx(ttest_1samp(values.ravel(), 0).confidence_interval(), abs=0.01)


@pytest.mark.parametrize(("groups", "way"), [(1, "clips"), (2, "groups"), (40, "clips")])
def test_groups_count_from_two_on(groups, way):
    found = right_on([30], 40, np.arange(40) % groups)
    assert (found.units, found.resampled) == (groups, way)


@pytest.mark.parametrize("name", [n for n in WORLDS if "2,000" not in n and "400" not in n])
def test_intervals_cover_the_truth(name):
    # Of 40 runs, an interval that holds 95% misses more than 6 in one test of 300.
    population, expected, _ = coverage(WORLDS[name], 40)
    assert expected.min() >= 0.85
    # docs/methods.md shows that these two kinds fall short, and the record warns of both.
    assert population.min() >= 0.85 or "skewed" in name or "on average" in name


def test_the_two_readings_of_macro_f1_part_with_one_clip_a_class():
    world = f1((1,) * 400)
    truth, answers, units, _ = world.draw(np.random.default_rng(0))
    found = score_layers(truth, answers, units, macro_f1, 2000, 0)
    # A class that is hit and wrongly named k times has an F1 of 2 / (2 + k).
    expected = 0.7 * binom.pmf(np.arange(9), 399, 0.3 / 399) @ (2 / (2 + np.arange(9)))
    low, high = found.intervals[0]
    assert world.population()[0] == pytest.approx(0.7)
    assert low < expected < 0.65 < 0.7 < high
    assert 0.25 < (found.scores[0] - low) / (high - low) < 0.5


def test_a_ratio_of_error_rates_is_covered():
    rng, world, held = np.random.default_rng(0), Transcripts(40, groups=8), []
    for _ in range(100):
        found = spread(*world.draw(rng)[:3], error_rate, 100, 0)
        low, high = found.ratio(0, 1)
        held.append(low <= 0.3 / 0.35 <= high)
    assert np.mean(held) >= 0.9
    assert found.ratio(1, 1) == [1, 1]


@pytest.mark.parametrize("clips", [1, 2, 3, 30])
@pytest.mark.parametrize(
    ("measure", "least", "most"),
    [(accuracy, 0, 1), (macro_f1, 0, 1), (error_rate, 0, np.inf), (r2, -np.inf, 1)],
)
def test_an_interval_has_width_and_keeps_to_its_range(measure, least, most, clips):
    clips += measure is r2  # one number has no variance
    truth = 1 + np.arange(clips) % 3
    answers = np.array([truth, truth, 0 * truth, 0 * truth, truth + 1])
    for units in (np.arange(clips), np.arange(clips) // 2, np.arange(clips) % 2):
        found = score_layers(truth, answers, units, measure, 100, 0)
        for a, (score, (low, high)) in enumerate(zip(found.scores, found.intervals, strict=True)):
            assert least <= low <= score <= high <= most
            assert 0.01 < high - low < np.inf
            for b, (low, high) in enumerate(found.differences[a]):
                assert least - most <= low <= score - found.scores[b] <= high <= most - least
                assert high - low > 0.01 if a != b else low == high == 0
                assert found.differences[b][a] == pytest.approx([-high, -low])


def test_only_a_layers_gain_over_itself_is_certain():
    classes = np.arange(32) % 2
    labels = Labels(classes, np.full(32, "test"), np.arange(32))
    scorer, answers = Scorer(design(labels), accuracy, 100, 0), np.array([classes, classes])
    other, same = scorer.outcomes([scorer.follow(answers, [n]) for n in (0, 1)], answers[-1])
    assert (same.gain_low, same.gain_high) == (0, 0)
    assert (other.gain_low, other.gain_high) == pytest.approx((-0.107, 0.107), abs=0.001)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_noise_is_doubted_and_a_learned_task_is_not(metric):
    rng, corpora = np.random.default_rng(0), list(CORPORA.values())
    assert np.mean([corpus.is_doubted(metric, 0, rng) for corpus in corpora * 3]) >= 0.9
    assert not any(corpus.is_doubted(metric, 1.5, rng) for corpus in corpora)
