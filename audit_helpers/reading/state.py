"""Join a file of workload and survey scores to the judgments, using nothing from after a judgment's shift."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_plain_numbers, as_text, is_filled, refuse_first
from audit_helpers.reading.files import RawFile, open_file
from audit_helpers.reading.layout import listed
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
_BETWEEN_SHIFTS = pd.Timedelta(hours=8)


@dataclass(frozen=True)
class State:
    table: pd.DataFrame
    columns: dict[str, str]
    file: RawFile
    source: Source
    settings: Settings

    def add_roster(self, rows: pd.DataFrame) -> None:
        """Fill in each rater's time zone, team and group, where the file gives a rater only one."""
        for name in self.table.columns.intersection(_ROSTER if "rater" in self.table else []):
            given = self.table[[name]].assign(rater=_folded(self.table["rater"]))
            given = given[given[name] != ""].drop_duplicates()
            own = given.drop_duplicates("rater", keep=False).set_index("rater")[name]
            found = _folded(rows["rater"]).map(own).astype("str").fillna("")
            rows[name] = rows[name].mask(rows[name] == "", found) if name in rows else found

    def add_measures(self, rows: pd.DataFrame, guesses: list[str], notes: list[str]) -> None:
        measures = [name for name in names.MEASURES if name in self.table]
        for name, own in self.columns.items():
            if names.key(own) not in (names.key(name), f"shift{name}"):
                guesses.append(f'Read "{own}" in {self.file.name} as {name}.')
        if any(names.stem(own) == "pss4" for own in self.columns.values()):
            notes.append("PSS-4 asks about the last month, so it cannot show change within a shift.")
        try:
            if measures:
                self._join(rows, measures, notes)
        except InputError as error:
            raise self.file.locate(error) from None

    def _join(self, rows: pd.DataFrame, measures: list[str], notes: list[str]) -> None:
        who = "rater" if "rater" in self.table else "team"
        if who not in rows:
            raise _unmatched("it is by team, but the log names no teams.", "Add --map team=COLUMN.")
        table, work = self._align(rows, who)
        keys = [name for name in (who, "shift", "day") if name in work]
        period = [*keys, "from"] if "from" in table else keys
        table["period"] = table.groupby(period, dropna=False).ngroup()
        # With a row for each period and no count, the file holds means of an unknown number of answers.
        counted = "respondents" in table or table["period"].duplicated().any()
        for name in measures:
            periods = _periods(table[table[name].notna()], keys, name)
            found = _look_up(work, periods if counted else periods.assign(answers=np.nan), keys)
            if who == "team":
                _withhold_small_groups(found, rows["rater"], name, notes)
            if missing := found["value"].isna().mean():
                notes.append(f"{self.file.name} gives no {name} for {missing:.1%} of judgments.")
            if missing == 1:
                continue
            own = rows[name].notna() if name in rows else pd.Series(False, index=rows.index)
            rows[name] = rows[name].fillna(found["value"]) if name in rows else found["value"]
            if who == "team":
                label = found["team"] + " shift " + found["period"].astype("Int64").astype("str")
                label = label.where(found["value"].notna(), "")
                rows[f"{name}_group"] = label.mask(own, "").astype("str")

    def _align(self, rows: pd.DataFrame, who: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The file and the judgments, with the same keys, and `from` and `until` against `began`."""
        table = self.table.assign(**{who: _folded(self.table[who])})
        work = pd.DataFrame({who: _folded(rows[who])})
        if not work[who].isin(table[who]).any():
            raise _unmatched(f"none of its {who}s is in the log.", f"Both files must use the same {who} ids.")
        ours, theirs = (next((n for n in ("shift", "session") if n in t), None) for t in (table, rows))
        named = bool(ours and theirs) and "start" not in table and not (who == "rater" and "time" in table)
        theirs = ours if ours in rows else theirs
        named = named and _folded(rows[theirs]).isin(_folded(table[ours])).any()
        if named:
            table["shift"], work["shift"] = _folded(table[ours]), _folded(rows[theirs])
        elif ours and not {"start", "time"} & set(table.columns):
            remedy = "Give it the columns shift_start and shift_end, or add --map shift=COLUMN for the log."
            if "date" not in table or table.groupby([who, "date"])[ours].nunique().max() > 1:
                raise _unmatched("it names shifts that the log does not.", remedy)
        when = next((name for name in ("start", "time", "date") if name in table), None)
        if when is None:
            return table, work
        if "time" not in rows:
            raise _unmatched("it is by time, but the log has no times.", "Give both a session column.")
        work["began"] = _began(rows, self.settings.session_gap)
        local = on_the_wall(work["began"], rows.get("utc_offset", pd.Series(0, index=rows.index)))
        moments, wall, has_clock = self._times(table, when, rows, who)
        if when != "start" and (named or not has_clock):
            if named:  # a night shift belongs to the day on which it began
                local = _runs(local, [rows["rater"], work["shift"]], _BETWEEN_SHIFTS).transform("min")
                if has_clock:
                    wall = _runs(wall, [table[who], table["shift"]], _BETWEEN_SHIFTS).transform("min")
            table["day"], work["day"] = (clock.dt.floor("D").dt.as_unit("us") for clock in (wall, local))
        elif when == "start":
            table["from"] = moments
            if "end" in table:
                until, _, end_has_clock = self._times(table, "end", rows, who)
                overnight = (until <= moments) | (not has_clock and not end_has_clock)
                table["until"] = until.mask(overnight, until + pd.Timedelta(days=1))
        else:
            # Anonymous answers count as one round, known once the last is in.
            gap = pd.Timedelta(minutes=min(self.settings.session_gap, 24 * 60))
            table["from"] = moments if who == "rater" else _runs(moments, [table[who]], gap).transform("max")
        return table, work

    def _times(
        self, table: pd.DataFrame, name: str, rows: pd.DataFrame, who: str
    ) -> tuple[pd.Series, pd.Series, bool]:
        texts = with_date(table[name], table["date"]) if "date" in table else table[name]
        texts = texts.rename(self.columns[name])
        work = table.filter(["timezone"]).assign(rater=table[who])
        if "timezone" in rows and "timezone" not in work:
            known = rows["timezone"].groupby(_folded(rows[who])).first()
            work["timezone"] = table[who].map(known).astype("str").fillna("")
        times = read_times(texts, self.settings, work)
        scored = table[[measure for measure in names.MEASURES if measure in table]].notna().any(axis=1)
        refuse_first((texts == "") & scored, texts, "so its scores cannot be placed.", "Fill it in.")
        has_clock = bool(times.has_clock.any())
        unplaced = has_clock and times.offset.isna().all() and not texts.str.fullmatch(r"[\d.]*").all()
        if unplaced and "utc_offset" in rows and rows["utc_offset"].abs().max() > 0:
            remedy = "Add --timezone to say which clock they are on."
            raise InputError("its times name no zone, but the log's do.", remedy, code="no_zone")
        return times.utc, on_the_wall(times.utc, times.offset), has_clock


def read_state(path: str, settings: Settings) -> State:
    file = open_file(Path(path), replace(settings, sheet=None))
    try:
        batches = list(file.batches)
        if not batches:
            raise InputError("the state file is empty.", _FILL_IT, code="no_state")
        raw = pd.concat(batches)
        columns = _find_columns(raw, settings)
        table = pd.DataFrame({name: as_text(raw[own]) for name, own in columns.items()})
        for name in table.columns.intersection([*names.MEASURES, "respondents"]):
            table[name] = as_plain_numbers(name, raw[columns[name]], file.decimal_comma)
        if "timezone" in table:
            check_zones(table["timezone"])
        if "rater" in table and (table["rater"] == "").all():
            del table["rater"]
        # The file says who, and gives either a measure or, as a roster, each rater's zone, team or group.
        found = set(table.columns)
        is_roster = "rater" in found and found & set(_ROSTER) and not found & {"time", "date", "start"}
        if not is_roster and not (found & {"rater", "team"} and found & set(names.MEASURES)):
            if blank := [own for own in names.named(raw.columns, names.MEASURES) if not is_filled(raw[own])]:
                raise InputError(f"nothing is filled in under {listed(blank)}.", _FILL_IT, code="no_state")
            cause = f"a state file needs a rater or a team column, and one of {listed(names.MEASURES)} or timezone."
            remedy = f"Add --map stress=COLUMN or the like. The columns are: {listed(raw.columns)}."
            raise InputError(cause, remedy, code="no_state")
    except InputError as error:
        raise file.locate(error) from None
    source = Source(file.name, file.sha256, f"state ({file.container})", len(raw))
    return State(table, columns, file, source, settings)


def _find_columns(raw: pd.DataFrame, settings: Settings) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name, own in settings.columns.items():
        if name in _NAMES and own and (column := names.find(raw.columns, own)):
            columns[name] = column
    for name, synonyms in _NAMES.items():
        free = [c for c in raw.columns if c not in columns.values() and is_filled(raw[c])]
        off = name in (*names.MEASURES, *_ROSTER) and settings.columns.get(name) == ""
        if name not in columns and not off and (found := names.named(free, synonyms)):
            columns[name] = found[0]
    return columns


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


def _runs(moments: pd.Series, keys: list[pd.Series], gap: pd.Timedelta) -> "pd.api.typing.SeriesGroupBy":
    """The moments, in groups with no pause longer than `gap` between them."""
    pause = moments.sort_values().groupby(keys).diff()
    return moments.groupby([*keys, (pause > gap).groupby(keys).cumsum()])


def _periods(table: pd.DataFrame, keys: list[str], measure: str) -> pd.DataFrame:
    """A row for each rater or team and period, with the mean `value` and the `answers` behind it."""
    weight = table["respondents"].fillna(1) if "respondents" in table else pd.Series(1.0, index=table.index)
    sums = table.assign(value=table[measure] * weight, answers=weight).groupby("period")
    kept = {name: "max" for name in (*keys, "from", "until") if name in table}
    periods = sums.agg(kept | {"value": "sum", "answers": "sum"}).reset_index()
    periods["value"] /= periods["answers"]
    return periods.dropna(subset=[name for name in (*keys, "from") if name in periods])


def _look_up(work: pd.DataFrame, periods: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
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
