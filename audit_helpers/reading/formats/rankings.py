"""Rankings as pairs. In each pair, a is the response that was shown earlier."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.formats.base import IDENTITY, UNMOVED, Row
from audit_helpers.settings import Settings

Ranks = Mapping[str, float]
"""A response's id to its rank. Lower is better; equal ranks are a tie."""

_IDS = {*names.synonyms("item"), *map(names.key, names.WEAK_ITEMS)}
_SIDED = {
    *names.synonyms("gold"),
    *(
        name
        for kind in ("model", "authenticity", "style")
        for both in names.side_names(kind)
        for name in both
    ),
}


class Shown(NamedTuple):
    id: str
    text: Any
    model: Any = None


def as_pairs(
    at: int, row: dict[str, Any], shown: Sequence[Shown], rankings: Mapping[str, Ranks]
) -> list[Row]:
    """`row` once for each pair of responses, with a column of choices for each ranking."""
    if len(shown) > limits.RANKED_RESPONSES:
        raise BadCell(
            at, f"it ranks over {limits.RANKED_RESPONSES} responses, which is the limit.", code="over_limit"
        )
    in_order = all(
        ranks.get(a.id, 0) < ranks.get(b.id, 0)
        for ranks in rankings.values()
        for a, b in itertools.pairwise(shown)
    )
    pairs = []
    for (i, a), (j, b) in itertools.combinations(enumerate(shown), 2):
        pair = row | {name: _choice(ranks, a.id, b.id) for name, ranks in rankings.items()}
        pair[UNMOVED], pair["_follows"] = in_order, bool(pairs)
        pair[IDENTITY] = f"{row[IDENTITY]}/{i}-{j}" if row.get(IDENTITY) else ""
        if a.text is not None or b.text is not None:
            pair |= {"response_a": a.text, "response_b": b.text}
        if a.model is not None or b.model is not None:
            pair |= {"model_a": a.model, "model_b": b.model}
        if len(shown) > 2:
            _name_the_pair(pair, a, b)
        pairs.append((at, pair))
    return pairs or [(at, row | dict.fromkeys(rankings))]


def _choice(ranks: Ranks, a: str, b: str) -> str | None:
    if a not in ranks or b not in ranks:
        return None
    return "tie" if ranks[a] == ranks[b] else "a" if ranks[a] < ranks[b] else "b"


def _name_the_pair(pair: dict[str, Any], a: Shown, b: Shown) -> None:
    """What the row says of its item or its two sides is true of the whole ranking, not of this pair."""
    for column in pair:
        stem = names.stem(column)
        if stem in _IDS:
            pair[column] = f"{pair[column]} {sorted([a.id, b.id])}"
        elif stem in _SIDED and not (column.startswith("model_") and a.model is not None):
            pair[column] = None


def wanted(rankings: Mapping[str, Ranks], answers: Mapping[str, Any], settings: Settings) -> bool:
    """Whether to read the rankings: yes, unless the user has named another question as the answer."""
    mapped = settings.columns.get("choice") or settings.columns.get("rating")
    return bool(rankings) and not (mapped and names.find(answers, mapped))
