"""One dataset's files in DIR/suggestions, and the copies of its table that a page has saved."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex

from pydantic import Field

from atlas.checks import counted
from atlas.corpora.listing import PICKED, SKIPPED
from atlas.errors import examples
from atlas.files import Json, StrPath, file_states
from atlas.labelling.sheet import SUGGESTED, Sheet, labels_of, read_sheet, restored, write_sheet
from atlas.results import Result

FOLDER, DOWNLOADS = "suggestions", "~/Downloads"
PLACE = ("path", "label", "columns", "target")  # a dataset's keys that say where its labels are


class Notes(Result):
    """What is needed to tell a new label from an old one. Labels are by `key_of`."""

    # In the name of each download, so that no other folder's is taken for one of this.
    token: str = Field(default_factory=lambda: token_hex(4))
    origin: Json = Field(default_factory=dict)  # the dataset's PLACE, before the table
    settings: Json = Field(default_factory=dict)  # those that a table cannot say
    given: dict[str, str] = Field(default_factory=dict)  # the origin's labels
    written: dict[str, str] = Field(default_factory=dict)  # the labels that the page began with
    taken: list[str] = Field(default_factory=list)  # the states of the downloads that were read


def is_table(path: StrPath, dataset: str) -> bool:
    """Tell whether this is the dataset's own table, in its results folder or in a copy of that."""
    return Path(path).parts[-2:] == (FOLDER, f"{dataset}.csv")


class Desk:
    def __init__(self, results: Path, dataset: str) -> None:
        self.dataset = dataset
        self.table, self.page, self._file = (
            results / FOLDER / f"{dataset}.{suffix}" for suffix in ("csv", "html", "json")
        )
        self.last = results / FOLDER / "kept" / self.table.name  # the table as it was last read
        self.notes = Notes.read(self._file) if self._file.exists() else Notes()

    @property
    def download(self) -> str:
        """Return the stem of what the page saves. A browser may add ' (1)'."""
        return f"{self.dataset}-{self.notes.token}"

    def is_called(self, name: str) -> bool:
        """name: a dataset's, or the stem of a copy of its table."""
        again = rf"{re.escape(self.dataset)}( ?\(\d+\)|( -)? copy( \d+)?)?"
        return bool(re.fullmatch(again, name, re.IGNORECASE)) or self.notes.token in name

    def kept(self) -> Sheet:
        return read_sheet(self.last) if self.last.exists() else {}

    def read(self) -> tuple[Sheet, list[str]]:
        """Return the table made whole, and what to say if it was not."""
        found = read_sheet(self.table) if self.table.exists() else {}
        if (sheet := restored(found, self.kept())) == found:
            return sheet, []
        rows, labels = len(sheet) - len(found), len(labels_of(sheet)) - len(labels_of(found))
        return sheet, [
            f"{self.table} had lost some of its cells, with {counted(rows, 'whole row')} and "
            f"{counted(labels, 'label')}. They are put back. To take a label away, empty it and "
            f"write '{SKIPPED}' under '{PICKED}'."
        ]

    def note(self, **changes: object) -> None:
        self.notes = self.notes.replace(token=self.notes.token, **changes)

    def write(self, sheet: Sheet, changed: bool = True) -> None:
        """changed: whether the table lacks any of it. If not, that stays as the user saved it."""
        for file in (self.table, self.last) if changed else (self.last,):
            write_sheet(file, sheet)
        self.notes.write(self._file)

    def take_downloads(self, sheet: Sheet) -> Iterator[str]:
        """Add to `sheet` the labels of each download that is new, and say what was taken."""
        folders = self.table.parent, Path(os.path.expanduser(DOWNLOADS))
        pattern = f"*-{self.notes.token}*.csv"  # a browser may respell the dataset's name
        found = [file for folder in folders for file in folder.glob(pattern)]
        for file in sorted(found, key=lambda file: file.stat().st_mtime_ns):
            if (state := file_states([file])) not in self.notes.taken:
                yield self.take(sheet, read_sheet(file), file)
                self.note(taken=[*self.notes.taken, state])

    def take(self, sheet: Sheet, copy: Sheet, file: Path, whole: bool = False) -> str:
        """A copy removes nothing. whole: whether its other cells and its new rows count too."""
        new, changed = 0, []
        for key, row in copy.items():
            label, before = row.get("label"), sheet.get(key, {}).get("label")
            if whole:
                others = {name: row[name] for name in row if name not in ("label", SUGGESTED)}
                sheet[key] = sheet.get(key, {}) | others
            if label and label not in (before, self.notes.written.get(key)):
                sheet[key] = sheet.get(key, row) | {
                    n: row[n] for n in ("label", PICKED) if n in row
                }
                new += not before
                changed += [f"{Path(key).name} from '{before}' to '{label}'"] if before else []
            elif row.get(PICKED) == SKIPPED and key in sheet and not before:
                sheet[key][PICKED] = SKIPPED
        said = f"Took {counted(new, 'new label')} from {file}."
        return f"{said} It changed {examples(changed)}." if changed else said
