"""Prodigy: options that are responses, labels such as "A is better" or a scale; or a plain accept or reject."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text, quoted
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import OPTIONS, REASON, Flat, Format, has, has_pair, respell
from audit_helpers.settings import Settings

# _session_id names a user, not a sitting.
_COLUMNS = {"rater": "_annotator_id", "time": "_timestamp", "session": ""}
_REASONS = {"ignore": "skipped", "reject": "rejected"}
_THUMBS = {"accept": 1, "reject": 0}
_NAME = "annotator name"
"""A column, made on request, with the part of each DATASET-name id after its last hyphen."""
_POINT = re.compile(r"\s*(-?\d{1,3})\s*(?:$|[-–:=(]\s*[^\W\d]|stars?$)")
_NOBODY = r"(?s).*(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d|-default)"
"""With no ?session=NAME in its address, Prodigy calls whoever is there by the time at which the server started."""
_RATERS = (*names.synonyms("rater"), *names.WEAK_RATERS)
_FEWEST_TASKS = 3

Options = dict[str, dict[str, Any]]
"""A task's options by their ids, each with its `text`."""


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "options", "answer", "accept") or has(batch, "answer", "_task_hash")


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    with_options = has(batch, "options")
    batch = respell(batch, "answer", "_annotator_id", "_session_id")
    ids = as_text(batch["_annotator_id"])
    ids = ids.mask(ids == "", as_text(batch["_session_id"]))
    nobody = ids.str.fullmatch(_NOBODY) & ("rater" not in settings.columns)
    if nobody.all():
        raise InputError(
            f"its ids, such as {quoted(ids.iloc[0])}, name no person: each is a time at which the server started.",
            "Have each rater open Prodigy with ?session=NAME. If a column says who judged, name it with --map.",
            code="no_rater",
            readings=[{"columns": {"rater": own}} for own in names.named(batch, _RATERS) if own[0] != "_"],
        )
    batch["_annotator_id"] = ids.mask(nobody, "")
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
        return Flat(batch.assign(**{REASON: answer.map(reasons)}), _COLUMNS)
    table = batch.assign(answer=answer.map(_THUMBS), **{REASON: answer.map({"ignore": "skipped"})})
    return Flat(table, _COLUMNS | {"rating": "answer"}, ("answer",))


def _from_options(batch: pd.DataFrame, settings: Settings) -> Flat:
    batch = respell(batch, "options", "accept")
    spellings = Spellings(settings.choices)
    offered = [_options(cell) for cell in batch["options"]]
    menus = [frozenset(cell_text(own["text"]) for own in options.values()) for options in offered if options]
    are_labels = has_pair(batch.columns, settings) or all(
        any((spellings.meaning(text) or "")[-1:].isdigit() for text in menu) for menu in menus
    )
    are_scale = not are_labels and _is_scale(menus)
    rows = []
    for (at, task), options in zip(base.records(batch), offered, strict=True):
        accepted = set(map(cell_text, as_list(task["accept"])))
        row = {name: cell for name, cell in task.items() if name not in ("options", "answer")}
        row[REASON] = _REASONS.get(cell_text(task["answer"]).strip().lower(), "" if accepted else "no answer")
        if not accepted <= options.keys() and not row[REASON]:
            cause = "it accepts an id that none of its options has."
            raise BadCell(at, cause, "Export the dataset again.", code="unknown_choice")
        labels = {
            name: _label(name, cell_text(option["text"]), spellings, are_scale)
            for name, option in options.items()
        }
        row["accept"] = " + ".join(label for name, label in labels.items() if name in accepted)
        if not (are_labels or are_scale):
            # Beside the responses may stand an option for a tie or a skip.
            extra = [
                name
                for name in options
                if len(options) > 2 and spellings.meaning(labels[name]) in ("tie", "skip")
            ]
            shown = [name for name in options if name not in extra]
            row[OPTIONS] = base.as_options(map(options.__getitem__, shown), "text", "html")
            picks = base.as_ranking(shown, dict.fromkeys(accepted, 0))
            row["accept"] = picks or next((labels[name] for name in extra if name in accepted), "")
        rows.append((at, row))
    answer = {"rating": "accept"} if are_scale else {"choice": "accept"}
    if not (are_labels or are_scale):
        answer = {"best": "accept"} | base.OPTION_TEXTS
    return Flat(base.from_rows(rows), _COLUMNS | answer, ("accept",))


def _options(cell: Any) -> Options:
    options = map(as_object, as_list(cell))
    return {cell_text(own.get("id")): own | {"text": own.get("text", own.get("html"))} for own in options}


def _is_scale(menus: list[frozenset[str]]) -> bool:
    """Every task offers the same few short options, where responses would differ from task to task."""
    if len(set(menus)) != 1:
        return False
    short = all(len(text.split()) <= 4 for text in menus[0])
    return all(map(_POINT.match, menus[0])) or (short and len(menus) >= _FEWEST_TASKS)


def _label(name: str, text: str, spellings: Spellings, is_point: bool) -> str:
    """An option's text, unless only its id has a meaning. Of a point such as "5 - very good", the number."""
    if is_point:
        return found[1] if (found := _POINT.match(text) or _POINT.match(name)) else text
    return name if spellings.meaning(text) in (None, "blank") and spellings.meaning(name) else text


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


FORMAT = Format("Prodigy", _recognises, _flatten)
