"""Test whether a measure departs from its straight line in some part of the session.

A slump in mid-session has no slope, and neither has a shift that every break undoes. Each shape is added to the
fitted model on its own (Frisch-Waugh-Lovell), and the clearest is kept, with Bonferroni's adjustment.
"""

from functools import partial

import numpy as np

from audit_helpers.model.effect import ALPHA, Shape, ShapeName, p_value
from audit_helpers.model.fit import Estimate, Fit, Population
from audit_helpers.model.regression import Coefficient

# Only a shape whose rough z passes this is fitted. It takes about 2.6 to matter.
WORTH_FITTING = 2.2
# The shares of a session after which put-off calls may come back.
CLOSING_STRETCHES = (0.7, 0.8, 0.9)


def clearest_shape(fit: Fit, term: str, line: Estimate) -> Shape | None:
    """The clearest departure from `line`, the term's straight change, if any passes ALPHA."""
    panel = fit.panel
    off_the_line = panel.shared(("shapes", panel.state_name), partial(_off_the_line, fit))
    scores = (panel.terms[term] * fit.residuals).astype(np.float32)
    rough = np.abs(off_the_line @ scores) / np.sqrt(off_the_line**2 @ scores**2 + 1e-12)
    worth_it = [name for name, z in zip(panel.parts, rough, strict=True) if z > WORTH_FITTING]
    fitted = filter(None, (_shape(fit, name, term, line) for name in worth_it))
    return min((shape for shape in fitted if shape.p < ALPHA), key=lambda shape: shape.p, default=None)


def _off_the_line(fit: Fit) -> np.ndarray:
    """A row a shape: what is left of it beside the item and the straight line."""
    panel = fit.panel
    centre = fit.regression.absorber.item_mean if panel.within_item else np.mean
    state = panel.state - centre(panel.state)
    rows = np.empty((len(panel.parts), len(state)), dtype=np.float32)
    for row, part in zip(rows, panel.parts.values(), strict=True):
        values = part.values - centre(part.values.astype(float))
        row[:] = values - state * (state @ values) / max(state @ state, 1e-12)
    return rows


def _shape(fit: Fit, name: ShapeName, term: str, line: Estimate) -> Shape | None:
    panel = fit.panel
    words, values = panel.parts[name]
    column = values * panel.terms[term].astype(float)
    added = fit.regression.added(column, fit.residuals)
    if added is None:
        return None
    size, uncertainty = added[0].value, fit.uncertainty(added[0])
    p = min(p_value(size, uncertainty) * len(panel.parts), 1.0)

    # The part of the straight line that was this shape all along.
    loading = float(line.net.weights @ column)
    remaining = line.net.value - size * loading
    margin = uncertainty.half_width()
    if abs(remaining) < 2 * np.hypot(line.uncertainty.se, loading * uncertainty.se):
        size += remaining * np.cov(panel.state, values)[0, 1] / values.var()
        remaining = 0.0
    return Shape(name, words, size, (size - margin, size + margin), p, remaining)


def _beside(fit: Fit, term: str, line: Coefficient, parts: list[np.ndarray]) -> Coefficient:
    """What is left of the straight change once each of these parts of the session has its own level."""
    columns = np.array(parts) * fit.panel.terms[term]
    return line.net_of(columns, fit.regression.solve(list(columns))[1], fit.residuals)


def only_at_the_end(fit: Fit, term: str, line: Coefficient) -> bool:
    """Whether nothing of a straight change is left before each session's closing stretch."""
    assert fit.panel.through is not None
    before = _beside(fit, term, line, [fit.panel.through > share for share in CLOSING_STRETCHES])
    return before.value * line.value < 0 or fit.p(before) >= ALPHA


def settled_p(population: Population, term: str, line: Estimate) -> float:
    """The one-sided p of the straight change that is left beside the warm-up, in the line's direction."""
    warm_up = population.panel.parts.get("warm_up")
    if warm_up is None:
        return 0.0
    settled = population.estimate(term, _beside(population.fit, term, line.plain, [warm_up.values]))
    return settled.p / 2 if settled.net.value * line.net.value > 0 else 1 - settled.p / 2
