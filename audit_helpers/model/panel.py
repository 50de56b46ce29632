"""What a model is given (the judgments that enter it, as arrays, and the design that chose them), and its fit.

For rater r on item i, in state s, with a term x for the side and for each style's gap:

    y = a_i + Σ_x (b_x s + c_rx + d_x · held) x + error

b_x is the shift, and c_rx the rater's own taste. A rate has one term, which is always 1. Between items there is no a_i.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import sparse

from audit_helpers.errors import Reason
from audit_helpers.model.absorbing import (
    COLLINEAR,
    Absorber,
    Coefficient,
    Column,
    Regression,
    net_of,
    slopes_on,
)
from audit_helpers.model.effect import ShapeName, p_value
from audit_helpers.model.uncertainty import Clusters, Uncertainty

WITHIN_ITEM, BETWEEN_ITEM = "within_item", "between_item"
PRELABEL = "the pre-label"
"""The term that holds it fixed."""
# Where overlap is thin, it takes this many second looks to check a comparison between items.
FEWEST_WHEN_THIN = 200
FOLDS = 5
# Each model's strength in the anchor is shrunk toward zero by this many imaginary judgments.
SHRINKAGE = 10.0
# One for tastes and one for rates. Each keeps its last model's columns, which are most of an audit's memory.
ABSORBERS_KEPT = 2

_Built = TypeVar("_Built")


@dataclass(frozen=True)
class Design:
    """What is compared, and what that can show."""

    name: str
    obstacle: Reason | None = None
    """Why it cannot carry a verdict."""
    balance: pd.DataFrame | None = None
    blind_spot: Reason | None = None
    caveats: tuple[Reason, ...] = ()
    checked: bool = False
    """Between items, with each estimate checked against the second looks."""
    declared_random: bool = False
    trusts_order: bool = False
    """A random order was declared, and nothing about the items belies it."""
    item_word: str = "pair"

    def noting(self, *caveats: Reason) -> "Design":
        return replace(self, caveats=(*self.caveats, *caveats))

    @property
    def more_raters(self) -> str:
        return f"Have each {self.item_word} judged by three raters, each in a separate random order."

    @property
    def no_overlap(self) -> Reason:
        item = self.item_word
        return Reason(
            "no_overlap",
            f"Too few {item}s have a second rater, so a change in the raters cannot be told from a change in the "
            f"{item}s.",
            f"{self.more_raters} If {item}s were already served in random order, say so with --random-order.",
        )

    @property
    def rests_on_order(self) -> Reason:
        return Reason(
            "rests_on_order",
            f"This rests on the declared random order: too few {self.item_word}s have a second rater to check it.",
            f"Have a tenth of the {self.item_word}s judged by a second rater.",
        )


class Cache:
    """Builds each thing once. With `most`, it keeps only so many of those last used."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._built: dict[Hashable, object] = {}

    def __call__(self, name: Hashable, build: Callable[[], _Built]) -> _Built:
        built = self._built.pop(name, None)
        while self._most and len(self._built) >= self._most:
            self._built.pop(next(iter(self._built.copy()), None), None)  # Other threads may be here too.
        self._built[name] = built = build() if built is None else built
        return cast(_Built, built)


class Scale(NamedTuple):
    """From a coefficient to its measure's unit."""

    unit: str
    factor: float
    neutral: float
    log_offset: float | None


class Part(NamedTuple):
    """A part of the session. `values` is 1 inside it and 0 outside; or for a second line, 0 fresh and 1 late."""

    words: str
    values: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel:
    """The rows of one model, in the order of their items. Every array has a value for each row."""

    design: Design
    item: np.ndarray
    rater: np.ndarray
    first_look: np.ndarray
    common: np.ndarray
    """Whether the item is one that most of the team meets, such as a gold pair."""
    clusters: Clusters

    state_name: str
    span: tuple[float, float]
    """The state's fresh and late values."""
    state: np.ndarray
    """0 when fresh and 1 when late."""

    scales: Mapping[str, Scale]
    """For each term whose shift is wanted."""
    terms: Mapping[str, np.ndarray]
    """What the state is multiplied by. A rate has one term, which is always 1."""
    of_tastes: bool
    observed: np.ndarray
    """The answer less a half where the terms are tastes, else the rate."""
    outcome: np.ndarray
    """What is fitted: `observed`, unless a rate had to be put on another footing."""

    own_tastes: bool
    """Whether each rater has their own level of each term."""
    shared_tastes: Mapping[str, np.ndarray]
    """Terms that are held fixed with one level for all raters."""
    held: Mapping[Hashable, np.ndarray]
    """Other states, each of which is crossed with every term."""
    period: np.ndarray | None = None
    """Set where each period has its own level of each term."""
    net_of_guessing: bool
    features: sparse.csr_array | None
    """Set where items are compared on an anchor: columns for their models and gold answers."""

    strata: Sequence[tuple[np.ndarray, Reason]]
    """For each way of dividing the work: a number for each row's stratum, and what to say if it matters."""
    groups: Mapping[str, np.ndarray]
    through: np.ndarray | None
    """Along the session: from 0 for a session's first judgment to 1 for its last."""
    parts: Mapping[ShapeName, Part]
    of_close_calls: bool
    """Whether the rate, such as ties, would differ on the calls that raters put off."""
    judged: np.ndarray | None = None
    """Between items: the outcome as a model that judged the item would have it, or NaN."""

    shared: Cache
    """What every model on the same rows can use, such as their absorber."""

    @property
    def within_item(self) -> bool:
        return self.design.name == WITHIN_ITEM

    @cached_property
    def by_terms(self) -> np.ndarray:
        """The outcome as the terms alone predict it, for all raters and states alike."""
        return self.predicted(self.outcome, slice(None))

    def predicted(self, outcome: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Each row's outcome as the terms alone predict it, from their slopes in `rows`."""
        terms = np.column_stack(list(self.terms.values()))
        return terms @ slopes_on(terms[rows], outcome[rows])

    @cached_property
    def anchor(self) -> np.ndarray:
        """The rest of the outcome, as the item's `features` predict it from other raters.

        Where most items have one rater, it does some of what a second would. It holds the models behind the
        responses fixed, and it shows guessing: a rater who guesses follows it less.
        """
        if self.features is None:
            return np.zeros(len(self.item))
        return from_features(self.features, self.outcome - self.by_terms, self.rater)

    def regression(self, extra: Mapping[Column, np.ndarray] | None = None) -> Regression:
        """Each term times each state, net of the item and of each rater's own level of each term.

        `extra` adds columns, or replaces those with the same (state, term).
        """
        extra = dict(extra or {})
        states = {self.state_name: self.state, **self.held}
        if not self.own_tastes:
            states["always"] = np.ones(len(self.item))
        if not self.within_item and self.common.any():
            # Gold pairs are easier than the queue's, and may all come first.
            states["common items"] = self.common.astype(float)
        absorber = self.absorber(self.of_tastes, self.own_tastes)
        columns: dict[Column, np.ndarray] = {
            (state, term): (along * values).astype(absorber.precision, copy=False)
            for state, along in states.items()
            for term, values in {**self.terms, **self.shared_tastes}.items()
        }
        columns |= {("always", style): gap for style, gap in self.shared_tastes.items()}
        if self.within_item and "side" in self.terms:
            # Where sides are shuffled, the side's pull differs by item, and would pass for a change if
            # close calls came late.
            mean_state = absorber.item_mean(self.state)
            columns[("item's mean", self.state_name), "side"] = mean_state * self.terms["side"]
        if self.anchor.any():
            extra["anchor", "one"] = self.anchor
        # Every rate's term is the same column of ones, so rates share their columns.
        usual = {name: name if self.of_tastes else name[:1] for name in columns if name not in extra}
        known = absorber.absorb_once({key: columns[name] for name, key in usual.items()})
        return Regression({**columns, **extra}, absorber, {name: known[key] for name, key in usual.items()})

    def absorber(self, of_tastes: bool = False, by_rater: bool = True) -> Absorber:
        """Removes each rater's mean or tastes, and those of any periods and items that are held fixed."""
        terms = self.terms if of_tastes else {"rate": np.ones(len(self.item))}
        own = list(terms.values()) if by_rater else []
        absorbers = self.shared("absorbers", lambda: Cache(ABSORBERS_KEPT))
        return absorbers(
            (of_tastes, *terms, by_rater, self.period is None),
            lambda: Absorber(self.item, self.rater, own, self.within_item, self.period),
        )

    def own_state(self, inside: np.ndarray | float = 1.0) -> np.ndarray:
        """The state, net of its rater, of its item if that is held fixed, and of the held states.

        Raters and items are removed together. Where an item's raters reach it at about the same minute, their
        distances from their own means would mostly tell who works long sessions. `inside` marks a group whose
        state alone is wanted. It is marked first, or the other groups' states would come in through the item.
        """
        absorber = self.absorber()
        marked = self.state if np.all(inside) else (self.state - self.state.mean()) * inside
        (state,) = absorber.absorb([marked])
        held = absorber.absorb_once({(name,): values for name, values in self.held.items()})
        own, *others = (each.residuals.astype(float) for each in (state, *held.values()))
        return net_of(np.array(others).T, own, COLLINEAR) if others else own


class Fit:
    """A panel's regression, solved. `extra` is as for `Panel.regression`."""

    def __init__(self, panel: Panel, extra: dict[Column, np.ndarray] | None = None) -> None:
        self.panel, self.regression = panel, panel.regression(extra)
        (self._outcome,) = self.regression.absorber.absorb([panel.outcome])
        (self._coefficients,), (self.residuals,) = self.regression.solve([self._outcome])

    def coefficient(self, column: Column) -> Coefficient | None:
        if not self.regression.can_estimate(column):
            return None
        value = self._coefficients[self.regression.names.index(column)]
        weights = self.regression.weights(column)
        return Coefficient(float(value), weights * self.residuals, weights)

    def added(self, column: np.ndarray) -> Coefficient | None:
        """The coefficient of one more column. None if the model leaves nothing of it."""
        (left,) = self.regression.residuals(column)
        if left @ left < 1e-6 * (column @ column):
            return None
        weights = left / (left @ left)
        size = float(weights @ self.residuals)
        return Coefficient(size, weights * (self.residuals - size * left), weights)

    def beside(self, found: Coefficient, columns: list[np.ndarray]) -> Coefficient:
        """What is left of a coefficient with more columns in the model (Frisch-Waugh-Lovell)."""
        left = self.regression.residuals(*columns)
        on_outcome = np.linalg.pinv(left @ left.T) @ left
        sizes = on_outcome @ self.residuals
        loadings = np.array(columns) @ found.weights
        weights = found.weights - loadings @ on_outcome
        influence = weights * (self.residuals - sizes @ left)
        return Coefficient(found.value - float(loadings @ sizes), influence, weights)

    def uncertainty(self, found: Coefficient) -> Uncertainty:
        return self.panel.clusters(found.influence, found.weights, self.regression.inflation)

    def p(self, found: Coefficient) -> float:
        return p_value(found.value, self.uncertainty(found))

    @cached_property
    def background(self) -> np.ndarray:
        """How far raters' own tastes and the held states put each judgment from its item's others."""
        return self.regression.background(self._outcome, self._coefficients, self.panel.state_name)

    @cached_property
    def second_looks(self) -> tuple[np.ndarray, Regression | None]:
        """The rows of items that have a second rater, and the same columns fitted within those items."""
        panel = self.panel
        usable = panel.first_look & ~panel.common
        rows = usable & (np.bincount(panel.item, usable)[panel.item] >= 2)
        if not rows.any():
            return rows, None
        item = np.unique(panel.item[rows], return_inverse=True)[1]
        absorber = Absorber(item, item, [], within_item=True)
        columns = {name: values[rows] for name, values in self.regression.columns.items()}
        if "side" in panel.terms:
            columns["item's mean", "side"] = absorber.item_mean(panel.state[rows]) * panel.terms["side"][rows]
        return rows, Regression(columns, absorber)


def from_features(features: sparse.csr_array, rest: np.ndarray, rater: np.ndarray) -> np.ndarray:
    """Ridge predictions of `rest`, each fitted on the raters of the other folds."""
    predicted = np.zeros(len(rest))
    gram, moments = (features.T @ features).toarray(), features.T @ rest
    gram += SHRINKAGE * np.eye(len(gram))
    for fold in range(FOLDS):
        inside = rater % FOLDS == fold
        own = features[inside]
        strengths = np.linalg.solve(gram - (own.T @ own).toarray(), moments - own.T @ rest[inside])
        predicted[inside] = own @ strengths
    return predicted
