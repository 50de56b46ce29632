"""Every measure that a log allows, fresh against late, over everyone and in each group."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from audit_helpers.design.question import resolve_state
from audit_helpers.design.shift import Breakdown, estimate_shift, separate_from_hour
from audit_helpers.findings.finding import Hypothesis, plain
from audit_helpers.findings.verdict import ALPHA, adjusted_p, family_measures, holm, judge_effect
from audit_helpers.log.log import Log, require_log
from audit_helpers.log.measures import Kind, measure_named, measures_for
from audit_helpers.log.states import SESSION
from audit_helpers.model.effect import Effect

_NAMING = ("measure", "by", "group", "unit")
COLUMNS = [*_NAMING, "fresh", "late", "estimate", "low", "high", "p", "verdict", "design"]
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Difference:
    """Groups of one column that really differ in one measure's shift."""

    measure: str
    by: str
    p: float
    """Adjusted for every measure and column that was broken down."""


@dataclass(frozen=True, repr=False)
class Changes:
    """Every measure's change through a session. A measure of P1 or P2 has the verdict that it has there."""

    members: tuple[Hypothesis, ...] = ()
    differences: tuple[Difference, ...] = ()
    not_tested: Mapping[str, str] = field(default_factory=dict)
    """Measures that the log does not allow, each with the cause."""
    smallest_effect: float = 3.0
    not_broken_down: tuple[str, ...] = ()
    """Columns that have no two groups of five raters or more."""

    @property
    def overall(self) -> list[Hypothesis]:
        return [member for member in self.members if member.group is None]

    @property
    def shifts(self) -> list[Hypothesis]:
        """What is supported, apart from effort."""
        return [member for member in self.worth_naming if member.kind is not Kind.EFFORT]

    @property
    def worth_naming(self) -> list[Hypothesis]:
        """What is supported, each where it is, clearest first."""
        named = [member for everyone in self.overall for member in self.where_it_is(everyone)]
        return sorted(named, key=lambda member: member.p)

    def where_it_is(self, everyone: Hypothesis) -> list[Hypothesis]:
        """Who a measure's change is supported for: everyone, unless groups really differ or only some show it.

        A judgment is in a group of every column, so only the column that differs most clearly is used.
        """
        differing = self._differing(everyone.measure)
        supported = [m for m in self.members if m.by and m.supported and m.question == everyone.question]
        groups = [member for member in supported if member.by in differing or not everyone.supported]
        if not groups:
            return [everyone] if everyone.supported else []
        clearest = min(groups, key=lambda member: (differing.get(str(member.by), 1.0), member.p))
        return [member for member in groups if member.by == clearest.by]

    def is_alike(self, member: Hypothesis) -> bool:
        """Whether a group shares a change that is supported over everyone, with no sign that groups differ in it."""
        everyone = any(other.supported and other.question == member.question for other in self.overall)
        return everyone and member.by not in self._differing(member.measure)

    def _differing(self, measure: str) -> dict[str, float]:
        return {each.by: each.p for each in self.differences if each.measure == measure}

    def clearest(self, besides: str | None = None) -> Hypothesis | None:
        """The clearest change over everyone, other than `besides` if there is any. A shift comes before effort."""

        def rank(m: Hypothesis) -> tuple[bool, bool, bool, float]:
            return m.measure == besides, not (m.supported or m.shape), m.kind is Kind.EFFORT, m.effect.own_p

        return min(self.overall, key=rank, default=None)

    def to_list(self) -> list[dict[str, Any]]:
        """As `changes` in results.json. Verdicts are adjusted for the family, and `ci` and `p` are not."""
        rows = []
        for member in self.members:
            row = {name: getattr(member, name) for name in _NAMING}
            fresh, change = member.effect.level, member.estimate
            row |= {"fresh": fresh, "late": fresh + change, "estimate": change, "ci": member.interval}
            rows.append(row | {"p": member.effect.own_p, "verdict": member.verdict, "design": member.design})
        return plain(rows)

    def table(self) -> pd.DataFrame:
        """A row a measure and group, as in tables/changes.csv. `low` to `high` is the 95% interval."""
        rows = [row | {"low": row["ci"][0], "high": row["ci"][1]} for row in self.to_list()]
        return pd.DataFrame(rows, columns=COLUMNS)

    def __repr__(self) -> str:
        if not self.members:
            return "No measure can be estimated."
        return self.table().round(3).to_string(index=False)

    def _repr_html_(self) -> str | None:
        return self.table().round(3).to_html(index=False, na_rep="") if self.members else None


def find_changes(
    log: Log,
    measures: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    holding: str | Collection[str] | None = None,
    smallest_effect: float | None = None,
) -> Changes:
    """Test every measure through a session, over everyone and in each group, as one family.

    Parameters
    ----------
    log : Log
    measures : list of str, optional
        As for `estimate_shift`. By default, every measure and style that the log allows.
    by : str or list of str, optional
        Columns to break them down by. By default, the `by` setting and the log's teams and languages.
    holding : list of str, optional
        The controls, as for `estimate_shift`.
    smallest_effect : float, optional
        In points; by default, the log's setting. For effort it is a tenth of the fresh level.

    Returns
    -------
    Changes
        `table()` has a row for each measure and group, with its levels and its verdict.

    Examples
    --------
    >>> changes = ah.find_changes(log, ["ties", "seconds"], by=[])
    >>> changes.table()["unit"].tolist()
    ['%', 'seconds']
    """
    require_log(log)
    names = list(measures_for(log) if measures is None else _as_list(measures))
    columns = log.group_columns if by is None else _as_list(by)
    smallest = log.settings.smallest_effect if smallest_effect is None else smallest_effect
    log = log.grouped_by(*(column for column in columns if column not in log.group_columns))
    shift = separate_from_hour(log, estimate_shift(log, names, holding=holding))
    breakdowns: dict[tuple[str, str], Breakdown] = {}
    for column in columns:
        split = separate_from_hour(log, estimate_shift(log, list(shift.effects), holding=holding, by=column))
        breakdowns |= {(measure, column): breakdown for measure, breakdown in split.groups.items()}
    in_groups = {
        (measure, column, group): effect
        for (measure, column), breakdown in breakdowns.items()
        for group, effect in breakdown.effects.items()
    }
    # Everyone and the groups have half of the 5% each, so that many groups cannot drown the whole log's result.
    halves = 2 if in_groups else 1
    adjusted = _adjusted(shift.effects, halves) | _as_in_predictions(log, shift.holding)
    members = [judge_effect(log, effect, adjusted[name], smallest) for name, effect in shift.effects.items()]
    for (measure, column, group), p in _adjusted(in_groups, halves).items():
        member = judge_effect(log, in_groups[measure, column, group], p, smallest)
        members.append(replace(member, by=column, group=group))

    differences = []
    for (measure, column), p in zip(breakdowns, holm([each.p for each in breakdowns.values()]), strict=True):
        if p < ALPHA and not any(effect.obstacle for effect in breakdowns[measure, column].effects.values()):
            differences.append(Difference(measure, column, p))
    not_tested = {name: reason.cause for name, reason in shift.missing.items() if reason.code != "no_scores"}
    too_small = tuple(column for column in columns if log.groups(column).nunique() < 2)
    return Changes(tuple(members), tuple(differences), not_tested, smallest, too_small)


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _adjusted(effects: Mapping[_Key, Effect], halves: int) -> dict[_Key, float]:
    """Holm's adjustment, among the effects that could be supported."""
    usable = {key: effect for key, effect in effects.items() if effect.obstacle is None}
    adjusted = dict(zip(usable, adjusted_p(list(usable.values()), halves), strict=True))
    return {key: adjusted.get(key, effect.p) for key, effect in effects.items()}


def _as_in_predictions(log: Log, holding: Collection[str]) -> dict[str, float]:
    """The p that P1 gives each of its measures, and P2 the audited style, so that no effect has two verdicts."""
    effects = separate_from_hour(log, estimate_shift(log, family_measures(log), holding=holding)).effects
    adjusted = dict(zip(effects, adjusted_p(list(effects.values())), strict=True))
    if style := effects.get(log.settings.style):
        adjusted[style.measure] = adjusted_p([style])[0]
    return adjusted


def observed(log: Log, name: str) -> pd.Series:
    """Each tested judgment's plain value of a measure. For a style: whether the response with more of it won,
    or for ratings how far its rating went the style's way."""
    measure = measure_named(log, name)
    if not measure.is_slope:
        return measure.values(log)
    term, first = measure.values(log), log.tested["first"]
    if log.kind == "ratings" and name != "level":
        return (first - first.mean()) * term
    return (0.5 + (first - 0.5) * np.sign(term)).where(term != 0)


def thirds_by_rater(log: Log, measure: str, state: str = SESSION) -> pd.DataFrame:
    """Each rater's mean of a measure in the freshest and the latest third of their work: the obvious test.

    It holds nothing fixed, so it misleads if different items come late, or if tired raters just guess.

    Parameters
    ----------
    log : Log
    measure, state : str
        As for `estimate_shift`.

    Returns
    -------
    DataFrame
        A row a numbered rater, with `fresh` and `late` in the measure's unit. It is empty if the log lacks the
        measure or the state. Its rows are people: show only what sums them up.

    Examples
    --------
    >>> list(ah.thirds_by_rater(log, "authenticity"))
    ['fresh', 'late']
    """
    require_log(log)
    log, along = resolve_state(log, state)
    record = measure_named(log, measure)
    if along is None or along not in log.tested or record.lacks(log):
        return pd.DataFrame(columns=["fresh", "late"], dtype=float)
    table = log.tested[["rater"]].assign(state=log.tested[along], value=observed(log, measure)).dropna()
    third = np.ceil(table.groupby("rater")["state"].rank(pct=True) * 3)
    means = table.groupby(["rater", third])["value"].mean()
    ends = means.groupby("rater").agg(fresh="first", late="last", thirds="size")
    return ends.loc[ends["thirds"] > 1, ["fresh", "late"]] * record.scale
