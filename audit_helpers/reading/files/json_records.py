"""JSON Lines, JSON arrays, and an API's answers such as {"items": [...], "total": 3}, which may be pages of many.

The json module reads them. Arrow, DuckDB, orjson and msgspec are quicker, but each refuses something that real
logs hold: NaN, half an emoji, a raw tab in a text, or a key whose type changes.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import BadCell, as_object
from audit_helpers.reading.files.text import TextFile, unique_names

Record = dict[str, object]
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a\x1e]+|(?://|#|```)[^\n]{0,200}\n|```\Z)*+")
_BLOCK = 250_000
_MOST_KEYS_OF_A_PAGE = 15
_MONGO_TYPE = re.compile(r"\$(date|oid|uuid|number(Int|Long|Double|Decimal))")
_LISTS = names.words(
    "data items records rows results tasks judgments judgements comparisons docs value hits content"
)
# What an API's answer says of the other pages, as `names.key` spells it.
_TOTAL = "count|(numrows)?total(count|items|records|results|elements|rows|size)?"
_PAGES = "(total|num)?pages|pagecount|lastpage"
_MORE = (
    "hasmore|(has|odata)?next(page)?(url|link|cursor|token|offset)?|continuationtoken|lastevaluatedkey"
    "|(is)?truncated"
)
_EARLIER = "(has)?prev(ious)?(page)?(url)?"


class Page(NamedTuple):
    """One answer of an API, and what it says of the others. A number that it does not give is 0."""

    records: int
    total: int
    pages: int
    more: bool
    earlier: bool


def container(start: str) -> str | None:
    """JSON or JSON Lines, if a file that starts so is either."""
    start = _BETWEEN_RECORDS.sub("", start, count=1)
    if not re.match(r'\{\s*+("|\}|$)|\[\s*+([\[\]{"]|$)', start):
        return None
    return "JSON Lines" if re.match(r"\{.{2000}|\{.*\}\s*$", start, re.MULTILINE) else "JSON"


def batches(text: TextFile, pages: list[Page]) -> Iterator[pd.DataFrame]:
    hook = _as_scalar if _MONGO_TYPE.search(text.start) or "_nanoseconds" in text.start else None
    first, keys = 1, set[str]()
    with text.open() as file:
        for records in _records(file, json.JSONDecoder(strict=False, object_hook=hook), pages):
            keys.update(*records)
            limits.check_keys(keys, records)
            step = min(limits.BATCH_ROWS, limits.BATCH_CELLS // max(1, len(keys)))
            while records:
                frame = _frame(records[:step], first)
                del records[:step]  # so that the texts are not in memory twice
                first += len(frame)
                yield frame


def _as_scalar(value: Record) -> object:
    """MongoDB writes a time as {"$date": ...}, and likewise ids and numbers. Firestore writes it in two parts."""
    if value.keys() == {"_seconds", "_nanoseconds"}:
        return f"{value['_seconds']}.{value['_nanoseconds']!s:0>9}"
    return value.popitem()[1] if len(value) == 1 and _MONGO_TYPE.fullmatch(min(value)) else value


def _frame(records: list[Record], first: int) -> pd.DataFrame:
    """A column gets a type only if all its cells have it: among fractions, a long id would lose digits."""
    frame = pd.DataFrame(records, index=pd.RangeIndex(first, first + len(records)), dtype=object)
    for name, cells in frame.items():
        kind = pd.api.types.infer_dtype(cells)
        if kind in ("string", "floating") or (kind == "integer" and not cells.hasnans):
            with suppress(UnicodeEncodeError):  # half an emoji
                frame[name] = cells.infer_objects()
    return frame.set_axis(unique_names(list(frame.columns)), axis=1)


def _records(file: IO[str], decoder: json.JSONDecoder, pages: list[Page]) -> Iterator[list[Record]]:
    """Batches of the records of an array, or of a run of objects."""
    buffer, at = "", 0
    in_array = ended = False
    batch: list[Record] = []
    number, characters = 1, 0
    while True:
        at = _BETWEEN_RECORDS.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer.startswith("]" if in_array else "[", at):
            in_array = not in_array
            at += 1
            continue
        try:
            record, end = decoder.raw_decode(buffer, at)
            if buffer.count("{", at, end) + buffer.count("[", at, end) > limits.NESTING:
                _descend(record, limits.NESTING)
        except RecursionError:
            cause = f"it is nested over {limits.NESTING} levels deep, which is the limit."
            raise BadCell(number, cause, code="over_limit") from None
        except ValueError as error:
            if ended and at == len(buffer) and not in_array:
                break
            if ended or len(buffer) - at > limits.RECORD_CHARACTERS:
                fault = getattr(error, "msg", "a number is too long")
                or_long = "" if ended else f", or over the limit of {limits.RECORD_CHARACTERS:,} characters"
                remedy = "The file may be cut short or edited: export it again."
                cause = f"it is not valid JSON ({fault}){or_long}."
                raise BadCell(number, cause, remedy, code="bad_json") from None
            more = file.read(min(max(_BLOCK, len(buffer) - at), 16 * limits.MB))
            buffer, at = buffer[at:] + more, 0
            ended = not more
            continue
        if not isinstance(record, dict):
            raise BadCell(number, "it is not an object.", "Each record needs named fields.", code="bad_json")
        inner = _unwrap(record, pages, in_array) if list in map(type, record.values()) else [record]
        batch += inner
        number += len(inner)
        characters += end - at
        at = end
        if len(batch) >= limits.BATCH_ROWS or characters > limits.BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch


def _descend(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for child in value.values() if isinstance(value, dict) else value:
            _descend(child, levels - 1)


def _unwrap(record: Record, pages: list[Page], in_array: bool) -> list[Record]:
    """The records of a page, which is added to `pages`. Any other record stands for itself."""
    for key, inner in record.items() if len(record) <= _MOST_KEYS_OF_A_PAGE else ():
        is_named = key.lower() in _LISTS or len(record) == 1
        if is_named and isinstance(inner, list) and all(isinstance(each, dict) for each in inner):
            is_a_task = names.named(record.keys() - {key}, ("annotations", "response", *names.RATERS))
            if is_a_task or names.has_responses(record):
                break
            page = _page(record, len(inner))
            # "content" is more often the parts of a message, and an array's element more often a record.
            has_links = {"hasmore", "next"} & set(map(names.key, record))
            if not page.total and (key.lower() == "content" or (in_array and not has_links)):
                break
            pages.append(page)
            # Hugging Face's viewer puts each record under "row".
            return [as_object(each.get("row", each)) if "row_idx" in each else each for each in inner]
    return [record]


def _page(answer: Record, records: int) -> Page:
    facts = list(answer.items())
    for _ in range(2):  # as in {"meta": {"pagination": {"total": 90}}}
        facts += [fact for _, inner in facts if isinstance(inner, dict) for fact in inner.items()]

    def said(pattern: str) -> list[object]:
        return [value for name, value in facts if re.fullmatch(pattern, names.key(name))]

    def number(pattern: str) -> int:
        texts = [str(value)[:12] for value in said(pattern)]
        return max((int(text) for text in texts if text.isdecimal()), default=0)

    has_cursor = str(answer.get("offset")).startswith("itr")  # as Airtable names the next page
    return Page(records, number(_TOTAL), number(_PAGES), has_cursor or any(said(_MORE)), any(said(_EARLIER)))


def missing_pages(pages: list[Page]) -> list[str]:
    """A warning if these pages, from all of a log's files, are not all that the API had."""
    held = Counter[int]()
    for page in pages:
        held[page.total] += page.records
    # The total grows if raters work while the pages are fetched, so pages of smaller totals count too.
    partial = {total: records for total, records in held.items() if records < total}
    lacks_an_end = all(page.more for page in pages) or all(page.earlier for page in pages)
    if partial and sum(partial.values()) < min(partial):
        part = f"{sum(partial.values()):,} of an API's {max(partial):,} records"
    elif pages and (lacks_an_end or any(page.pages > len(pages) for page in pages)):
        part = "only some pages of an API's answer"
    else:
        return []
    advice = "ask the API for the other pages (by offset, page or cursor), and give all the files together."
    return [f"The log holds {part}: {advice}"]
