"""Audit a model that judged some items: its side, its tastes and its agreement, beside people's."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.log.log import Log, once_per_log, require_log
from audit_helpers.model.effect import ALPHA
from audit_helpers.quality.reliability import FEWEST_SHARED, mean_if_shareable, tasks_of, variance_of_sum

# A step is reported only if it is this unlikely over all that was searched, since the items may change too.
STEP_ALPHA = 0.01
# Two ratings agree if they are no more than this share of the scale apart: half a step from 1 to 5.
NEAR = 0.125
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


@dataclass(frozen=True)
class Step:
    """A habit that jumped during the judge's run, as after a change of model or prompt."""

    measure: str
    behaviour: str
    after: int
    """The number of verdicts before it."""
    before: float
    since: float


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
    habits: tuple[Habit, ...]
    steps: tuple[Step, ...] | None
    """None if its verdicts have no time or order."""

    @property
    def sentences(self) -> list[str]:
        """Its agreement and consistency, and each habit that stands out or that jumped."""
        said = [
            f"The model {self.name} gave {self.judgments:,} verdicts, which are kept apart from people's."
        ]
        if self.agrees is not None:
            theirs = (
                ""
                if self.people_agree is None
                else f", and a person with the others in {self.people_agree:.0f}%"
            )
            said.append(
                f"It agreed with people in {self.agrees:.0f}% of those that they also judged{theirs}."
            )
        if self.same_when_swapped is not None:
            said.append(
                f"With the sides swapped, it kept its verdict on {self.same_when_swapped:.0f}% of pairs."
            )
        for habit in self.habits:
            if habit.stands_out:
                theirs = (
                    ""
                    if habit.people is None
                    else f" (people: {habit.people:z.0f}{self.unit.removesuffix(' of the time')})"
                )
                said.append(f"It {habit.behaviour} {habit.judge:z.0f}{self.unit}{theirs}.")
        for step in self.steps or ():
            said.append(
                f"It changed during its run: it {step.behaviour} {step.before:z.0f}{self.unit} up to verdict "
                f"{step.after:,}, and {step.since:z.0f}{self.unit} after. Check its model, prompt and items there."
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
    require_log(log)
    return tuple(_audit(log, str(name), rows) for name, rows in log.judges.groupby("judge", observed=True))


def _audit(log: Log, name: str, rows: pd.DataFrame) -> JudgeAudit:
    order = [column for column in ("time", "order") if column in rows and rows[column].nunique() > 1]
    verdicts = rows[rows["left_out"] == ""].sort_values(order, kind="stable")
    people = log.tested[~log.tested["repeat"]]
    beside = people[people["item"].isin(verdicts["item"])]
    same_items = beside["item"].nunique() >= FEWEST_SHARED
    theirs = {measure: values for measure, _, values in _habits(log, beside if same_items else people)}
    own = [
        habit
        for habit in _habits(log, verdicts)
        if verdicts["item"][habit[2].index].nunique() >= FEWEST_SHARED
    ]
    habits = [_compare(log, *habit, verdicts, theirs.get(habit[0]), len(own)) for habit in own]
    steps = [_step(log, *habit, verdicts, len(own)) for habit in own if order]
    side = next((values for measure, _, values in _habits(log, verdicts) if measure == "side"), pd.Series())

    total, count = (beside["first"].groupby(beside["item"]).agg(how) for how in ("sum", "size"))
    others = (beside["item"].map(total) - beside["first"]) / (beside["item"].map(count) - 1).replace(
        0, np.nan
    )
    agrees = _agrees(log, verdicts["first"], verdicts["item"].map(total / count))
    can_share = mean_if_shareable(log, beside["first"]) is not None
    return JudgeAudit(
        name=name,
        judgments=len(rows),
        first=_percent(side),
        same_when_swapped=_same_when_swapped(verdicts),
        agrees=_percent(agrees) if can_share else None,
        people_agree=_percent_of_people(log, _agrees(log, beside["first"], others)),
        unit="% of the time" if log.kind == "pairs" else " points",
        same_items=same_items,
        habits=tuple(habits),
        steps=tuple(step for step in steps if step) if order else None,
    )


def _habits(log: Log, rows: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series]]:
    """Each measure, what doing it is called, and a value for each row that could show it."""
    first, pairs = rows["first"], log.kind == "pairs"
    decided = rows[first != 0.5] if pairs else rows
    if not pairs:
        yield "level", "gave a mean rating of", first
    elif log.reading.sides_recorded:
        yield "side", "chose the first response", 0.5 + (decided["first"] - 0.5) * decided["side"]
    if pairs:
        yield "ties", "called a tie", (first == 0.5).astype(float)
    for name, style in log.styles.items():
        if f"{name}_first" not in rows:
            continue
        gap = decided[f"{name}_first"] - decided[f"{name}_second"]
        if name == "authenticity" and log.built_in_score:  # Stray pronouns in factual replies are no emotion.
            gap = gap.where((decided["emotional_first"] + decided["emotional_second"] > 0) | (not pairs))
        if pairs:
            yield (
                name,
                f"chose {style.more}",
                0.5 + ((decided["first"] - 0.5) * np.sign(gap))[gap.abs() > 1e-9],
            )
        elif min((more := gap > gap.median()).sum(), (~more).sum()) >= FEWEST_SHARED:
            # The mean of these is the mean rating of the upper half less that of the lower.
            share = more.mean()
            yield (
                name,
                f"rated {style.more} higher by",
                (first - first.mean()) * (more - share) / (share * (1 - share)),
            )


def _compare(
    log: Log,
    measure: str,
    behaviour: str,
    own: pd.Series,
    verdicts: pd.DataFrame,
    theirs: pd.Series | None,
    tried: int,
) -> Habit:
    error = np.sqrt(variance_of_sum(own, tasks_of(verdicts))) / len(own)
    people = None if theirs is None or len(theirs) < FEWEST_SHARED else mean_if_shareable(log, theirs)
    if people is None or theirs is None:
        indifferent = own.mean() if measure in ("ties", "level") else 0.5 * (log.kind == "pairs")
        difference, doubt = own.mean() - indifferent, error
    else:
        difference = own.mean() - people
        doubt = np.hypot(error, np.sqrt(variance_of_sum(theirs, tasks_of(log.tested))) / len(theirs))
    least = max(-special.ndtri(ALPHA / 2 / tried) * doubt, log.settings.smallest_effect / 100)
    return Habit(
        measure=measure,
        behaviour=behaviour,
        judge=float(100 * own.mean()),
        margin=float(-100 * special.ndtri(ALPHA / 2) * error),
        people=None if people is None else 100 * people,
        stands_out=bool(abs(difference) > least),
    )


def _step(
    log: Log, measure: str, behaviour: str, own: pd.Series, verdicts: pd.DataFrame, tried: int
) -> Step | None:
    """The CUSUM test: with no step, the running sum of deviations is a Brownian bridge, whose peak is Kolmogorov's."""
    bridge = np.abs(np.cumsum(own.to_numpy() - own.mean()))[:-1]
    at = int(bridge.argmax()) + 1
    p = special.kolmogorov(bridge.max() / np.sqrt(variance_of_sum(own, tasks_of(verdicts)) + 1e-12))
    before, since = float(100 * own.iloc[:at].mean()), float(100 * own.iloc[at:].mean())
    if p * tried >= STEP_ALPHA or abs(since - before) < log.settings.smallest_effect:
        return None
    return Step(measure, behaviour, int(verdicts.index.get_loc(own.index[at])), before, since)


def _same_when_swapped(verdicts: pd.DataFrame) -> float | None:
    """Its first verdict each way round. Later ones would weigh some pairs more."""
    ways = verdicts.groupby(["item", "side"])["first"].first().unstack().reindex(columns=[-1.0, 1.0]).dropna()
    return _percent(ways[-1.0] == ways[1.0])


def _agrees(log: Log, answers: pd.Series, mean_of_others: pd.Series) -> pd.Series:
    if log.kind == "ratings":
        return ((answers - mean_of_others).abs() <= NEAR)[mean_of_others.notna()]
    product = (answers - 0.5) * (mean_of_others.astype(float) - 0.5)
    return (product > 0)[product.abs() > 1e-9]


def _percent(values: pd.Series) -> float | None:
    return float(100 * values.mean()) if len(values) else None


def _percent_of_people(log: Log, values: pd.Series) -> float | None:
    return None if mean_if_shareable(log, values) is None else _percent(values)
