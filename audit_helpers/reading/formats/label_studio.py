"""Label Studio: JSON with tasks or single annotations, and the flat JSON-MIN and CSV."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, cell_text, from_json
from audit_helpers.reading.formats import rankings
from audit_helpers.reading.formats.base import (
    IDENTITY,
    REASON,
    Flat,
    Format,
    from_rows,
    has,
    records,
    respell,
)
from audit_helpers.settings import Settings

_COLUMNS = {"rater": "annotator", "time": "created_at", "duration": "lead_time"}
_FLAT = ("annotator", "annotation_id", "created_at", "lead_time")
_Annotation = tuple[dict[str, Any], dict[str, Any], dict[str, Any]]
"""A task's data, an annotation's own fields, and each control's value."""


def _is_nested(batch: pd.DataFrame) -> bool:
    tasks = has(batch, "data", "annotations") or has(batch, "data", "completions")
    return tasks or has(batch, "result", "task", "completed_by")


def _recognises(batch: pd.DataFrame) -> bool:
    return _is_nested(batch) or has(batch, "annotator", "annotation_id", "lead_time")


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    nested = _is_nested(batch)
    rows = []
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
    # A flat export does not tell a Choices control from the task's data.
    return Flat(from_rows(rows), _COLUMNS, tuple(controls) if nested else None)


def _own(annotation: dict[str, Any], reason: str) -> dict[str, Any]:
    who = from_json(annotation.get("completed_by"))
    return {
        "annotator": (who.get("email") or who.get("id")) if isinstance(who, dict) else who,
        "created_at": annotation.get("created_at"),
        "lead_time": annotation.get("lead_time"),
        IDENTITY: cell_text(annotation.get("id")).strip(),
        REASON: reason,
    }


def _nested(record: dict[str, Any]) -> Iterator[_Annotation]:
    task = as_object(record.get("task")) or record
    annotations = [record]
    if task is record:
        annotations = as_list(task.get("annotations")) or as_list(task.get("completions"))
    data = {"task_id": task.get("id")} | as_object(task.get("data"))
    drafts = as_list(record.get("drafts"))
    for reason in ["draft"] * len(drafts) or ["unlabelled"] * (not annotations):
        yield data, _own({}, reason), {}
    for annotation in map(as_object, annotations):
        results = map(as_object, as_list(annotation.get("result")))
        values = {
            cell_text(r.get("from_name")).strip() or "choice": as_object(r.get("value")) for r in results
        }
        flags = (cell_text(annotation.get(flag)).lower() for flag in ("was_cancelled", "skipped"))
        reason = "skipped" if {"true", "1"} & set(flags) else "" if values else "no answer"
        yield data, _own(annotation, reason), values


def _flat(record: dict[str, Any]) -> Iterator[_Annotation]:
    values = {}
    for name, cell in record.items():
        value = as_object((as_list(cell) or [cell])[0])
        if value.keys() & {"selected", "ranker", "choices"}:
            values[name] = value
    data = {name: cell for name, cell in record.items() if name not in (*_FLAT, "updated_at", *values)}
    annotation = record | {"completed_by": record["annotator"], "id": record["annotation_id"]}
    labelled = any(cell_text(record[name]).strip() for name in _FLAT)
    yield data, _own(annotation, "" if labelled else "unlabelled"), values


def _answer(value: dict[str, Any]) -> Any:
    if "choices" in value:
        return " + ".join(map(cell_text, as_list(value["choices"])))
    if "selected" in value:
        return None if value["selected"] == "none" else value["selected"]
    return next((value[key] for key in ("rating", "number", "text") if key in value), None)


def _ranks(at: int, ranker: Any) -> dict[str, float]:
    lists = [ids for bucket, ids in ranker.items() if bucket != "_"] if isinstance(ranker, dict) else [ranker]
    if len(lists) > 1:
        raise BadCell(
            at,
            "its Ranker sorts responses into buckets, and the export does not say which bucket is better. "
            "Name another control with --map choice=NAME, or use a Ranker without buckets.",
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
            "its Ranker names ids that no list in the task's data holds. Export the tasks with their data.",
        )
    return []


FORMAT = Format("Label Studio", _recognises, _flatten, reimports=True)
