"""Read times and place them in their zones, then drop those that say nothing about when the work was done.

Arrow takes the clock readings out of all cells at once. What is left of a cell (date, AM or PM, zone) has few
different values in a log, and dateutil reads each of those.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil import parser, tz
from numpy.typing import ArrayLike

from audit_helpers.reading.cells import Readings, is_missing, refuse_first
from audit_helpers.reading.flat import IDENTITY
from audit_helpers.reading.result import ROWS_A_FILE
from audit_helpers.settings import DATE_ORDERS, Settings, is_timezone

NO_ZONE = "Times that name no zone were read as UTC. For another clock, add --timezone."
_DAY = 86_400
_EXCEL_EPOCH = pd.Timestamp("1899-12-30").timestamp()
_YEARS = range(1990, 2100)
_ISO_IN_UTC = r"20\d\d-\d\d-\d\d[T ]\d\d:[\d:.]+(Z|\+00:00)"
_NUMBER = r"(\d{1,13}|\d{15,19})([.,]\d+)?([eE]\+?\d\d?)?"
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
_WRITE_IT = "Write it like 2025-03-14 09:30:00, or name another column with --map."
_FAULTS = {
    "bad_time": ("which is not a date and time.", _WRITE_IT),
    "rounded_time": ("which a spreadsheet has rounded.", "Export the times again, in full."),
    "not_a_time": ("which is neither a date nor Unix time.", "Durations need --map duration=COLUMN."),
    "bad_zone": ("which is no time zone.", "Use names such as Africa/Nairobi, or leave the column out."),
    "zone_in_doubt": ("whose zone has several meanings.", "Add --timezone with the name of its city."),
    "skipped_time": ("which its zone's clocks skipped.", "Correct --timezone, or end times in UTC with a Z."),
    "no_zone": ("which names no zone, while other times do.", "Add --timezone to say which clock it is on."),
    "year_may_be_first": ("in which the year may come first, since the last number changes.", _WRITE_IT),
    "mixed_date_order": ("but the dates put now the day and now the month first.", _WRITE_IT),
    "no_date_order": ("in which the day or the month may come first.", "Say which with --date-order."),
}
"""For the code of each refusal, the problem and its remedy."""
_BURST = 5
"""So many annotations in a row, each within a second of the last, are an import."""
_FEW = 0.01
"""Up to this share of bare dates gets a note, and no warning: some programs write midnight so."""


def on_the_wall(utc: pd.Series, offset: pd.Series | None) -> pd.Series:
    """What the rater's own clock showed."""
    return utc.dt.tz_localize(None) + pd.to_timedelta(0 if offset is None else offset.fillna(0), unit="min")


def check_zones(zones: pd.Series) -> None:
    unknown = [zone for zone in zones.unique() if zone and not is_timezone(zone)]
    _refuse(zones.isin(unknown), zones, "bad_zone", [{"columns": {"timezone": ""}}])


def _refuse(bad: pd.Series | np.ndarray, texts: pd.Series, code: str, readings: Readings = ()) -> None:
    refuse_first(bad, texts, *_FAULTS[code], code=code, readings=readings)


def read_times(texts: pd.Series, settings: Settings, work: pd.DataFrame, guesses: list[str]) -> pd.DataFrame:
    """Each one's `utc`, the `offset` of the rater's clock in minutes if known, and whether it `has_clock`.

    A time that names no zone is in `work`'s `timezone`, else the declared zone, else UTC. Where `work` has `_utc`,
    the tool that wrote it is known to use UTC. Its `_row` tells the file: no file's dates explain another's.
    """
    files = pd.Series(work.get("_row", 0), texts.index) // ROWS_A_FILE
    numeric = texts.str.fullmatch(_NUMBER)
    spelled = ~(numeric | is_missing(texts) | (texts == "None"))
    seconds, written = np.full((2, len(texts)), np.nan)
    absolute, has_clock = np.full(len(texts), False), numeric.to_numpy(copy=True)
    if numeric.any():
        seconds[numeric], absolute[numeric] = _from_numbers(texts[numeric], guesses)
    if spelled.any():
        parts = _from_spellings(texts[spelled], files[spelled], settings, guesses)
        seconds[spelled], written[spelled], has_clock[spelled] = parts
    has_clock &= np.isin(files, files[seconds % _DAY > 0].unique())  # not if all a file's are midnight

    zone = pd.Series(work.get("timezone", ""), texts.index).replace("", settings.timezone or "")
    naive = ~np.isnan(seconds) & np.isnan(written) & ~(absolute | work.get("_utc", False))
    undeclared = naive & has_clock & (zone == "")
    if np.nan_to_num(written).any():
        _refuse(undeclared, texts, "no_zone")
    if undeclared.any():
        guesses.append(NO_ZONE)
    if (naive & has_clock & ~undeclared).any():
        clock = "each rater's own" if "timezone" in work else f"the {settings.timezone}"
        guesses.append(f"Times that name no zone were read on {clock} clock.")
    utc, offset = seconds - 60 * np.nan_to_num(written), written
    for name in set(zone.unique()) - {""}:
        here = zone == name
        local = here & naive
        utc[local] = _localise(seconds[local], name, work["rater"][local].to_numpy(), texts[local])
        instants = _instants(utc[here])
        ahead = instants.tz_localize("UTC").tz_convert(name).tz_localize(None) - instants
        offset[here] = ahead.total_seconds() / 60
    moments = _instants(utc).tz_localize("UTC")
    return pd.DataFrame({"utc": moments, "offset": offset, "has_clock": has_clock}, texts.index)


def _instants(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))


def _from_numbers(texts: pd.Series, guesses: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since 1970, and whether each is an instant (Unix) or a wall clock's reading (Excel)."""
    rounded = texts.str.fullmatch(r"\d([.,]\d{0,7})?[eE].*")
    if rounded.mean() > 0.5:
        _refuse(rounded, texts, "rounded_time")
    numbers = texts.str.replace(",", ".").astype(float).to_numpy()
    first, last = (pd.Timestamp(year, 1, 1).timestamp() for year in (_YEARS.start, _YEARS.stop))
    as_excel = np.round(numbers * _DAY + _EXCEL_EPOCH, 3)
    readings = [as_excel, numbers, numbers / 1e3, numbers / 1e6, numbers / 1e9]
    seconds = np.select([(first <= each) & (each < last) for each in readings], readings, np.nan)
    excel = seconds == as_excel
    if excel.any():
        guesses.append(f'The numbers in "{texts.name}" were read as spreadsheet dates.')
    others = [{"columns": {"time": "", name: texts.name}} for name in ("order", "duration")]
    _refuse(np.isnan(seconds), texts, "not_a_time", [*others, {"columns": {"time": ""}}])
    return seconds, ~excel


def _localise(wall: np.ndarray, zone: str, raters: np.ndarray, texts: pd.Series) -> np.ndarray:
    """Wall-clock seconds as UTC. Each rater's other work settles the hour that a clock change repeats."""
    readings = []
    for summer in (True, False):
        placed = _instants(wall).tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        readings.append((placed - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy())
    early, late = np.minimum(*readings), np.maximum(*readings)
    _refuse(np.isnan(early), texts, "skipped_time")
    utc = np.where(early == late, early, np.nan)
    repeated = pd.DataFrame({"rater": raters, "night": wall // _DAY})[early != late]
    for (rater, _), rows in repeated.groupby(["rater", "night"]).groups.items():
        own = np.flatnonzero((raters == rater) & (np.abs(wall - wall[rows[0]]) < _DAY / 2))
        if np.sign(np.diff(wall[own])).sum() < 0:  # newest first
            own = own[::-1]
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
    texts: pd.Series, files: pd.Series, settings: Settings, guesses: list[str]
) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
    """Seconds since 1970 on the wall clock, the offset written beside it in minutes, and whether it has a clock."""
    _refuse(texts.str.len() > 100, texts, "bad_time")
    cells = texts.astype(pd.ArrowDtype(pa.string()))
    if cells.str.fullmatch(_ISO_IN_UTC).all():  # as programs write it, and four times quicker to read
        with suppress(ValueError):
            nanoseconds = pa.array(cells).cast(pa.timestamp("ns", "UTC")).cast(pa.int64()).to_numpy()
            return nanoseconds // 1_000 / 1e6, 0, True
    if not cells.str.contains(":", regex=False).all():
        for pattern, replacement in _CLOCKS_WITHOUT_COLONS.items():
            cells = cells.str.replace(pattern, replacement, regex=True)
    parts = cells.str.extract(_CLOCK)
    figures = ("0" + parts[name].fillna("").str.replace(",", ".") for name in "hms")
    hour, minute, second = (own.astype("float64[pyarrow]").to_numpy() for own in figures)
    rests = pd.DataFrame({"file": files, "rest": (parts["before"] + "00:00" + parts["after"]).fillna(cells)})
    codes = rests.groupby(["file", "rest"], sort=False).ngroup().to_numpy()
    dates = rests.drop_duplicates()
    dates["rest"] = [" ".join(rest.upper().replace("−", "-").split()) for rest in dates["rest"]]
    day_first = _day_first(dates, texts[dates.index], settings, guesses)
    zones = dict(_HOURS_AHEAD)
    for month in (1, 7) if settings.timezone else ():  # the declared zone's names in winter and summer
        moment = pd.Timestamp(2025, month, 15).tz_localize(settings.timezone)
        zones[str(moment.tzname())] = moment.utcoffset().total_seconds() / 3600
    read = [_read_date(*date, zones) for date in zip(dates["rest"], day_first, strict=True)]
    midnight, offset, half = np.array(read)[codes].T
    impossible = (hour > np.where(half == 0, 12, 24)) | (minute > 59) | (second >= 61)
    _refuse(np.isnan(midnight) | impossible, texts, "bad_time")
    _refuse(np.isinf(offset), texts, "zone_in_doubt")
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    return midnight + hour * 3600 + minute * 60 + second, offset, parts["h"].notna()


def _day_first(dates: pd.DataFrame, texts: pd.Series, settings: Settings, guesses: list[str]) -> pd.Series:
    """For each date. Only those from the same file, with the same separator, can show which comes first."""
    parts = dates["rest"].str.extract(_DAY_AND_MONTH)
    if parts[0].isna().all():
        return parts[0].notna()
    first, second, year = (parts[at].astype(float) for at in (0, 2, 3))
    alike, dotted = [dates["file"], parts[1].fillna("")], parts[1] == "."
    years, firsts = (own.groupby(alike).transform("nunique") for own in (year.where(year < 100), first))
    _refuse(years > firsts, texts, "year_may_be_first")
    day, month = ((own > 12).groupby(alike).transform("any") for own in (first, second))
    unsure = first.notna() & (first != second)
    _refuse(unsure & day & month, texts, "mixed_date_order")
    undecided = unsure & ~day & ~month
    # Dots mean that the day comes first, unless --date-order can only have been given for them.
    if (undecided & ~dotted).any() or not settings.date_order:
        undecided &= ~dotted
    if not settings.date_order:
        _refuse(undecided, texts, "no_date_order", [{"date_order": order} for order in DATE_ORDERS])
    day_first = (day | (dotted & ~month)).mask(undecided, settings.date_order == "day-first")
    for order in day_first[unsure & ~undecided].map({True: "day", False: "month"}).unique():
        if settings.date_order != f"{order}-first":
            guesses.append(f"Dates were read with the {order} first, as their spelling shows.")
    return day_first


def _read_date(rest: str, day_first: bool, zones: dict[str, float]) -> tuple[float, float, float]:
    """Its midnight in seconds since 1970, its zone in minutes ahead, and 0 for AM or 12 for PM. NaN if absent."""
    rest, mornings = _MORNING.subn(" ", rest)
    rest, afternoons = _AFTERNOON.subn(" ", rest)
    rest = _IGNORED.sub(" ", rest)
    if found := _DAY_AND_MONTH.search(rest):
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        year = found[4] if len(found[4]) == 4 else f"20{found[4]}"
        rest = rest.replace(found[0], f"{year}-{month}-{day} ")
    rest, in_figures = _YEAR_FIRST.subn(r"\1-\2-\3 ", rest)
    unread = (np.nan,) * 3
    if (mornings and afternoons) or not (in_figures or re.search("[A-Z]{3}", rest)):
        return unread
    try:
        # Two defaults, so that a part which the text lacks shows as a difference.
        date = parser.parse(rest, default=datetime(2000, 1, 1), tzinfos=_as_written)
        other = parser.parse(rest, default=datetime(2001, 3, 2), tzinfos=_as_written)
    except (ValueError, ArithmeticError):
        return unread
    name, ahead = date.tzname(), date.utcoffset()
    if date != other or date.year not in _YEARS or date.hour or date.minute or (name and name not in zones):
        return unread
    minutes = np.nan if ahead is None else 60 * zones.get(name or "", 0) + ahead.total_seconds() / 60
    half = 0 if mornings else 12 if afternoons else np.nan
    return date.replace(tzinfo=UTC).timestamp(), minutes, half


def _as_written(name: str | None, seconds: int | None) -> tz.tzoffset | None:
    if seconds is not None and abs(seconds) > 15 * 3600:
        raise ValueError("No zone is that far from UTC.")
    return None if name is None and seconds is None else tz.tzoffset(None if seconds else name, seconds or 0)


def with_date(clocks: pd.Series, dates: pd.Series) -> pd.Series:
    """Put the date before each time that has none."""
    bare = clocks.str.match(r"\d\d?:\d\d(:[\d.,]+)?\s*([AaPp]\.?[Mm]\.?)?\s*(Z|[A-Z]{3,4}|[+-][\d:]+)?$")
    return clocks.mask(bare, dates.str.replace(r"[T ]00:00:00$", "", regex=True) + " " + clocks)


def add_times(
    rows: pd.DataFrame, columns: dict[str, str], settings: Settings, guesses: list[str], notes: list[str]
) -> None:
    """Replace the text in `time` and add `utc_offset` and `duration`. `columns` is for errors."""
    if "timezone" in rows:
        check_zones(rows["timezone"])
    work = rows.filter(["rater", "time", "started", "timezone", "_utc", "_row"])
    if "order" in rows and "session" not in rows:  # work order settles the hour that a clock change repeats
        work = work.loc[rows["order"].sort_values(kind="stable").index]
    times = read_times(work["time"].rename(columns.get("time", "time")), settings, work, guesses)
    if lost := (times.has_clock & times.utc.isna()).sum():
        notes.append(f"{lost:,} times fall in the hour that a clock change repeats, and could not be placed.")
    rows["time"], rows["utc_offset"] = times.utc, times.offset
    if "started" in rows and ("duration" not in rows or rows["duration"].isna().any()):
        started = read_times(work["started"].rename(columns.get("started", "started")), settings, work, [])
        took = (times.utc - started.utc).dt.total_seconds().where(times.has_clock & started.has_clock)
        rows["duration"] = rows.get("duration", took * np.nan).fillna(took.where(took >= 0))
    rows["_dated_only"] = times.utc.notna() & ~times.has_clock
    # Bare dates may have been saved among times as 00:00:00. Real work at midnight has other work near it.
    wall = on_the_wall(times.utc, times.offset)
    day = wall.dt.round("D")
    if (midnight := wall == day).sum() > 1:
        near = ~midnight & ((wall - day).abs() <= pd.Timedelta(hours=2))
        rows["_dated_only"] |= midnight & ~near.groupby([work["rater"], day], dropna=False).transform("any")


def drop_false_times(rows: pd.DataFrame, notes: list[str]) -> list[str]:
    """Blank the bare dates, and the times of an import. Returns any warnings."""
    time = rows["time"]
    if time.isna().all():
        return []
    warnings: list[str] = []
    false = rows["_dated_only"].astype(bool)
    if false.sum() == time.count():
        has_order = "order" in rows and rows["order"].notna().any()
        outcome = "no sessions can be read from it"
        if has_order and not ("session" in rows and rows["session"].any()):
            rows["session"] = time.dt.strftime("%Y-%m-%d").fillna("")
            outcome = "each rater's day is read as one session"
        notes.append(f"The log has dates but no times of day, so {outcome}.")
    elif _is_one_moment(rows.loc[~false & time.notna(), ["rater", "time", "_pair", "_rest"]]):
        false = time.notna()
        notes.append("All judgments carry one time or nearly, as after an import, so there are no sessions.")
    else:
        if bare := false.mean():
            said = warnings if bare > _FEW else notes
            said.append(f"{bare:.1%} of judgments have a date but no time of day, so they are in no session.")
        if (imported := _imported(rows) & ~false).any():
            notes.append(f"{imported.mean():.1%} of judgments carry an import's time, and are in no session.")
        false |= imported
    rows["time"] = time.mask(false)
    rows["utc_offset"] = rows["utc_offset"].where(rows["time"].notna())
    if untimed := time.isna().mean():
        notes.append(f"{untimed:.1%} of judgments have no time. They are counted, but in no session.")
    return warnings


def _is_one_moment(timed: pd.DataFrame) -> bool:
    """Whether all the judgments were made faster than their raters could have made them."""
    span = (timed["time"].max() - timed["time"].min()).total_seconds()
    if len(timed) < 2 or span > len(timed):
        return False
    looks = len(timed.drop_duplicates())
    return span <= max(min(looks / 10, 2 + looks / 200), 0.8 * (looks / timed["rater"].nunique() - _BURST))


def _imported(rows: pd.DataFrame) -> pd.Series:
    """The rows that a tool stamped as it imported them, or synced them from storage."""
    time = rows["time"]
    if not rows["_reimports"].any() or not (time.dt.second + time.dt.microsecond > 0).any():
        return pd.Series(False, index=rows.index)
    work = rows.reindex(columns=["rater", "time", "duration"])
    work["annotation"] = rows[IDENTITY].str.replace(r"/.*", "", regex=True)
    work = work[rows["_reimports"] & time.notna()].drop_duplicates().sort_values("time")
    # A rater who really clicked that fast has durations to show for it.
    runs = [own["time"] for _, own in work[~(work["duration"] <= 2)].groupby("rater")]
    if "duration" in rows:  # The tool times work that is done in it, so the rest may be anyone's import.
        runs.append(work["time"][work["duration"].isna()])
    stamps: set[pd.Timestamp] = set()
    for times in runs:
        bursts = times.groupby((times.diff() > pd.Timedelta(seconds=1)).cumsum())
        stamps.update(times[bursts.transform("size") >= _BURST].dt.floor("s"))
    return time.dt.floor("s").isin(stamps) & rows["_reimports"]
