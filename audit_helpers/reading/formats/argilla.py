"""Argilla: records from the REST API, and the SDK's nested and flat exports."""

import re
from dataclasses import replace
from itertools import chain, zip_longest

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_list, as_object, as_text, cell_text, is_filled
from audit_helpers.reading.flat import IDENTITY, REASON, Flat
from audit_helpers.reading.formats import base
from audit_helpers.reading.formats.base import Format, Record
from audit_helpers.settings import Settings

_PATHS = "rater=user_id time=inserted_at status="
_REASONS = {"draft": "draft", "discarded": "skipped", "unlabelled": "unlabelled"}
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
_FEW = 0.05
"""Up to this share of judgments can lose their time with a note, and no warning."""


def _prepare(batch: pd.DataFrame, settings: Settings) -> Flat:
    rows = []
    fields: Record = {}
    questions: Record = {}
    for at, record in batch.to_dict("index").items():
        shown = as_object(record.get("fields")) or {
            name: record[name] for name in record if not re.search(r"\.(responses|suggestion)", name)
        }
        fields |= shown
        data = {"record_id": record.get("id")} | as_object(record.get("metadata")) | shown
        suggestions = map(as_object, as_list(record.get("suggestions")))
        suggested = {
            f"prelabel.{each['question_name']}": each for each in suggestions if "question_name" in each
        }
        for response in _responses(record) or [{"status": "unlabelled"}]:
            saved = as_object(response.get("values")) | suggested
            questions |= saved
            answers = {name: as_object(saved[name]).get("value") for name in saved}
            own = {key: response.get(key) for key in ("user_id", "inserted_at", "updated_at")}
            rows.append((at, data | own | answers | {REASON: response.get("status")}))
    table = base.from_rows(rows)
    table[IDENTITY] = base.identity(table["record_id"], table["user_id"])
    statuses = as_text(table[REASON]).str.lower()
    table[REASON] = statuses.map(_REASONS)
    kept = table[REASON].isna()
    notes = [_NO_TIMES] if kept.any() and not is_filled(table["inserted_at"]) else []
    warnings = [_NO_STATUS] if (statuses == "").any() else []
    unplaced = _place_at_last_save(table)[kept]
    if unplaced.any():
        (warnings if unplaced.mean() > _FEW else notes).append(_SAVED_TWICE)

    ranked = [name for name in questions if any(map(_ranks, table[name]))]
    unranked = [name for name in questions if name not in ranked]
    asked = base.mapped_answer(unranked, settings)
    for name in unranked:
        if asked in (None, name):
            _refuse_lost_ranks(table[name][kept], unranked)
        table[name] = [" + ".join(map(cell_text, own)) if type(own) is list else own for own in table[name]]
    flat = Flat(table, answers=tuple(questions), notes=tuple(notes), warnings=tuple(warnings))
    if asked or not ranked:
        return replace(flat, table=table.drop(columns=ranked), answers=tuple(unranked))
    return replace(flat, sides_recorded=_add_rankings(table, ranked, list(fields)))


def _responses(record: Record) -> list[Record]:
    """A response for each user, in the REST API's shape. The SDK lists them by question instead."""
    if by_user := as_list(record.get("responses")):
        return list(map(as_object, by_user))
    by_question = dict(as_object(record.get("responses")))
    for column in record:
        if column.endswith(".responses"):
            lists = (as_list(record.get(column + end)) for end in ("", ".users", ".status"))
            keys, question = ("value", "user_id", "status"), column.removesuffix(".responses")
            by_question[question] = [dict(zip(keys, each, strict=True)) for each in zip_longest(*lists)]
    responses: dict[str, Record] = {}
    for question, answers in by_question.items():
        for answer in map(as_object, as_list(answers)):
            response = responses.setdefault(cell_text(answer.get("user_id")), answer | {"values": {}})
            as_object(response["values"])[question] = answer
    return list(responses.values())


def _place_at_last_save(table: pd.DataFrame) -> pd.Series:
    """Time each response by its last save. Returns those that are left with no time.

    `inserted_at` is the first save, perhaps of a draft. If the last came much later, either may be when the
    rater made up their mind.
    """
    saves = as_text(table["inserted_at"]), as_text(table.pop("updated_at"))
    first, last = (pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce") for texts in saves)
    unknown = last - first > pd.Timedelta(minutes=10)
    table["inserted_at"] = saves[0].mask(last > first, saves[1]).mask(unknown, "")
    return unknown


def _refuse_lost_ranks(answers: pd.Series, questions: list[str]) -> None:
    """A question whose every answer lists all the same options is a ranking, not a multi-label question."""
    listed = {frozenset(map(cell_text, cell)) for cell in answers if isinstance(cell, list)}
    if len(listed) == 1 and len(listed.pop()) > 1:
        raise InputError(
            f'the ranking "{answers.name}" has no ranks. Argilla\'s SDK export drops them, so that every '
            "ranking would read as a win for the first response.",
            "Export the records through the REST API (GET /api/v1/datasets/ID/records?include=responses).",
            code="lost_ranks",
            readings=[{"columns": {"choice": other}} for other in questions],
        )


def _ranks(answer: object) -> dict[str, str]:
    options = [option for option in map(as_object, as_list(answer)) if "value" in option]
    return {cell_text(option["value"]): cell_text(option.get("rank")) for option in options}


def _add_rankings(table: pd.DataFrame, questions: list[str], fields: list[str]) -> bool:
    """Give each option its field's text. Returns whether their names (1, 2 or a, b) give the order shown."""
    rankings = {name: list(map(_ranks, table[name])) for name in questions}
    ends = {option: _last_word(option) for option in chain(*chain(*rankings.values()))}
    options = sorted(ends, key=lambda option: (ends[option].zfill(ends[option].isdigit() * 4), option))
    texts = table.reindex(columns=[_field_of(option, fields, len(options)) for option in options])
    table[base.OPTIONS] = [base.as_options([{"text": text} for text in row], "text") for row in texts.values]
    for name, answers in rankings.items():
        table[name] = [base.as_ranking(options, _if_whole(ranks)) for ranks in answers]
    return len(set(ends.values())) == len(ends) and all(map(_SIDE.fullmatch, ends.values()))


def _last_word(name: str) -> str:
    return "".join(names.words(name)[-1:])


def _field_of(option: str, fields: list[str], options: int) -> str | None:
    alike = [name for name in fields if _last_word(name) == _last_word(option)]
    alike = [name for name in alike if "model" not in names.words(name)] or alike
    field = names.find(fields, option) or (alike[0] if len(alike) == 1 else None)
    if field is None and options > 2:
        cause = f'no field holds the ranked option "{option[:40]}".'
        raise InputError(cause, "Name the options after the fields.", code="bad_ranking")
    return field


def _if_whole(ranks: dict[str, str]) -> dict[str, int]:
    """A submitted ranking has every rank, so one that lacks any is damaged, and no answer."""
    is_whole = all(re.fullmatch(r"\d{1,6}", rank) for rank in ranks.values())
    return {option: int(rank) for option, rank in ranks.items() if is_whole}


def _recognises(batch: pd.DataFrame) -> bool:
    return base.has(batch, "fields responses") or any(name.endswith(".responses.users") for name in batch)


FORMAT = Format("Argilla", _recognises, _PATHS, _prepare, naive_is_utc=True, reimports=True)
