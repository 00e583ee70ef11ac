"""From the whole grid to the tables and figures for a paper. One with no data is not written."""

from collections.abc import Callable

from atlas.corpora.clips import write_csv
from atlas.files import StrPath, publish
from atlas.report.papers import audit_tables, depth_tables, selector_tables
from atlas.report.papers.figures import FIGURES, save_panels
from atlas.report.papers.latex import latex
from atlas.report.rows import Study, Table

TABLES: dict[str, Callable[[Study], Table]] = {
    name: getattr(module, name)
    for module, names in {
        depth_tables: "best_layers choices losses kept_depth peaks regimes profile_similarity "
        "datasets encoders",
        selector_tables: "selector_gains selector_variants few_shot weighted speech",
        audit_tables: "signatures robustness monosemantic transitions transition_monosemantic",
    }.items()
    for name in names.split()
}


def make_for_papers(study: Study, *, tables: StrPath, figures: StrPath) -> None:
    with publish(tables) as draft:
        made = {name: table for name, make in TABLES.items() if (table := make(study)).rows}
        for name, table in made.items():
            write_csv(draft / f"{name}.csv", table.header, table.rows)
            (draft / f"{name}.tex").write_text(latex(table, name), encoding="utf-8")
        captions = [(name, table.title, table.note) for name, table in made.items()]
        write_csv(draft / "captions.csv", ["table", "title", "note"], captions)
    with publish(figures) as draft:
        draft.mkdir()
        captions = []
        for panels in FIGURES:
            if charts := [chart for chart in panels(study) if chart.shown]:
                save_panels(charts, draft / panels.__name__)
                captions += [(panels.__name__, chart.title, chart.reading) for chart in charts]
        write_csv(draft / "captions.csv", ["figure", "panel", "note"], captions)
