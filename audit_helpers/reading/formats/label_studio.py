"""Label Studio: JSON with tasks or single annotations, and the flat JSON-MIN and CSV."""

import re
from collections.abc import Iterator

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.flat import IDENTITY, REASON, RESERVED, Flat
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import Format, Record
from audit_helpers.settings import Settings

_PATHS = "rater=annotator time=created_at duration=lead_time"
_NESTED = ("data annotations", "data completions", "result task completed_by")
_FLAT = ("annotator", "annotation_id", "created_at", "lead_time")
_BOOKKEEPING = ("updated_at", "reviews", "last_action", "was_cancelled")
_GOLD, _EDITED = "ground truth", "changed by a reviewer"
_REVIEWS = "A reviewer's edit overwrites the rater's answer, so it is a review of the task's other answers."
_UNTIMED = (
    "Some annotations have no lead_time, so they may have been imported or copied from a model's predictions: "
    "export as JSON, which tells them from raters' work."
)
_Annotations = Iterator[tuple[Record, Record, dict[str, Record]]]
"""For each, the task's data, the annotation's own fields, and each control's value."""


def _prepare(batch: pd.DataFrame, settings: Settings) -> Flat:
    nested = base.with_any(*_NESTED)(batch)
    if not nested:
        batch = base.respell(batch, *_FLAT)
    rows = []
    spelled: dict[str, str] = {}
    for at, record in batch.to_dict("index").items():
        for data, annotation, values in _in_task(record) if nested else _in_row(record):
            own = _about(annotation)
            unranked = {name: value for name, value in values.items() if "ranker" not in value}
            if base.mapped_answer(unranked, settings):
                values = unranked
            row = {f"data.{key}" if key in values or key in own else key: data[key] for key in data}
            for name, value in values.items():
                row[spelled.setdefault(names.fold(name), name)] = _answer(at, value, row)
            rows.append((at, row | own))
    table = base.from_rows(rows)
    controls = tuple(name for name in spelled.values() if not name.startswith("prelabel."))
    _add_gold_and_reviews(table, controls)
    gold = settings.columns.get("gold", "")
    if gold.startswith("gold.") and gold not in table:
        table[gold] = ""  # audit.toml was written for an export that had some
    if nested:
        return Flat(table, answers=controls, notes=(_REVIEWS,) if _EDITED in set(table[REASON]) else ())
    labelled = table[table[REASON] == ""]
    if len(labelled) and not controls:
        _refuse_without_answers(labelled, settings)
    untimed = as_text(labelled["lead_time"]) == ""
    # A flat export does not tell a Choices control from the task's data, so it names no answers.
    return Flat(table, warnings=(_UNTIMED,) if untimed.nunique() > 1 else ())


def _in_task(record: Record) -> _Annotations:
    task = as_object(record.get("task")) or record
    annotations = [record]
    if task is record:
        annotations = as_list(task.get("annotations")) or as_list(task.get("completions"))
    drafts = [{REASON: "draft"} for _ in as_list(record.get("drafts"))]
    data = {"task_id": task.get("id")} | as_object(task.get("data"))
    for annotation in map(as_object, drafts + annotations or [{REASON: "unlabelled"}]):
        values = _values(annotation)
        parent = annotation.get("parent_prediction")
        for prediction in [annotation.get("prediction"), *as_list(task.get("predictions"))]:
            if parent and as_object(prediction).get("id") == parent:
                shown = _values(as_object(prediction))
                values |= {f"prelabel.{name}": shown[name] for name in shown if name in values}
        yield data, {REASON: "" if values else "no answer"} | annotation, values


def _values(annotation: Record) -> dict[str, Record]:
    values = {}
    for result in map(as_object, as_list(annotation.get("result"))):
        control = cell_text(result.get("from_name")).strip() or "choice"
        values[control] = as_object(result.get("value"))
    return values


def _in_row(record: Record) -> _Annotations:
    data, values = {}, {}
    for name, cell in record.items():
        value = as_object((as_list(cell) or [cell])[0])
        # A task's own data may hold an object with a "number" or a "rating" among its keys.
        if value.keys() & {"selected", "ranker", "choices"} or list(value) in (["rating"], ["number"]):
            values[name] = value
        elif name not in (*_FLAT, *_BOOKKEEPING):
            data[name] = cell
    if cell_text(data.get("ground_truth")).lower() in ("true", "false"):
        del data["ground_truth"]
    reason = "" if any(cell_text(record[name]).strip() for name in _FLAT) else "unlabelled"
    own = {"completed_by": record["annotator"], "id": record["annotation_id"], REASON: reason}
    yield data, record | own, values


def _about(annotation: Record) -> Record:
    """Who made it and when, and why it is set aside."""
    who = as_object(annotation.get("completed_by")) or {"id": annotation.get("completed_by")}
    return {
        "annotator": who.get("email") or who.get("id"),
        "created_at": annotation.get("created_at"),
        "lead_time": annotation.get("lead_time"),
        IDENTITY: annotation.get("id"),
        REASON: _why_not_a_judgment(annotation, cell_text(who.get("id"))) or annotation[REASON],
    }


def _why_not_a_judgment(annotation: Record, maker: str) -> str:
    def said(field: str) -> str:
        return cell_text(annotation.get(field)).strip().lower()

    action, editor = said("last_action"), said("updated_by")
    if {said("was_cancelled"), said("skipped")} & {"true", "1"}:
        return "skipped"
    if said("ground_truth") == "true":
        return _GOLD
    # A rater who submits a suggested answer has a parent_prediction too, but spent time on it.
    if (said("parent_prediction") or action == "prediction") and said("lead_time") in ("", "0"):
        return "copied from a prediction"
    if said("bulk_created") == "true" or action == "propagated_annotation":
        return "made in bulk"
    reviews = map(as_object, as_list(annotation.get("reviews")))
    latest = max(reviews, key=_when_reviewed, default={})
    if action == "rejected" or cell_text(latest.get("accepted")).lower() == "false":
        return "rejected"
    by_another = editor.isdigit() and maker.isdigit() and editor != maker
    # An import names whoever ran it, at the second of creation. The Community edition sets no last_action.
    is_later = said("updated_at")[:19] != said("created_at")[:19] and action != "accepted"
    return _EDITED if (by_another and is_later) or action == "fixed_and_accepted" else ""


def _when_reviewed(review: Record) -> tuple[str, str]:
    return cell_text(review.get("created_at")), cell_text(review.get("id")).zfill(20)


def _answer(at: int, value: Record, row: Record) -> object:
    if "ranker" in value:
        return _ranking(at, value["ranker"], row)
    for kind, separator in (("choices", " + "), ("text", "\n")):
        if kind in value:
            return separator.join(map(cell_text, as_list(value[kind]))) or value[kind]
    answer = value.get("selected", value.get("rating", value.get("number")))
    return None if answer == "none" else answer


def _ranking(at: int, ranker: object, row: Record) -> str:
    """Also gives `row` the responses that were ranked, from the list in the task's data that holds them."""
    buckets = [ids for name, ids in as_object(ranker).items() if name != "_"] or [ranker]
    if len(buckets) > 1:
        cause = "its Ranker sorts responses into buckets, and the export does not say which is better."
        remedy = "Name another control with --map choice=NAME, or use a Ranker without buckets."
        raise BadCell(at, cause, remedy, code="bad_ranking")
    ranks = {cell_text(each): rank for rank, each in enumerate(as_list(buckets[0]))}
    if not ranks:
        return ""
    for cell in row.values():
        items = {cell_text(item.get("id")): item for item in map(as_object, as_list(cell))}
        if ranks.keys() <= items.keys():
            row[base.OPTIONS] = base.as_options(items.values(), "body", "html", "text", "title")
            return base.as_ranking(items, ranks)
    cause = "its Ranker names ids that no list in the task's data holds."
    raise BadCell(at, cause, "Export the tasks with their data.", code="bad_ranking")


def _add_gold_and_reviews(table: pd.DataFrame, controls: tuple[str, ...]) -> None:
    """Each annotation gets its task's ground truth as gold.CONTROL, and a reviewer's edit as review.CONTROL."""
    marked = table[REASON] == _GOLD
    # An import marks every annotation as ground truth, whoever made it.
    if "" not in set(table[REASON]) and as_text(table["annotator"][marked]).nunique() > 1:
        table[REASON] = table[REASON].replace(_GOLD, "")
    task = names.find(table, "task_id") or names.find(table, "id")
    for role, reason in (("gold", _GOLD), ("review", _EDITED)):
        theirs = table[table[REASON] == reason]
        for control in controls if task and len(theirs) else ():
            by_task = dict(zip(as_text(theirs[task]), as_text(theirs[control]), strict=True))
            table[f"{role}.{control}"] = as_text(table[task]).map(by_task | {"": ""})


def _refuse_without_answers(table: pd.DataFrame, settings: Settings) -> None:
    """A column of answers has a name or values that say so, or else values that recur in other tasks."""
    data = table.drop(columns=[*_FLAT, *RESERVED, "id"], errors="ignore")
    if {"choice", "rating"} & set(settings.columns) or names.named(data, names.VOTES):
        return
    tasks = as_text(table["id"]) if "id" in table else table.index
    meaning = Spellings(settings.choices).meaning
    for _, cells in data.items():
        texts = [text for _, text in set(zip(tasks, as_text(cells), strict=True)) if text]
        is_known = any(meaning(text) or re.fullmatch(r"-?\d{1,3}", text) for text in texts)
        if is_known or len(set(texts)) < len(texts):
            return
    raise InputError(
        "the export holds no answers: its annotations were saved empty.",
        "In the labeling config, check that the control's toName names the tags that it judges. "
        "A JSON export shows whether any annotation has a result.",
        code="no_answers",
    )


_recognises = base.with_any(*_NESTED, "annotator annotation_id lead_time")
FORMAT = Format("Label Studio", _recognises, _PATHS, _prepare, reimports=True)
