"""What the commands do, apart from reading their options."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

from atlas.cli.earlier import (
    check_names,
    finished_cells,
    note_changes,
    record_file,
    stored_settings,
)
from atlas.cli.settings import Merged, Request, merge, save
from atlas.config import Config, parse_config, read_config
from atlas.corpora.discover import list_dataset
from atlas.encoders.checkpoints import family_of
from atlas.encoders.presets import locate
from atlas.errors import InputError, did_you_mean
from atlas.files import Json, absolute, read_json
from atlas.report.progress import Display, plain_console, printable
from atlas.report.terminal import show_record, warning_lines
from atlas.sentence import title
from atlas.tasks import parse_record
from atlas.workflow.guard import take_lock, wait_for_stopping
from atlas.workflow.plan import check_output
from atlas.workflow.runner import LOG, Run, find_profile, run_workflow
from atlas.workflow.settled import Settled
from atlas.workflow.survey import Cell

TARGETS = ("select", "audit")
# With these, what Snakemake prints is the answer, and no job runs.
REPORTING_FLAGS = {"-n", "--dry-run", "--dryrun", "--dag", "--rulegraph", "--summary", "-S"}
REPORTING_FLAGS |= {"--list", "-l", "--list-rules", "--help", "-h", "--version", "--lint"}
JOB_TABLE = re.compile(r"^Job stats:$.*?^total +\d+$", re.MULTILINE | re.DOTALL)


def add(target: str, request: Request, profile: str | None, dry_run: bool, as_json: bool) -> None:
    """Add a request to its results folder, and run `target` on it."""
    output = Path(absolute(request.output))
    file = output / "config.yaml"
    _check(merge(request, file), profile)  # a mistake then leaves no trace in DIR
    with take_lock(output, "command"):
        if not dry_run:
            wait_for_stopping(output)
        merged = merge(request, file)
        asked = [(encoder, merged.dataset) for encoder in merged.encoders]
        cells = list(dict.fromkeys([*asked, *finished_cells(merged, output)]))
        for note in merged.notes:
            Display().note(note)
        words = ["select", *(["--dry-run"] if dry_run else [])]
        part = {"file": str(file), "cells": cells, "audit": asked if target == "audit" else []}
        before = {} if merged.changed else stored_settings(output)
        config, done = _only(merged.config, cells), Run()
        settled = Settled(config, output, profile, words, part)
        try:
            if not settled.holds():
                words += ["--directory", str(output)]
                done = run_workflow(config, output, profile, words, part, _early(as_json))
        except InputError:
            dry_run = True  # a wrong entry or setting must not stay in the file
            raise
        finally:
            if not dry_run:
                save(merged.config, file)
        settled.keep(done)
    if dry_run:
        _show_plan(_job_table(done.answer, output), as_json)
    else:
        note_changes(before, output)
        _show_records(output, asked, as_json)


def run(
    target: str,
    configfile: str,
    snakemake_arguments: Sequence[str],
    profile: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    if target not in TARGETS:
        raise InputError(f"'{target}' is not a target. {did_you_mean(target, TARGETS)}")
    given = read_config(configfile)
    config = parse_config(given, configfile)
    output = check_output(config, configfile)
    arguments = [*snakemake_arguments, *(["--dry-run"] if dry_run else [])]
    if output.exists() and not REPORTING_FLAGS.intersection(arguments):
        wait_for_stopping(output)
    before = stored_settings(output)
    part = {"file": absolute(configfile)}
    settled = Settled(given, output, profile, words := [target, *arguments], part)
    if settled.holds():
        cells = [(e.name, d.name) for e, d in product(config.encoders, config.datasets)]
        return _show_records(output, cells, as_json)
    settled.keep(done := run_workflow(given, output, profile, words, part, _early(as_json)))
    if REPORTING_FLAGS.intersection(arguments) or not done.plan:
        # Whoever speaks to Snakemake itself gets its whole answer.
        brief = dry_run and not snakemake_arguments
        _show_plan(_job_table(done.answer, output) if brief else done.answer, as_json)
    else:
        note_changes(before, output)
        # The user's Snakemake arguments may have changed the config, or stopped short of a record.
        output, cells = Path(done.plan.output), [(e, d) for e, d in done.plan.cells]
        _show_records(output, [c for c in cells if (output / record_file(c)).exists()], as_json)


def _check(merged: Merged, profile: str | None) -> None:
    """Refuse a wrong path or name at once, before Snakemake starts and weights are fetched."""
    if profile is not None:
        find_profile(profile)
    config = Config(**merged.config)
    list_dataset(next(d for d in config.datasets if d.name == merged.dataset))
    for encoder in config.encoders:
        if encoder.name in merged.encoders:
            source = locate(encoder.checkpoint)
            family_of(source, encoder.revision, encoder.adapter, encoder.trust_remote_code)
    check_names(merged, check_output(config, "The options"))


def _only(config: Json, cells: Sequence[Cell]) -> Json:
    names = dict(zip(("encoders", "datasets"), zip(*cells, strict=True), strict=True))
    return config | {k: [e for e in config[k] if e["name"] in names[k]] for k in names}


def _figure(cell: Cell) -> Path:
    return Path("figures", *cell, "layers.png")


def _job_table(plan: str, output: Path) -> str:
    if not (table := JOB_TABLE.search(plan)):
        return plan
    return f"{table[0]}\n\nThe end of {output / LOG} has each job's files, needs and reason."


def _show_plan(plan: str, as_json: bool) -> None:
    lines = map(printable, plan.strip().expandtabs().splitlines())
    print(*lines, sep="\n", file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print("[]")


def _early(as_json: bool) -> Callable[[Path, Display], None]:
    def show(file: Path, display: Display) -> None:
        record = parse_record(read_json(file), file)
        answer = f"{title(record)}, before its audit: {record.summary}"
        for line in (answer, *warning_lines(record)):
            if as_json or (sys.stdout.isatty() and display.live):  # only it can print above bars
                display.note(line)
            else:
                print(printable(line), flush=True)

    return show


def _show_records(output: Path, cells: Sequence[Cell], as_json: bool) -> None:
    stored = {path: read_json(path) for path in (output / record_file(cell) for cell in cells)}
    if as_json:
        print(json.dumps([*stored.values()], indent=1))
        return
    records, console = [parse_record(one, path) for path, one in stored.items()], plain_console()
    for cell, record in zip(cells, records, strict=True):
        show_record(record, console)
        console.print(printable(f"Record: {output / record_file(cell)}"))
        console.print(printable(f"Plot:   {output / _figure(cell)}"))
    if any(record.audit for record in records):
        console.print(printable(f"Tables: {output / 'tables'}"))
    if (report := output / "report/index.html").exists():
        console.print(printable(f"Report: {report}"))
