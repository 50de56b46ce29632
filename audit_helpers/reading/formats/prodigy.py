"""Prodigy: options that are responses, labels such as "A is better" or a scale; or a plain accept or reject."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text, quoted
from audit_helpers.reading.choices import STRENGTHS, Spellings
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import OPTIONS, REASON, Flat, Format, has, respell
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
_FEWEST_TASKS = 3


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    with_options = has(batch, "options")
    batch = respell(batch, "answer", "_annotator_id", "_session_id")
    ids = as_text(batch["_annotator_id"])
    ids = ids.mask(ids == "", as_text(batch["_session_id"]))
    nobody = ids.str.fullmatch(_NOBODY) & ("rater" not in settings.columns)
    if nobody.all():
        cause = f"its ids, such as {quoted(ids.iloc[0])}, name no person: each is when the server started."
        others = [{"columns": {"rater": own}} for own in names.named(batch, names.PEOPLE) if own[0] != "_"]
        remedy = "Have each rater open Prodigy with ?session=NAME, or --map a column that says who judged."
        raise InputError(cause, remedy, code="no_rater", readings=others)
    batch["_annotator_id"] = ids.mask(nobody, "")
    if names.find([_NAME], settings.columns.get("rater", "")):
        batch[_NAME] = batch["_annotator_id"].str.replace(r"(?s)^.*-", "", regex=True)
    return _from_options(batch, settings) if with_options else _from_answer(batch, settings)


def _from_answer(batch: pd.DataFrame, settings: Settings) -> Flat:
    """With one response and no other question, accept and reject are a thumb up and down."""
    answer = as_text(batch["answer"]).str.lower()
    other_question = names.named(batch.columns, (*names.CHOICES, *names.synonyms("rating")))
    is_mapped = {"choice", "rating"} & set(settings.columns)
    if base.has_pair(batch.columns, settings) or other_question or is_mapped:
        asked = base.mapped_answer(["answer"], settings)
        reasons = {"ignore": "skipped"} if asked or not other_question else _REASONS
        return Flat(batch.assign(**{REASON: answer.map(reasons)}), _COLUMNS)
    table = batch.assign(answer=answer.map(_THUMBS), **{REASON: answer.map({"ignore": "skipped"})})
    return Flat(table, _COLUMNS | {"rating": "answer"}, ("answer",))


def _from_options(batch: pd.DataFrame, settings: Settings) -> Flat:
    batch = respell(batch, "options", "accept")
    spellings = Spellings(settings.choices)
    lists = [map(as_object, as_list(cell)) for cell in batch["options"]]
    offered = [{cell_text(option.get("id")): option for option in own} for own in lists]
    texts = [{name: cell_text(o.get("text", o.get("html"))) for name, o in own.items()} for own in offered]
    menus = [frozenset(own.values()) for own in texts if own]
    sides = STRENGTHS.keys() - {"tie"}
    name_sides = all(sides.intersection(map(spellings.meaning, menu)) for menu in menus)
    are_labels = base.has_pair(batch.columns, settings) or name_sides
    # A scale has the same few short options in every task, where responses would differ from task to task.
    are_scale = not are_labels and len(set(menus)) == 1
    if are_scale and not all(map(_POINT.match, menus[0])):
        are_scale = len(menus) >= _FEWEST_TASKS and all(len(text.split()) <= 4 for text in menus[0])
    rows = []
    for (at, task), options, labels in zip(base.records(batch), offered, texts, strict=True):
        accepted = set(map(cell_text, as_list(task["accept"])))
        row = {name: cell for name, cell in task.items() if name not in ("options", "answer")}
        row[REASON] = _REASONS.get(cell_text(task["answer"]).strip().lower(), "" if accepted else "no answer")
        if not accepted <= options.keys() and not row[REASON]:
            cause = "it accepts an id that none of its options has."
            raise BadCell(at, cause, "Export the dataset again.", code="unknown_choice")
        for name, text in labels.items():
            if are_scale and (point := _POINT.match(text) or _POINT.match(name)):  # as in "5 - very good"
                labels[name] = point[1]
            elif not are_scale and spellings.meaning(text) in (None, "blank") and spellings.meaning(name):
                labels[name] = name
        row["accept"] = " + ".join(label for name, label in labels.items() if name in accepted)
        if not (are_labels or are_scale):
            # Beside the responses may stand an option for a tie or a skip.
            extra = [own for own in options if spellings.meaning(labels[own]) in ("tie", "skip")]
            shown = [own for own in options if len(options) < 3 or own not in extra]
            row[OPTIONS] = base.as_options(map(options.__getitem__, shown), "text", "html")
            picks = base.as_ranking(shown, dict.fromkeys(accepted, 0))
            row["accept"] = picks or next((labels[name] for name in options if name in accepted), "")
        rows.append((at, row))
    answer = {"rating": "accept"} if are_scale else {"choice": "accept"}
    if not (are_labels or are_scale):
        answer = {"best": "accept"} | base.OPTION_TEXTS
    return Flat(base.from_rows(rows), _COLUMNS | answer, ("accept",))


def rater_warnings(raters: Iterable[str]) -> list[str]:
    """Prodigy calls a rater DATASET-name. Either part may hold hyphens, so ids are joined only on request."""
    datasets = defaultdict(set)
    for rater in raters:
        dataset, _, name = rater.rpartition("-")
        datasets[name].add(dataset)
    shared = sum(len(found) > 1 for found in datasets.values())
    doubt = f"Prodigy's ids are DATASET-name, and {shared:,} of the names come under several datasets"
    return [f"{doubt}: if they are the same people, add --map 'rater={_NAME}'."] if shared else []


FORMAT = Format("Prodigy", base.with_any("options answer accept", "answer _task_hash"), _flatten)
