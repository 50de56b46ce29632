"""JSON Lines, JSON arrays, and an API's answers such as {"items": [...], "total": 3}, which may be pages of many.

The json module reads them. Arrow, DuckDB, orjson and msgspec are quicker, but each refuses something that real
logs hold: NaN, half an emoji, a raw tab in a text, or a key whose type changes.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import BadCell, as_object
from audit_helpers.reading.files.text import TextFile, unique_names

_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a\x1e]+|(?://|#|```)[^\n]{0,200}\n|```\Z)*+")
_TOO_DEEP = f"it is nested over {limits.NESTING} levels deep, which is the limit."
_NESTED = frozenset((dict, list))
_BLOCK = 250_000
_MONGO_TYPES = ("$date", "$oid", "$uuid", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal")
_LISTS = names.words("data items records rows results tasks judgments judgements comparisons docs value")
_LISTS += ["hits", "content"]
_TOTALS = names.words(
    "total count totalcount totalitems totalrecords totalresults totalelements totalrows totalsize numrowstotal"
)
_MORE = names.words(
    "hasmore hasnext hasnextpage next nextpage nexturl nextlink odatanextlink nextcursor nexttoken nextpagetoken "
    "nextpageurl nextoffset continuationtoken lastevaluatedkey truncated istruncated"
)
_EARLIER = names.words("previous prev hasprevious haspreviouspage prevpageurl")
_PAGE_COUNTS = names.words("totalpages pages pagecount numpages lastpage")
_OF_A_JUDGMENT = ("annotations", *names.RATERS, "response")
_MOST_KEYS = 15


@dataclass(frozen=True)
class Page:
    records: int
    total: int
    """The records in all pages; 0 if it does not say."""
    more: bool
    """It says that another page follows."""
    earlier: bool
    """It says that another page comes before it."""
    count: int
    """The number of pages; 0 if it does not say."""


def container(start: str) -> str | None:
    """JSON or JSON Lines, if a file that starts so is either."""
    start = _BETWEEN_RECORDS.sub("", start, count=1)
    if not re.match(r'\{\s*+("|\}|$)|\[\s*+([\[\]{"]|$)', start):
        return None
    return "JSON Lines" if re.match(r"\{.{2000}|\{.*\}\s*$", start, re.MULTILINE) else "JSON"


def batches(text: TextFile, pages: list[Page]) -> Iterator[pd.DataFrame]:
    def without_mongo_type(value: dict[str, Any]) -> Any:
        """MongoDB's extended JSON writes a time as {"$date": ...}, and likewise ids and numbers."""
        return next(iter(value.values())) if len(value) == 1 and next(iter(value)) in _MONGO_TYPES else value

    from_mongo = any(f'"{name}"' in text.start for name in _MONGO_TYPES)
    decoder = json.JSONDecoder(strict=False, object_hook=without_mongo_type if from_mongo else None)
    first, keys = 1, set[str]()
    with text.open() as file:
        for records in _records(file, decoder, pages):
            keys.update(*records)
            limits.check_keys(keys, records)
            step = min(limits.BATCH_ROWS, limits.BATCH_CELLS // max(1, len(keys)))
            while records:
                frame = _frame(records[:step], first)
                del records[:step]  # so that the texts are not in memory twice
                first += len(frame)
                yield frame


def _frame(records: list[dict[str, Any]], first: int) -> pd.DataFrame:
    """A column gets a type only if all its cells have it: among fractions, a long id would lose digits."""
    frame = pd.DataFrame(records, index=pd.RangeIndex(first, first + len(records)), dtype=object)
    for name, cells in frame.items():
        kind = pd.api.types.infer_dtype(cells)
        if kind in ("string", "floating") or (kind == "integer" and not cells.hasnans):
            with suppress(UnicodeEncodeError):  # half an emoji
                frame[name] = cells.infer_objects()
    return frame.set_axis(unique_names(list(frame.columns)), axis=1)


def _records(file: IO[str], decoder: json.JSONDecoder, pages: list[Page]) -> Iterator[list[dict[str, Any]]]:
    """Batches of the records of an array, or of a run of objects."""
    buffer, at, in_array, ended = "", 0, False, False
    batch: list[dict[str, Any]] = []
    number, characters = 1, 0
    while True:
        at = _BETWEEN_RECORDS.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer.startswith("]" if in_array else "[", at):
            in_array, at = not in_array, at + 1
            continue
        try:
            record, end = decoder.raw_decode(buffer, at)
        except RecursionError:
            raise BadCell(number, _TOO_DEEP, code="over_limit") from None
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
            buffer, at, ended = buffer[at:] + more, 0, not more
            continue
        if not isinstance(record, dict):
            raise BadCell(number, "it is not an object.", "Each record needs named fields.", code="bad_json")
        inner = [record]
        if not _NESTED.isdisjoint(map(type, record.values())):
            brackets = buffer.count("{", at, end) + buffer.count("[", at, end)
            if brackets > limits.NESTING and _is_too_deep(record):
                raise BadCell(number, _TOO_DEEP, code="over_limit")
            inner = unwrap(record, pages, in_array)
        batch += inner
        number, characters, at = number + len(inner), characters + end - at, end
        if len(batch) >= limits.BATCH_ROWS or characters > limits.BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(limits.NESTING):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def unwrap(record: dict[str, Any], pages: list[Page], in_array: bool) -> list[dict[str, Any]]:
    """The records of a page, which is added to `pages`. Any other record stands for itself."""
    for key, inner in record.items() if len(record) <= _MOST_KEYS else ():
        listed = isinstance(inner, list) and (key.lower() in _LISTS or len(record) == 1)
        if listed and all(isinstance(each, dict) for each in inner):
            if names.named(record.keys() - {key}, _OF_A_JUDGMENT) or names.has_responses(record):
                break
            page = _page(record, len(inner))
            if key.lower() == "content" and not page.total:  # more often the parts of a message
                break
            if in_array and not page.total and not {"hasmore", "next"} & set(map(names.key, record)):
                break
            pages.append(page)
            # Hugging Face's viewer puts each record under "row".
            return [as_object(each["row"]) if "row_idx" in each and "row" in each else each for each in inner]
    return [record]


def _page(answer: dict[str, Any], records: int) -> Page:
    facts = list(answer.items())
    for _ in range(2):  # as in {"meta": {"pagination": {"total": 90}}}
        facts += [fact for _, inner in facts if isinstance(inner, dict) for fact in inner.items()]
    said = {names.key(name): value for name, value in facts}
    totals = [int(said[name]) for name in _TOTALS if re.fullmatch("[0-9]{1,12}", str(said.get(name)))]
    counts = [said[name] for name in _PAGE_COUNTS if type(said.get(name)) is int]
    offset = said.get("offset")  # Airtable's is the cursor of the next page
    has_cursor = isinstance(offset, str) and offset.startswith("itr")
    more, earlier = has_cursor or any(map(said.get, _MORE)), any(map(said.get, _EARLIER))
    return Page(records, max(totals, default=0), more, earlier, max(counts, default=0))


def missing_pages(pages: list[Page]) -> list[str]:
    """A warning if these pages, from all of a log's files, are not all that the API had."""
    advice = "ask the API for the other pages (by offset, page or cursor), and give all the files together."
    held = Counter[int]()
    for page in pages:
        held[page.total] += page.records
    # The total grows if raters work while the pages are fetched, so pages of smaller totals count too.
    partial = {total: records for total, records in held.items() if records < total}
    if partial and sum(partial.values()) < min(partial):
        return [f"The log holds {sum(partial.values()):,} of an API's {max(partial):,} records: {advice}"]
    if pages and all(page.more for page in pages):
        return [f"The log holds only the first pages of an API's answer: {advice}"]
    if pages and all(page.earlier for page in pages):
        return [f"The log holds only the last pages of an API's answer: {advice}"]
    if len(pages) < (count := max((page.count for page in pages), default=0)):
        return [f"The log holds {len(pages):,} of an API's {count:,} pages: {advice}"]
    return []
