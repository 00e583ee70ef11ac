"""Common Voice and FLEURS, in their own layouts. Neither quotes its cells."""

from pathlib import Path

from atlas.corpora.listing import SPLIT_WORDS, Entry, Listing
from atlas.corpora.tables import read_table, read_text
from atlas.errors import InputError

OFFICIAL = ("train", "dev", "test")
FLEURS_COLUMNS = 7  # sentence id, file name, raw text, text, characters, samples, gender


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
    first = read_text(next(iter(tables))).lstrip().partition("\n")[0].casefold()
    if not {"client_id", "sentence"} <= {cell.strip() for cell in first.split("\t")}:
        return None
    columns = ["path", "client_id", "sentence", *([label.casefold()] if label else [])]
    entries: dict[str, Entry] = {}
    for table, split in tables.items():
        for line, row in read_table(table, columns, quoted=False)[1]:
            name = f"clips/{row['path']}"
            given = row[columns[-1]] if label else ""
            entry = Entry(
                name, table.parent / name, given, row["sentence"], row["client_id"], split
            )
            _add(entries, entry, table, line)
    official = any(tables.values())
    listed = list(entries.values())
    return Listing(str(source), "Common Voice", listed, official_split=official, task="transcribe")


def fleurs(root: Path, label: str | None) -> Listing | None:
    """The tables have no header. Their first column names a sentence, so it repeats."""
    entries: dict[str, Entry] = {}
    for name in OFFICIAL:
        table = root / f"{name}.tsv"
        lines = enumerate(read_text(table).split("\n"), start=1) if table.is_file() else ()
        for line, cells in (
            (n, text.strip("\r ").split("\t")) for n, text in lines if text.strip()
        ):
            if not (len(cells) >= FLEURS_COLUMNS and cells[0].isdecimal()):
                if not entries:
                    return None
                raise InputError(
                    f"{table}, line {line}: a FLEURS row has a sentence's number, and "
                    f"{FLEURS_COLUMNS - 1} more cells after tabs."
                )
            clip = f"audio/{name}/{cells[1].strip()}"
            _add(
                entries, Entry(clip, root / clip, "", cells[2], "", SPLIT_WORDS[name]), table, line
            )
        if entries and table.is_file() and not (root / "audio" / name).is_dir():
            raise InputError(
                f"{root} has no folder audio/{name}. Unpack audio/{name}.tar.gz there."
            )
    if entries and label:
        raise InputError(f"{root} is FLEURS, which has no column '{label}' to take labels from.")
    listed = list(entries.values())
    listing = Listing(str(root), "FLEURS", listed, official_split=True, task="transcribe")
    return listing if entries else None


def _add(entries: dict[str, Entry], entry: Entry, table: Path, line: int) -> None:
    if entries.setdefault(entry.clip_id, entry) != entry:
        raise InputError(
            f"{table}, line {line}: '{entry.clip_id}' is listed twice with different values."
        )
