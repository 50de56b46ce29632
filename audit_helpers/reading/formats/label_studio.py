"""Label Studio: JSON with tasks or single annotations, and the flat JSON-MIN and CSV."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text, from_json
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats import rankings
from audit_helpers.reading.formats.base import (
    IDENTITY,
    REASON,
    RESERVED,
    Flat,
    Format,
    Row,
    from_rows,
    has,
    records,
    respell,
)
from audit_helpers.settings import Settings

_COLUMNS = {"rater": "annotator", "time": "created_at", "duration": "lead_time"}
_FLAT = ("annotator", "annotation_id", "created_at", "lead_time")
_BOOKKEEPING = ("updated_at", "reviews", "last_action", "was_cancelled")
_VALUE_KEYS = {"selected", "ranker", "choices", "rating", "number"}
_GOLD = "ground truth"
_COPIED = "copied from a prediction"
_UNTIMED = (
    "Some annotations have no lead_time, so they may have been imported or copied from a model's predictions: "
    "export as JSON, which tells them from raters' work."
)


class _Annotation(NamedTuple):
    data: dict[str, Any]
    """The task's data."""
    own: dict[str, Any]
    """Who made it and when, and why it is set aside."""
    values: dict[str, dict[str, Any]]
    """Each control's value."""


def _is_nested(batch: pd.DataFrame) -> bool:
    tasks = has(batch, "data", "annotations") or has(batch, "data", "completions")
    return tasks or has(batch, "result", "task", "completed_by")


def _recognises(batch: pd.DataFrame) -> bool:
    return _is_nested(batch) or has(batch, "annotator", "annotation_id", "lead_time")


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    nested = _is_nested(batch)
    rows: list[Row] = []
    controls: dict[str, Any] = {}
    spelled: dict[str, str] = {}
    for at, record in records(batch if nested else respell(batch, *_FLAT)):
        for data, own, values in _nested(record) if nested else _flat(record):
            values = {spelled.setdefault(names.fold(name), name): value for name, value in values.items()}
            answers = {name: _answer(value) for name, value in values.items() if "ranker" not in value}
            ranked = {
                name: _ranks(at, value["ranker"]) for name, value in values.items() if "ranker" in value
            }
            data = {f"data.{key}" if key in values or key in own else key: cell for key, cell in data.items()}
            if rankings.wanted(ranked, answers, settings) and not own[REASON]:
                pairs = rankings.as_pairs(at, data | own, _shown(at, data, ranked), ranked)
                answers = answers if len(pairs) == 1 else {}
                rows += [(at, pair | answers) for _, pair in pairs]
                controls |= ranked | answers
            else:
                rows.append((at, data | answers | own))
                controls |= answers
    table = from_rows(rows)
    marked = (table[REASON] == _GOLD).to_numpy()
    # An import marks every annotation as ground truth, whoever made it.
    if not (table[REASON] == "").any() and as_text(table["annotator"][marked]).nunique() > 1:
        table[REASON] = table[REASON].mask(marked, "")
    columns = _COLUMNS | _add_gold(table, list(controls), settings)
    if nested:
        return Flat(table, columns, tuple(controls))
    labelled = table[(table[REASON] == "").to_numpy()]
    if len(labelled) and not controls:
        _refuse_without_answers(labelled, settings)
    untimed = as_text(labelled["lead_time"]) == ""
    # A flat export does not tell a Choices control from the task's data, so it names no answers.
    return Flat(table, columns, warnings=(_UNTIMED,) if untimed.any() and not untimed.all() else ())


def _add_gold(table: pd.DataFrame, controls: list[str], settings: Settings) -> dict[str, str]:
    """Give each annotation the choice of its task's ground truth, and name that column."""
    truth = table[(table[REASON] == _GOLD).to_numpy()]
    if settings.columns.get("gold", "").startswith("gold.") and settings.columns["gold"] not in table:
        table[settings.columns["gold"]] = ""  # audit.toml, written for an export that had some
    task = names.find(table.columns, "task_id") or names.find(table.columns, "id")
    if truth.empty or not task or names.named(table.columns, names.synonyms("gold")):
        return {}
    spellings = Spellings(settings.choices)
    asked = names.find(controls, settings.dimension or settings.columns.get("choice", ""))
    for control in [asked] if asked else sorted(controls, key=lambda name: "overall" not in name.lower()):
        answers = as_text(truth[control])
        if (answers != "").any() and spellings.meanings(answers).notna().all():
            by_task = dict(zip(as_text(truth[task]), answers, strict=True))
            table[f"gold.{control}"] = as_text(table[task]).map(by_task | {"": ""})
            return {"gold": f"gold.{control}"}
    return {}


def _refuse_without_answers(table: pd.DataFrame, settings: Settings) -> None:
    """A column of answers has a name or values that say so, or else values that recur in other tasks."""
    if {"choice", "rating"} & set(settings.columns):
        return
    data = table.drop(columns=[*_COLUMNS.values(), *RESERVED, "id"], errors="ignore")
    if names.named(data.columns, (*names.synonyms("choice"), *names.WEAK_CHOICES)):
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
        return _COPIED
    if said("bulk_created") == "true" or said("last_action") == "propagated_annotation":
        return "made in bulk"
    reviews = list(map(as_object, as_list(annotation.get("reviews"))))
    reviews.sort(
        key=lambda review: (cell_text(review.get("created_at")), cell_text(review.get("id")).zfill(20))
    )
    latest = reviews[-1] if reviews else {}
    if said("last_action") == "rejected" or cell_text(latest.get("accepted")).lower() == "false":
        return "rejected"
    if said("last_action") == "fixed_and_accepted":
        return "changed by a reviewer"
    return ""


def _nested(record: dict[str, Any]) -> Iterator[_Annotation]:
    task = as_object(record.get("task")) or record
    annotations = [record]
    if task is record:
        annotations = as_list(task.get("annotations")) or as_list(task.get("completions"))
    data = {"task_id": task.get("id")} | as_object(task.get("data"))
    drafts = as_list(record.get("drafts"))
    for _ in drafts:
        yield _Annotation(data, _own({}, "draft"), {})
    if not annotations and not drafts:
        yield _Annotation(data, _own({}, "unlabelled"), {})
    for annotation in map(as_object, annotations):
        results = map(as_object, as_list(annotation.get("result")))
        values = {
            cell_text(r.get("from_name")).strip() or "choice": as_object(r.get("value")) for r in results
        }
        yield _Annotation(data, _own(annotation, "" if values else "no answer"), values)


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
    yield _Annotation(data, _own(annotation, "" if labelled else "unlabelled"), values)


def _answer(value: dict[str, Any]) -> Any:
    if "choices" in value:
        return " + ".join(map(cell_text, as_list(value["choices"])))
    if "selected" in value:
        return None if value["selected"] == "none" else value["selected"]
    if "text" in value:
        return "\n".join(map(cell_text, as_list(value["text"]))) or value["text"]
    return value.get("rating", value.get("number"))


def _ranks(at: int, ranker: Any) -> dict[str, float]:
    lists = [ids for bucket, ids in ranker.items() if bucket != "_"] if isinstance(ranker, dict) else [ranker]
    if len(lists) > 1:
        raise BadCell(
            at,
            "its Ranker sorts responses into buckets, and the export does not say which bucket is better.",
            "Name another control with --map choice=NAME, or use a Ranker without buckets.",
            code="bad_ranking",
        )
    return {cell_text(each): rank for ids in lists for rank, each in enumerate(as_list(ids))}


def _shown(at: int, data: dict[str, Any], ranked: dict[str, dict[str, float]]) -> list[rankings.Shown]:
    ids = set().union(*ranked.values())
    for cell in data.values() if ids else ():
        items = {cell_text(item.get("id")): item for item in map(as_object, as_list(cell))}
        if ids <= set(items):
            return [
                rankings.Shown(
                    name,
                    item.get("body") or item.get("html") or item.get("text") or item.get("title"),
                    item.get("model"),
                )
                for name, item in items.items()
            ]
    if ids:
        raise BadCell(
            at,
            "its Ranker names ids that no list in the task's data holds.",
            "Export the tasks with their data.",
            code="bad_ranking",
        )
    return []


FORMAT = Format("Label Studio", _recognises, _flatten, reimports=True)
