"""The judgments that enter one model, as arrays."""

from collections.abc import Callable, Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.estimating.absorbing import Absorber
from audit_helpers.estimating.design import (
    FEWEST_JUDGMENTS,
    FEWEST_RATERS,
    WITHIN_ITEM,
    choose_design,
    fresh_and_late,
)
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.measures import is_taste, measure_rate, missing_for_taste, taste_term
from audit_helpers.estimating.regression import Coefficient, Regression
from audit_helpers.estimating.uncertainty import Clusters
from audit_helpers.measuring.authenticity import FAMILIES
from audit_helpers.measuring.log import Log, once_per_log
from audit_helpers.parallel import LARGE_LOG
from audit_helpers.settings import STYLES

# Practice can be told from session time only if this share of judgments comes after a rater's first session.
LATER_SESSIONS = 0.2
FEWEST_EVENTS = 10
# From the middle, in units of the distance from fresh to late.
FARTHEST_STATE = 2.5
TOO_FEW = "Too few judgments tell fresh from late within a rater. Collect more from each rater."


class Untestable(Exception):
    """The message says what the log lacks."""


@once_per_log
def practice_is_inseparable(log: Log) -> bool:
    return bool((log.tested["career"] > log.tested["position"]).mean() < LATER_SESSIONS)


@once_per_log
def _works_in_step(log: Log, state: str) -> bool:
    """Whether the clock tells most of how far into a session raters are, as when all start together."""
    if "hour" not in log.tested:
        return False
    known = log.tested[["hour", state]].dropna()
    by_clock = known[state].groupby((2 * known["hour"]).astype(int)).transform("mean")
    return bool(by_clock.var() > known[state].var() / 2)


def model_terms(log: Log, measure: str, holding: Collection[str]) -> tuple[str, ...]:
    """What the state is multiplied by in a measure's model. Measures with the same terms share one fit."""
    if not is_taste(log, measure):
        return (measure,)
    if reason := missing_for_taste(log, measure):
        raise Untestable(reason)
    names = {measure, *(name for name in (*STYLES, "side") if name in holding)}
    if measure in FAMILIES:
        names = (names | set(FAMILIES)) - {"authenticity"}
    return tuple(sorted(name for name in names if not missing_for_taste(log, name)))


class Panel:
    """`outcome` is the choice minus a half where the terms are tastes, else the rate."""

    def __init__(self, log: Log, terms: tuple[str, ...], state: str, holding: Collection[str]) -> None:
        self.design, self.holding, self.state_name = choose_design(log, state), holding, state
        self.within_item, self.of_tastes = self.design.name == WITHIN_ITEM, is_taste(log, terms[0])
        judgments = log.tested
        if self.of_tastes:
            outcome = judgments["first"].to_numpy() - 0.5
            columns = {name: taste_term(log, name).to_numpy() for name in terms}
        else:
            outcome = measure_rate(log, terms[0], self.within_item).to_numpy()
            columns = {terms[0]: np.ones(len(judgments))}
        values, held = judgments[state].to_numpy(dtype=float), _held_states(log, state, holding)
        item, first_look = judgments["item"].to_numpy(), ~judgments["repeat"].to_numpy()
        keep = np.all(
            [np.isfinite(each) for each in (outcome, values, *columns.values(), *held.values())], axis=0
        )
        self.span = _span(log, state)
        state_scaled = (values - self.span[0]) / (self.span[1] - self.span[0])
        # One endless session would otherwise set the slope for all.
        keep &= np.abs(state_scaled - 0.5) <= FARTHEST_STATE
        if self.within_item:
            keep &= np.bincount(item, first_look & keep)[item] >= 2

        self._built, self._rows = _built_parts(log), np.packbits(keep).tobytes()
        at, self.index, self.item, self.rater, self.first_look = self._shared(
            "rows", lambda: _in_item_order(judgments, keep)
        )

        def kept(name: str, column: np.ndarray) -> np.ndarray:
            return self._shared(("column", name), lambda: column[at])

        self.values = kept(state, values)
        self.terms = {name: kept(f"term {name * self.of_tastes}", column) for name, column in columns.items()}
        self.held = {name: kept(name, column) for name, column in held.items()}
        self.outcome_name = "choice" if self.of_tastes else f"rate of {terms[0]}"
        self.outcome = kept(self.outcome_name, outcome)
        self._require_enough(terms[0])
        if terms == ("agreement",) and self.within_item:
            # Two raters' agreement with each other cancels from their difference, and dilutes it.
            raters = np.bincount(self.item)[self.item]
            self.outcome = self.outcome * (raters - 1) / np.maximum(raters - 2, 1)
        self.state = kept(f"{state}, scaled", state_scaled)
        shared = {
            name: kept(name, judgments[name].to_numpy())
            for name in ("day", f"{state}_group")
            if name in judgments
        }
        in_step = state in ("minutes", "position") and _works_in_step(log, state)
        self.clusters = self._shared(
            ("clusters", in_step, *shared),
            lambda: Clusters(self.item, self.rater, shared, self.within_item, in_step),
        )

    def _shared(self, key: Hashable, build: Callable[[], Any]) -> Any:
        key = (key, self.within_item, self._rows)
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def _require_enough(self, measure: str) -> None:
        if len(self.item) < FEWEST_JUDGMENTS or self.rater.max() + 1 < FEWEST_RATERS:
            three = "Too few pairs have three raters. Have each pair judged by three."
            raise Untestable(three if measure == "agreement" else TOO_FEW)
        events = min((self.outcome > self.outcome.min()).sum(), (self.outcome < self.outcome.max()).sum())
        if events < FEWEST_EVENTS and not self.of_tastes:
            raise Untestable(
                "The log has almost no ties."
                if measure == "ties"
                else f"{measure.capitalize()} hardly varies."
            )

    def regression(self, extra: dict | None = None) -> Regression:
        """Each term times each state, net of the item and of each rater's own level of each term.

        `extra` adds columns, or replaces those with the same (state, term).
        """
        states = {self.state_name: self.state, **self.held}
        columns: dict = {
            (state, term): along * values
            for state, along in states.items()
            for term, values in self.terms.items()
        }
        own = list(self.terms.values())
        if "raters" not in self.holding:
            columns |= {("always", term): values for term, values in self.terms.items()}
            own = []
        key = ("absorber", tuple(self.terms) * self.of_tastes, len(own))
        absorber = self._shared(key, lambda: Absorber(self.item, self.rater, own, self.within_item))
        if self.within_item and "side" in self.terms:
            # Where sides are shuffled, the side's pull differs by item, and would pass for a change if
            # close calls came late.
            columns[f"item's mean {self.state_name}", "side"] = (
                absorber.item_mean(self.state) * self.terms["side"]
            )
        # Every rate's term is a column of ones.
        usual = {name: name if self.of_tastes else name[0] for name in columns if name not in (extra or {})}
        known = absorber.absorb_once({key: columns[name] for name, key in usual.items()})
        return Regression(
            columns | (extra or {}), absorber, {name: known[key] for name, key in usual.items()}
        )

    def own_state(self) -> np.ndarray:
        """The state, net of its rater's mean and of the states held fixed."""
        by_rater = Absorber(self.rater, self.rater, [], within_item=True)
        if not self.held:
            return by_rater.absorb([self.state])[0].residuals
        return Regression(self.held, by_rater).solve([self.state])[1][0]

    def effect(
        self, measure: str, found: Coefficient, inflation: float, allowance: tuple[float, float] = (0.0, 0.0)
    ) -> Effect:
        uncertainty = self.clusters(found.influence, found.weights, inflation)
        rows, design = len(self.item), self.design
        effect = Effect(
            measure,
            self.state_name,
            found.value,
            uncertainty,
            design.name,
            rows,
            *self.span,
            allowance,
            design.obstacle,
            design.blind_spot,
        )
        return effect.scaled(100)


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
        along_session = state in ("minutes", "position")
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
