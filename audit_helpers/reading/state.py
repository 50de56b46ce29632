"""Join a file of workload and survey scores to the judgments, using nothing from after a judgment's shift."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_plain_numbers, as_text, is_filled, listed, refuse_first
from audit_helpers.reading.files import RawFile, whole_table
from audit_helpers.reading.result import Source
from audit_helpers.reading.times import check_zones, on_the_wall, read_times, with_date
from audit_helpers.settings import Settings

SMALLEST_GROUP = 5
_ROSTER = ("timezone", "team", "group")
_COUNTS = ("respondents", "n", "responses", "answers", "people", "count")
_NAMES = {
    "start": ("shift_start", "start", "start_time", "from"),
    "end": ("shift_end", "end", "end_time", "to", "until"),
    "date": ("date", "day", "shift_date", "work_date"),
    "respondents": (*_COUNTS, "n_respondents", "n_responses", "sample_size"),
    "rater": names.PEOPLE,
    **{name: names.synonyms(name) for name in ("time", "shift", "session", *_ROSTER, *names.MEASURES)},
}
_FILL_IT = "Fill it in, or leave out --state."
_unmatched = partial(InputError, code="state_unmatched")
_unusable = partial(InputError, code="no_state")
_BETWEEN_SHIFTS = pd.Timedelta(hours=8)


@dataclass(frozen=True)
class StateFile:
    table: pd.DataFrame
    columns: dict[str, str]
    file: RawFile
    settings: Settings

    @property
    def source(self) -> Source:
        return Source(self.file.name, self.file.sha256, f"state ({self.file.container})", len(self.table))

    def add_roster(self, rows: pd.DataFrame) -> None:
        """Fill in each rater's time zone, team and group, where the file gives a rater only one."""
        for name in self.table.columns.intersection(_ROSTER if "rater" in self.table else []):
            given = self.table[[name]].assign(rater=_folded(self.table["rater"]))
            given = given[given[name] != ""].drop_duplicates()
            own = given.drop_duplicates("rater", keep=False).set_index("rater")[name]
            found = _folded(rows["rater"]).map(own).astype("str").fillna("")
            rows[name] = rows[name].mask(rows[name] == "", found) if name in rows else found

    def add_measures(self, rows: pd.DataFrame, guesses: list[str], notes: list[str]) -> None:
        for name, own in self.columns.items():
            if names.key(own) not in (name, f"shift{name}"):
                guesses.append(f'Read "{own}" in {self.file.name} as {name}.')
            if names.stem(own) == "pss4":
                notes.append("PSS-4 asks about the last month, so it cannot show change within a shift.")
        measures = self.table.filter(names.MEASURES).columns
        if measures.empty:
            return
        who = "rater" if "rater" in self.table else "team"
        try:
            table, work = self._align(rows, who)
        except InputError as error:
            raise self.file.locate(error) from None
        for name in measures:
            found = _look_up(table, work, name)
            if who == "team":
                _withhold_small_groups(found, rows["rater"], name, notes)
            if missing := found["value"].isna().mean():
                notes.append(f"{self.file.name} gives no {name} for {missing:.1%} of judgments.")
            if missing == 1:
                continue
            own = rows.get(name, found["value"] * np.nan)
            rows[name] = own.fillna(found["value"])
            if who == "team":
                label = found["team"] + " shift " + found["period"].astype("Int64").astype("str")
                rows[f"{name}_group"] = label.where(own.isna() & found["value"].notna(), "")

    def _align(self, rows: pd.DataFrame, who: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The file and the judgments, with the same keys, and `from` and `until` against `began`."""
        if who not in rows:
            raise _unmatched("it is by team, but the log names no teams.", "Add --map team=COLUMN.")
        table = self.table.assign(**{who: _folded(self.table[who])})
        work = pd.DataFrame({who: _folded(rows[who])})
        if not work[who].isin(table[who]).any():
            raise _unmatched(f"none of its {who}s is in the log.", f"Both files must use the same {who} ids.")
        if shifts := _named_shifts(table, rows, who):
            table["shift"], work["shift"] = shifts
        when = next(iter(table.filter(["start", "time", "date"])), None)
        if when is None:
            return table, work
        if "time" not in rows:
            raise _unmatched("it is by time, but the log has no times.", "Give both a session column.")
        work["began"] = _began(rows, self.settings.session_gap)
        times = self._times(table, when, rows, who)
        has_clock = times.has_clock.any()
        if when == "start":
            table["from"] = times.utc
            if "end" in table:
                end = self._times(table, "end", rows, who)
                overnight = (end.utc <= times.utc) | (not has_clock and not end.has_clock.any())
                table["until"] = end.utc.mask(overnight, end.utc + pd.Timedelta(days=1))
        elif shifts or not has_clock:
            ours = on_the_wall(times.utc, times.offset)
            theirs = on_the_wall(work["began"], rows.get("utc_offset"))
            if shifts:  # a night shift belongs to the day on which it began
                theirs = _of_its_run("min", theirs, [rows["rater"], work["shift"]], _BETWEEN_SHIFTS)
                ours = _of_its_run("min", ours, [table[who], table["shift"]], _BETWEEN_SHIFTS)
            table["day"], work["day"] = ours.dt.floor("D"), theirs.dt.floor("D")
        elif who == "rater":
            table["from"] = times.utc
        else:  # Anonymous answers count as one round, known once the last is in.
            gap = pd.Timedelta(minutes=min(self.settings.session_gap, 24 * 60))
            table["from"] = _of_its_run("max", times.utc, [table[who]], gap)
        return table, work

    def _times(self, table: pd.DataFrame, name: str, rows: pd.DataFrame, who: str) -> pd.DataFrame:
        texts = with_date(table[name], table["date"]) if "date" in table else table[name]
        texts = texts.rename(self.columns[name])
        work = table.filter(["timezone"]).assign(rater=table[who])
        if "timezone" in rows and "timezone" not in work:
            known = rows["timezone"].groupby(_folded(rows[who])).first()
            work["timezone"] = table[who].map(known).fillna("")
        times = read_times(texts, self.settings, work, [])
        scored = table.filter(names.MEASURES).notna().any(axis=1)
        refuse_first((texts == "") & scored, texts, "so its scores cannot be placed.", "Fill it in.")
        is_unix = texts.str.fullmatch(r"[\d.]*").all()
        has_no_zone = times.has_clock.any() and times.offset.isna().all() and not is_unix
        if has_no_zone and rows.filter(["utc_offset"]).any(axis=None):
            remedy = "Add --timezone to say which clock they are on."
            raise InputError("its times name no zone, but the log's do.", remedy, code="no_zone")
        return times


def read_state(path: str, settings: Settings) -> StateFile:
    with whole_table(path, replace(settings, sheet=None)) as (raw, file):
        if raw.empty:
            raise _unusable("the state file is empty.", _FILL_IT)
        columns = _find_columns(raw, settings)
        table = pd.DataFrame({name: as_text(raw[own]) for name, own in columns.items()})
        for name in table.filter([*names.MEASURES, "respondents"]):
            table[name] = as_plain_numbers(name, raw[columns[name]], file.decimal_comma)
        if "timezone" in table:
            check_zones(table["timezone"])
        if "rater" in table and not is_filled(table["rater"]):
            del table["rater"]
        # The file says who, and gives either a measure or, as a roster, each rater's zone, team or group.
        found = set(table)
        is_roster = "rater" in found and found & set(_ROSTER) and not found & {"time", "date", "start"}
        if is_roster or (found & {"rater", "team"} and found & set(names.MEASURES)):
            return StateFile(table, columns, file, settings)
        if blank := [own for own in names.named(raw, names.MEASURES) if not is_filled(raw[own])]:
            raise _unusable(f"nothing is filled in under {listed(blank)}.", _FILL_IT)
        raise _unusable(
            f"a state file needs a rater or a team column, and one of {listed(names.MEASURES)} or timezone.",
            f"Add --map stress=COLUMN or the like. The columns are: {listed(raw)}.",
        )


def _find_columns(raw: pd.DataFrame, settings: Settings) -> dict[str, str]:
    mapped = {name: names.find(raw, own) for name, own in settings.columns.items() if name in _NAMES}
    columns = {name: column for name, column in mapped.items() if column}
    for name, synonyms in _NAMES.items():
        is_off = name in (*names.MEASURES, *_ROSTER) and settings.columns.get(name) == ""
        for column in names.named(raw, synonyms):
            if not is_off and column not in columns.values() and is_filled(raw[column]):
                columns.setdefault(name, column)
    return columns


def _named_shifts(table: pd.DataFrame, rows: pd.DataFrame, who: str) -> tuple[pd.Series, pd.Series] | None:
    """The shift or session in the file and in the log, if those are what joins them."""
    ours = next(iter(table.filter(["shift", "session"])), None)
    if not ours or "start" in table or (who == "rater" and "time" in table):
        return None
    theirs = next((name for name in (ours, "shift", "session") if name in rows), None)
    if theirs and _folded(rows[theirs]).isin(_folded(table[ours])).any():
        return _folded(table[ours]), _folded(rows[theirs])
    if "time" in table or ("date" in table and table.groupby([who, "date"])[ours].nunique().max() <= 1):
        return None
    remedy = "Give it the columns shift_start and shift_end, or add --map shift=COLUMN for the log."
    raise _unmatched("it names shifts that the log does not.", remedy)


def _folded(labels: pd.Series) -> pd.Series:
    return labels.map({label: names.fold(label) for label in labels.unique()}).astype("str")


def _began(rows: pd.DataFrame, session_gap: float) -> pd.Series:
    """When each judgment began: its duration before it was submitted, but not before the previous one."""
    moments = rows[["rater", "time"]].dropna().drop_duplicates().sort_values("time")
    moments["pause"] = moments.groupby("rater")["time"].diff().dt.total_seconds()
    pause = rows[["rater", "time"]].merge(moments, how="left")["pause"].to_numpy()
    took = np.where(pause <= 60 * session_gap, pause, 0)
    if "duration" in rows:
        took = np.where(rows["duration"].isna(), took, np.fmin(np.fmin(rows["duration"], pause), 86_400))
    return (rows["time"] - pd.to_timedelta(took, unit="s")).dt.as_unit("us")


def _of_its_run(end: str, moments: pd.Series, keys: list[pd.Series], gap: pd.Timedelta) -> pd.Series:
    """For each moment, the min or max of those that no pause longer than `gap` parts from it."""
    pause = moments.sort_values().groupby(keys).diff()
    return moments.groupby([*keys, (pause > gap).groupby(keys).cumsum()]).transform(end)


def _look_up(table: pd.DataFrame, work: pd.DataFrame, measure: str) -> pd.DataFrame:
    """For each judgment its `period`, the mean `value` in it, and the number of `answers` behind that."""
    keys = [name for name in work if name != "began"]
    marks = [*keys, *table.filter(["from"])]
    weight = pd.Series(table.get("respondents", 1.0), table.index).fillna(1)
    table = table.assign(period=table.groupby(marks, dropna=False).ngroup(), answers=weight)
    # With a row for each period and no count, the file holds means of an unknown number of answers.
    is_counted = "respondents" in table or table["period"].duplicated().any()
    scored = table.assign(value=table[measure] * weight).dropna(subset=["value", *marks])
    kept = dict.fromkeys(table.filter(["period", "until"]), "max")
    periods = scored.groupby(marks, as_index=False).agg(kept | {"value": "sum", "answers": "sum"})
    periods["value"] /= periods["answers"]
    if not is_counted:
        periods["answers"] = np.nan
    if "from" not in periods:
        return work.merge(periods, on=keys, how="left")
    timed = work.dropna(subset="began").sort_values("began")
    found = pd.merge_asof(timed, periods.sort_values("from"), left_on="began", right_on="from", by=keys)
    found = found.set_axis(timed.index).reindex(work.index)
    if "until" in found:
        found.loc[found["began"] > found["until"], ["value", "period"]] = np.nan
    return found


def _withhold_small_groups(found: pd.DataFrame, raters: pd.Series, measure: str, notes: list[str]) -> None:
    """Their values are dropped here, so they enter no total from which they could be worked out."""
    small = raters.groupby(found["period"]).transform("nunique") < SMALLEST_GROUP
    small |= found["answers"] < SMALLEST_GROUP
    if count := found["period"][small & found["value"].notna()].nunique():
        what = f"{count:,} team shifts of under {SMALLEST_GROUP} people"
        notes.append(f"{measure.capitalize()} is withheld for {what}.")
    found["value"] = found["value"].mask(small)
