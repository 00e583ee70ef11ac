"""Common Voice and FLEURS, in their own layouts. Neither quotes its cells."""

import re
from pathlib import Path

from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing
from atlas.corpora.tables import HEADER_WITHIN, read_table, read_text
from atlas.errors import InputError

OFFICIAL = ("train", "dev", "test")
FLEURS_COLUMNS = 7  # sentence id, file name, raw text, text, characters, samples, gender
FLEURS_ROW = re.compile(r"^ *\d+ *\t[^\t\n/]+(\t[^\t\n]*){3}\t *\d+ *\t", re.MULTILINE)


def common_voice(root: Path, label: str | None) -> Listing | None:
    """The official splits if the folder has them, and else all validated clips."""
    if not (root / "clips").is_dir():
        return None
    if (root / "train.tsv").is_file():
        tables = {root / f"{name}.tsv": SPLIT_WORDS[name] for name in OFFICIAL}
        return _common_voice(root, {t: split for t, split in tables.items() if t.is_file()}, label)
    return common_voice_table(root / "validated.tsv", label, root)


def common_voice_table(
    table: Path, label: str | None, source: Path | None = None
) -> Listing | None:
    """One of a release's tables, such as validated.tsv or a part of it, beside clips/."""
    if not (table.is_file() and (table.parent / "clips").is_dir()):
        return None
    return _common_voice(source or table, {table: ""}, label)


def _common_voice(source: Path, tables: dict[Path, str], label: str | None) -> Listing | None:
    headers = {table: _header(table) for table in tables}
    first = next(iter(headers.values()))
    # A table that is named by itself may be a plain one, with its own way to write paths.
    if not first or not (source.is_dir() or ("\t" in first and "sentence" in _words(first))):
        return None
    columns = ["path", "client_id", "sentence", *([label.casefold()] if label else [])]
    entries: dict[str, Entry] = {}
    for table, split in tables.items():
        saved_again = '"' in headers[table] or "\t" not in headers[table]
        for line, row in read_table(table, columns, quoted=saved_again)[1]:
            if not row["path"]:
                raise InputError(f"{table}, line {line}: the path is empty. Delete the row.")
            name = f"clips/{row['path']}"
            given = row[columns[-1]] if label else ""
            entry = Entry(
                name, table.parent / name, given, row["sentence"], row["client_id"], split
            )
            _add(entries, entry, table, line)
    official = any(tables.values())
    listed = list(entries.values())
    return Listing(str(source), "Common Voice", listed, official_split=official, task="transcribe")


def _header(table: Path) -> str:
    lines = read_text(table).split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    return next((line for line in lines if "client_id" in _words(line)), "")


def _words(line: str) -> list[str]:
    return re.findall(r"\w+", line.casefold())


def fleurs(root: Path, label: str | None) -> Listing | None:
    """The tables have no header. Their first column names a sentence, so it repeats."""
    tables = {name: table for name in OFFICIAL if (table := root / f"{name}.tsv").is_file()}
    texts = {name: read_text(table) for name, table in tables.items()}
    if not any(map(FLEURS_ROW.search, texts.values())):
        return None
    if label:
        raise InputError(f"{root} is FLEURS, which has no column '{label}' to take labels from.")
    entries: dict[str, Entry] = {}
    for name, table in tables.items():
        for line, text in enumerate(texts[name].split("\n"), start=1):
            cells = [cell.strip() for cell in text.split("\t")]
            if not any(cells):
                continue
            if not (len(cells) >= FLEURS_COLUMNS and cells[0].isdecimal() and cells[1]):
                raise InputError(
                    f"{table}, line {line}: a FLEURS row has a sentence's number, and "
                    f"{FLEURS_COLUMNS - 1} more cells after tabs."
                )
            clip = f"audio/{name}/{cells[1]}"
            entry = Entry(clip, root / clip, transcript=cells[2], split=SPLIT_WORDS[name])
            _add(entries, entry, table, line)
        if not (root / "audio" / name).is_dir():
            raise InputError(
                f"{root} has no folder audio/{name}. Unpack audio/{name}.tar.gz there."
            )
    listed = list(entries.values())
    return Listing(str(root), "FLEURS", listed, official_split=True, task="transcribe")


def _add(entries: dict[str, Entry], entry: Entry, table: Path, line: int) -> None:
    if entries.setdefault(entry.clip_id, entry) != entry:
        raise InputError(
            f"{table}, line {line}: '{entry.clip_id}' is listed twice with different values."
        )
