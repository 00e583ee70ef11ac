import numpy as np
import pytest

from atlas.export.results import Run
from atlas.stages.shared.cells import Cell
from atlas.tasks import parse_record
from benchmarks.labelling import Pile, pooled
from tests.analyses.stages import make_clips, run_stages

CLASSES, SPLITS = np.arange(120) % 3, np.where(np.arange(120) < 60, "train", "test")


def run_of(folder, classes):
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=(120, 9)) + s * np.eye(9)[CLASSES] for s in (1, 1.2, 1.4, 1.2, 1)]
    record = run_stages(folder, make_clips(classes, SPLITS), [*map(np.float32, layers)])["record"]
    cell = Cell(folder / "clean.zarr", folder / "clips.csv")
    return Run(folder, parse_record(record, folder), cell, folder)


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    run = run_of(tmp_path_factory.mktemp("whole"), CLASSES)
    return Pile(run, [*map(run.cell.layer, range(5))], np.arange(60))


@pytest.mark.parametrize("count", [4, 9, 18])
def test_a_trial_scores_what_select_does_with_only_those_labels(pile, tmp_path, count):
    hidden = (np.arange(120) >= count) & (SPLITS == "train")
    record = run_of(tmp_path, np.where(hidden, -1, CLASSES)).record
    assert pile.layer(pile.revealed(np.arange(count))) == record.selected_layer
    assert pile.score(np.arange(count)) == pytest.approx(100 * record.score)


def test_labels_that_were_not_asked_for_change_no_pick(pile, monkeypatch):
    asked, labels = pile.suggested(15, 3, 0), pile.run.cell.labels
    unseen = ~np.isin(np.arange(120), asked[:10])
    monkeypatch.setitem(vars(labels), "classes", (labels.classes + unseen) % 3)
    assert len(set(asked)) == 15
    assert pile.suggested(15, 3, 0).tolist() == asked.tolist()


def test_gains_are_pooled_over_pairs_and_resampled_by_dataset():
    pairs = [("a", [50, 51]), ("a", [60, 63]), ("b", [70, 78])]
    assert [*pooled(pairs)] == ["60.0", "+4.0 (2.0 to 8.0)"]
