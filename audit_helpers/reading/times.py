"""Times, as numbers or spelled out, placed in their zones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.reading.cells import is_missing, refuse_first
from audit_helpers.reading.time_spellings import YEARS, from_spellings
from audit_helpers.settings import Settings

NO_ZONE = "Times that name no zone were read as UTC. For another clock, add --timezone."
_DAY = 86_400
_EXCEL_EPOCH = pd.Timestamp("1899-12-30").timestamp()


@dataclass(frozen=True)
class Times:
    utc: pd.Series
    offset: pd.Series
    """Minutes ahead of UTC on the rater's clock; NaN where nothing says."""
    has_clock: pd.Series
    """False for a bare date, and throughout a file whose times are all midnight."""
    guesses: tuple[str, ...]
    notes: tuple[str, ...]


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
        read = from_spellings(given[spelled], files[spelled], settings, guesses)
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
    first, last = (pd.Timestamp(year, 1, 1).timestamp() for year in (YEARS.start, YEARS.stop))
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
        "If the column holds durations or a sequence, name it with --map duration=COLUMN or --map order=COLUMN.",
        code="bad_time",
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
