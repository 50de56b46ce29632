"""Tell when a text is evidently not in English, the one language that the phrases cover."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.reading.text_bytes import NOT_ASCII, rows_holding
from audit_helpers.scoring.authenticity.matching import matches


def _any_of(words: str) -> str:
    return r"\b(?:" + "|".join(words.split()) + r")\b"


_ENGLISH = _any_of(
    """the and of to is that you it for with this are have be not your im youre its thats dont my what but
    from they can will would how there were has by or at"""
)
# Common words of Latin-script languages that are neither English words nor usual in code.
_FOREIGN = _any_of(
    """que los las una por para pero muy como siento mucho estoy eso esto tus puedo el la de en es lo
    les des une est vous pas pour avec je suis dans qui ce sont du et votre le tu
    und ist nicht ich das der sie ein eine mit auf dass dir sehr tut wie auch zu du
    che di sono molto della questo il ti mi uma com muito sinto isso seu sua
    het een niet ik dat zijn voor jij och att det jag inte ikke jeg og som
    nie jest jak bardzo jsem bir bu ve ama yang dan tidak saya anda untuk ini itu dengan
    ang mga ako ikaw hindi ja ei olen että kwa na ya wa sana este sunt nu az egy nem hogy"""
)
_ACCENTED = r"[\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{24f}\x{1e00}-\x{1eff}]"
_OTHER_SCRIPT = r"[^\P{L}\p{Latin}\p{Common}]"
_FOREIGN_SIGNS = 3
_OTHER_LETTERS = 6


def is_covered(cleaned: pa.Array) -> np.ndarray:
    """False where most letters are of another script, or foreign words and accents far outnumber English.

    Takes cleaned texts, so that code and quotations have no say. A text too short to tell is covered.
    """
    covered = np.ones(len(cleaned), bool)

    rows = rows_holding(cleaned, (NOT_ASCII,))
    rows = rows[matches(cleaned.take(rows), _OTHER_SCRIPT)]
    texts = cleaned.take(rows)
    other = _characters(texts, _OTHER_SCRIPT)
    # One Chinese character says as much as several Latin letters, so Latin has to lead by two to one.
    covered[rows] = (other < _OTHER_LETTERS) | (2 * other < _characters(texts, "[a-z]"))

    rows = np.flatnonzero(matches(cleaned, f"{_FOREIGN}|{_ACCENTED}"))
    texts = cleaned.take(rows)
    signs = pc.count_substring_regex(texts, f"{_FOREIGN}|{_ACCENTED}").to_numpy()
    english = pc.count_substring_regex(texts, _ENGLISH).to_numpy()
    words = pc.count_substring(texts, " ").to_numpy() + 1
    covered[rows] &= (signs < _FOREIGN_SIGNS) | (signs <= 2 * english) | (10 * signs < words)
    return covered


def _characters(texts: pa.Array, kind: str) -> np.ndarray:
    rest = pc.replace_substring_regex(texts, f"{kind}+", "")
    return pc.subtract(pc.utf8_length(texts), pc.utf8_length(rest)).to_numpy()
