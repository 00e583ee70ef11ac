"""From the whole grid to the tables and figures for a paper. One with no data is not written."""

from dataclasses import replace

from atlas.files import StrPath, publish
from atlas.report.grid import FIGURES
from atlas.report.papers import audit_tables, depth_tables, selector_tables
from atlas.report.papers.figures import save_panels
from atlas.report.papers.latex import latex
from atlas.spreadsheets import write_csv
from atlas.stages.shared.study import StudyFiles


def for_papers(study: StudyFiles, tables: StrPath, figures: StrPath) -> None:
    def noted(caption: str) -> str:
        return " ".join(filter(None, [caption, study.samples]))

    made = {make.__name__: make(study) for make in (*depth_tables.ALL, *selector_tables.ALL)}
    made |= study.task_tables() | {make.__name__: make(study) for make in audit_tables.ALL}
    made = {n: replace(t, note=noted(t.note)) for n, t in made.items() if t.rows}
    with publish(tables) as draft:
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
                captions += [
                    (panels.__name__, chart.title, noted(chart.reading)) for chart in charts
                ]
        write_csv(draft / "captions.csv", ["figure", "panel", "note"], captions)
