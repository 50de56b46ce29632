"""Times written in words and figures.

Arrow takes the clock readings out of all cells at once. What is left of a cell (date, AM or PM, zone) has few
different values in a log, and dateutil reads each of those.
"""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser, tz

from audit_helpers.reading.cells import refuse_first
from audit_helpers.settings import DATE_ORDERS, Settings

YEARS = range(1990, 2100)
_CLOCK = r"^(?P<before>(?:.*?\D)??)(?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?(?P<after>.*)$"
_CLOCKS_WITHOUT_COLONS = {
    r"^(\d{4})(\d\d)(\d\d)[T_ -]?(\d\d)(\d\d)(\d\d)(\.\d+)?(Z|[+-][\d:]+)?$": r"\1-\2-\3 \4:\5:\6\7\8",
    r"^([^:]*\d\d[^:]*[ T_])(\d\d?)[.-](\d\d)[.-](\d\d(?:[.,]\d+)?)(\D*)$": r"\1\2:\3:\4\5",
    r"^([^:]*\d{4}[^:]* )(\d\d?)(?:\.| ?h ?)(\d\d)(\D*)$": r"\1\2:\3\4",
}
_MORNING = re.compile(r"(?<![A-Z])A\.? ?M\b\.?|Π\.?Μ\.?|上午|午前|오전|ص|\bSA$")  # noqa: RUF001
_AFTERNOON = re.compile(r"(?<![A-Z])P\.? ?M\b\.?|Μ\.?Μ\.?|下午|午後|오후|م|\bCH$")  # noqa: RUF001
# In order: a zone's long name, GMT before an offset (dateutil would turn its sign), a name after one, filler.
_IGNORED = re.compile(
    r"\([^()]*\)|\[[^][]*\]|(UTC|GMT) ?(?=[+-]\d)|(?<=[+-]\d{4}) [A-Z]{3,4}\b|\b(UHR|KL|UM|À|ÀS)\b\.?|_"
)
_DAY_AND_MONTH = re.compile(r"(?<![\d./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)\.?")
_YEAR_FIRST = re.compile(r"(\d{4})[./年년-] ?(\d\d?)[./月월-] ?(\d\d?)(?!\d)[.日일:]?")
_HOURS_AHEAD = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4, "HST": -10},
    **{"WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "SGT": 8, "HKT": 8, "PHT": 8, "JST": 9, "KST": 9},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **dict.fromkeys(("CST", "IST", "BST", "AST"), np.inf),  # each has several meanings
}
_UNREADABLE = "which is not a date and time."
_WRITE_IT = "Write it like 2025-03-14 09:30:00, or name another column with --map."


def from_spellings(
    texts: pd.Series, files: np.ndarray, settings: Settings, guesses: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seconds since 1970 on the wall clock, the offset written beside it in minutes, and whether it has a clock."""
    refuse_first(texts.str.len() > 100, texts, _UNREADABLE, _WRITE_IT, code="bad_time")
    cells = pa.array(texts.to_numpy(dtype=object), pa.string())
    if not texts.str.contains(":", regex=False).all():
        for pattern, replacement in _CLOCKS_WITHOUT_COLONS.items():
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    parts = pc.extract_regex(cells, _CLOCK)
    before, *clock, after = parts.flatten()
    hour, minute, second = (
        pc.binary_join_element_wise("0", pc.replace_substring(digits.fill_null(""), ",", "."), "")
        .cast(pa.float64())
        .to_numpy()
        for digits in clock
    )
    rests = pc.coalesce(pc.binary_join_element_wise(before, after, "00:00"), cells).dictionary_encode()
    codes = rests.indices.to_numpy()
    spelled = [" ".join(rest.upper().replace("−", "-").split()) for rest in rests.dictionary.to_pylist()]
    morning, afternoon = (
        np.array([bool(half.search(s)) for s in spelled])[codes] for half in (_MORNING, _AFTERNOON)
    )

    day_first = _day_first(spelled, codes, files, texts, settings, guesses)
    # The same spelling may be another date in another file.
    keys, turns = pd.factorize(2 * codes + day_first)
    zones = _HOURS_AHEAD | _declared_zones(settings.timezone)
    midnight, offset = np.array([_date_and_zone(spelled[turn // 2], turn % 2, zones) for turn in turns])[
        keys
    ].T
    impossible = (hour > 24) | (minute > 59) | (second >= 61) | (morning & (afternoon | (hour > 12)))
    refuse_first(pd.Series(np.isnan(midnight) | impossible), texts, _UNREADABLE, _WRITE_IT, code="bad_time")
    refuse_first(
        pd.Series(np.isinf(offset)),
        texts,
        "whose zone has several meanings.",
        "Add --timezone with its name, such as Asia/Kolkata.",
        code="bad_zone",
    )
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    return (
        midnight + hour * 3600 + minute * 60 + second,
        offset,
        parts.is_valid().to_numpy(zero_copy_only=False),
    )


def _day_first(
    spelled: list[str],
    codes: np.ndarray,
    files: np.ndarray,
    texts: pd.Series,
    settings: Settings,
    guesses: list[str],
) -> np.ndarray:
    """For each row. Only dates from the same file, with the same separator, can show which comes first."""
    found = pd.Series(spelled, dtype=object).str.extract(_DAY_AND_MONTH)
    if found[0].isna().all():
        return np.zeros(len(codes), dtype=bool)
    first, second, dotted = (
        pd.Series(part.to_numpy()[codes])
        for part in (found[0].astype(float), found[2].astype(float), found[1] == ".")
    )
    alike = [files, pd.factorize(found[1])[0][codes]]
    short_year = pd.Series(pd.to_numeric(found[3].where(found[3].str.len() == 2)).to_numpy()[codes])
    years, firsts = (number.groupby(alike).transform("nunique") for number in (short_year, first))
    refuse_first(
        years > firsts,
        texts,
        "in which the year may come first, since it is the last number that changes.",
        "Write the dates like 2025-03-14.",
        code="year_may_be_first",
    )
    day, month = ((number > 12).groupby(alike).transform("any") for number in (first, second))
    unsure = first.notna() & (first != second)
    refuse_first(
        unsure & day & month,
        texts,
        "but the dates put now the day and now the month first.",
        "Write them all like 2025-03-14.",
        code="mixed_date_order",
    )
    unproved = unsure & ~day & ~month
    # Dots mean that the day comes first, unless --date-order can only have been given for them.
    undecided = unproved & ~dotted if (unproved & ~dotted).any() or not settings.date_order else unproved
    if not settings.date_order:
        refuse_first(
            undecided,
            texts,
            "in which the day or the month may come first.",
            "Say which with --date-order.",
            code="no_date_order",
            readings=[{"date_order": order} for order in DATE_ORDERS],
        )
    day_first = (day | (dotted & ~month)).mask(undecided, settings.date_order == "day-first")
    for order in day_first[unsure & ~undecided].map({True: "day", False: "month"}).unique():
        if settings.date_order != f"{order}-first":
            guesses.append(f"Dates were read with the {order} first, as their spelling shows.")
    return day_first.to_numpy(dtype=bool)


def _declared_zones(timezone: str | None) -> dict[str, float]:
    """The abbreviations of that zone in winter and summer, with the hours by which each is ahead."""
    moments = [pd.Timestamp(2025, month, 15).tz_localize(ZoneInfo(timezone)) for month in (1, 7) if timezone]
    return {str(moment.tzname()): moment.utcoffset().total_seconds() / 3600 for moment in moments}


def _date_and_zone(rest: str, day_first: bool, zones: dict[str, float]) -> tuple[float, float]:
    """The date's midnight in seconds since 1970, and the zone in minutes ahead. NaN for what is not there."""
    rest = _IGNORED.sub(" ", _AFTERNOON.sub(" ", _MORNING.sub(" ", rest)))
    if found := _DAY_AND_MONTH.search(rest):
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        year = found[4] if len(found[4]) == 4 else f"20{found[4]}"
        rest = rest.replace(found[0], f"{year}-{month}-{day} ")
    rest, in_figures = _YEAR_FIRST.subn(r"\1-\2-\3 ", rest)
    if not in_figures and not re.search("[A-Z]{3}", rest):
        return np.nan, np.nan
    try:
        # Two defaults, so that a part which the text lacks shows as a difference.
        one, other = (
            parser.parse(rest, default=default, tzinfos=_as_written)
            for default in (datetime(2000, 1, 1), datetime(2001, 3, 2))
        )
    except (ValueError, ArithmeticError):
        return np.nan, np.nan
    name, ahead = one.tzname(), one.utcoffset()
    if one != other or one.year not in YEARS or one.hour or one.minute or (name and name not in zones):
        return np.nan, np.nan
    minutes = 60 * zones[name] if name else np.nan if ahead is None else ahead.total_seconds() / 60
    return one.replace(tzinfo=UTC).timestamp(), minutes


def _as_written(name: str | None, seconds: int | None) -> tz.tzoffset | None:
    if seconds is not None and abs(seconds) > 15 * 3600:
        raise ValueError("No zone is that far from UTC.")
    return None if name is None and seconds is None else tz.tzoffset(None if seconds else name, seconds or 0)
