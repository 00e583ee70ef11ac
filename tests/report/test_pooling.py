"""Means in the papers' tables, on planted rows."""

import csv
from collections import defaultdict

from atlas.corpora.clips import read_csv, write_csv
from atlas.report.charts.audit import CURVE, ablation_curve
from atlas.report.papers.audit_tables import monosemantic
from atlas.report.papers.selector_tables import speech
from atlas.report.pooling import own_datasets
from atlas.report.rows import Study
from atlas.stages.speech.tables import proposal_rows

CELL = {"settings": {"whisper_window": None}, "protocol": "holdout", "selected_layer": 0}


def test_encoders_are_compared_on_the_datasets_that_they_share():
    ratios = {("a", "easy"): 0.8, ("a", "hard"): 0.1, ("b", "easy"): 0.7}
    records, tables = [], defaultdict(list)
    for (encoder, dataset), ratio in ratios.items():
        names = {"encoder": encoder, "dataset": dataset}
        records.append(CELL | names | {"metric": "accuracy", "score": 1.0, "audit": True})
        row = names | {"layer": 0, "model": "sae", "features": 9, "ratio_chance": 0.0}
        tables["monosemantic"] += [row | {"threshold": t, "ratio": ratio} for t in (0.6, 0.7, 0.8)]
    study = Study(records, {}, {}, tables)
    table = monosemantic(study)
    assert [row[:2] for row in table.rows] == [["a", "0.800 (0.000)"], ["b", "0.700 (0.000)"]]
    assert "easy" in table.note
    assert "hard" not in table.note
    assert "a has easy, hard; b has easy" in own_datasets(study)


def test_a_star_marks_the_head_that_stalled_and_its_means():
    def record(dataset, final, converged):
        layers = [{"test_score": 0.4, "converged": True}]
        layers += [{"test_score": final, "converged": converged}]
        proposal = {"geometry_proposal": {"reduction": 1 - 0.4 / final}, "final_layer": 1}
        names = {"encoder": "e", "dataset": dataset, "selectors": {"geometry": 0}}
        return CELL | names | proposal | {"layers": layers, "score": 0.4}

    records = [record("x", 0.8, False), record("y", 0.2, True)]
    table = speech(Study(records, {}, {}, {"asr_proposals": proposal_rows(records)}))
    assert [row[3:] for row in table.rows[:3]] == [
        ["40.00", "80.00*", "50.0", "\N{EN DASH}"],
        ["40.00", "20.00", "-100.0", "\N{EN DASH}"],
        ["40.00", "50.00*", "20.0", "1 of 2"],
    ]


def test_a_class_with_few_features_does_not_end_the_ablation_curve():
    recalls = {"a": {0: 1, 1: 0.5}, "b": {0: 1, 1: 1, 2: 0.5, 3: 0.4, 4: 0.3, 5: 0.1}, None: {0: 0}}
    rows = [
        {"class": name, "removed": size} | dict.fromkeys(CURVE, recall)
        for name, curve in recalls.items()
        for size, recall in curve.items()
    ]
    found = {row["removed"]: row["target_recall"] for row in ablation_curve(rows)}
    assert found == {0: 1, 1: 0.75, 2: 0.5, 4: 0.4, 5: 0.3}


def test_a_name_in_a_header_is_no_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["=1+1"], [["x"]])
    assert next(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == ["'=1+1"]
    assert read_csv(tmp_path / "t.csv") == [{"=1+1": "x"}]
