"""What must hold of a results folder's report. The workflow's tests run these on their folders."""

import json
from urllib.parse import quote

import numpy as np
import pytest

from atlas.report.grid import FIGURES
from atlas.report.papers import audit_tables, depth_tables, selector_tables
from tests.export.helpers import read_rows
from tests.report.browsing import drawn, reach, visiting

# Those that belong to no task.
TABLES = [
    make.__name__ for part in (depth_tables, selector_tables, audit_tables) for make in part.ALL
]


def compare_with_records(pages, results):
    paths = list(results.glob("records/*/*.json"))
    assert len(paths) == len(pages["index.html"].cells)
    for record in (json.loads(path.read_bytes()) for path in paths):
        name = f"cells/{record['encoder']}/{record['dataset']}/index.html"
        cell, page = pages["index.html"].cells[quote(name)], pages[name]
        assert f"Layer {record['selected_layer']} of {record['final_layer']}" in cell
        assert record["summary"] in page.text
        assert record["summary"].partition(" Warning: ")[0] in pages["index.html"].text
        for finding in record.get("findings", ()):
            assert finding["text"] in pages["index.html"].hidden_too
        for warning in record["warnings"]:
            assert warning in page.text
            assert warning in pages["index.html"].text
        assert record["checkpoint"]["sha256"] in pages["made.html"].text
        column = {key: [row[key] for row in record["layers"]] for key in record["layers"][0]}
        assert page.charts["Geometry"].drawn[0] == [column["layer"], column["geometry_score"]]
        spent = results / "metrics" / record["encoder"] / record["dataset"] / "cost.json"
        share = json.loads(spent.read_bytes())["cost"][record["selected_layer"]]
        assert f"cost {share:.0%}" in cell
        if record["score"] is None:
            assert "no test score" in cell
            assert "Score by layer" not in page.charts
            continue
        low, high = record["gain_interval"]
        assert f" {record['score']:.3f}" in cell
        assert f"gain {record['gain']:+z.3f} ({low:+z.3f} to {high:+z.3f})" in cell
        scores, own = page.charts["Score by layer"], record["layers"][record["selected_layer"]]
        assert [y for _, y in scores.drawn] == [column["test_score"], column["validation_score"]]
        expected = "{test_score:.3f} ({test_interval[0]:.3f} to {test_interval[1]:.3f})"
        assert scores.rows[own["layer"]][1] == expected.format_map(own)
        if curve := record.get("label_curve"):
            (drawn,) = page.charts["Score against labels"].drawn
            assert drawn == [[one[key] for one in curve["points"]] for key in ("labels", "score")]
            assert curve["text"] in page.text
        picks = dict(page.charts["Each selector's pick"].rows)
        used = record["method"] + f": layer {own['layer']}" * (not record["folds"])
        assert picks[used] == "{score:.3f} ({0:.3f} to {1:.3f})".format(
            *record["score_interval"], **record
        )
        if record["metric"] == "accuracy":
            title = "Confusion at " + (
                "each fold's layer" if record["folds"] else f"layer {own['layer']}"
            )
            (counts,) = page.charts[title].drawn
            if len(counts) < len(counts[0]):  # it has only the classes with the most errors
                continue
            assert np.sum(counts) == record["scored_clips"]
            assert np.trace(counts) / np.sum(counts) == pytest.approx(record["score"])


def use_the_feature_browser(browser, results, encoder, dataset, labels):
    """By keyboard alone. The oracle is features.csv."""
    table = read_rows(results / "metrics" / encoder / dataset / "layer_selected/features.csv")
    table = {row["feature"]: row for row in table if row["seed"] == "0" and row["clips"] != "0"}
    with visiting(browser, results / "report") as tab:
        drawn(tab, (results / "report/cells" / encoder / dataset / "features.html").as_uri())

        def shown():
            return [table[text.split()[1]] for text in tab.locator("article h2").all_inner_texts()]

        def check_count(wanted):
            count = sum(map(wanted, table.values()))
            assert 0 < count < len(table)
            assert tab.inner_text("#count") == f"{count} of {len(table)} features match."

        check_count(lambda row: int(row["clips"]) >= 5)
        assert tab.locator("[name=leading] option").all_text_contents()[1:] == sorted(labels)
        reach(tab, "[name=order]")
        tab.keyboard.press("End")
        rates = [float(row["rate"]) for row in shown()]
        assert rates == sorted(rates)
        reach(tab, "[name=leading]")
        tab.keyboard.press("End")
        reach(tab, "[name=clips]")
        tab.keyboard.type("1")
        check_count(lambda row: row["class"] == max(labels))
        first, article = shown()[0], tab.locator("article").first
        share = round(100 * float(first["class_share"]))
        assert article.locator(".histogram span").all_inner_texts()[:3] == [
            max(labels),
            "",
            f"{share}%",
        ]
        reach(tab, ".play")
        assert tab.get_attribute(":focus", "aria-label") == f"Play {first['top_clip_1']}"
        assert tab.locator(":focus img").evaluate("image => image.naturalWidth") == 192
        tab.keyboard.press("Enter")
        played = "player => new Promise(done => player.ended ? done() : player.onended = done)"
        tab.locator("#player").evaluate(played)
        assert tab.locator("#player").evaluate("p => p.played.end(0)") == pytest.approx(
            0.3, abs=0.1
        )


def compare_for_papers(records, results):
    tables, figures = results / "tables/for-papers", results / "figures/for-papers"
    expected = {f"{name}.{kind}" for name in TABLES for kind in ("csv", "tex")}
    assert {path.name for path in tables.glob("[!.]*")} == expected | {"captions.csv"}
    expected = {f"{panels.__name__}.{kind}" for panels in FIGURES for kind in ("pdf", "png")}
    assert {path.name for path in figures.glob("[!.]*")} == expected | {"captions.csv"}
    (note,) = [r["note"] for r in read_rows(figures / "captions.csv") if r["figure"] == "selectors"]
    assert "flatters" in note
    best = {row["Encoder"].split()[0]: row for row in read_rows(tables / "best_layers.csv")}
    for record in records:  # under protocol paper, the selected layer is the best one
        cell = best[record["encoder"]][record["dataset"]]
        assert cell == f"{record['score']:.3f} ({record['selected_layer']})"
        assert f" {cell} " in (tables / "best_layers.tex").read_text()
    for row in read_rows(tables / "robustness.csv"):
        own = [
            r["audit"]["layers"][0] for r in records if r["encoder"] == row["Encoder"].split()[0]
        ]
        assert float(row["Drop"]) == pytest.approx(np.mean([x["drop"] for x in own]), abs=6e-4)
