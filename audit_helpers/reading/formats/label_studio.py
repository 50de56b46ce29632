"""Label Studio: JSON with tasks or single annotations, and the flat JSON-MIN and CSV."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text, from_json
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import IDENTITY, OPTIONS, REASON, RESERVED, Flat, Format
from audit_helpers.settings import Settings

_COLUMNS = {"rater": "annotator", "time": "created_at", "duration": "lead_time"}
_NESTED = ("data annotations", "data completions", "result task completed_by")
_FLAT = ("annotator", "annotation_id", "created_at", "lead_time")
_BOOKKEEPING = ("updated_at", "reviews", "last_action", "was_cancelled")
_VALUE_KEYS = {"selected", "ranker", "choices", "rating", "number"}
_GOLD, _EDITED = "ground truth", "changed by a reviewer"
_REVIEWS = "A reviewer's edit overwrites the rater's answer, so it is a review of the task's other answers."
_Values = dict[str, dict[str, Any]]
_Annotation = tuple[dict[str, Any], dict[str, Any], _Values, _Values]
"""The task's data; who made it and when; each control's value; and the values that the rater started from."""
_UNTIMED = (
    "Some annotations have no lead_time, so they may have been imported or copied from a model's predictions: "
    "export as JSON, which tells them from raters' work."
)


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    nested = base.with_any(*_NESTED)(batch)
    rows, controls = [], dict[str, Any]()
    spelled: dict[str, str] = {}
    for at, record in base.records(batch if nested else base.respell(batch, *_FLAT)):
        for data, own, values, predicted in _nested(record) if nested else _flat(record):
            values = {spelled.setdefault(names.fold(name), name): value for name, value in values.items()}
            row = {f"data.{key}" if key in values or key in own else key: cell for key, cell in data.items()}
            others = {name: value for name, value in values.items() if "ranker" not in value}
            values = others if base.mapped_answer(others, settings) else values
            answers = {name: _answer(at, value, row) for name, value in values.items()}
            shown = {f"prelabel.{n}": _answer(at, predicted[n], row) for n in values if n in predicted}
            rows.append((at, row | answers | shown | own))
            controls |= answers
    table = base.from_rows(rows)
    marked = (table[REASON] == _GOLD).to_numpy()
    # An import marks every annotation as ground truth, whoever made it.
    if not (table[REASON] == "").any() and as_text(table["annotator"][marked]).nunique() > 1:
        table[REASON] = table[REASON].mask(marked, "")
    # Each annotation gets its task's ground truth as gold.CONTROL, and a reviewer's answer as review.CONTROL.
    task = names.find(table.columns, "task_id") or names.find(table.columns, "id")
    for role, reason in (("gold", _GOLD), ("review", _EDITED)):
        theirs = table[(table[REASON] == reason).to_numpy()]
        for control in controls if task and len(theirs) else ():
            by_task = dict(zip(as_text(theirs[task]), as_text(theirs[control]), strict=True))
            table[f"{role}.{control}"] = as_text(table[task]).map(by_task | {"": ""})
    if (gold := settings.columns.get("gold", "")).startswith("gold.") and gold not in table:
        table[gold] = ""  # audit.toml was written for an export that had some
    columns = _COLUMNS | (base.OPTION_TEXTS if OPTIONS in table else {})
    if nested:
        notes = (_REVIEWS,) if (table[REASON] == _EDITED).any() else ()
        return Flat(table, columns, tuple(controls), notes=notes)
    labelled = table[(table[REASON] == "").to_numpy()]
    if len(labelled) and not controls:
        _refuse_without_answers(labelled, settings)
    untimed = as_text(labelled["lead_time"]) == ""
    # A flat export does not tell a Choices control from the task's data, so it names no answers.
    return Flat(table, columns, warnings=(_UNTIMED,) if untimed.any() and not untimed.all() else ())


def _refuse_without_answers(table: pd.DataFrame, settings: Settings) -> None:
    """A column of answers has a name or values that say so, or else values that recur in other tasks."""
    data = table.drop(columns=[*_COLUMNS.values(), *RESERVED, "id"], errors="ignore")
    if {"choice", "rating"} & set(settings.columns) or names.named(data.columns, names.VOTES):
        return
    spellings = Spellings(settings.choices)
    tasks = as_text(table["id"]) if "id" in table else table.index
    for column in data:
        cells = pd.DataFrame({"task": tasks, "cell": as_text(data[column])}).drop_duplicates()["cell"]
        cells = cells[cells != ""]
        known = spellings.meanings(cells.head(100)).notna() | cells.head(100).str.fullmatch(r"-?\d{1,3}")
        if cells.duplicated().any() or known.any():
            return
    raise InputError(
        "the export holds no answers: its annotations were saved empty.",
        "In the labeling config, check that the control's toName names the tags that it judges. "
        "A JSON export shows whether any annotation has a result.",
        code="no_answers",
    )


def _own(annotation: dict[str, Any], reason: str) -> dict[str, Any]:
    who = from_json(annotation.get("completed_by"))
    return {
        "annotator": (who.get("email") or who.get("id")) if isinstance(who, dict) else who,
        "created_at": annotation.get("created_at"),
        "lead_time": annotation.get("lead_time"),
        IDENTITY: cell_text(annotation.get("id")).strip(),
        REASON: _why_not_a_judgment(annotation) or reason,
    }


def _why_not_a_judgment(annotation: dict[str, Any]) -> str:
    def said(field: str) -> str:
        return cell_text(annotation.get(field)).strip().lower()

    if {said("was_cancelled"), said("skipped")} & {"true", "1"}:
        return "skipped"
    if said("ground_truth") == "true":
        return _GOLD
    # A rater who submits a suggested answer has a parent_prediction too, but spent time on it.
    copied = said("parent_prediction") or said("last_action") == "prediction"
    if copied and said("lead_time") in ("", "0"):
        return "copied from a prediction"
    if said("bulk_created") == "true" or said("last_action") == "propagated_annotation":
        return "made in bulk"
    reviews = map(as_object, as_list(annotation.get("reviews")))
    dated = {(cell_text(own.get("created_at")), cell_text(own.get("id")).zfill(20)): own for own in reviews}
    latest = dated[max(dated)] if dated else {}
    if said("last_action") == "rejected" or cell_text(latest.get("accepted")).lower() == "false":
        return "rejected"
    maker = cell_text(as_object(annotation.get("completed_by")).get("id", annotation.get("completed_by")))
    by_another = said("updated_by").isdigit() and maker.isdigit() and said("updated_by") != maker
    # An import names whoever ran it, at the second of creation. The Community edition sets no last_action.
    is_later = said("updated_at")[:19] != said("created_at")[:19] and said("last_action") != "accepted"
    return _EDITED if (by_another and is_later) or said("last_action") == "fixed_and_accepted" else ""


def _nested(record: dict[str, Any]) -> Iterator[_Annotation]:
    task = as_object(record.get("task")) or record
    annotations = [record]
    if task is record:
        annotations = as_list(task.get("annotations")) or as_list(task.get("completions"))
    data = {"task_id": task.get("id")} | as_object(task.get("data"))
    drafts = as_list(record.get("drafts"))
    for _ in drafts:
        yield data, _own({}, "draft"), {}, {}
    if not annotations and not drafts:
        yield data, _own({}, "unlabelled"), {}, {}
    for annotation in map(as_object, annotations):
        values, parent = _values(annotation), annotation.get("parent_prediction")
        predictions = map(as_object, [annotation.get("prediction"), *as_list(task.get("predictions"))])
        shown = next((own for own in predictions if parent and own.get("id") == parent), {})
        yield data, _own(annotation, "" if values else "no answer"), values, _values(shown)


def _values(annotation: dict[str, Any]) -> _Values:
    results = map(as_object, as_list(annotation.get("result")))
    return {cell_text(r.get("from_name")).strip() or "choice": as_object(r.get("value")) for r in results}


def _flat(record: dict[str, Any]) -> Iterator[_Annotation]:
    values = {}
    for name, cell in record.items():
        value = as_object((as_list(cell) or [cell])[0])
        # A task's own data may hold an object with a "number" or a "rating" among its keys.
        if value.keys() & _VALUE_KEYS and (len(value) == 1 or not value.keys() & {"rating", "number"}):
            values[name] = value
    data = {name: cell for name, cell in record.items() if name not in (*_FLAT, *_BOOKKEEPING, *values)}
    if cell_text(data.get("ground_truth")).lower() in ("true", "false"):
        del data["ground_truth"]
    annotation = record | {"completed_by": record["annotator"], "id": record["annotation_id"]}
    labelled = any(cell_text(record[name]).strip() for name in _FLAT)
    yield data, _own(annotation, "" if labelled else "unlabelled"), values, {}


def _answer(at: int, value: dict[str, Any], row: dict[str, Any]) -> Any:
    if "ranker" in value:
        return _ranking(at, value["ranker"], row)
    if "choices" in value:
        return " + ".join(map(cell_text, as_list(value["choices"])))
    if "selected" in value:
        return None if value["selected"] == "none" else value["selected"]
    if "text" in value:
        return "\n".join(map(cell_text, as_list(value["text"]))) or value["text"]
    return value.get("rating", value.get("number"))


def _ranking(at: int, ranker: Any, row: dict[str, Any]) -> str:
    """Also gives `row` the responses that were ranked, from the list in the task's data that holds them."""
    lists = [ids for bucket, ids in ranker.items() if bucket != "_"] if isinstance(ranker, dict) else [ranker]
    if len(lists) > 1:
        cause = "its Ranker sorts responses into buckets, and the export does not say which bucket is better."
        remedy = "Name another control with --map choice=NAME, or use a Ranker without buckets."
        raise BadCell(at, cause, remedy, code="bad_ranking")
    ranks = {cell_text(each): rank for ids in lists for rank, each in enumerate(as_list(ids))}
    if not ranks:
        return ""
    for cell in row.values():
        items = {cell_text(item.get("id")): item for item in map(as_object, as_list(cell))}
        if ranks.keys() <= items.keys():
            row[OPTIONS] = base.as_options(items.values(), "body", "html", "text", "title")
            return base.as_ranking(list(items), ranks)
    cause = "its Ranker names ids that no list in the task's data holds."
    raise BadCell(at, cause, "Export the tasks with their data.", code="bad_ranking")


_recognises = base.with_any(*_NESTED, "annotator annotation_id lead_time")
FORMAT = Format("Label Studio", _recognises, _flatten, reimports=True)
