"""Prodigy: options that are responses, labels such as "A is better" or a scale; or a plain accept or reject."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats import rankings
from audit_helpers.reading.formats.base import (
    REASON,
    UNMOVED,
    Flat,
    Format,
    Row,
    from_rows,
    has,
    has_pair,
    records,
    respell,
    spread_objects,
)
from audit_helpers.settings import Settings

# _session_id names a user, not a sitting.
_COLUMNS = {"rater": "_annotator_id", "time": "_timestamp", "session": ""}
_REASONS = {"ignore": "skipped", "reject": "rejected"}
_THUMBS = {"accept": 1, "reject": 0}
_NAME = "annotator name"
"""A column, made on request, with the part of each DATASET-name id after its last hyphen."""
_POINT = re.compile(r"\s*(-?\d{1,3})\s*(?:$|[-–:=(]\s*[^\W\d]|stars?$)")
_FEWEST_TASKS = 3


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "options", "answer", "accept") or has(batch, "answer", "_task_hash")


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    with_options = has(batch, "options")
    batch = respell(batch, "answer", "_annotator_id", "_session_id")
    ids = as_text(batch["_annotator_id"])
    batch["_annotator_id"] = ids.mask(ids == "", as_text(batch["_session_id"]))
    if names.find([_NAME], settings.columns.get("rater", "")):
        batch[_NAME] = batch["_annotator_id"].str.replace(r"(?s)^.*-", "", regex=True)
    return _from_options(batch, settings) if with_options else _from_answer(batch, settings)


def _from_answer(batch: pd.DataFrame, settings: Settings) -> Flat:
    """With one response and no other question, accept and reject are a thumb up and down."""
    answer = as_text(batch["answer"]).str.lower()
    other_question = names.named(batch.columns, (*names.synonyms("choice"), *names.synonyms("rating")))
    if has_pair(batch.columns, settings) or other_question or {"choice", "rating"} & set(settings.columns):
        asked = names.find(["answer"], settings.columns.get("choice") or settings.columns.get("rating", ""))
        reasons = {"ignore": "skipped"} if asked or not other_question else _REASONS
        return Flat(spread_objects(batch.assign(**{REASON: answer.map(reasons)})), _COLUMNS)
    table = batch.assign(answer=answer.map(_THUMBS), **{REASON: answer.map({"ignore": "skipped"})})
    return Flat(spread_objects(table), _COLUMNS | {"rating": "answer"}, ("answer",))


def _from_options(batch: pd.DataFrame, settings: Settings) -> Flat:
    batch = respell(batch, "options", "accept")
    spellings = Spellings(settings.choices)
    offered = [_options(cell) for cell in batch["options"]]
    are_labels = has_pair(batch.columns, settings) or all(
        any((spellings.meaning(cell_text(option.text)) or "")[-1:].isdigit() for option in options)
        for options in offered
        if options
    )
    are_scale = not are_labels and _is_scale(offered)
    rows = []
    for (at, task), options in zip(records(batch), offered, strict=True):
        accepted = set(map(cell_text, as_list(task["accept"])))
        picked = [option for option in options if option.id in accepted]
        row = {name: cell for name, cell in task.items() if name not in ("options", "answer")}
        row[REASON] = _REASONS.get(cell_text(task["answer"]).strip().lower(), "" if accepted else "no answer")
        if len(picked) < len(accepted) and not row[REASON]:
            raise BadCell(
                at,
                "it accepts an id that none of its options has.",
                "Export the dataset again.",
                code="unknown_choice",
            )
        if are_scale:
            rows.append((at, row | {"accept": " + ".join(map(_point, picked))}))
        elif row[REASON] or are_labels:
            rows.append((at, row | {"accept": " + ".join(_label(option, spellings) for option in picked)}))
        else:
            rows += _pairs(at, row, options, picked, spellings)
    answer = {"rating": "accept"} if are_scale else {"choice": "accept"}
    return Flat(spread_objects(from_rows(rows)), _COLUMNS | answer, ("accept",))


def _is_scale(offered: list[list[rankings.Shown]]) -> bool:
    """Every task offers the same few short options, where responses would differ from task to task."""
    menus = [frozenset(cell_text(option.text) for option in options) for options in offered if options]
    if len(set(menus)) != 1:
        return False
    short = all(len(text.split()) <= 4 for text in menus[0])
    return all(map(_POINT.match, menus[0])) or (short and len(menus) >= _FEWEST_TASKS)


def _point(option: rankings.Shown) -> str:
    """The number in an option such as "5 - very good", else its id if that is a number, else its words."""
    found = _POINT.match(cell_text(option.text)) or _POINT.match(option.id)
    return found[1] if found else cell_text(option.text)


def rater_warnings(raters: Iterable[str]) -> list[str]:
    """Prodigy calls a rater DATASET-name. Either part may hold hyphens, so ids are joined only on request."""
    datasets = defaultdict(set)
    for rater in raters:
        dataset, _, name = rater.rpartition("-")
        datasets[name].add(dataset)
    shared = sum(len(found) > 1 for found in datasets.values())
    if not shared:
        return []
    return [
        f"Prodigy's ids are DATASET-name, and {shared:,} of the names come under several datasets, "
        f"as separate raters: if they are the same people, add --map 'rater={_NAME}'."
    ]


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
) -> list[Row]:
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
