"""An API's answer, such as {"items": [...], "total": 3}, which may be one page of many."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_object

_LISTS = names.words(
    "data items records rows results tasks judgments judgements comparisons docs value hits content"
)
_TOTALS = names.words(
    "total count totalcount totalitems totalrecords totalresults totalelements totalrows totalsize numrowstotal"
)
_MORE = names.words(
    "hasmore hasnext hasnextpage next nextpage nexturl nextlink odatanextlink nextcursor nexttoken nextpagetoken "
    "nextpageurl nextoffset continuationtoken lastevaluatedkey truncated istruncated"
)
_EARLIER = names.words("previous prev hasprevious haspreviouspage prevpageurl")
_PAGE_COUNTS = names.words("totalpages pages pagecount numpages lastpage")
_OF_A_JUDGMENT = ("annotations", *names.synonyms("rater"), "response")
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


def unwrap(record: dict[str, Any], pages: list[Page], in_array: bool) -> list[dict[str, Any]]:
    """The records of a page, which is added to `pages`. Any other record stands for itself."""
    if len(record) > _MOST_KEYS:
        return [record]
    for key, inner in record.items():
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
    return Page(
        records=records,
        total=max(totals, default=0),
        more=has_cursor or any(said.get(name) for name in _MORE),
        earlier=any(said.get(name) for name in _EARLIER),
        count=max(counts, default=0),
    )


def missing_pages(pages: Iterable[Page]) -> list[str]:
    """A warning if these pages, from all of a log's files, are not all that the API had."""
    pages = list(pages)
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
