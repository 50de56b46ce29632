"""Keep raters' ids out of the account of a reading, which is shared."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from audit_helpers.reading import names

_SHORTEST_INSIDE_A_WORD = 5
_PERSON_WORDS = ("rater", "annotator", "worker", "labeler", "labeller", "judge", "user", "participant")
_NO_NAMES = (*_PERSON_WORDS, "expert", "reviewer", "team", "vendor", "test")


@dataclass(frozen=True)
class RaterNames:
    """Every rater's id, whether or not their work was kept."""

    ids: tuple[str, ...] = ()

    @cached_property
    def _keys(self) -> set[str]:
        ids = [names.fold(own) for own in self.ids if own.lower() not in names.NOBODY]
        people = [own.partition("@")[0] for own in ids]
        # A file may carry only a first name or a surname, or the two the other way round.
        full_names = [
            parts
            for own in people
            if len(parts := re.split(r"[\s.,_]+", own)) > 1 and "".join(parts).isalpha()
        ]
        parts_of_names = [
            part
            for parts in full_names
            if set(parts).isdisjoint(_NO_NAMES)
            for part in parts
            if len(part) > 2
        ]
        return set(map(names.key, (*ids, *people, *parts_of_names))) - {""}

    def appear_in(self, name: str) -> bool:
        """Whether `name` holds an id, whatever its case and punctuation. Of an address, the part before @ counts,
        and of a full name, each word.
        """
        words = [names.fold(word) for word in names.words(unicodedata.normalize("NFKC", name[:255]))]
        ends = range(len(words) + 1)
        spans = {"".join(words[start:end]) for end in ends for start in range(end)}
        # Alone, the 3 of batch_3 or the a of model_a is nobody.
        spans = {
            span
            for span in spans
            if len(span) > 2 or not (span.isdigit() or (span.isascii() and span.isalpha()))
        }
        spans |= {word for before, word in pairwise(words) if before in _PERSON_WORDS}
        spans.add(names.key(name.partition(".")[0]))
        joined = "".join(words)
        for end in range(_SHORTEST_INSIDE_A_WORD, len(joined) + 1):
            spans |= {joined[start:end] for start in range(end - _SHORTEST_INSIDE_A_WORD + 1)}
        return not spans.isdisjoint(self._keys)

    def name_a_column(self, column: str) -> bool:
        """As `appear_in`, but for the usual names of columns: a rater may be called "judge" or "user"."""
        return not names.is_known(column) and self.appear_in(column)


def shared_names(inputs: Sequence[str], logs: int, raters: RaterNames) -> list[str]:
    """What to call each input in shared output. Several logs are numbered, as a search for ids could miss one."""
    return [
        f"file {number}" if logs > 1 or raters.appear_in(name) else name
        for number, name in enumerate(inputs, 1)
    ]


def reworded(sentences: Iterable[str], replacements: Mapping[str, str]) -> tuple[str, ...]:
    """The distinct sentences, with each private name replaced."""
    private = sorted((name for name in replacements if name != replacements[name]), key=len, reverse=True)
    if private:
        pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, private))})(?!\w)")
        sentences = [pattern.sub(lambda found: replacements[found[0]], sentence) for sentence in sentences]
    return tuple(dict.fromkeys(sentences))
