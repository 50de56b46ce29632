"""Which of a workbook's sheets hold the log."""

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import cell_text
from audit_helpers.reading.files.header import Cells, find_header
from audit_helpers.settings import Settings

EVERY_SHEET = "*"
"""Excel allows no sheet this name."""


def choose_sheets(tops: dict[str, list[Cells]], settings: Settings, warnings: list[str]) -> list[str]:
    """`tops` holds each sheet's first rows."""
    if settings.sheet not in (None, EVERY_SHEET):
        wanted = cell_text(settings.sheet).strip().casefold()
        if found := [title for title in tops if title.strip().casefold() == wanted]:
            return found[:1]
        raise InputError(
            f'it has no sheet "{settings.sheet}".',
            f"Give --sheet one of: {', '.join(tops)}.",
            code="no_sheet",
        )
    headers = {
        title: [name for name in map(cell_text, top[find_header(top, settings)]) if name.strip()]
        if top
        else []
        for title, top in tops.items()
    }
    scores = {title: names.header_score(header, settings) for title, header in headers.items()}
    best = max(
        headers,
        key=lambda title: (_has_judgments(headers[title], settings), scores[title], len(headers[title])),
    )
    logs = [
        title
        for title in headers
        if title == best or _is_another_log(headers[title], headers[best], settings)
    ]
    if len(logs) > 1 and settings.sheet is None:
        raise InputError(
            f"several sheets look like logs: {', '.join(logs)}.",
            f'Name one with --sheet, or give it "{EVERY_SHEET}" to read them as one log.',
            code="several_sheets",
            readings=[{"sheet": title} for title in (EVERY_SHEET, *logs)],
        )
    for number, title in enumerate(headers, 1):
        if title in logs or not 2 < len(headers[title]) == len(headers[best]):
            continue
        if scores[title] < 2:
            warnings.append(
                f"sheet {number} is as wide as the log but has no header, and was not read: give it one."
            )
        elif any(figures := _figures(tops[title])) and figures == _figures(tops[best]):
            warnings.append(
                f"sheet {number} is laid out like the log under other names, and was not read: "
                "if it is part of the log, give it the same header."
            )
    return logs


def _figures(top: list[Cells]) -> list[bool]:
    """Which cells of the last row are numbers or times."""
    rows = [[text for text in map(cell_text, row) if text] for row in top]
    return [text[0].isdigit() for text in next(filter(None, reversed(rows)), [])]


def _has_judgments(header: list[str], settings: Settings) -> bool:
    def has(plain: tuple[str, ...], weak: tuple[str, ...]) -> bool:
        mapped = [names.stem(settings.columns[name]) for name in plain if settings.columns.get(name)]
        return bool(
            names.named(header, [*mapped, *weak, *(s for name in plain for s in names.synonyms(name))])
        )

    return has(("rater",), names.WEAK_RATERS) and has(("choice", "rating"), names.WEAK_CHOICES)


def _is_another_log(header: list[str], best: list[str], settings: Settings) -> bool:
    """A list of the raters or of the pairs shares some of the log's columns, but not nearly all."""
    shared = set(map(names.key, header)) & set(map(names.key, best))
    has_raters = names.named(header, (*names.synonyms("rater"), *names.WEAK_RATERS))
    alike = len(shared) >= max(2, 0.75 * len(best)) or (has_raters and len(shared) >= 4)
    return bool(alike) or _has_judgments(header, settings)


def spelled_alike(batch: pd.DataFrame, spelled: dict[str, str], sheet: int) -> pd.DataFrame:
    """The batch with the names of earlier sheets, which `spelled` collects. It may add columns or lack some."""
    keys = {column: names.key(column) for column in batch.columns}
    renamed = spelled.keys() - keys.values() and set(keys.values()) - spelled.keys()
    if renamed:
        raise InputError(
            f"sheet {sheet} names its columns otherwise than the sheets before it.",
            "Give them the same names, or save each sheet as a file of its own.",
            code="unlike_sheets",
        )
    known = {column: spelled[key] for column, key in keys.items() if spelled.get(key, column) not in keys}
    spelled |= {key: column for column, key in keys.items() if key not in spelled}
    return batch.rename(columns=known)
