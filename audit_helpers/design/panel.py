"""The judgments that enter one model, as arrays."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.design.anchor import from_features, item_features
from audit_helpers.design.dates import (
    DateControl,
    changes_with_the_date,
    date_can_be_held,
    likeliest_step,
    periods,
)
from audit_helpers.design.design import (
    FEWEST_JUDGMENTS,
    FEWEST_RATERS,
    WITHIN_ITEM,
    Design,
    choose_design,
    fresh_and_late,
    rests_on_order,
)
from audit_helpers.design.looks import common_items, follow_ups, independent_looks
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import measure_named
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.model.absorbing import Absorber
from audit_helpers.model.effect import Effect
from audit_helpers.model.regression import Coefficient, Column, Regression
from audit_helpers.model.uncertainty import Clusters, Uncertainty
from audit_helpers.parallel import LARGE_LOG
from audit_helpers.scoring.authenticity import FAMILIES

# Practice can be told from session time only if this share of judgments comes after a rater's first session.
LATER_SESSIONS = 0.2
# It takes more where those come from under this share of the raters, who would set the rate of practice for all.
RETURNING_RATERS, LATER_SESSIONS_OF_A_FEW = 0.2, 1 / 3
FEWEST_EVENTS = 10
# Each taste of a rater's own uses up one of their judgments. With few, raters share one taste for the other styles.
MAIN_STYLES = ("authenticity", "length", "formatting", "custom")
ENOUGH_FOR_EVERY_TASTE = 150
# In standard errors, between the state of follow-up looks and that of their items' other looks.
FOLLOW_UPS_APART = 2.5
# From the middle, in units of the distance from fresh to late.
FARTHEST_STATE = 2.5
TOO_FEW = Reason(
    "too_few", "Too few judgments tell fresh from late within a rater.", "Collect more from each rater."
)

_Part = TypeVar("_Part")


class Untestable(Exception):
    """The log lacks what a model needs."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(str(reason))
        self.reason = reason


@once_per_log
def practice_is_inseparable(log: Log) -> bool:
    later = log.tested["career"] > log.tested["position"]
    few_return = later.groupby(log.tested["rater"]).any().mean() < RETURNING_RATERS
    return bool(later.mean() < (LATER_SESSIONS_OF_A_FEW if few_return else LATER_SESSIONS))


@once_per_log
def _works_in_step(log: Log, state: str) -> bool:
    """Whether the clock tells most of how far into a session raters are, as when all start together."""
    if "hour" not in log.tested:
        return False
    known = log.tested[["hour", state]].dropna()
    by_clock = known[state].groupby((2 * known["hour"]).astype(int)).transform("mean")
    return bool(by_clock.var() > known[state].var() / 2)


@once_per_log
def _raters_do_much(log: Log) -> bool:
    """Whether the rater of a typical judgment made enough of them to be given a taste for every style."""
    rater = log.tested["rater"].to_numpy()
    return bool(np.median(np.bincount(rater)[rater]) >= ENOUGH_FOR_EVERY_TASTE)


def side_term(log: Log) -> str:
    """The term that is the same for every judgment as it was shown."""
    return "side" if log.kind == "pairs" else "level"


def model_terms(log: Log, measure: str, holding: Collection[str]) -> tuple[str, ...]:
    """What the state is multiplied by in a measure's model. Measures with the same terms share one fit."""
    return _model_terms(log, measure, frozenset(holding))


@once_per_log
def _model_terms(log: Log, measure: str, holding: frozenset[str]) -> tuple[str, ...]:
    record = measure_named(log, measure)
    if reason := record.lacks(log):
        raise Untestable(reason)
    # The level at the mean of a rare style would hang on the few responses that have it.
    if not record.is_slope or measure == "level":
        return (measure,)
    styles = log.styles if _raters_do_much(log) else MAIN_STYLES
    names = {measure, *(name for name in styles if name in holding)}
    if "side" in holding or log.kind == "ratings":  # Without the level, ratings would have no intercept.
        names.add(side_term(log))
    if measure in FAMILIES:
        names = (names | set(FAMILIES)) - {"authenticity"}
    return tuple(sorted(name for name in names if not measure_named(log, name).lacks(log)))


class Panel:
    """The rows of one model in the order of their items, with its terms, its state and what it holds fixed.

    `outcome` is the answer minus a half where the terms are slopes, else the rate. `state` is 0 when fresh and
    1 when late, and `values` is the same in its own unit.
    """

    def __init__(self, log: Log, terms: tuple[str, ...], state: str, holding: Collection[str]) -> None:
        self.design, self.holding, self.state_name = _design_for(log, terms, state), holding, state
        self.measures = {name: measure_named(log, name) for name in terms}
        self.within_item, self.of_tastes = self.design.name == WITHIN_ITEM, self.measures[terms[0]].is_slope
        self._log, judgments = log, log.tested
        if self.of_tastes:
            outcome = judgments["first"].to_numpy() - 0.5
            columns = {name: measure.values(log).to_numpy() for name, measure in self.measures.items()}
        else:
            outcome = self._rate(log, terms[0])
            columns = {terms[0]: np.ones(len(judgments))}
        values, held = judgments[state].to_numpy(dtype=float), _held_states(log, state, holding)
        self.span = _span(log, state)
        state_scaled = (values - self.span[0]) / (self.span[1] - self.span[0])
        keep = self._usable_rows(state_scaled, [outcome, *columns.values(), *held.values()])
        self._built, self._rows = _built_parts(log), np.packbits(keep).tobytes()
        self.places, self.index, self.item, self.rater, self.first_look = self.shared(
            "rows", lambda: _in_item_order(judgments, keep)
        )

        self.values, self.state = self._kept(state, values), self._kept(f"{state}, scaled", state_scaled)
        # Every rate's term is the same column of ones.
        self._term_names = terms if self.of_tastes else ("one",)
        self.terms = {
            name: self._kept(f"term {shared}", columns[name])
            for name, shared in zip(terms, self._term_names, strict=True)
        }
        self.held = {name: self._kept(name, column) for name, column in held.items()}
        self.outcome_name = "choice" if self.of_tastes else f"rate of {terms[0]}"
        self.outcome = self._observed = self._kept(self.outcome_name, outcome)
        self._require_enough(terms[0])
        if terms == ("agreement",) and self.within_item:
            # Two raters' agreement with each other cancels from their difference, and dilutes it.
            raters = np.bincount(self.item)[self.item]
            self.outcome = self.outcome * (raters - 1) / np.maximum(raters - 2, 1)
        self.clusters = self._clusters()
        self.period = self._hold_the_date()
        if self.within_item and self.shared(
            ("follow-ups differ", state), self._follow_ups_have_their_own_time
        ):
            self.held["follow-up"] = follow_ups(log)[self.places].astype(float)

    def shared(self, key: Hashable, build: Callable[[], _Part]) -> _Part:
        """Something that every model on the same rows can use."""
        key = (key, self.within_item, self._rows)
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def _kept(self, name: str, column: np.ndarray) -> np.ndarray:
        return self.shared(("column", name), lambda: column[self.places])

    def _usable_rows(self, state: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
        judgments = self._log.tested
        keep = np.all([np.isfinite(column) for column in columns], axis=0)
        keep &= independent_looks(self._log).to_numpy()
        # One endless session would otherwise set the slope for all.
        keep &= np.abs(state - 0.5) <= FARTHEST_STATE
        if self.within_item:
            item, first_look = judgments["item"].to_numpy(), ~judgments["repeat"].to_numpy()
            keep &= np.bincount(item, first_look & keep)[item] >= 2
        return keep

    def _clusters(self) -> Clusters:
        judgments, state = self._log.tested, self.state_name
        groups = {
            name: self._kept(name, judgments[name].to_numpy())
            for name in ("day", f"{state}_group")
            if name in judgments
        }
        in_step = state in ALONG_SESSION and _works_in_step(self._log, state)
        return self.shared(
            ("clusters", in_step, *groups),
            lambda: Clusters(self.item, self.rater, groups, self.within_item, in_step),
        )

    def _hold_the_date(self) -> np.ndarray | None:
        """Each row's period, if periods get their own effects. A step and a trend join the held states instead."""
        judgments, control = self._log.tested, self.design.date
        if not date_can_be_held(self._log, self.state_name):
            return None
        period = self.shared("periods", lambda: periods(judgments["day"].to_numpy()[self.places]))
        if control is DateControl.EACH_DAY:
            return period
        if control is DateControl.NONE:
            could_mislead = "practice" in self.held and self.design.obstacle is None
            dated = could_mislead and changes_with_the_date(
                period, self.rater, self.outcome, self.terms.values()
            )
            return period if dated else None
        step = likeliest_step(period, self.state, self.outcome, self.terms.values())
        self.held |= {"date trend": period.astype(float), f"date step {step}": (period >= step).astype(float)}
        return None

    def _follow_ups_have_their_own_time(self) -> bool:
        """As when redone work is served first. Such looks may differ for reasons that the log does not show, such
        as a rejected answer that they replace."""
        follow_up = follow_ups(self._log)[self.places]
        item_mean = np.bincount(self.item, self.state) / np.bincount(self.item)
        apart = (self.state - item_mean[self.item])[follow_up]
        by_rater = np.bincount(self.rater[follow_up], apart)
        return bool(abs(by_rater.sum()) > FOLLOW_UPS_APART * np.linalg.norm(by_rater))

    @cached_property
    def shared_tastes(self) -> dict[str, np.ndarray]:
        """The gaps of the styles that are held fixed with one taste for all raters."""
        if not self.of_tastes or list(self.terms) == ["level"]:
            return {}
        log, taken = self._log, {*MAIN_STYLES, *self.terms}
        others = [
            measure_named(log, name) for name in log.styles if name in self.holding and name not in taken
        ]
        return {
            style.name: self._kept(f"term {style.name}", style.values(log).to_numpy())
            for style in others
            if not style.lacks(log)
        }

    @cached_property
    def common(self) -> np.ndarray:
        """Whether each row is of an item that most of the team meets, such as a gold pair."""
        return self.shared("common", lambda: common_items(self._log.tested)[self.places])

    @cached_property
    def by_terms(self) -> np.ndarray:
        """The outcome as the terms alone predict it, for all raters and states alike."""
        terms = np.column_stack(list(self.terms.values()))
        return terms @ np.linalg.lstsq(terms.T @ terms, terms.T @ self.outcome)[0]

    @property
    def uses_anchor(self) -> bool:
        """Pairs that cannot carry a verdict keep the plain comparison, as earlier reports gave it."""
        return not self.within_item and (self.design.obstacle is None or self._log.kind == "ratings")

    @cached_property
    def anchor(self) -> np.ndarray:
        """The rest of the outcome, as the item's models and gold answer predict it from other raters."""
        features = item_features(self._log, self.of_tastes)
        if features is None or not self.uses_anchor:
            return np.zeros(len(self.item))
        return from_features(features[self.places], self.outcome - self.by_terms, self.rater)

    def _rate(self, log: Log, name: str) -> np.ndarray:
        measure = self.measures[name]
        values = measure.values(log).to_numpy(dtype=float)
        if name == "agreement":
            item, counted = (
                log.tested["item"].to_numpy(),
                np.isfinite(values) & independent_looks(log).to_numpy(),
            )
            return np.where(
                np.bincount(item, counted)[item] >= (3 if self.within_item else 2), values, np.nan
            )
        return values if measure.log_offset is None else np.log(values + measure.log_offset)

    def _require_enough(self, measure: str) -> None:
        if len(self.item) < FEWEST_JUDGMENTS or self.rater.max() + 1 < FEWEST_RATERS:
            if measure != "agreement":
                raise Untestable(TOO_FEW)
            item = self._log.item_word
            raise Untestable(
                Reason(
                    "few_panels", f"Too few {item}s have three raters.", f"Have each {item} judged by three."
                )
            )
        events = min((self.outcome > self.outcome.min()).sum(), (self.outcome < self.outcome.max()).sum())
        if events < FEWEST_EVENTS and not self.of_tastes:
            label = self.measures[measure].label
            cause = (
                "The log has almost no ties."
                if measure == "ties"
                else f"There is hardly any variation in {label}."
            )
            raise Untestable(Reason("hardly_varies", cause))

    def regression(self, extra: dict[Column, np.ndarray] | None = None) -> Regression:
        """Each term times each state, net of the item and of each rater's own level of each term.

        `extra` adds columns, or replaces those with the same (state, term).
        """
        states = {self.state_name: self.state, **self.held}
        own = list(self.terms.values())
        if "raters" not in self.holding:
            states["always"], own = np.ones(len(self.item)), []
        if not self.within_item and self.common.any():
            # Gold pairs are easier than the queue's, and may all come first.
            states["common items"] = self.common.astype(float)
        absorber = self.shared(
            ("absorber", self._term_names, len(own), self.period is None),
            lambda: Absorber(self.item, self.rater, own, self.within_item, self.period),
        )
        columns = {
            (state, term): (along * values).astype(absorber.precision, copy=False)
            for state, along in states.items()
            for term, values in (self.terms | self.shared_tastes).items()
        }
        columns |= {("always", style): gap for style, gap in self.shared_tastes.items()}
        if self.within_item and "side" in self.terms:
            # Where sides are shuffled, the side's pull differs by item, and would pass for a change if
            # close calls came late.
            columns[f"item's mean {self.state_name}", "side"] = (
                absorber.item_mean(self.state) * self.terms["side"]
            )
        if self.uses_anchor and self.anchor.any():
            columns[f"anchor of {self.outcome_name}", "one"] = self.anchor
        usual = {name: name if self.of_tastes else name[0] for name in columns if name not in (extra or {})}
        known = absorber.absorb_once({key: columns[name] for name, key in usual.items()})
        return Regression(
            {**columns, **(extra or {})}, absorber, {name: known[key] for name, key in usual.items()}
        )

    def own_state(self) -> np.ndarray:
        """The state, net of its rater's mean and of what is held fixed."""
        if self.period is None:
            by_rater = Absorber(self.rater, self.rater, [], within_item=True)
        else:
            by_rater = Absorber(self.rater, self.period, [np.ones(len(self.item))], within_item=True)
        if not self.held:
            return by_rater.absorb([self.state])[0].residuals
        return Regression(self.held, by_rater).solve([self.state])[1][0]

    def raw_effect(
        self,
        measure: str,
        value: float,
        uncertainty: Uncertainty,
        allowance: tuple[float, float] = (0.0, 0.0),
        rows: np.ndarray | None = None,
    ) -> Effect:
        """An effect in the outcome's own unit. `rows` marks the group that it is of, if any."""
        return Effect(
            measure=measure,
            state=self.state_name,
            estimate=value,
            uncertainty=uncertainty,
            design=self.design.name,
            judgments=len(self.item) if rows is None else int(rows.sum()),
            fresh=self.span[0],
            late=self.span[1],
            allowance=allowance,
            obstacle=self.design.obstacle,
            blind_spot=self.design.blind_spot,
            caveats=self.design.caveats,
        )

    def in_unit(self, raw: Effect, rows: np.ndarray | None = None) -> Effect:
        """A raw effect in its measure's unit, with its level."""
        record, level = self.measures[raw.measure], self._fresh_level(raw.measure, raw.estimate, rows)
        scale = record.scale
        if record.log_offset is None:
            level = record.neutral + scale * level
        else:
            # From logs to the unit by the chord, so that late less fresh is the estimate and p stays as it is.
            scale = float(np.exp(level) * special.exprel(raw.estimate))
            level = float(np.exp(level)) - record.log_offset
        return replace(raw, level=level, unit=record.unit).scaled(scale)

    def effect(self, measure: str, found: Coefficient, inflation: float) -> Effect:
        """A coefficient as it stands, in the measure's unit."""
        uncertainty = self.clusters(found.influence, found.weights, inflation)
        return self.in_unit(self.raw_effect(measure, found.value, uncertainty))

    def _fresh_level(self, measure: str, change: float, rows: np.ndarray | None) -> float:
        """The mean rate or slope over the judgments, less the part of the `change` that they had undergone."""
        inside = slice(None) if rows is None else rows
        terms = [values[inside] for values in self.terms.values()]
        own = terms[list(self.terms).index(measure)]
        mean = np.linalg.lstsq(
            np.array([[one @ other for other in terms] for one in terms]),
            np.array([one @ self._observed[inside] for one in terms]),
        )[0][list(self.terms).index(measure)]
        return float(mean - change * (own**2 @ self.state[inside]) / max(own @ own, 1e-12))


def _design_for(log: Log, terms: tuple[str, ...], state: str) -> Design:
    design = choose_design(log, state)
    if terms != ("agreement",) or not design.checked:
        return design
    # Two raters of an item share one agreement, so a second look cannot check it.
    if design.trusts_order:
        return replace(design, checked=False, caveats=(*design.caveats, rests_on_order(log)))
    return replace(design, checked=False, name=WITHIN_ITEM)


def free_memory(log: Log) -> None:
    """Let go of what a large log's models share. The models themselves stay."""
    if len(log.every_dimension) > LARGE_LOG:
        for each in log.derived():
            _built_parts(each).clear()


@once_per_log
def _built_parts(log: Log) -> dict[tuple, Any]:
    """Models along different states mostly use the same rows, and so the same absorber and clusters."""
    return {}


def _in_item_order(judgments: pd.DataFrame, keep: np.ndarray) -> tuple:
    """The kept rows' places, index, items and raters numbered anew, and first looks. Sums by item are then fast."""
    item = judgments["item"].to_numpy()
    at = np.flatnonzero(keep)[np.argsort(item[keep], kind="stable")]
    renumbered = np.cumsum(np.diff(item[at], prepend=item[at[:1]]) > 0)
    rater = pd.factorize(judgments["rater"].to_numpy()[at])[0]
    return at, judgments.index[at], renumbered, rater, ~judgments["repeat"].to_numpy()[at]


def _held_states(log: Log, state: str, holding: Collection[str]) -> dict[str, np.ndarray]:
    held = {}
    if log.session_state is not None:
        along_session = state in ALONG_SESSION
        if "practice" in holding and not (along_session and practice_is_inseparable(log)):
            held["practice"] = np.log1p(log.tested["career"].to_numpy(dtype=float))
        if "session" in holding and not along_session:
            held |= _bent(log, "session", log.session_state, (0, 0.1, 0.3, 0.6))
    if "hour" in holding and "hour" in log.tested and state != "hour":
        held |= _bent(log, "hour", "hour", (0, 0.2, 0.4, 0.6, 0.8))
    return held


@once_per_log
def _bent(log: Log, name: str, state: str, quantiles: tuple[float, ...]) -> dict[str, np.ndarray]:
    """A line bent at these quantiles. What a straight one missed, such as a step at lunch, would be blamed
    on the state under test."""
    values = log.tested[state].to_numpy(dtype=float)
    return {
        f"{name} {knot}": (values - knot).clip(min=0) for knot in np.unique(np.nanquantile(values, quantiles))
    }


@once_per_log
def _span(log: Log, state: str) -> tuple[float, float]:
    return fresh_and_late(log.tested[state].dropna().to_numpy(dtype=float))
