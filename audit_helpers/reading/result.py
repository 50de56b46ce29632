"""What reading a log gives: its judgments in plain columns, and an account of them that names no rater."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import pandas as pd

from audit_helpers.reading import names

_SHORTEST_INSIDE_A_WORD = 5
_PERSON_WORDS = ("rater", "annotator", "worker", "labeler", "labeller", "judge", "user", "participant")
_NO_NAMES = (*_PERSON_WORDS, "expert", "reviewer", "team", "vendor", "test")
Kind = Literal["pairs", "ratings"]
OVERALL = "overall"
"""The dimension of a log that names none."""
OWN = "own:"
"""Begins the name of each of the user's other columns."""
EXACT = "_exact"
"""Ends the name of the column that holds a text as it came: a string, or a list of chat messages."""
HASHED = " hash"
"""Ends the name of the column that holds a text column's hashes."""
ROWS_A_FILE = 10**10
"""A row's label is its file's place times this, plus its row number."""


@dataclass(frozen=True)
class RaterNames:
    """Every rater's id, whether or not their work was kept."""

    ids: tuple[str, ...] = ()

    @cached_property
    def _keys(self) -> set[str]:
        ids = [names.fold(own) for own in self.ids if own.lower() not in names.NOBODY]
        people = [own.partition("@")[0] for own in ids]
        # A file may carry only a first name or a surname, or the two the other way round.
        for own in list(people):
            parts = re.split(r"[\s.,_]+", own)
            if len(parts) > 1 and "".join(parts).isalpha() and set(parts).isdisjoint(_NO_NAMES):
                people += [part for part in parts if len(part) > 2]
        return set(map(names.key, ids + people)) - {""}

    def appear_in(self, name: str) -> bool:
        """Whether `name` holds an id, whatever its case and punctuation. Of an address, the part before @ counts,
        and of a full name, each word.
        """
        words = [names.fold(word) for word in names.words(unicodedata.normalize("NFKC", name[:255]))]
        ends = range(len(words) + 1)
        spans = {"".join(words[start:end]) for end in ends for start in range(end)}
        # Alone, the 3 of batch_3 or the a of model_a is nobody.
        spans = {span for span in spans if not re.fullmatch(r"\d\d?|[a-z][a-z]?", span)}
        spans |= {word for before, word in pairwise(words) if before in _PERSON_WORDS}
        spans.add(names.key(name.partition(".")[0]))
        joined = "".join(words)
        for end in range(_SHORTEST_INSIDE_A_WORD, len(joined) + 1):
            spans |= {joined[start:end] for start in range(end - _SHORTEST_INSIDE_A_WORD + 1)}
        return not spans.isdisjoint(self._keys)

    def name_a_column(self, column: str) -> bool:
        """As `appear_in`, but for the usual names of columns: a rater may be called "judge" or "user"."""
        return not names.is_known(column) and self.appear_in(column)


def reworded(sentences: Iterable[str], replacements: Mapping[str, str]) -> tuple[str, ...]:
    """The distinct sentences, with each private name replaced."""
    private = sorted((name for name in replacements if name != replacements[name]), key=len, reverse=True)
    if private:
        pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, private))})(?!\w)")
        sentences = [pattern.sub(lambda found: replacements[found[0]], sentence) for sentence in sentences]
    return tuple(dict.fromkeys(sentences))


@dataclass(frozen=True)
class Source:
    name: str
    sha256: str
    format: str
    rows: int


@dataclass(frozen=True)
class Reading:
    """Only `judgments`, `columns`, `file_names` and `rater_names` may name a rater. The rest is fit to share."""

    judgments: pd.DataFrame
    """One row per kept judgment and dimension, with `a` and `b` as the rater saw them.

    Beside the plain columns are `file`, `row` (from 0) and `own:NAME` for each other column. Ratings have
    `rating` and `place` (0 to 1) in place of `choice`, and their one response is in the `_a` columns.
    """
    primary: str = OVERALL
    set_aside: dict[str, dict[str, int]] = field(default_factory=lambda: {OVERALL: {}})
    """Dimension to reason to count."""
    sources: tuple[Source, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    """Plain name to the file's column, fit to write into audit.toml."""
    guesses: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    sides_recorded: bool = False
    kind: Kind = "pairs"
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For ratings, each dimension's lowest and highest possible rating."""
    warnings: tuple[str, ...] = ()
    """Doubts about the reading that could change a result."""
    unused_columns: tuple[str, ...] = ()
    file_names: tuple[str, ...] = field(default=(), repr=False)
    """The real name of each of `sources`."""
    rater_names: RaterNames = field(default_factory=RaterNames, repr=False)

    def names_a_rater(self, name: str) -> bool:
        """Whether the name of a file, sheet or column holds the id of any rater, even one who was set aside."""
        return self.rater_names.appear_in(name)
