import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import StandardScaler

from atlas.analyses.retention import PENALTIES, WORST, retention

pytestmark = pytest.mark.filterwarnings("error")


def measure(x, train=200, units=None, **targets):
    """The first `train` rows are train, and the rest are held out."""
    fit = {name: y[:train] for name, y in targets.items()}
    held = {name: y[train:] for name, y in targets.items()}
    return retention(x[:train], fit, x[train:], held, units)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def x(rng):
    return rng.normal(size=(300, 12))


def test_planted_shares_of_variance(rng):
    x = rng.normal(size=(3000, 20))
    found = measure(
        x * np.logspace(-3, 3, 20) + 50,
        train=2000,
        linear=x @ rng.normal(size=(20, 4)) + 1000,
        half=x[:, :4] + rng.normal(size=(3000, 4)),
        unrelated=rng.normal(5, 1, (3000, 4)),
        scales=np.column_stack([x[:, 0], 1e6 * rng.normal(size=3000)]),
    )
    expected = {"linear": 1, "half": 0.5, "unrelated": 0, "scales": 0.5}
    assert found == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(("width", "unit_size"), [(6, 1), (50, 1), (50, 3), (4, 10)])
def test_it_equals_scikit_learn(rng, width, unit_size):
    train, units = 30, np.arange(30) // unit_size
    x = rng.normal(size=(60, 3)) @ rng.normal(size=(3, width)) + rng.normal(size=(60, width))
    targets = {f"{noise}": x[:, :3] + rng.normal(0, noise, (60, 3)) for noise in (0.3, 3)}
    found = measure(x, train, units if unit_size > 1 else None, **targets)
    x = StandardScaler().fit(x[:train]).transform(x)
    for name, y in targets.items():
        p5, q1, q3, p95 = np.percentile(y[:train], [5, 25, 75, 95], axis=0)
        y = y.clip(np.minimum(p5, 2.5 * q1 - 1.5 * q3), np.maximum(p95, 2.5 * q3 - 1.5 * q1))
        y = StandardScaler().fit(y[:train]).transform(y)
        bounds, fit = (y[:train].min(axis=0), y[:train].max(axis=0)), (x[:train], y[:train])

        def error(ridge, fit=fit, bounds=bounds):
            left_out = cross_val_predict(ridge, *fit, groups=units, cv=LeaveOneGroupOut())
            return np.sum((left_out.clip(*bounds) - fit[1]) ** 2)

        ridge = min(map(Ridge, PENALTIES * train), key=error).fit(*fit)
        truth, predicted = y[train:].clip(*bounds), ridge.predict(x[train:]).clip(*bounds)
        expected = r2_score(truth, predicted, multioutput="variance_weighted")
        assert found[name] == pytest.approx(expected, abs=1e-8)


def test_near_copies_in_train_do_not_talk_the_penalty_down(rng):
    units = np.repeat(np.arange(50), 4)
    rows = np.append(units, np.arange(50, 250))
    x = rng.normal(size=(250, 50))[rows] + rng.normal(0, 0.01, (400, 50))
    unrelated = rng.normal(size=(250, 8))[rows]
    assert measure(x, unrelated=unrelated)["unrelated"] < -0.5
    assert measure(x, units=units, unrelated=unrelated)["unrelated"] == pytest.approx(0, abs=0.1)


def test_one_unit_is_left_out_clip_by_clip(x):
    assert measure(x, units=np.zeros(200), y=x[:, :2]) == measure(x, y=x[:, :2])


def test_the_mean_of_train_explains_nothing_of_a_shifted_set(x, rng):
    y = rng.normal(size=(300, 3))
    y[200:] += 0.7
    assert measure(x, y=y)["y"] == pytest.approx(-0.5, abs=0.25)
    y[200:] += 1.3
    assert measure(x, y=y)["y"] == WORST


@pytest.mark.parametrize("row", [0, 299], ids=["train", "held"])
def test_one_wild_clip_does_not_decide(x, row):
    wild_x, wild_y = x.copy(), x[:, :4].copy()
    wild_x[299], wild_y[row] = 1e6, 1e9
    assert measure(x, y=wild_y)["y"] > 0.75
    assert measure(wild_x, y=x[:, :4])["y"] > 0.75


def test_a_shared_outlier_is_not_retention(x, rng):
    y = rng.normal(size=(300, 4))
    x[[0, 1, 299]], y[[0, 1, 299]] = 1e3, 1e3
    assert abs(measure(x, y=y)["y"]) < 0.15


def test_features_that_do_not_vary_are_ignored(x, rng):
    still = rng.normal(size=300)
    still[200:] = rng.normal(1.5, 1e-3, 100)
    rounding = 100 + 1e-5 * rng.integers(2, size=300)
    flat = np.column_stack([np.zeros(300), np.full(300, 0.1), rounding, still])
    found = measure(x, flat=flat, mixed=np.hstack([flat, x[:, :1]]))
    assert found == {"flat": None, "mixed": pytest.approx(1, abs=0.01)}


def test_a_feature_that_is_zero_in_most_clips_counts(x):
    assert measure(x, y=np.maximum(x[:, :1] - 1, 0))["y"] > 0.2


def test_a_constant_layer_retains_nothing(x):
    assert measure(np.ones((300, 5)), y=x)["y"] == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("train", [0, 4, 296, 300])
def test_too_few_clips_give_no_figure(x, train):
    assert measure(x, train, y=x) == {"y": None}


def test_bad_input_is_refused(x):
    with pytest.raises(ValueError, match="rows of finite values"):
        measure(x, y=x[:-1])
    with pytest.raises(ValueError, match="rows of finite values"):
        measure(x, y=x * np.nan)
