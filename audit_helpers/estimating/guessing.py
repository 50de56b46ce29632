"""Separate a change of taste from more guessing.

Guessing pulls every preference toward 50%, which looks like a penalty on whatever raters like. The
`pull` is the relative change, from fresh to late, in how strongly an item's lean shows in a choice.
"""

from dataclasses import dataclass

import numpy as np

from audit_helpers.estimating.panel import Panel
from audit_helpers.estimating.regression import Coefficient, Regression

WEAK_INSTRUMENT = 10.0
# Where the log says nothing about guessing: up to half of late judgments are blind, against none when fresh.
ASSUMED_PULL = -2 / 3
ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class Guessing:
    method: str
    """measured (from each item's other raters), bounded (by agreement) or assumed."""
    pull: Coefficient | None
    bounds: tuple[float, float]
    regressor: np.ndarray
    residuals: np.ndarray
    first_stage_f: float

    def net_of(self, plain: Coefficient) -> tuple[Coefficient, tuple[float, float]]:
        """The coefficient net of measured guessing, and how far unmeasured guessing could move it."""
        taste = float(plain.weights @ self.regressor)
        if self.pull is None:
            low, high = sorted(-pull * taste for pull in self.bounds)
            return plain, (low, high)
        net = Coefficient(
            plain.value - taste * self.pull.value,
            plain.weights * self.residuals - taste * self.pull.influence,
            plain.weights - taste * self.pull.weights,
        )
        return net, (0.0, 0.0)


def measure_guessing(
    panel: Panel,
    regression: Regression,
    plain: np.ndarray,
    background: np.ndarray,
    rows: np.ndarray | float = 1.0,
) -> Guessing:
    """`plain` is the regression's residuals. `background` is how far each rater's own tastes put their lean
    from the item's. Guessing shrinks that too. `rows` marks the group whose guessing is wanted, if not everyone's."""
    lean, item, state = panel.outcome, panel.item, (panel.state - panel.state.mean()) * rows
    if not panel.within_item:
        terms = np.column_stack(list(panel.terms.values()))
        return _bounded(panel, state * (terms @ np.linalg.lstsq(terms, lean)[0]), 0.0)
    shared = state * regression.absorber.item_mean(lean)
    regressor = shared + state * background
    instrument, own_noise, own_state = _instrument(panel, state, panel.own_state() * rows)
    moved, instrument = regression.solve([shared, instrument])[1]
    # Raters' effects soak up their share of that noise too, which matters when each rater did little.
    first_stage = instrument * moved - own_noise / regression.inflation
    strength = first_stage.sum()
    expected = strength * instrument**2 / max(instrument @ instrument, 1e-12)
    noise = (np.bincount(item, first_stage - expected) ** 2).sum()
    first_stage_f = strength**2 / noise if strength > 1e-9 and noise > 0 else 0.0
    if first_stage_f < WEAK_INSTRUMENT:
        return _bounded(panel, regressor, first_stage_f)
    value = instrument @ plain / strength
    # A residual holds the other raters' noise, as the instrument does. That cancels within an item, but
    # would add up over a rater's day and pass for a shared shock.
    size = regression.absorber.item_size
    echo = own_state * (np.bincount(item, plain**2) / np.maximum(size - 1, 1) / size)[item]
    influence = (instrument * plain + echo - value * first_stage) / strength
    pull = Coefficient(float(value), influence, instrument / strength)
    return Guessing("measured", pull, (0.0, 0.0), regressor, plain - value * moved, first_stage_f)


def _instrument(
    panel: Panel, state: np.ndarray, own_state: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each judgment, the sum over its item's other judgments of the two's difference in state times the
    mean lean of the rest. In closed form, so that the cost does not grow with the raters an item.

    The state is the rater's own, so that raters who were always careless do not count as tiring. Also
    returns the part of instrument × regressor that is one judgment's noise met in both, and that state.
    """
    lean, item, first_look = panel.outcome, panel.item, panel.first_look

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(item, values * first_look)[item]

    raters = total(np.ones(len(item)))
    usable = first_look & (raters >= 3)
    raters = np.maximum(raters, 3)
    own = own_state - total(own_state) / raters
    shown = state - total(state) / raters
    scale = usable / (raters * (raters - 2))
    others = total(lean) - lean
    instrument = scale * ((raters - 1) * own * others + total(own * lean) - own * lean)
    reach = scale * ((raters - 1) * total(own * shown) - raters * own * shown)
    own_noise = reach * lean * (lean - others / (raters - 1)) / np.bincount(item)[item]
    return instrument, own_noise, own * usable


def _bounded(panel: Panel, regressor: np.ndarray, first_stage_f: float) -> Guessing:
    """Raters who guess agree less about whatever the styles do not explain, which limits the pull."""
    lean, item, first_look, state = panel.outcome, panel.item, panel.first_look, panel.state
    terms = np.column_stack(list(panel.terms.values()))
    styles = np.hstack([terms, terms * state[:, None]])
    rest = (lean - styles @ np.linalg.lstsq(styles, lean)[0]) * first_look
    raters = np.bincount(item, first_look)
    shared = raters >= 2
    method, bounds = "assumed", (ASSUMED_PULL, 0.0)
    if shared.sum() >= 30:
        products = (np.bincount(item, rest) ** 2 - np.bincount(item, rest**2))[shared]
        agreement = products / (raters * (raters - 1))[shared]
        lateness = np.bincount(item, state * first_look)[shared] / raters[shared]
        lateness -= lateness.mean()
        level, spread = agreement.mean(), agreement.std() / np.sqrt(shared.sum())
        if level > 3 * spread and lateness.std() > 1e-6:
            weights = lateness / (lateness @ lateness) / (2 * level)
            pull = float(np.clip(weights @ agreement, -2.0, 1.0))
            margin = ONE_SIDED_95 * float(np.linalg.norm(weights * (agreement - level)))
            lowest = max(pull - margin, min(ASSUMED_PULL, pull))
            method, bounds = "bounded", (min(lowest, 0.0), max(pull, 0.0))
    return Guessing(method, None, bounds, regressor, lean, first_stage_f)
