"""A plain table with a row per ranking: B > A = C in one column, or rank_a, rank_b and so on."""

import re
from typing import Any

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_number, cell_text, quoted
from audit_helpers.reading.formats import rankings
from audit_helpers.reading.formats.base import Flat, Format, from_rows, records
from audit_helpers.settings import Settings

_RESPONSES = ("response", "completion", "answer", "output", "text", "summary")


def _by_label(batch: pd.DataFrame, *stems: str) -> dict[str, str]:
    """The columns named for a response's letter or number, such as response_c, in the order shown."""
    for stem in stems:
        found = {m[1]: c for c in batch.columns if (m := re.fullmatch(rf"{stem}([a-h]|\d\d?)", names.key(c)))}
        if len(found) > 1:
            return {label: found[label] for label in sorted(found, key=lambda label: label.zfill(2))}
    return {}


def _recognises(batch: pd.DataFrame) -> bool:
    if names.named(batch.columns, names.synonyms("choice")):
        return False
    ranked = names.named(batch.columns, ["ranking"]) and _by_label(batch, *_RESPONSES)
    return bool(ranked or _by_label(batch, "rank"))


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    texts, models, places = _by_label(batch, *_RESPONSES), _by_label(batch, "model"), _by_label(batch, "rank")
    batch = batch.assign(**{column: as_number(batch[column]) for column in places.values()})
    column = next(iter(names.named(batch.columns, ["ranking"])), "ranking")
    rows = []
    for at, row in records(batch):
        if places:
            ranks = {label: row[own] for label, own in places.items() if pd.notna(row[own])}
        else:
            ranks = _ranks(
                at, row.get(column), {label: bool(cell_text(row[own])) for label, own in texts.items()}
            )
        shown = [
            rankings.Shown(label, row.pop(texts.get(label, ""), None), row.pop(models.get(label, ""), None))
            for label in places or texts
        ]
        shown = [each for each in shown if each.id in ranks or (ranks and cell_text(each.text))]
        rows += rankings.as_pairs(at, row, shown, {column: ranks})
    notes = ("Rank 1 was read as the best.",) if places else ()
    return Flat(from_rows(rows), {"choice": column}, (column,), notes=notes)


def _ranks(at: int, cell: Any, labels: dict[str, bool]) -> dict[str, float]:
    """`labels` says which responses the row has. If the ranking omits just one of them, it came last."""
    listed = list(map(cell_text, as_list(cell))) or cell_text(cell).split(",")
    # A list of numbers may be the responses in order, or each response's rank.
    unclear = len(listed) > 1 and all(each.strip().isdigit() for each in listed)
    tiers = [tier for each in listed for tier in each.split(">") if tier.strip()]
    ranks = {
        ("", *names.words(each))[-1]: float(rank)
        for rank, tier in enumerate(tiers)
        for each in tier.split("=")
    }
    if unclear or not set(ranks) <= set(labels):
        example = " > ".join(reversed(labels))
        raise BadCell(
            at,
            f"the ranking is {quoted(cell)}.",
            f"Write it best first, like {example}, with = for a tie.",
            code="bad_ranking",
        )
    unlisted = {label for label, present in labels.items() if present} - set(ranks)
    return ranks | dict.fromkeys(unlisted, float(len(tiers))) if ranks and len(unlisted) == 1 else ranks


FORMAT = Format("ranked table", _recognises, _flatten)
