"""Which pairs of a log to show a second rater, to whom, and at what point of a session.

Nothing here reads an answer. Second looks that were chosen by the first label would mislead the audit.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.shift import estimate_shift
from audit_helpers.errors import InputError
from audit_helpers.findings.reward import FEWEST_ITEMS
from audit_helpers.findings.verdict import score_validity
from audit_helpers.log.gaps import standard_gap
from audit_helpers.log.log import Log
from audit_helpers.model.power import Precision
from audit_helpers.reading import names, read_log
from audit_helpers.reading.result import EXACT, OVERALL, OWN
from audit_helpers.tools.plan.pairs import TEXTS
from audit_helpers.tools.plan.plans import IMPORTING, Description, Plan, Work, numbered, percent
from audit_helpers.tools.plan.rehearsal import REHEARSED_JUDGMENTS, CannotBeSettled, Team, rehearse
from audit_helpers.tools.plan.request import Request

SECOND_LOOKS, TASKS = "second_looks.csv", "second_looks.jsonl"
# Multiples of the budget, for the curve of power.
OTHER_BUDGETS = (0, 0.5, 2)
MOST_REHEARSALS = 20
# A pair stays with raters who share these with its first rater: another vendor may not see it, or read it.
SHARED_WITH_FIRST = ["team", "language"]
SHORTEST_SESSION = 4
# Second looks go in this share of a session, at each end.
WINDOW = 0.15
# In SDs. Wider gaps decide a pair whatever the rater's state, so they are worth no more.
WIDEST_GAP = 1.5
# So that pairs with no gap are still ranked, for the measures that need none.
LEAST_WORTH = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class SecondLookPlan(Plan):
    size_name = "second_looks"
    log: Log
    asked: int
    """The second looks in the budget. The schedule has fewer if the log runs out of pairs."""
    budgets: dict[int, Precision | None]
    """By the number of second looks. None where the audit could give no verdict."""

    @property
    def power_without(self) -> float:
        """Of the log as it stands."""
        return self.power_of(self.budgets[0])

    def power_by_size(self) -> pd.DataFrame:
        """Columns `second_looks` and `power`."""
        rows = [(count, self.power_of(precision)) for count, precision in sorted(self.budgets.items())]
        return pd.DataFrame(rows, columns=["second_looks", "power"])

    def describe(self) -> Description:
        count, items = self.size, f"{self.log.item_word}s"
        share = count / len(self.log.judgments)
        raters = self.schedule["rater"].nunique()
        sessions = int(self.schedule["session"].max()) + 1
        late = int(self.schedule["late"].sum())
        without = f"{percent(self.power_without)} power" if self.power_without else "no verdict"
        return Description(
            title="Plan for second looks, and pre-registration",
            headline=f"{count:,} second looks, {share:.0%} on top of the log, {self.what_it_gives()}",
            cautions=self._cautions(items),
            design={
                "Without them": f"The log as it stands would give {without}.",
                "Which": f"{items.capitalize()} that one rater judged near the start or the end of a session, and that "
                f"stand out in {self.style.noun}. The first answer plays no part in the choice.",
                "To whom": f"{raters:,} of the log's raters, about {count / raters:,.0f} each. Never the first rater.",
                "When": f"{late:,} at the end of a session and {count - late:,} at its start, each at the other end "
                f"from its first look. This takes up to {sessions:,} of each rater's coming sessions.",
            },
            test=self.scored_test("how highly they rate {}") if self.team.rates else self.scored_test(),
            assumed=self.team_figures("ties", "agreement", "taste", "seconds"),
            secondary=self._testable_beside_p2(),
            steps=[
                f"{SECOND_LOOKS} says who is to see what, and when. It and the tasks name raters: keep them private.",
                f"{IMPORTING} Each rater has a file, whose notes say when to do each task. In a tool of your own, put "
                f"each row of {TASKS} into its rater's ordinary queue, at the session and position given.",
                "Do not say that it is a second look, and do not show the first answer.",
                "Export those sessions whole. Their ordinary work is what places a second look in its session.",
            ],
            inputs="THIS_LOG NEW_EXPORT",
            figures={
                "second_looks": count,
                "share": share,
                "raters": raters,
                "sessions": sessions,
                "power_without": self.power_without,
            },
        )

    def _cautions(self, items: str) -> list[str]:
        lines, count = [], self.size
        budgets = self.power_by_size()
        enough = budgets.loc[budgets["power"] >= self.request.power, "second_looks"].min()
        if self.power_without >= self.request.power:
            lines.append("The log already has the power asked for. Audit it before you pay for second looks.")
        elif enough < count:
            lines.append(f"{enough:,.0f} second looks would already give the power asked for.")
        if self.precision.allowance > self.request.shift / 20:
            lines.append(
                "Guessing cannot be measured in this log, and the power allows for that. Model names or gold answers "
                "would raise it."
            )
        if count < self.asked:
            lines.append(
                f"The budget allows {self.asked:,}, but only {count:,} {items} can be given a second rater."
            )
        if shortfall := self.shortfall():
            most, power = budgets.iloc[-1]
            if most > count:
                shortfall += f" With {most:,.0f} second looks, the power would be {percent(power)}."
            lines.append(shortfall)
        return lines

    def _testable_beside_p2(self) -> list[str]:
        """The second looks are placed by time in the session, so P3 needs a log that can test it already.

        P4 is left out: two raters make no panel.
        """
        log, testable = self.log, ["P1"]
        for state in log.state_measures:
            effect = estimate_shift(log, log.settings.style, state).effects.get(log.settings.style)
            if effect and not effect.obstacle:
                testable.append("P3")
                break
        if self.size >= FEWEST_ITEMS:
            testable.append("P5")
        return testable

    def work(self) -> Work:
        """Who is to see what and when, under the user's own ids. `file` and `row` point to the first look."""
        log, schedule = self.log, self.schedule
        table = pd.DataFrame(
            {
                "rater": np.array(log.rater_ids, dtype=object)[schedule["rater"]],
                "session": schedule["session"] + 1,
                "position": schedule["position"] + 1,
                "planned_queue": numbered("rater", schedule["rater"]),
                "when": np.where(schedule["late"], "late", "fresh"),
            }
        )
        if "pace" in (raters := usual_sessions(log)):
            minutes = schedule["position"] * schedule["rater"].map(raters["pace"])
            table["minutes"] = minutes.round().astype(int)
        table = table.join(_first_looks(log, schedule["first_look"]))
        when = np.where(schedule["late"], "last, after", "first, before")
        session = table["session"].astype(str)
        notice = "In session " + session + " from now, do this " + when + " your other work."
        # A CSV would alter texts that look like formulas, and the audit would then take them for other items.
        tables = {SECOND_LOOKS: table.drop(columns=[*TEXTS, "response"], errors="ignore")}
        return Work(tasks=table.assign(notice=notice), name=TASKS, assigned=True, tables=tables)


def plan_second_looks(request: Request, team: Team, log: Log, effort: float) -> SecondLookPlan:
    """`log.settings` holds the threshold to pre-register. `effort` scales the rehearsals."""
    settings = log.settings
    if reason := estimate_shift(log, [settings.style]).missing.get(settings.style):
        raise InputError(f"Second looks would not make this log testable. {reason}")
    asked = request.count_second_looks(len(log.judgments))
    times = effort * min(REHEARSED_JUDGMENTS / len(log.judgments), MOST_REHEARSALS)

    def scheduled(count: int) -> pd.DataFrame:
        return schedule_second_looks(log, count, np.random.default_rng([settings.seed, 0]))

    def measured(schedule: pd.DataFrame) -> Precision:
        rng = np.random.default_rng([settings.seed, 1])
        return rehearse(with_second_looks(log, schedule, rng), team, request.shift, round(times), rng)

    schedule = scheduled(asked)
    if schedule.empty:
        raise InputError(
            f"No {log.item_word} of this log can be given a second look. That takes one with a single rater, and "
            "another rater of the same team and language who still works sessions of "
            f"{SHORTEST_SESSION} judgments or more. Audit the log as it is, or leave out --second-looks "
            "to plan a study."
        )
    try:
        precision = measured(schedule)
    except CannotBeSettled as problem:
        raise InputError(
            f"With {len(schedule):,} second looks, the audit could still give no verdict. {problem} "
            "Give a larger --second-looks, or leave it out to plan a study."
        ) from None
    budgets: dict[int, Precision | None] = {len(schedule): precision}
    for multiple in OTHER_BUDGETS:
        other = scheduled(round(multiple * len(schedule)))
        if len(other) not in budgets:
            try:
                budgets[len(other)] = measured(other)
            except CannotBeSettled:
                budgets[len(other)] = None
    return SecondLookPlan(
        request=request,
        settings=replace(settings, scale=log.reading.scales.get(log.dimension, settings.scale)),
        team=team,
        precision=precision,
        validity=score_validity(log, settings.style),
        log=log,
        schedule=schedule,
        asked=asked,
        budgets=budgets,
    )


def usual_sessions(log: Log) -> pd.DataFrame:
    """A row for each rater who still works, and long enough to have a fresh and a late end.

    `size` is the judgments in the session of their typical judgment, and `pace` the minutes that one takes.
    """
    judgments = log.judgments.dropna(subset="position")
    size = judgments.groupby("session")["position"].transform("max") + 1
    raters = size.groupby(judgments["rater"]).median().astype(int).to_frame("size")
    if "minutes" in judgments:
        by_rater = judgments.groupby("rater")
        raters["pace"] = by_rater["minutes"].sum() / by_rater["position"].sum()
        raters = raters[by_rater["time"].max() >= judgments["time"].median()]
    return raters[raters["size"] >= SHORTEST_SESSION]


def schedule_second_looks(log: Log, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Up to `count` rows, in each rater's order. All numbers start at 0.

    Columns: `first_look` (its label in `log.judgments`), `rater`, `session` (among their coming ones),
    `position` (in it) and `late`.
    """
    judgments, raters = log.tested, usual_sessions(log)
    pools = judgments.reindex(columns=SHARED_WITH_FIRST).groupby(SHARED_WITH_FIRST, dropna=False).ngroup()
    available = judgments["rater"].isin(raters.index)
    members = judgments["rater"][available].groupby(pools).unique()
    members = members[members.map(len) >= 2]
    alone = ~judgments["item"].duplicated(keep=False) & judgments["position"].notna()
    looks = _most_telling(log, alone & pools.isin(members.index), count, rng)

    looks["rater"] = -1
    for (pool, _), own in looks.groupby([pools[looks.index], "late"]):
        first_raters = judgments.loc[own.index, "rater"].to_numpy()
        looks.loc[own.index, "rater"] = _deal(first_raters, members[pool], rng)

    size = looks["rater"].map(raters["size"])
    window = np.maximum((WINDOW * size).round().astype(int), 1)
    turn = looks.groupby(["rater", "late"]).cumcount()
    from_the_end = turn % window
    looks["session"] = turn // window
    looks["position"] = np.where(looks["late"], size - 1 - from_the_end, from_the_end)
    ordered = looks.rename_axis("first_look").reset_index().sort_values(["rater", "session", "position"])
    return ordered[["first_look", "rater", "session", "position", "late"]].reset_index(drop=True)


def _most_telling(log: Log, candidates: pd.Series, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Pairs with a wide gap in the style, first judged near one end of a session, in random order.

    Half were judged fresh and half late. Whatever else changes between the two looks, such as practice or
    the guidelines, then cancels.
    """
    state = log.tested[log.session_state]
    fresh, late = state.quantile([0.1, 0.9])
    lateness = ((state - fresh) / max(late - fresh, 1e-9)).clip(0, 1)
    gap = standard_gap(log, log.settings.style).abs().clip(upper=WIDEST_GAP)
    worth = (gap + LEAST_WORTH) * np.maximum(lateness, 1 - lateness)
    looks = pd.DataFrame({"late": state <= state.median(), "worth": worth})[candidates]
    looks = looks.sample(frac=1, random_state=rng)
    rank = looks.groupby("late")["worth"].rank(method="first", ascending=False)
    return looks.loc[rank.nsmallest(count).index, ["late"]].sample(frac=1, random_state=rng)


def _deal(first_raters: np.ndarray, raters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In turn around the raters. A pair that falls to its first rater goes to the next."""
    ring = rng.permutation(raters)
    seat = np.arange(len(first_raters))
    dealt = ring[seat % len(ring)]
    return np.where(dealt == first_raters, ring[(seat + 1) % len(ring)], dealt)


def with_second_looks(log: Log, schedule: pd.DataFrame, rng: np.random.Generator) -> Log:
    """The log as it will stand. Each second look has its first's answer, until a rehearsal replaces both."""
    if schedule.empty:
        return log
    past, raters = log.judgments, usual_sessions(log)
    sessions = schedule[["rater", "session"]].drop_duplicates().join(raters, on="rater")
    coming = sessions.loc[sessions.index.repeat(sessions["size"])]
    coming = coming.assign(position=coming.groupby(level=0).cumcount(), sitting=coming.index)
    coming = coming.merge(schedule, how="left", on=["rater", "session", "position"])

    # The ordinary work between second looks only passes the time. No power is claimed from it.
    copied = pd.Index(coming["first_look"].fillna(past.index[0]).astype(past.index.dtype))
    rows = past.loc[copied].reset_index(drop=True).assign(rater=coming["rater"])
    rows["left_out"] = np.where(coming["first_look"].isna(), "ordinary work", "")
    rows["answer"] = past["answer"].max() + 1 + np.arange(len(rows))
    if "minutes" in past:
        starts = past.loc[past["position"] == 0, "time"]
        time_of_day = rng.choice((starts - starts.dt.floor("D")).to_numpy(), len(schedule))[coming["sitting"]]
        days = pd.to_timedelta(coming["session"] + 1, unit="D")
        worked = pd.to_timedelta((coming["position"] + 1) * coming["pace"], unit="min").dt.round("ms")
        rows["time"] = past["time"].max().ceil("D") + days + time_of_day + worked
        if "duration" in past:
            rows["duration"] = 60 * coming["pace"]
    if "order" in past:
        rows["order"] = past["order"].max() + 1 + np.arange(len(rows))
    if "declared_session" in past or "minutes" not in past:
        past = past.assign(declared_session=past["session"])
        rows["declared_session"] = past["session"].max() + 1 + coming["sitting"]
    given = log.given.reindex(past.index.append(copied)).reset_index(drop=True)
    tables = replace(log.tables, answers=pd.concat([past, rows], ignore_index=True), given=given)
    return replace(log, tables=tables, whole=None).with_session_gap(log.settings.session_gap)


def _first_looks(log: Log, labels: pd.Series) -> pd.DataFrame:
    """What finds each first look in the user's files, and what it showed. Its rater and answer stay out."""
    table = log.table().set_axis(log.judgments.index).loc[labels]
    own = [name.removeprefix(OWN) for name in log.given if name.startswith(OWN)]
    ids = names.named(table.columns.intersection(own), [*names.synonyms("item"), *names.WEAK_ITEMS])
    found = table.filter(["item_id", *ids, "file", "row", "model", "model_a", "model_b"])
    if log.dimension != OVERALL:
        found["dimension"] = log.dimension
    if log.source is not None:  # A log keeps no texts, so they are read again.
        rows = read_log(log.source, log.settings).judgments.loc[labels]
        for name in rows.filter(TEXTS):
            shown = "response" if log.kind == "ratings" and name == "response_a" else name
            found[shown] = rows.get(name + EXACT, rows[name])
    return found.reset_index(drop=True)
