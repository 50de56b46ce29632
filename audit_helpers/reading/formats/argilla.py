"""Argilla: records from the REST API, and the SDK's nested and flat exports."""

import re
from collections import defaultdict
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_list, as_object, as_text, cell_text, is_filled
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import IDENTITY, OPTIONS, REASON, Flat, Format, Row, has
from audit_helpers.settings import Settings

_COLUMNS = {"rater": "user_id", "time": "inserted_at", "status": ""}
_REASONS = {"draft": "draft", "discarded": "skipped"}
_SIDE = re.compile(r"\d{1,4}|[a-z]|left|right|first|second|third")
_NO_TIMES = "Argilla's SDK exports no time for a response. Export the records through its REST API."
_NO_STATUS = (
    "This Argilla export gives no status for a response, so drafts and discarded responses count as judgments: "
    "export the records through the REST API, or with to_datasets()."
)
_SAVED_TWICE = (
    "Some Argilla responses were first and last saved over 10 minutes apart, so the time of those judgments "
    "is unknown and they are in no session."
)
_ONE_SITTING = pd.Timedelta(minutes=10)
_FEW = 0.05
"""Up to this share of judgments can lose their time with a note, and no warning."""


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows: list[Row] = []
    sides_recorded, has_status = True, False
    questions: dict[str, Any] = {}
    listed = defaultdict(list)
    for at, record in base.records(batch):
        fields = as_object(record.get("fields")) or {
            name: cell for name, cell in record.items() if not re.search(r"\.(responses|suggestion)", name)
        }
        data = {"record_id": record.get("id")} | as_object(record.get("metadata")) | fields
        responses = _responses(record)
        if not responses:
            rows.append((at, data | {REASON: "unlabelled"}))
        for response in responses:
            user = cell_text(response.get("user_id"))
            has_status |= bool(cell_text(response.get("status")))
            row = data | {
                "user_id": user,
                "inserted_at": response.get("inserted_at"),
                "updated_at": response.get("updated_at"),
                IDENTITY: cell_text(record.get("id")) and f"{cell_text(record.get('id'))} {user}",
                REASON: _REASONS.get(cell_text(response.get("status")).strip().lower(), ""),
            }
            saved = as_object(response.get("values"))
            values = {name: as_object(own).get("value") for name, own in saved.items()}
            ranked = {name: own for name, own in values.items() if _is_ranking(own)}
            answers = {name: value for name, value in values.items() if name not in ranked}
            for name, value in answers.items():
                if isinstance(value, list) and not row[REASON]:
                    listed[name].append(frozenset(map(cell_text, value)))
                    answers[name] = " + ".join(map(cell_text, value))
            if ranked and not row[REASON] and not base.mapped_answer(answers, settings):
                options, in_order = _options(at, fields, list(ranked.values()))
                sides_recorded &= in_order
                row[OPTIONS] = base.as_options(options.values(), "text")
                orders = {name: base.as_ranking(list(options), _ranks(own)) for name, own in ranked.items()}
                answers = orders | answers
            rows.append((at, row | answers))
            questions |= answers
    # A question whose every answer lists all the same options is a ranking, not a multi-label question.
    for name, sets in listed.items():
        is_read = base.mapped_answer(questions, settings) in (None, name)
        if is_read and len(set(sets)) == 1 and len(sets[0]) > 1:
            raise InputError(
                f'the ranking "{name}" has no ranks. Argilla\'s SDK export drops them, so that every '
                "ranking would read as a win for the first response.",
                "Export the records through the REST API (GET /api/v1/datasets/ID/records?include=responses).",
                code="lost_ranks",
                readings=[{"columns": {"choice": other}} for other in questions if other not in listed],
            )
    table = base.from_rows(rows)
    if "user_id" not in table:
        return Flat(table, _COLUMNS, ())
    notes = [] if is_filled(table["inserted_at"]) else [_NO_TIMES]
    warnings = [] if has_status else [_NO_STATUS]
    if unplaced := _place_at_last_save(table):
        (warnings if unplaced > _FEW else notes).append(_SAVED_TWICE)
    columns = _COLUMNS | (base.OPTION_TEXTS if OPTIONS in table else {})
    return Flat(table, columns, tuple(questions), sides_recorded, tuple(notes), tuple(warnings))


def _place_at_last_save(table: pd.DataFrame) -> float:
    """Time each response by its last save, or not at all. Returns the share of judgments left with no time.

    `inserted_at` is the first save, perhaps of a draft. If the last came much later, either may be when the
    rater made up their mind.
    """
    saves = as_text(table["inserted_at"]), as_text(table.pop("updated_at"))
    first, last = (pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce") for texts in saves)
    unknown = (last - first > _ONE_SITTING).to_numpy()
    table["inserted_at"] = saves[0].mask(last > first, saves[1]).mask(unknown, "")
    kept = (table[REASON] == "").to_numpy()
    return float(unknown[kept].mean()) if kept.any() else 0.0


def _responses(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A response for each user, in the REST API's shape. The SDK lists them by question instead."""
    if by_user := as_list(record.get("responses")):
        return list(map(as_object, by_user))
    nested = as_object(record.get("responses"))
    by_question = {name: list(map(as_object, as_list(own))) for name, own in nested.items()}
    for column in record:
        if column.endswith(".responses"):
            values, users, states = (as_list(record.get(column + end)) for end in ("", ".users", ".status"))
            by_question[column.removesuffix(".responses")] = [
                {"value": value, "user_id": user, "status": status}
                for value, user, status in zip(values, users, states or [None] * len(users), strict=False)
            ]
    responses: dict[str, dict[str, Any]] = {}
    for question, answers in by_question.items():
        for answer in answers:
            response = responses.setdefault(cell_text(answer.get("user_id")), answer | {"values": {}})
            response["values"][question] = answer
    return list(responses.values())


def _is_ranking(value: object) -> bool:
    return any("value" in as_object(option) for option in as_list(value))


def _ranks(value: Any) -> dict[str, int]:
    """A submitted ranking has every rank, so one that lacks any is damaged, and no answer."""
    ranks = {cell_text(o.get("value")): cell_text(o.get("rank")) for o in map(as_object, as_list(value))}
    is_whole = all(re.fullmatch(r"\d{1,6}", rank) for rank in ranks.values())
    return {option: int(rank) for option, rank in ranks.items() if is_whole}


def _options(at: int, fields: dict[str, Any], values: list[Any]) -> tuple[dict[str, Any], bool]:
    """The options with their fields' texts, and whether their names (1, 2 or a, b) give the order shown."""
    options = {cell_text(as_object(o).get("value")) for value in values for o in as_list(value)}
    ends = {option: ("", *names.words(option))[-1] for option in options}
    shown = {}
    for option in sorted(options, key=lambda o: (ends[o].zfill(4) if ends[o].isdigit() else ends[o], o)):
        alike = [name for name in fields if names.words(name)[-1:] == [ends[option]]]
        alike = [name for name in alike if "model" not in names.words(name)] or alike
        field = names.find(fields, option) or (alike[0] if len(alike) == 1 else None)
        if field is None and len(options) > 2:
            cause = f'no field holds the ranked option "{option[:40]}".'
            raise BadCell(at, cause, "Name the options after the fields.", code="bad_ranking")
        shown[option] = {"text": fields[field]} if field else {}
    return shown, len(set(ends.values())) == len(ends) and all(map(_SIDE.fullmatch, ends.values()))


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "fields", "responses") or any(c.endswith(".responses.users") for c in batch.columns)


FORMAT = Format("Argilla", _recognises, _flatten, naive_is_utc=True, reimports=True)
