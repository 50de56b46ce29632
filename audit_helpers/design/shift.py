"""Estimate how preferences change with a rater's state. The method is in docs/method.md."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from html import escape

import numpy as np
import pandas as pd

from audit_helpers.design.design import choose_design, missing_for_state
from audit_helpers.design.machines import has_prelabels
from audit_helpers.design.panel import TOO_FEW, build_panel, held_controls, varies_enough
from audit_helpers.design.question import Question, Untestable, ask, resolve_state
from audit_helpers.errors import InputError, Reason
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, once_per_log, require_log
from audit_helpers.log.measures import controls_for, measure_named
from audit_helpers.log.states import SESSION
from audit_helpers.model.absorbing import Column
from audit_helpers.model.checks import Change, checked_change
from audit_helpers.model.effect import Effect, p_value
from audit_helpers.model.guessing import Population
from audit_helpers.model.panel import Design, Fit, Panel
from audit_helpers.parallel import on_threads

_COLUMNS = ("state", "estimate", "low", "high", "p", "design", "judgments", "effective_raters")
_LEVELS = ("unit", "fresh", "late")
_SHOWN_FOR_GROUPS = ["measure", "group", "fresh", "late", "estimate", "low", "high", "unit"]


@dataclass(frozen=True, eq=False)
class Model:
    """One fit, which gives an effect for each of its terms."""

    effects: Mapping[str, Effect]
    influence: Mapping[str, pd.Series]
    """What each judgment adds to each effect's error."""
    holding: tuple[str, ...]
    """The controls that were asked for and could be used."""
    guessing: str | None
    background: pd.Series
    """For tastes: how far raters' own and the held states put each judgment from its item's others."""


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One measure's shift in each group of a column."""

    effects: Mapping[str, Effect]
    against_rest: Mapping[str, float]
    """For each group, the p of its difference from the others together."""

    @property
    def p(self) -> float:
        """That all groups shift alike: the clearest difference, times the number of distinct ones."""
        looks = len(self.against_rest) if len(self.against_rest) > 2 else 1
        return min(min(self.against_rest.values(), default=1.0) * looks, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Shift:
    """The effects of one state. A measure that could not be estimated is in `missing`, with the reason."""

    state: str | None
    missing: Mapping[str, Reason]
    models: Mapping[str, Model] = field(default_factory=dict)
    design: Design | None = None
    holding: tuple[str, ...] = ()
    """The controls that were asked for."""
    by: str | None = None
    groups: Mapping[str, Breakdown] = field(default_factory=dict)
    """With `by`, each measure's effects in that column's groups."""

    @property
    def effects(self) -> dict[str, Effect]:
        """Over everyone."""
        return {measure: model.effects[measure] for measure, model in self.models.items()}

    def table(self) -> pd.DataFrame:
        """A row for each measure, or with `by` for each measure and group.

        `fresh` and `late` are its levels in `unit`, and `estimate` their difference, with the 95% interval `low`
        to `high`. `p` is unadjusted. With `by`, `groups_differ_p` tests whether the groups shift alike.
        """
        if self.by is None:
            rows = [(measure, *_row(effect)) for measure, effect in self.effects.items()]
            return pd.DataFrame(rows, columns=["measure", *_COLUMNS, *_LEVELS])
        rows = [
            (measure, self.by, group, *_row(effect), breakdown.p)
            for measure, breakdown in self.groups.items()
            for group, effect in breakdown.effects.items()
        ]
        return pd.DataFrame(rows, columns=["measure", "by", "group", *_COLUMNS, *_LEVELS, "groups_differ_p"])

    def _shown(self) -> pd.DataFrame:
        table = self.table().round(3)
        return table if self.by is None else table[_SHOWN_FOR_GROUPS]

    def _remarks(self) -> list[str]:
        remarks = [f"{measure} was not estimated. {reason}" for measure, reason in self.missing.items()]
        for measure in self.models if self.by is not None else ():
            if measure not in self.groups:
                remarks.append(f"{self.by} does not have two groups of five raters or more.")
            elif not self.groups[measure].effects:
                fault = "varies too little or has too few raters"
                remarks.append(f"In each group of {self.by}, {measure} {fault}.")
        remarks += [str(effect.obstacle) for effect in self.effects.values() if effect.obstacle]
        return list(dict.fromkeys(remarks))

    def __repr__(self) -> str:
        shown = self._shown()
        return "\n".join([*([shown.to_string(index=False)] if len(shown) else []), *self._remarks()])

    def _repr_html_(self) -> str:
        shown = self._shown()
        table = shown.to_html(index=False) if len(shown) else ""
        return table + "".join(f"<p>{escape(remark)}</p>" for remark in self._remarks())


def _row(effect: Effect) -> tuple[object, ...]:
    evidence = effect.design, effect.judgments, effect.uncertainty.effective_raters
    levels = effect.unit, effect.level, effect.level + effect.estimate
    return effect.state, effect.estimate, *effect.interval(), effect.own_p, *evidence, *levels


def estimate_shift(
    log: Log,
    measures: str | Sequence[str],
    state: str | None = SESSION,
    holding: str | Collection[str] | None = None,
    by: str | None = None,
) -> Shift:
    """How much each measure changes as a state goes from fresh to late: its 10th to its 90th percentile.

    Parameters
    ----------
    log : Log
    measures : str or list of str
        A style, whose measure is the win rate of a response that is 1 SD of the gap ahead; `side`, `ties`,
        `strength`, or for ratings `level` and `spread`; `agreement`, `gold`, `consistency`; `seconds`,
        `rationale`, `straight_lining`; or any numeric column of `log.table()`.
    state : str
        `session`, `position`, `hour`, `workload`, `deadline`, `stress`, `fatigue`, or any numeric column.
        Judgments that lack it, or lie far out on it, are left out.
    holding : list of str, optional
        The controls: any of `raters`, `side` (with any pre-label), `practice`, `guessing`, `session`, `hour` and
        the styles. By default, all but `hour`.
    by : str, optional
        A column to break the estimates down by. Groups of under five raters are pooled.

    Returns
    -------
    Shift
        `table()` gives the estimates, and `missing` says why a measure has none.

    Examples
    --------
    >>> shift = ah.estimate_shift(log, ["authenticity", "ties"])
    >>> shift.table()["measure"].tolist()
    ['authenticity', 'ties']
    """
    require_log(log)
    names = [measures] if isinstance(measures, str) else list(measures)
    if not isinstance(by, str | None):
        raise InputError(f"by is {by!r}.", "Name one column, and call this again for another.")
    if by is not None:
        log.column(by)
    for name in names:
        measure_named(log, name)
    controls = controls_for(log, holding)
    log, state = resolve_state(log, state)
    models, groups, missing = {}, {}, {}
    for name in names:
        try:
            judged, question = ask(log, name, state, controls, by)
            model = _fit(judged, replace(question, by=None))
            if name not in model.effects:
                raise Untestable(TOO_FEW)
        except Untestable as lack:
            missing[name] = lack.reason
            continue
        models[name] = model
        if breakdown := _fit_groups(judged, question).get(name):
            groups[name] = breakdown
    design = None if state is None or missing_for_state(log, state) else choose_design(log, state)
    return Shift(state, missing, models, design, controls, by, groups)


@once_per_log
def _fit(log: Log, question: Question) -> Model:
    panel, rows = build_panel(log, question)
    fit = Fit(panel)
    if fit.regression.spare_rows > 0 and np.abs(fit.residuals).max() < 1e-7:
        cause = "Raters' own habits and the items explain every answer, so nothing is left to change."
        raise Untestable(Reason("all_explained", cause))
    everyone = Population(fit)
    found = _changes(everyone, question.terms)
    used = {"raters", *question.terms, *panel.shared_tastes, *held_controls(log, question)}
    if everyone.guessing:
        used.add("guessing")
    if "level" in question.terms or (has_prelabels(log) and not panel.of_tastes):
        used.add("side")
    influence = {each.term: pd.Series(each.estimate.net.influence, rows.index, np.float32) for each in found}
    return Model(
        effects={each.term: each.effect for each in found},
        influence=influence,
        holding=controls_for(log, question.holding & used),
        guessing=everyone.guessing.method if everyone.guessing else None,
        background=pd.Series(fit.background, rows.index) if panel.of_tastes else pd.Series(),
    )


def _changes(population: Population, terms: Sequence[str]) -> list[Change]:
    """Each term's checked change, with its effect in its unit. One that says nothing is left out."""
    checked = on_threads(partial(checked_change, population), terms, len(population.inside))
    in_unit = [replace(each, effect=population.in_unit(each.effect)) for each in checked if each]
    return [each for each in in_unit if each.effect.says_anything]


@once_per_log
def _fit_groups(log: Log, question: Question) -> dict[str, Breakdown]:
    """Each term's shift in each group. Items, raters and the controls are fitted once.

    The model is that of everyone, with state × term replaced by group × state × term and group × term.
    """
    if question.by is None:
        return {}
    panel, rows = build_panel(log, question)
    names = log.groups(question.by).loc[rows.index]
    groups = {str(name): (names == name).to_numpy() for name in sorted(names.unique())}
    if len(groups) < 2:
        return {}
    columns: dict[Column, np.ndarray] = {(question.state, term): np.zeros(len(names)) for term in panel.terms}
    for name, inside in groups.items():
        for term, values in panel.terms.items():
            columns[question.state, (name, term)] = panel.state * values * inside
            columns["group", (name, term)] = values * inside
    fit = Fit(panel, columns)
    by_term: dict[str, dict[str, Change]] = {term: {} for term in question.terms}
    for name, inside in groups.items():
        terms = [term for term in question.terms if _has_enough(panel, inside & (panel.terms[term] != 0))]
        for change in _changes(Population(fit, name, inside), terms):
            by_term[change.term][name] = change
    return {term: _breakdown(fit, changes) for term, changes in by_term.items()}


def _has_enough(panel: Panel, rows: np.ndarray) -> bool:
    return len(np.unique(panel.rater[rows])) >= SMALLEST_GROUP and varies_enough(panel.outcome[rows])


def _breakdown(fit: Fit, changes: Mapping[str, Change]) -> Breakdown:
    estimates = {name: each.estimate for name, each in changes.items()} if len(changes) > 1 else {}
    # By how much each was observed, and not by its measured error, which would favour flukes.
    precision = {name: 1 / (each.net.weights @ each.net.weights) for name, each in estimates.items()}
    against_rest = {}
    for name, own in estimates.items():
        difference, (low, high) = own.net, own.allowance
        for other, estimate in estimates.items():
            if other != name:
                share = precision[other] / (sum(precision.values()) - precision[name])
                difference += estimate.net * -share
                low, high = low - share * estimate.allowance[1], high - share * estimate.allowance[0]
        against_rest[name] = p_value(difference.value, fit.uncertainty(difference), (low, high))
    return Breakdown({name: each.effect for name, each in changes.items()}, against_rest)


def separate_from_hour(log: Log, shift: Shift) -> Shift:
    """Hold the hour of day fixed too, for any measure that changes with it: late in a session is also later
    in the day."""
    models, groups = dict(shift.models), dict(shift.groups)
    for measure, model in shift.models.items():
        by_hour = estimate_shift(log, [measure], "hour", shift.holding).effects.get(measure)
        if by_hour is not None and by_hour.obstacle is None and by_hour.p < 0.05:
            separated = estimate_shift(log, [measure], shift.state, (*model.holding, "hour"), by=shift.by)
            models |= separated.models
            groups |= separated.groups
    return replace(shift, models=models, groups=groups)
