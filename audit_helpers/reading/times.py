"""Times, however they are spelled.

A cell is split into its clock reading, which is parsed for all rows at once, and the rest (date and zone),
of which a log has few different ones.
"""

import re
import warnings
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from audit_helpers.reading.cells import is_missing, refuse_first
from audit_helpers.settings import Settings

NO_ZONE = "Times that name no zone were read as UTC. For another clock, add --timezone."
_CLOCK = (
    r"^(?P<before>.*?)(?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?"
    r"(?:[\s\x{202f}\x{a0}]*(?P<half>[AaPp])\.?[Mm]\b\.?)?(?P<after>.*)$"
)
_RESPELLED = {
    r"^(\d{4})(\d\d)(\d\d)[T_ -]?(\d\d)(\d\d)(\d\d)(\.\d+)?(Z|[+-][\d:]+)?$": r"\1-\2-\3 \4:\5:\6\7\8",
    r"^([^:]+[ T])(\d\d?)\.(\d\d)\.(\d\d)$": r"\1\2:\3:\4",
}
_HOURS_AHEAD = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4, "HST": -10},
    **{"WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "SGT": 8, "HKT": 8, "PHT": 8, "JST": 9, "KST": 9},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_AMBIGUOUS_ZONES = ("CST", "IST", "BST", "AST")
_OFFSET = re.compile(r"\s*(?:UTC|GMT)?\s*([+-])(\d\d?):?(\d\d)?(?![\d/.-])", re.I)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{1,4})\.?")
_DAY = 86_400
_EXCEL_EPOCH = -25_569
_YEARS = range(1990, 2100)


@dataclass(frozen=True)
class Times:
    utc: pd.Series
    offset: pd.Series
    """Minutes ahead of UTC on the rater's clock; NaN where nothing says."""
    has_clock: bool
    guesses: tuple[str, ...]
    notes: tuple[str, ...]


def read_times(
    texts: pd.Series,
    settings: Settings,
    zones: pd.Series | None = None,
    raters: pd.Series | None = None,
    in_utc: np.ndarray | None = None,
) -> Times:
    """Parse `texts`, in which empty cells are allowed.

    A time that names no zone is on the clock of `zones`, else of the declared zone, else UTC. Where `in_utc`,
    the tool that wrote it is known to use UTC.
    """
    guesses: list[str] = []
    given = texts.mask(is_missing(texts) | (texts == "None"), "")
    zone = pd.Series(settings.timezone or "", index=texts.index, dtype="str")
    if zones is not None:
        zone = zones.mask(zones == "", zone)
    numeric = given.str.fullmatch(r"(\d{1,13}|\d{15,19})([.,]\d+)?([eE]\+?\d\d?)?").to_numpy()
    seconds, written = np.full((2, len(texts)), np.nan)
    absolute = np.zeros(len(texts), dtype=bool)
    if numeric.any():
        seconds[numeric], absolute[numeric] = _from_numbers(given[numeric], guesses)
    spelled = ~numeric & (given != "").to_numpy()
    if spelled.any():
        seconds[spelled], written[spelled] = _from_spellings(given[spelled], settings, guesses)
    has_clock = bool(np.nansum(seconds % _DAY) > 0)

    if in_utc is not None:
        absolute |= in_utc
    naive = ~np.isnan(seconds) & np.isnan(written) & ~absolute
    undeclared = naive & (zone == "").to_numpy()
    if np.nansum(np.abs(written)) > 0:
        problem = "which names no zone, while other times do. Add --timezone to say which clock it is on."
        refuse_first(pd.Series(undeclared), texts, problem)
    if has_clock and undeclared.any():
        guesses.append(NO_ZONE)
    if has_clock and (naive & ~undeclared).any():
        clock = "each rater's own" if zones is not None else f"the {settings.timezone}"
        guesses.append(f"Times that name no zone were read on {clock} clock.")
    utc = seconds - 60 * np.nan_to_num(written)
    offset = written.copy()
    for name in set(zone.unique()) - {""}:
        here = (zone == name).to_numpy()
        if (local := here & naive).any():
            who = raters[local].to_numpy() if raters is not None else np.zeros(local.sum())
            utc[local] = _localise(seconds[local], name, who, texts[local])
        instants = _instants(utc[here])
        ahead = instants.tz_localize("UTC").tz_convert(name).tz_localize(None) - instants
        offset[here] = ahead.total_seconds() / 60
    notes = []
    if lost := int((np.isnan(utc) & naive).sum()):
        notes.append(f"{lost:,} times fall in the hour that a clock change repeats, and could not be placed.")
    return Times(
        pd.Series(_instants(utc).tz_localize("UTC"), index=texts.index),
        pd.Series(offset, index=texts.index),
        has_clock,
        tuple(guesses),
        tuple(notes),
    )


def _instants(seconds: np.ndarray) -> pd.DatetimeIndex:
    known = ~np.isnan(seconds)
    micro = np.where(known, np.round(np.nan_to_num(seconds) * 1e6).astype("int64"), np.iinfo("int64").min)
    return pd.DatetimeIndex(micro.view("datetime64[us]"))


def _from_numbers(texts: pd.Series, guesses: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since 1970, and whether each is an instant (Unix) or a wall clock's reading (Excel)."""
    rounded = texts.str.fullmatch(r"\d([.,]\d{0,7})?[eE].*")
    if rounded.mean() > 0.5:
        refuse_first(rounded, texts, "which a spreadsheet has rounded. Export the times again, in full.")
    numbers = texts.str.replace(",", ".").astype(float).to_numpy()
    first, last = ((date(year, 1, 1) - date(1970, 1, 1)).days for year in (_YEARS.start, _YEARS.stop))
    seconds = np.full(len(numbers), np.nan)
    for scale in (1, 1e3, 1e6, 1e9):
        fits = (numbers / scale >= first * _DAY) & (numbers / scale < last * _DAY)
        seconds[fits] = numbers[fits] / scale
    excel = (numbers + _EXCEL_EPOCH >= first) & (numbers + _EXCEL_EPOCH < last)
    if excel.any():
        seconds[excel] = np.round((numbers[excel] + _EXCEL_EPOCH) * _DAY, 3)
        guesses.append(f'The numbers in "{texts.name}" were read as spreadsheet dates.')
    problem = (
        "which is neither a date nor Unix time. If the column holds durations or a sequence, "
        "name it with --map duration=COLUMN or --map order=COLUMN."
    )
    refuse_first(pd.Series(np.isnan(seconds)), texts, problem)
    return seconds, ~excel


def _from_spellings(
    texts: pd.Series, settings: Settings, guesses: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since 1970 on the wall clock, and the offset written beside it, in minutes."""
    unreadable = (
        "which is not a date and time. Write it like 2025-03-14 09:30:00, or name another column with --map."
    )
    refuse_first(texts.str.len() > 100, texts, unreadable)
    cells = pa.array(texts.to_numpy(dtype=object), pa.string())
    if not texts.str.contains(":", regex=False).all():
        for pattern, replacement in _RESPELLED.items():
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    parts = pc.extract_regex(cells, _CLOCK)

    def number(name: str) -> np.ndarray:
        digits = pc.replace_substring(pc.struct_field(parts, name).fill_null(""), ",", ".")
        return pc.binary_join_element_wise("0", digits, "").cast(pa.float64()).to_numpy()

    hour, minute, second = number("h"), number("m"), number("s")
    half = pc.utf8_lower(pc.struct_field(parts, "half").fill_null("")).to_numpy(zero_copy_only=False)
    impossible = (hour > 24) | (minute > 59) | (second >= 61) | ((half == "a") & (hour > 12))
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    rest = pc.binary_join_element_wise(
        pc.struct_field(parts, "before"), pc.struct_field(parts, "after"), "\0"
    )
    encoded = pc.coalesce(rest, cells).dictionary_encode()
    codes = encoded.indices.to_numpy()
    days, zones = zip(*map(_split_zone, encoded.dictionary.to_pylist()), strict=True)

    day_first = _day_first(days, texts, codes, settings, guesses)
    dates = {day: _date(day, day_first) for day in set(days)}
    midnight = np.array(
        [np.nan if (d := dates[day]) is None else (d - date(1970, 1, 1)).days for day in days]
    )
    refuse_first(pd.Series(np.isnan(midnight[codes]) | impossible), texts, unreadable)
    offsets = np.array([_offset(zone, dates[day], settings) for day, zone in zip(days, zones, strict=True)])
    problem = "whose zone has several meanings. Add --timezone with its name, such as Asia/Kolkata."
    refuse_first(pd.Series(np.isinf(offsets[codes])), texts, problem)
    return midnight[codes] * _DAY + hour * 3600 + minute * 60 + second, offsets[codes]


def _split_zone(rest: str) -> tuple[str, str | int | None]:
    """The date, and the zone as an abbreviation or in minutes."""
    before, _, after = rest.partition("\0")
    after = re.sub(r"\(.*\)|\[.*\]", "", after).replace("−", "-")
    zone: str | int | None = None
    if (found := _OFFSET.match(after)) and int(found[2]) <= 14:
        zone = int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0))
        after = re.sub(r"^ [A-Z]{3,4}\b", "", after[found.end() :])
    elif (found := re.match(r"\s*([A-Za-z]+)", after)) and found[1].upper() in (
        *_HOURS_AHEAD,
        *_AMBIGUOUS_ZONES,
    ):
        zone, after = found[1].upper(), after[found.end() :]
    before = re.sub(r"(?<=\d)[Tt_]$|\bat $", "", before)
    return " ".join(f"{before} {after}".split()).strip(" ,-"), zone


def _offset(zone: str | int | None, day: date | None, settings: Settings) -> float:
    """Minutes ahead of UTC; NaN with no zone, and infinite for an abbreviation that cannot be settled."""
    if not isinstance(zone, str):
        return np.nan if zone is None else zone
    if settings.timezone and day:
        for month in (day.month, 1, 7):
            declared = datetime(day.year, month, 15, tzinfo=ZoneInfo(settings.timezone))
            if declared.tzname() == zone and (ahead := declared.utcoffset()) is not None:
                return ahead.total_seconds() / 60
    return 60 * _HOURS_AHEAD.get(zone, np.inf)


def _day_first(
    days: tuple[str, ...], texts: pd.Series, codes: np.ndarray, settings: Settings, guesses: list[str]
) -> bool:
    if settings.date_order:
        return settings.date_order == "day-first"
    found = {at: m for at, day in enumerate(days) if (m := _NUMERIC_DATE.fullmatch(day)) and len(m[1]) <= 2}
    unsure = [at for at, m in found.items() if int(m[1]) != int(m[3])]
    if not unsure:
        return False
    day_first = any(int(m[1]) > 12 for m in found.values()) or all(m[2] == "." for m in found.values())
    month_first = any(int(m[3]) > 12 for m in found.values())
    if day_first == month_first:
        problem = (
            "in which the day or the month may come first. "
            "Add --date-order day-first or --date-order month-first."
        )
        if day_first:
            problem = "but the dates put now the day and now the month first. Write them all like 2025-03-14."
        refuse_first(pd.Series(np.isin(codes, unsure)), texts, problem)
    guesses.append(
        f"Dates were read with the {'day' if day_first else 'month'} first, as their spelling shows."
    )
    return day_first


def _date(text: str, day_first: bool) -> date | None:
    try:
        if found := _NUMERIC_DATE.fullmatch(text):
            first, second, third = int(found[1]), int(found[3]), int(found[4])
            if len(found[1]) > 2:
                day = date(first, second, third)
            else:
                year = third + 2000 * (third < 100)
                day = date(year, second, first) if day_first else date(year, first, second)
        elif re.search("[A-Za-z]{3}", text):
            # Two defaults, so that a part which the text lacks shows as a difference.
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                one = parser.parse(text, default=datetime(2000, 1, 1, 0))
                other = parser.parse(text, default=datetime(2001, 3, 2, 1))
            if one.date() != other.date() or one.hour == other.hour or one.tzinfo:
                return None
            day = one.date()
        else:
            return None
    except (ValueError, ArithmeticError, Warning):
        return None
    return day if day.year in _YEARS else None


def _localise(wall: np.ndarray, zone: str, raters: np.ndarray, texts: pd.Series) -> np.ndarray:
    """Wall-clock seconds as UTC. Each rater's other work settles the hour that a clock change repeats."""
    readings = []
    for summer in (True, False):
        placed = _instants(wall).tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        readings.append((placed - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy())
    early, late = np.minimum(*readings), np.maximum(*readings)
    problem = f"which the clocks of {zone} skipped. Correct --timezone, or end times in UTC with a Z."
    refuse_first(pd.Series(np.isnan(early)), texts, problem)
    utc = np.where(early == late, early, np.nan)
    repeated = pd.DataFrame({"rater": raters, "night": wall // _DAY})[early != late]
    for (rater, _), rows in repeated.groupby(["rater", "night"]).groups.items():
        own = np.flatnonzero((raters == rater) & (np.abs(wall - wall[rows[0]]) < _DAY / 2))
        steps = np.sign(np.diff(wall[own]))
        own = own if steps.sum() >= 0 else own[::-1]
        unsure = early[own] != late[own]
        back = np.flatnonzero(np.diff(wall[own]) < 0)
        if len(back) == 1 and unsure[back[0]] and unsure[back[0] + 1]:
            utc[own] = np.where(np.arange(len(own)) <= back[0], early[own], late[own])
        elif not unsure.all():
            # No step back to go by: the work belongs to whichever pass of the hour it adjoins, if only one.
            sure, rows = early[own[~unsure]], own[unsure]
            near = [np.abs(sure[:, None] - r[rows]).min() < 1800 for r in (early, late)]
            if near[0] != near[1]:
                utc[rows] = (early if near[0] else late)[rows]
    return utc
