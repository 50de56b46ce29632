"""Prodigy: options that are responses, labels such as "A is better" or a scale; or a plain accept or reject."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text, quoted
from audit_helpers.reading.choices import STRENGTHS, Spellings
from audit_helpers.reading.flat import REASON, Flat
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import Format, Record
from audit_helpers.settings import Settings

# _session_id names a user, not a sitting.
_PATHS = "rater=_annotator_id time=_timestamp session="
_REASONS = {"ignore": "skipped", "reject": "rejected"}
_NAME = "annotator name"
"""A column, made on request, with the part of each DATASET-name id after its last hyphen."""
_POINT = re.compile(r"\s*(-?\d{1,3})\s*(?:$|[-–:=(]\s*[^\W\d]|stars?$)")
"""As in "5 - very good"."""
_NOBODY = r"(?s).*(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d|-default)"
"""With no ?session=NAME in its address, Prodigy calls whoever is there by the time at which the server started."""


def _prepare(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = base.respell(batch, "answer", "_annotator_id", "_session_id")
    ids = as_text(table["_annotator_id"])
    ids = ids.mask(ids == "", as_text(table["_session_id"]))
    nobody = ids.str.fullmatch(_NOBODY) & ("rater" not in settings.columns)
    if nobody.all():
        cause = f"its ids, such as {quoted(ids.iloc[0])}, name no person: each is when the server started."
        others = [{"columns": {"rater": own}} for own in names.named(table, names.PEOPLE) if own[0] != "_"]
        remedy = "Have each rater open Prodigy with ?session=NAME, or --map a column that says who judged."
        raise InputError(cause, remedy, code="no_rater", readings=others)
    table["_annotator_id"] = ids.mask(nobody, "")
    if names.find([_NAME], settings.columns.get("rater", "")):
        table[_NAME] = ids.str.replace(r"(?s)^.*-", "", regex=True)
    answers = as_text(table["answer"]).str.lower()
    table[REASON] = answers.map(_REASONS)
    if base.has(table, "options"):
        return _from_options(base.respell(table, "options", "accept").drop(columns="answer"), settings)
    other_question = names.named(table, (*names.CHOICES, *names.synonyms("rating")))
    if base.mapped_answer(["answer"], settings) or not other_question:
        table[REASON] = table[REASON].replace("rejected", "")
    if other_question or base.has_pair(table, settings) or {"choice", "rating"} & set(settings.columns):
        return Flat(table)
    # With one response and no other question, accept and reject are a thumb up and down.
    table["answer"] = answers.map({"accept": 1, "reject": 0})
    return Flat(table, {"rating": "answer"}, ("answer",))


def _from_options(table: pd.DataFrame, settings: Settings) -> Flat:
    spellings = Spellings(settings.choices)
    form = _form_of_answers(table, settings)
    rows = []
    for at, task in table.fillna({REASON: ""}).to_dict("index").items():
        options = _options(task.pop("options"))
        accepted = set(map(cell_text, as_list(task["accept"])))
        if not accepted <= options.keys() and not task[REASON]:
            cause = "it accepts an id that none of its options has."
            raise BadCell(at, cause, "Export the dataset again.", code="unknown_choice")
        task[REASON] = task[REASON] or ("" if accepted else "no answer")
        labels = {key: _label(key, _text(options[key]), form, spellings) for key in options}
        task["accept"] = " + ".join(labels[key] for key in options if key in accepted)
        if form == "best":
            # Beside the responses may stand an option for a tie or a skip.
            extra = [key for key in options if spellings.meaning(labels[key]) in ("tie", "skip")]
            shown = {key: options[key] for key in options if len(options) < 3 or key not in extra}
            task[base.OPTIONS] = base.as_options(shown.values(), "text", "html")
            task["accept"] = base.as_ranking(shown, dict.fromkeys(accepted, 0)) or task["accept"]
        rows.append((at, task))
    return Flat(base.from_rows(rows), {form: "accept"}, ("accept",))


def _options(cell: object) -> dict[str, Record]:
    return {cell_text(option.get("id")): option for option in map(as_object, as_list(cell))}


def _text(option: Record) -> str:
    return cell_text(option.get("text", option.get("html")))


def _form_of_answers(table: pd.DataFrame, settings: Settings) -> str:
    """choice where the options name sides, rating where they are a scale, and best where they are responses."""
    menus = [frozenset(map(_text, own.values())) for own in map(_options, table["options"]) if own]
    meaning, sides = Spellings(settings.choices).meaning, STRENGTHS.keys() - {"tie"}
    if base.has_pair(table, settings) or all(sides.intersection(map(meaning, menu)) for menu in menus):
        return "choice"
    # A scale has the same few short options in every task, where responses would differ from task to task.
    are_short = len(menus) > 2 and all(len(text.split()) <= 4 for text in menus[0])
    return "rating" if len(set(menus)) == 1 and (are_short or all(map(_POINT.match, menus[0]))) else "best"


def _label(key: str, text: str, form: str, spellings: Spellings) -> str:
    """An option's text, unless its id says more."""
    if form == "rating":
        point = _POINT.match(text) or _POINT.match(key)
        return point[1] if point else text
    return key if spellings.meaning(text) in (None, "blank") and spellings.meaning(key) else text


def rater_warnings(raters: Iterable[str]) -> list[str]:
    """Prodigy calls a rater DATASET-name. Either part may hold hyphens, so ids are joined only on request."""
    datasets = defaultdict(set)
    for rater in raters:
        dataset, _, name = rater.rpartition("-")
        datasets[name].add(dataset)
    shared = sum(len(found) > 1 for found in datasets.values())
    doubt = f"Prodigy's ids are DATASET-name, and {shared:,} of the names come under several datasets"
    return [f"{doubt}: if they are the same people, add --map 'rater={_NAME}'."] if shared else []


FORMAT = Format("Prodigy", base.with_any("options answer accept", "answer _task_hash"), _PATHS, _prepare)
