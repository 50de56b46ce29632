"""Prodigy's choice interface: the options are the responses themselves, or labels such as "A is better"."""

from typing import Any

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, cell_text
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats import rankings
from audit_helpers.reading.formats.base import (
    REASON,
    UNMOVED,
    Flat,
    Format,
    from_rows,
    has,
    records,
    respell,
    spread_objects,
)
from audit_helpers.settings import Settings

# _session_id names a user, not a sitting.
_COLUMNS = {"rater": "_annotator_id", "time": "_timestamp", "choice": "accept", "session": ""}
_REASONS = {"ignore": "skipped", "reject": "rejected"}


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "options", "answer") and (has(batch, "accept") or has(batch, "_task_hash"))


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    batch = respell(batch, "options", "accept", "answer", "_annotator_id", "_session_id")
    spellings = Spellings(settings.choices)
    offered = [_options(cell) for cell in batch["options"]]
    are_labels = names.has_responses(batch.columns) or all(
        any((spellings.meaning(cell_text(option.text)) or "")[-1:].isdigit() for option in options)
        for options in offered
        if options
    )
    rows = []
    for (at, task), options in zip(records(batch), offered, strict=True):
        accepted = set(map(cell_text, as_list(task["accept"])))
        picked = [option for option in options if option.id in accepted]
        row = {name: cell for name, cell in task.items() if name not in ("options", "answer")}
        row["_annotator_id"] = cell_text(task["_annotator_id"]) or task["_session_id"]
        row[REASON] = _REASONS.get(cell_text(task["answer"]).strip().lower(), "" if accepted else "no answer")
        if len(picked) < len(accepted) and not row[REASON]:
            raise BadCell(at, "it accepts an id that none of its options has. Export the dataset again.")
        if row[REASON] or are_labels:
            rows.append((at, row | {"accept": " + ".join(_label(option, spellings) for option in picked)}))
        else:
            rows += _pairs(at, row, options, picked, spellings)
    return Flat(spread_objects(from_rows(rows)), _COLUMNS, ("accept",))


def _options(cell: Any) -> list[rankings.Shown]:
    return [
        rankings.Shown(
            cell_text(option.get("id")), option.get("text", option.get("html")), option.get("model")
        )
        for option in map(as_object, as_list(cell))
    ]


def _label(option: rankings.Shown, spellings: Spellings) -> str:
    text = cell_text(option.text)
    return option.id if spellings.meaning(text) in (None, "blank") and spellings.meaning(option.id) else text


def _pairs(
    at: int,
    row: dict[str, Any],
    options: list[rankings.Shown],
    picked: list[rankings.Shown],
    spellings: Spellings,
) -> list[tuple[int, dict[str, Any]]]:
    """Each picked response against each other one. Beside them may stand an option for a tie or a skip."""
    meanings = {option.id: spellings.meaning(_label(option, spellings)) for option in options}
    extra = {
        name: meaning for name, meaning in meanings.items() if meaning in ("tie", "skip") and len(options) > 2
    }
    if any(extra.get(option.id) == "skip" for option in picked):
        return [(at, row | {REASON: "skipped"})]
    shown = [option for option in options if option.id not in extra]
    winners = {option.id for option in picked if option.id not in extra}
    ranks = {option.id: float(option.id not in winners) for option in shown}
    pairs = rankings.as_pairs(at, row, shown, {"accept": ranks})
    # Nothing is known of two responses that both lost.
    tied_at_top = not winners or len(winners) == len(shown)
    return [(at, pair | {UNMOVED: None}) for _, pair in pairs if pair["accept"] != "tie" or tied_at_top]


FORMAT = Format("Prodigy", _recognises, _flatten)
