"""The tables of the page that says how the results were made."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from atlas.corpora.clips import SKIPPED_COLUMNS
from atlas.files import Json
from atlas.report.rows import Table, figure, groups
from atlas.report.study import Study
from atlas.spreadsheets import read_csv

MOST_SKIPPED = 200  # rows of a dataset


def provenance(study: Study, settings: Json, results: Path) -> Iterator[Table]:
    checkpoints = []
    for name, own in groups(study.records, lambda record: record.encoder).items():
        weights, dtypes = own[0].checkpoint, sorted({record.settings.dtype for record in own})
        facts = weights.source, figure(weights.revision), weights.sha256, ", ".join(dtypes)
        checkpoints.append([study.names[name], *facts])
    header = ["Encoder", "Checkpoint", "Revision", "SHA-256", "Computed in"]
    yield Table("Checkpoints", "", header, checkpoints)
    compared = {
        (study.names[record.encoder], found.hardware, f"{found.path}, {found.dtype}", found.summary)
        for record in study.records
        if (found := record.agreement)
    }
    if compared:
        note = "On a few clips. Unrelated clips are about 1 apart."
        header = ["Encoder", "Hardware", "Path", "Finding"]
        yield Table("Agreement with transformers", note, header, [*map(list, sorted(compared))])
    splits = [
        [name, corpus.layout, corpus.split_by, figure(corpus.settings.max_seconds, "g")]
        + [f"{split.clips} ({split.labelled})" for split in corpus.splits.values()]
        + [str(corpus.clips.skipped)]
        for name, corpus in study.corpora.items()
    ]
    header = ["Dataset", "Layout", "Split", "Crop, s", "Train", "Validation", "Test", "Skipped"]
    note = "In brackets, the clips with a label or a transcript."
    if crossed := {r.dataset: r for r in study.records if r.validated_by == "cross-validation"}:
        note += f" Cross-validation inside train stands in for validation in {', '.join(crossed)}."
    if folded := {r.dataset: r for r in study.records if r.folds}:
        note += f" Test scores come from each fold in turn in {', '.join(folded)}."
    yield Table("Splits", f"{note} {study.samples}".strip(), header, splits)
    for name, corpus in study.corpora.items():
        path = results / "datasets" / name / "skipped.csv"
        if (count := corpus.clips.skipped) and path.exists():
            rows = read_csv(path, SKIPPED_COLUMNS)[:MOST_SKIPPED].to_numpy().tolist()
            note = f"{len(rows)} of {count}. All are in datasets/{name}/skipped.csv."
            yield Table(f"Skipped in {name}", note, ["File", "Reason"], rows)
    versions = defaultdict(set)
    for library, version in (pair for r in study.records for pair in r.versions.items()):
        versions[library].add(version)
    rows = [[library, ", ".join(sorted(found))] for library, found in versions.items()]
    yield Table("Versions", "Each result file has its own.", ["Library", "Version"], rows)
    yield Table("Settings", "", ["Key", "Value"], list(_flat(settings)))
    yield _timings(results / "timings")


def _flat(settings: Mapping, prefix: str = "") -> Iterator[list[str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield [prefix + key, value if isinstance(value, str) else json.dumps(value)]


def _timings(folder: Path) -> Table:
    seconds: dict[str, list[float]] = defaultdict(list)
    for path in folder.rglob("*.tsv"):
        rule = path.relative_to(folder).parts[0].removesuffix(".tsv")
        lines = path.read_text().splitlines()  # a job that is ending may have written none yet
        seconds[rule] += [float(line.split("\t")[0]) for line in lines[1:2]]
    rows = [
        [rule, str(len(own)), f"{sum(own):.0f}"]
        for rule, own in sorted(seconds.items(), key=lambda pair: -sum(pair[1]))
    ]
    note = "The last run of each job in this folder. One that found its work in the cache is quick."
    return Table("Timings", note, ["Rule", "Jobs", "Seconds"], rows)
