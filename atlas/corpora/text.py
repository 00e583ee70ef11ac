"""The one form of a transcript that heads learn and are scored on."""

import unicodedata

BETWEEN_WORDS = "\u1361\u2013\u2014"  # Ethiopic wordspace, and the en and em dashes
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and the Indic scripts


class _Kept(dict[int, str]):
    """What stands for each code point, as a table for `str.translate` that fills as it is used."""

    def __missing__(self, point: int) -> str:
        letter = chr(point)
        kind = unicodedata.category(letter)
        dropped = letter not in JOINERS and (kind[0] == "P" or kind in ("Cc", "Cf"))
        spacing = letter.isspace() or letter in BETWEEN_WORDS
        self[point] = " " if spacing else "" if dropped else letter
        return self[point]


_KEPT = _Kept()


def normalise(text: str) -> str:
    """Fold case, and remove punctuation and invisible signs. Marks stay, composed as in NFC."""
    kept = unicodedata.normalize("NFD", text).casefold().translate(_KEPT)
    return " ".join(unicodedata.normalize("NFC", kept).split())
