"""Audit a model that judged some items: its side, its tastes and its agreement, beside people's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.log.log import Log, once_per_log
from audit_helpers.model.effect import ALPHA
from audit_helpers.quality.reliability import (
    FEWEST_SHARED,
    first_looks,
    shareable_mean,
    tasks_of,
    variance_of_sum,
)

# A step is reported only if it is this unlikely over all that was searched, since the items may change too.
STEP_ALPHA = 0.01
# Two ratings agree if they are no more than this share of the scale apart: half a step from 1 to 5.
NEAR = 0.125
_SIDE = ("side", "chose the first response")
_KEYS = ("name", "judgments", "first", "same_when_swapped", "agrees", "people_agree")


@dataclass(frozen=True)
class Habit:
    """How often a judge did something, in percent. For ratings, the figures are points out of 100."""

    measure: str
    behaviour: str
    judge: float
    margin: float
    """Half of its 95% interval."""
    people: float | None
    stands_out: bool
    """Whether it differs clearly, and enough to matter, from people's; or with no people, from indifference."""
    step: tuple[int, float, float] | None
    """If it jumped during the run: after how many verdicts, from what and to what."""


@dataclass(frozen=True, kw_only=True)
class JudgeAudit:
    """One judge's verdicts in the primary dimension. Shares are in percent, and None where the log cannot give them."""

    name: str
    judgments: int
    first: float | None
    """Its decided verdicts that chose the response shown first."""
    same_when_swapped: float | None
    """Pairs seen both ways round on which it kept its verdict."""
    agrees: float | None
    """Its decided verdicts that match people's majority, or its ratings that are near their mean."""
    people_agree: float | None
    """The same for a person against the other people, on the same items."""
    unit: str
    """Of its habits."""
    same_items: bool
    """Whether people's habits are from the items that it judged. Otherwise they are from all of theirs."""
    is_ordered: bool
    """Whether its verdicts have the times or the order that it takes to find a step."""
    habits: tuple[Habit, ...]

    @property
    def sentences(self) -> list[str]:
        """Its agreement and consistency, and each habit that stands out or that jumped."""
        said = [f"The model {self.name} gave {self.judgments:,} verdicts, kept apart from people's."]
        if self.agrees is not None:
            said.append(f"Where people judged too, it agreed with them {self.agrees:.0f}% of the time.")
        if self.people_agree is not None:
            said[-1] += f" A person agreed with the others {self.people_agree:.0f}% of the time."
        if self.same_when_swapped is not None:
            said.append(f"With sides swapped, it kept its verdict on {self.same_when_swapped:.0f}% of pairs.")
        unit = "% of the time" if self.unit == "%" else self.unit
        for habit in self.habits:
            theirs = "" if habit.people is None else f" (people: {habit.people:z.0f}{self.unit})"
            if habit.stands_out:
                said.append(f"It {habit.behaviour} {habit.judge:z.0f}{unit}{theirs}.")
            if habit.step:
                at, before, since = habit.step
                said.append(
                    f"It changed during its run: it {habit.behaviour} {before:z.0f}{unit} up to verdict {at:,}, "
                    f"and {since:z.0f}{self.unit} after. Check its model, prompt and items there."
                )
        return said

    def to_dict(self) -> dict[str, object]:
        """An entry of `judges` in results.json."""
        return {key: getattr(self, key) for key in _KEYS}


@once_per_log
def audit_judges(log: Log) -> tuple[JudgeAudit, ...]:
    """Audit each model that judged items: side, length, each style, consistency, agreement and steps.

    Parameters
    ----------
    log : Log
        Machines are known from a `machine` column, or from the `machine` setting.

    Returns
    -------
    tuple of JudgeAudit
        Empty if the log has no judge.

    Examples
    --------
    >>> judged = ah.load(ah.simulate("judge", judgments=600).judgments)
    >>> [judge.name for judge in ah.quality.audit_judges(judged)]
    ['sim-judge']
    """
    return tuple(_audit(log, str(name), rows) for name, rows in log.judges.groupby("judge", observed=True))


def _audit(log: Log, name: str, rows: pd.DataFrame) -> JudgeAudit:
    order = [column for column in ("time", "order") if column in rows and rows[column].nunique() > 1]
    verdicts = rows[rows["left_out"] == ""].sort_values(order, kind="stable")
    people = first_looks(log.tested)
    beside = people[people["item"].isin(verdicts["item"])]
    same_items = beside["item"].nunique() >= FEWEST_SHARED
    own, theirs = _habits(log, verdicts), _habits(log, beside if same_items else people)
    shown = {key: each for key, each in own.items() if rows["item"][each.index].nunique() >= FEWEST_SHARED}
    indifferent = 0.5 if log.kind == "pairs" else 0.0
    habits = []
    for (measure, behaviour), values in shown.items():
        error = _error(values, tasks_of(verdicts))
        peoples = theirs.get((measure, behaviour), values.iloc[:0])
        level = shareable_mean(log, peoples) if len(peoples) >= FEWEST_SHARED else None
        # It is held against people if enough of them could show the habit, and otherwise against indifference.
        if level is not None:
            usual = level
            noise = np.hypot(error, _error(peoples, tasks_of(log.tested)))
        else:
            usual = values.mean() if measure in ("ties", "level") else indifferent
            noise = error
        least = max(-special.ndtri(ALPHA / 2 / len(shown)) * noise, log.settings.smallest_effect / 100)
        habit = Habit(
            measure=measure,
            behaviour=behaviour,
            judge=float(100 * values.mean()),
            margin=float(-100 * special.ndtri(ALPHA / 2) * error),
            people=_percent(level),
            stands_out=bool(abs(values.mean() - usual) > least),
            step=_step(log, values, verdicts.index, error, len(shown)) if order else None,
        )
        habits.append(habit)

    by_item = beside["first"].groupby(beside["item"])
    others = (by_item.transform("sum") - beside["first"]) / (by_item.transform("size") - 1).replace(0, np.nan)
    agrees = _agrees(log, verdicts["first"], verdicts["item"].map(by_item.mean()))
    return JudgeAudit(
        name=name,
        judgments=len(rows),
        first=_percent(own[_SIDE].mean()) if _SIDE in own else None,
        same_when_swapped=_same_when_swapped(verdicts),
        agrees=None if shareable_mean(log, beside["first"]) is None else _percent(agrees.mean()),
        people_agree=_percent(shareable_mean(log, _agrees(log, beside["first"], others))),
        unit="%" if log.kind == "pairs" else " points",
        same_items=same_items,
        is_ordered=bool(order),
        habits=tuple(habits),
    )


def _error(values: pd.Series, tasks: pd.Series) -> float:
    return np.sqrt(variance_of_sum(values, tasks)) / len(values)


def _habits(log: Log, rows: pd.DataFrame) -> dict[tuple[str, str], pd.Series]:
    """For each measure and what doing it is called, a value for each row that could show it."""
    first = rows["first"]
    styles = [style for style in log.styles.values() if f"{style.name}_first" in rows]
    gaps = [(style, rows[f"{style.name}_first"] - rows[f"{style.name}_second"]) for style in styles]
    habits = {}
    if log.kind == "ratings":
        habits["level", "gave a mean rating of"] = first
        for style, gap in gaps:
            more = gap > gap.median()
            if min(more.sum(), (~more).sum()) >= FEWEST_SHARED:
                # The mean of these is the mean rating of the upper half less that of the lower.
                contrast = (more - more.mean()) / more.var(ddof=0)
                habits[style.name, f"rated {style.more} higher by"] = (first - first.mean()) * contrast
        return habits
    lean = (first - 0.5).where(first != 0.5)
    if log.reading.sides_recorded:
        habits[_SIDE] = 0.5 + lean * rows["side"]
    habits["ties", "called a tie"] = (first == 0.5).astype(float)
    for style, gap in gaps:
        differs = gap.abs() > 1e-9
        if style.name == "authenticity" and log.built_in_score:  # A stray pronoun is no emotion.
            differs &= rows["emotional_first"] + rows["emotional_second"] > 0
        habits[style.name, f"chose {style.more}"] = 0.5 + lean * np.sign(gap).where(differs)
    return {key: values.dropna() for key, values in habits.items()}


def _step(
    log: Log, values: pd.Series, run: pd.Index, error: float, tried: int
) -> tuple[int, float, float] | None:
    """The CUSUM test: with no step, the running sum of deviations is a Brownian bridge, whose peak is Kolmogorov's."""
    bridge = np.abs(np.cumsum(values.to_numpy() - values.mean()))[:-1]
    at = int(bridge.argmax()) + 1
    p = special.kolmogorov(bridge.max() / (error * len(values) + 1e-6))
    before, since = float(100 * values.iloc[:at].mean()), float(100 * values.iloc[at:].mean())
    if p * tried >= STEP_ALPHA or abs(since - before) < log.settings.smallest_effect:
        return None
    return int(run.get_loc(values.index[at])), before, since


def _same_when_swapped(verdicts: pd.DataFrame) -> float | None:
    """Its first verdict each way round. Later ones would weigh some pairs more."""
    ways = verdicts.groupby(["item", "side"])["first"].first().unstack().reindex(columns=[-1.0, 1.0]).dropna()
    return _percent((ways[-1.0] == ways[1.0]).mean())


def _agrees(log: Log, answers: pd.Series, mean_of_others: pd.Series) -> pd.Series:
    if log.kind == "ratings":
        return ((answers - mean_of_others).abs() <= NEAR)[mean_of_others.notna()]
    product = (answers - 0.5) * (mean_of_others.astype(float) - 0.5)
    return (product > 0)[product.abs() > 1e-9]


def _percent(share: float | None) -> float | None:
    return None if share is None or np.isnan(share) else float(100 * share)
