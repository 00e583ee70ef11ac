"""The one form of a transcript that heads learn and are scored on."""

import unicodedata

BETWEEN_WORDS = "\u1361\u2013\u2014"  # Ethiopic wordspace, and the en and em dashes
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and the Indic scripts


def normalise(text: str) -> str:
    """Fold case, and remove punctuation and invisible signs. Marks stay, composed as in NFC."""
    kept = []
    for letter in unicodedata.normalize("NFD", text).casefold():
        kind = unicodedata.category(letter)
        if letter.isspace() or letter in BETWEEN_WORDS:
            kept.append(" ")
        elif letter in JOINERS or not (kind[0] == "P" or kind in ("Cc", "Cf")):
            kept.append(letter)
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).split())
