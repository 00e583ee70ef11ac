"""Write the studies' tables from file names: python -m benchmarks.tasks data

They are for docs/selectors.md, which says where each corpus comes from, and docs/paper.md.
A corpus that is not in the folder is left out.
"""

import argparse
import csv
import re
from dataclasses import dataclass
from pathlib import Path

FOLDS = 5  # of whole groups, for protocol 'folds'


@dataclass(frozen=True)
class Corpus:
    folder: str
    pattern: str  # of a clip's path inside the folder
    tasks: dict[str, str | None]  # from the pattern's part that is the label to the group's


CORPORA = {
    "esc10": Corpus(
        "ESC-10", r"\d+ - (?P<sound>[^/]+)/\d-(?P<source>\d+)-\w\.ogg", {"sound": "source"}
    ),
    # Actors 1001 to 1025, who have just over 2,000 clips.
    "crema": Corpus(
        "CREMA-D",
        r"AudioWAV/(?P<speaker>10[01]\d|102[0-5])_(?P<sentence>\w{3})_(?P<emotion>\w{3})_\w+\.wav",
        {"emotion": "speaker", "speaker": "sentence", "sentence": "speaker"},
    ),
    "crema-all": Corpus(
        "CREMA-D",
        r"AudioWAV/(?P<speaker>\d{4})_\w{3}_(?P<emotion>\w{3})_\w+\.wav",
        {"emotion": "speaker"},
    ),
    "fsdd": Corpus(
        "FSDD",
        r"recordings/(?P<digit>\d)_(?P<speaker>[a-z]+)_\d+\.wav",
        {"digit": "speaker", "speaker": "digit"},
    ),
    # The first ten takes, which are 600 clips, for an encoder that is slow.
    "fsdd-few": Corpus(
        "FSDD",
        r"recordings/(?P<digit>\d)_(?P<speaker>[a-z]+)_\d\.wav",
        {"digit": "speaker", "speaker": "digit"},
    ),
    "emodb": Corpus(
        "Emo-DB",
        r"wav/(?P<speaker>\d\d)(?P<sentence>[ab]\d\d)(?P<emotion>[A-Z])\w\.wav",
        {"emotion": "speaker", "speaker": "sentence", "sentence": "speaker"},
    ),
    "animals": Corpus("Animals", r"(?P<sound>[A-Za-z]+)(-Part\d)?/.+\.(wav|WAV)", {"sound": None}),
}


def write_tables(data: Path) -> None:
    for name, corpus in CORPORA.items():
        folder = data / corpus.folder
        paths = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*"))
        clips = [clip for path in paths if (clip := re.fullmatch(corpus.pattern, path))]
        print(f"{folder}: {len(clips)} clips")
        for task, group in corpus.tasks.items() if clips else ():
            rows = [(f"{corpus.folder}/{c[0]}", c[task], c[group] if group else "") for c in clips]
            groups = sorted({row[2] for row in rows} - {""})
            folds = {one: place % FOLDS + 1 for place, one in enumerate(groups)}
            with open(data / f"{name}-{task}.csv", "w", newline="", encoding="utf-8") as file:
                writer = csv.writer(file)
                writer.writerow(("path", "label", "group", "fold"))
                writer.writerows((*row, folds.get(row[2], "")) for row in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    write_tables(parser.parse_args().data)
