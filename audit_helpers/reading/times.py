"""Times, as numbers or spelled out, placed in their zones.

Arrow takes the clock readings out of all cells at once. What is left of a cell (date, AM or PM, zone) has few
different values in a log, and dateutil reads each of those.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser, tz

from audit_helpers.reading.cells import is_missing, refuse_first
from audit_helpers.reading.text_bytes import to_arrow
from audit_helpers.settings import DATE_ORDERS, Settings, is_timezone

NO_ZONE = "Times that name no zone were read as UTC. For another clock, add --timezone."
_DAY = 86_400
_EXCEL_EPOCH = pd.Timestamp("1899-12-30").timestamp()
_YEARS = range(1990, 2100)
_ISO_IN_UTC = r"20\d\d-\d\d-\d\d[T ]\d\d:[\d:.]+(Z|\+00:00)"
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


@dataclass(frozen=True)
class Times:
    utc: pd.Series
    offset: pd.Series
    """Minutes ahead of UTC on the rater's clock; NaN where nothing says."""
    has_clock: pd.Series
    """False for a bare date, and throughout a file whose times are all midnight."""
    guesses: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def wall(self) -> pd.Series:
        return on_the_wall(self.utc, self.offset)


def on_the_wall(utc: pd.Series, offset: pd.Series) -> pd.Series:
    """What the rater's own clock showed."""
    return utc.dt.tz_localize(None) + pd.to_timedelta(offset.fillna(0), unit="min")


def check_zones(zones: pd.Series) -> None:
    unknown = [zone for zone in zones.unique() if zone and not is_timezone(zone)]
    refuse_first(
        zones.isin(unknown),
        zones,
        "which is no time zone.",
        "Use names such as Africa/Nairobi, or leave the column out.",
        code="bad_zone",
        readings=[{"columns": {"timezone": ""}}],
    )


def read_times(
    texts: pd.Series,
    settings: Settings,
    *,
    files: np.ndarray | None = None,
    zones: pd.Series | None = None,
    raters: pd.Series | None = None,
    in_utc: np.ndarray | None = None,
) -> Times:
    """Parse `texts`, in which empty cells are allowed.

    A time that names no zone is on the clock of `zones`, else of the declared zone, else UTC. Where `in_utc`,
    the tool that wrote it is known to use UTC. `files` numbers each row's file: no file's dates explain another's.
    """
    guesses: list[str] = []
    files = np.zeros(len(texts), dtype=int) if files is None else files
    given = texts.mask(is_missing(texts) | (texts == "None"), "")
    zone = pd.Series(settings.timezone or "", index=texts.index, dtype="str")
    if zones is not None:
        zone = zones.mask(zones == "", zone)
    numeric = given.str.fullmatch(r"(\d{1,13}|\d{15,19})([.,]\d+)?([eE]\+?\d\d?)?").to_numpy()
    seconds, written = np.full((2, len(texts)), np.nan)
    absolute, has_clock = np.zeros(len(texts), dtype=bool), numeric.copy()
    if numeric.any():
        seconds[numeric], absolute[numeric] = _from_numbers(given[numeric], guesses)
    spelled = ~numeric & (given != "").to_numpy()
    if spelled.any():
        read = _from_spellings(given[spelled], files[spelled], settings, guesses)
        seconds[spelled], written[spelled], has_clock[spelled] = read
    has_clock &= np.isin(files, np.unique(files[seconds % _DAY > 0]))

    if in_utc is not None:
        absolute |= in_utc
    naive = ~np.isnan(seconds) & np.isnan(written) & ~absolute
    undeclared = naive & (zone == "").to_numpy()
    if np.nansum(np.abs(written)) > 0:
        refuse_first(
            pd.Series(undeclared & has_clock),
            texts,
            "which names no zone, while other times do.",
            "Add --timezone to say which clock it is on.",
            code="no_zone",
        )
    if (has_clock & undeclared).any():
        guesses.append(NO_ZONE)
    if (has_clock & naive & ~undeclared).any():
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
        utc=pd.Series(_instants(utc).tz_localize("UTC"), index=texts.index),
        offset=pd.Series(offset, index=texts.index),
        has_clock=pd.Series(has_clock, index=texts.index),
        guesses=tuple(guesses),
        notes=tuple(notes),
    )


def _instants(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))


def _from_numbers(texts: pd.Series, guesses: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since 1970, and whether each is an instant (Unix) or a wall clock's reading (Excel)."""
    rounded = texts.str.fullmatch(r"\d([.,]\d{0,7})?[eE].*")
    if rounded.mean() > 0.5:
        refuse_first(
            rounded,
            texts,
            "which a spreadsheet has rounded.",
            "Export the times again, in full.",
            code="bad_time",
        )
    numbers = texts.str.replace(",", ".").astype(float).to_numpy()
    first, last = (pd.Timestamp(year, 1, 1).timestamp() for year in (_YEARS.start, _YEARS.stop))
    as_excel = np.round(numbers * _DAY + _EXCEL_EPOCH, 3)
    readings = [as_excel, numbers, numbers / 1e3, numbers / 1e6, numbers / 1e9]
    seconds = np.select([(first <= each) & (each < last) for each in readings], readings, np.nan)
    excel = seconds == as_excel
    if excel.any():
        guesses.append(f'The numbers in "{texts.name}" were read as spreadsheet dates.')
    refuse_first(
        pd.Series(np.isnan(seconds)),
        texts,
        "which is neither a date nor Unix time.",
        "If the column holds a sequence or durations, say so with --map.",
        code="bad_time",
        readings=[{"columns": {"time": "", name: texts.name}} for name in ("order", "duration")],
    )
    return seconds, ~excel


def _localise(wall: np.ndarray, zone: str, raters: np.ndarray, texts: pd.Series) -> np.ndarray:
    """Wall-clock seconds as UTC. Each rater's other work settles the hour that a clock change repeats."""
    readings = []
    for summer in (True, False):
        placed = _instants(wall).tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        readings.append((placed - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy())
    early, late = np.minimum(*readings), np.maximum(*readings)
    refuse_first(
        pd.Series(np.isnan(early)),
        texts,
        f"which the clocks of {zone} skipped.",
        "Correct --timezone, or end times in UTC with a Z.",
        code="bad_zone",
    )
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


def _from_spellings(
    texts: pd.Series, files: np.ndarray, settings: Settings, guesses: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seconds since 1970 on the wall clock, the offset written beside it in minutes, and whether it has a clock."""
    refuse_first(texts.str.len() > 100, texts, _UNREADABLE, _WRITE_IT, code="bad_time")
    cells = to_arrow(texts).cast(pa.string())
    if texts.str.fullmatch(_ISO_IN_UTC).all():  # as programs write it, and ten times quicker to read
        with suppress(pa.ArrowInvalid):
            nanoseconds = cells.cast(pa.timestamp("ns", "UTC")).cast(pa.int64()).to_numpy()
            return nanoseconds // 1_000 / 1e6, np.zeros(len(cells)), np.ones(len(cells), dtype=bool)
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
    if one != other or one.year not in _YEARS or one.hour or one.minute or (name and name not in zones):
        return np.nan, np.nan
    minutes = 60 * zones[name] if name else np.nan if ahead is None else ahead.total_seconds() / 60
    return one.replace(tzinfo=UTC).timestamp(), minutes


def _as_written(name: str | None, seconds: int | None) -> tz.tzoffset | None:
    if seconds is not None and abs(seconds) > 15 * 3600:
        raise ValueError("No zone is that far from UTC.")
    return None if name is None and seconds is None else tz.tzoffset(None if seconds else name, seconds or 0)
