"""Reading the whole grid."""

from pathlib import Path

from atlas.files import Files, read_json
from atlas.report.rows import Study
from atlas.stages.speech.tables import proposal_rows
from atlas.stages.tables import tidy_rows


def read_study(
    *, records: Files, corpora: Files, costs: Files, analyses: Files, catalogues: Files = ()
) -> Study:
    """analyses and catalogues: those of the audited cells."""
    decided = list(map(read_json, records))
    spent = {Path(path).parts[-3:-1]: read_json(path) for path in costs}
    audited = [record for record in decided if record["audit"]]
    own = [spent[record["encoder"], record["dataset"]] for record in audited]
    tables = tidy_rows(audited, own, map(read_json, analyses))
    tables["asr_proposals"] = proposal_rows([r for r in decided if r["metric"] == "cer"])
    named = {Path(path).parent.name: read_json(path) for path in corpora}
    shares = {cell: content["cost"] for cell, content in spent.items()}
    return Study(decided, named, shares, tables, list(map(read_json, catalogues)))
