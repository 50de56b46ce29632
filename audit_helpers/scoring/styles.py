"""The styles: qualities of a response that raters may have a taste for."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from audit_helpers.errors import Reason
from audit_helpers.scoring.authenticity import VALIDITY, Phrase, mark_phrases
from audit_helpers.scoring.authenticity.features import FEATURES
from audit_helpers.scoring.phrased import PHRASED
from audit_helpers.scoring.scorers import Measured, Scorer

StyleSource = Literal["built_in", "columns", "phrases", "function", "ratings"]
SCORING_VERSION = 2
"""Raise it when a change to the code changes any score. A change to a list of phrases is noticed without it."""


def fingerprint_of(*definition: object) -> str:
    return hashlib.sha256(repr((SCORING_VERSION, *definition)).encode()).hexdigest()[:8]


@dataclass(frozen=True, kw_only=True)
class Style:
    """A quality of a response. A log holds its scores as NAME_first and NAME_second."""

    name: str
    noun: str
    """Completes "the taste for …"."""
    more: str
    """The response of a pair that has more of it."""
    validity: float = 1.0
    """The score's correlation with the quality itself, net of length. 1 takes the score as given."""
    source: StyleSource = "built_in"
    scored_by: str = ""
    """One sentence for the report on where the scores come from."""
    fingerprint: str = fingerprint_of()
    """Changes with anything that changes the scores."""
    rated_by_model: str = ""
    """The model whose ratings it was fitted to or checked against, if they were not people's."""
    unused_fit: Reason | None = None
    """Why the score that was fitted to ratings is not used."""
    columns: tuple[str, ...] = ()
    """The user's columns that hold its scores, if they are not named for it."""
    scorer: Scorer | None = field(default=None, compare=False, repr=False)
    mark: Callable[[str, str | None], list[Phrase]] | None = field(default=None, compare=False, repr=False)
    """Gives the phrases behind the score of a response to a prompt."""

    @classmethod
    def named(cls, name: str) -> "Style":
        """A style whose scores are the user's own. The report calls it by its name."""
        own = cls(
            name=name,
            noun=name,
            more=f"the response with more {name}",
            source="columns",
            scored_by="The scores are the log's own.",
            fingerprint="own",
        )
        return replace(own, noun=STYLES[name].noun, more=STYLES[name].more) if name in STYLES else own


def _phrased(name: str, noun: str, more: str) -> Style:
    phrases = PHRASED[name]
    return Style(
        name=name,
        noun=noun,
        more=more,
        scored_by="The score counts the sentences that hold one of a built-in list of English phrases.",
        fingerprint=fingerprint_of(phrases),
        scorer=phrases,
        mark=phrases.mark,
    )


STYLES = {
    style.name: style
    for style in (
        Style(
            name="authenticity",
            noun="authenticity",
            more="the more emotionally authentic response",
            validity=VALIDITY,
            scored_by="The built-in score reads English wording by rule.",
            fingerprint=fingerprint_of(FEATURES),
            scorer=Measured("score"),
            mark=mark_phrases,
        ),
        Style(
            name="length",
            noun="length",
            more="the longer response",
            scored_by="The score counts words.",
            scorer=Measured("length"),
        ),
        Style(
            name="formatting",
            noun="formatting",
            more="the more heavily formatted response",
            scored_by="The score counts headings, list items, bold spans, code blocks and tables.",
            scorer=Measured("formatting"),
        ),
        _phrased("sycophancy", noun="flattery", more="the more flattering response"),
        _phrased("hedging", noun="hedging", more="the response that hedges more"),
        _phrased("refusal", noun="refusals", more="the response that refuses"),
        Style(
            name="custom",
            noun="your own style",
            more="the response with more of your own style",
            source="columns",
            scored_by="The scores are the log's own.",
            fingerprint="own",
        ),
    )
}
