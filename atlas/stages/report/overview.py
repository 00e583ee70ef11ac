"""From the whole grid to the report's first page, its comparisons and its provenance."""

import shutil
from pathlib import Path

from atlas.files import Json
from atlas.report.charts import grid
from atlas.report.pages import AUDIO, CELLS, write_assets, write_page
from atlas.report.pages.advice import advise
from atlas.report.pages.provenance import provenance
from atlas.report.papers import depth_tables, selector_tables
from atlas.report.rows import Study, groups

SECTIONS: dict[str, list[grid.Panels]] = {
    "Depth profiles": [grid.depth_profiles],
    "Profile similarity": [grid.profile_similarity],
    "Regimes, transfer and selectors": [grid.regimes, grid.transfer, grid.selectors],
    "Robustness": [grid.fingerprints],
}
TABLES = [depth_tables.regimes, selector_tables.selector_gains, selector_tables.speech]


def make_overview(study: Study, folder: Path, settings: Json) -> None:
    """folder: the report's, inside the results."""
    _remove_other_cells(study, folder)
    write_assets(folder / "assets")
    write_page(
        folder / "grid.html",
        "grid.html",
        sections={
            title: [c for f in panels for c in f(study)] for title, panels in SECTIONS.items()
        },
        tables=[table for make in TABLES if (table := make(study)).rows],
        skipped=list(dict.fromkeys(row["reason"] for row in study.tables["skipped"])),
        unaudited=sum(not record["audit"] for record in study.records),
    )
    write_page(folder / "made.html", "made.html", tables=provenance(study, settings, folder.parent))
    write_page(
        folder / "index.html",
        "index.html",
        names=study.names,
        cost=study.cost,
        records={(record["encoder"], record["dataset"]): record for record in study.records},
        advice=[advise(records) for _, records in groups(study.records, "dataset")],
    )


def _remove_other_cells(study: Study, folder: Path) -> None:
    """The folder gets sent to others, so it must hold no cell or sound that it does not list."""
    cells = {(record["encoder"], record["dataset"]) for record in study.records}
    others = [path for path in folder.glob(f"{CELLS}/*/*/") if path.parts[-2:] not in cells]
    if not any(record["audit"] for record in study.records):
        others += folder.glob(AUDIO)
    for path in others:
        shutil.rmtree(path)
