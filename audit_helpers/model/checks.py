"""The checks that a fitted shift goes through. Each takes a `Change` and gives one, so a new check is an entry.

What can be seen before any fit is in the design's rules.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from audit_helpers.errors import Reason
from audit_helpers.model.absorbing import Coefficient, group_means, own_slopes
from audit_helpers.model.effect import (
    ALPHA,
    FOUND,
    Confirmation,
    Divergence,
    Effect,
    Shape,
    ShapeName,
    p_value,
)
from audit_helpers.model.guessing import Estimate, Population
from audit_helpers.model.panel import FEWEST_WHEN_THIN, WITHIN_ITEM, Fit, Panel
from audit_helpers.model.uncertainty import Grouping

# Strata between which less than this share of the evidence lies cannot have made the change.
LEAST_SHARE_BETWEEN = 0.03
# The queue's bias is plain below this p. The estimate between items is then given up for that of the second looks.
PLAIN_BIAS = 0.01
# A shift that only the second looks show, and not the whole log, gets this share of the false alarms.
SHARE_FOR_SECOND_LOOKS_ALONE = 0.2
# A judge is taken to see at least this share of what makes one item's answer differ from another's.
SEEN_BY_A_JUDGE = 0.5
# A judge of less than this share of the evidence is heeded only where its own verdicts clearly move.
MOSTLY_JUDGED = 0.5
# Only a shape whose rough z passes this is fitted. It takes about 2.6 to matter.
WORTH_FITTING = 2.2
# The shares of a session after which put-off calls may come back.
CLOSING_STRETCHES = (0.7, 0.8, 0.9)

_HABITS = Reason(
    "habits_by_item",
    "Raters' habits show more on the items that come late, as when easy ones come first, and that was allowed for.",
)
_PUT_OFF_OR_RUSH = Reason(
    "end_of_session",
    "The change comes only at the end of each session, however long that is. Raters may be putting off their "
    "close calls, or rushing before they leave.",
    "Log skipped items, or do not let raters skip.",
)


@dataclass(frozen=True)
class Change:
    """One term's shift in one population, in the outcome's own unit."""

    population: Population
    term: str
    as_fitted: Coefficient
    pooled: Estimate
    """On all of the judgments, within any strata."""
    estimate: Estimate
    """The one that `effect` gives."""
    effect: Effect
    strata: tuple[Reason, ...] = ()
    """Those that explained some of it away."""

    def having(self, **fields: object) -> "Change":
        return replace(self, effect=replace(self.effect, **fields))  # type: ignore[arg-type]

    def noting(self, *caveats: Reason) -> "Change":
        return self.having(caveats=(*self.effect.caveats, *caveats))

    def resting_on(self, estimate: Estimate) -> "Change":
        return replace(self, estimate=estimate, effect=self.population.effect(self.term, estimate))

    @property
    def speaks_for_everyone(self) -> bool:
        return self.population.group is None and self.effect.obstacle is None


def checked_change(population: Population, term: str) -> Change | None:
    """None if the fit cannot estimate it."""
    plain = population.fit.coefficient(population.column(term))
    if plain is None:
        return None
    estimate = population.estimate(term, plain)
    change = Change(population, term, plain, estimate, estimate, population.effect(term, estimate))
    for check in CHECKS:
        change = check(change)
    return change


def _within_strata(change: Change) -> Change:
    """A change must show within strata of a rater's work, and not only between them.

    A rater's own level is one number for the whole log. If they work differently on the days when they stay long,
    that passes for a change with the state. Adding the stratum's mean state to the model leaves only the change
    within strata (Mundlak 1978). That costs precision, so it is added only where it explains some of the change away.
    """
    population, found = change.population, change.as_fitted
    fit, term = population.fit, population.term(change.term)
    if change.pooled.p >= ALPHA or not fit.panel.own_tastes:
        return change
    kept = []
    for between, caveat, bar in _between_strata(fit.panel, change.term):
        column = between * term
        share_between = float(found.weights @ column)
        # There is nothing to add if the state does not vary within them.
        own = fit.added(column) if abs(share_between) >= LEAST_SHARE_BETWEEN else None
        if own and fit.p(own) < bar and own.value * share_between * found.value > 0:
            kept.append((column, caveat))
    if not kept:
        return change
    columns, caveats = zip(*kept, strict=True)
    within = population.estimate(change.term, fit.beside(found, list(columns)))
    return replace(change.resting_on(within), pooled=within, strata=caveats)


def _between_strata(panel: Panel, term: str) -> Iterator[tuple[np.ndarray, Reason, float]]:
    """For each division of the work: the part of the state between its strata, and the p that keeps it."""
    for codes, caveat in panel.strata:
        yield group_means(panel.state, codes), caveat, ALPHA
    if panel.within_item and panel.through is not None:
        # Kinds that the log does not name: a rater's habit may show more on whatever comes late (Tukey 1949).
        habit = own_slopes(panel.terms[term], panel.outcome, panel.rater)
        habit = (habit - habit.mean()) / max(habit.std(), 1e-12)
        # On a sorted queue a real shift leaves a little of this pattern too, so it must be clearer than the others.
        yield habit * group_means(panel.through, panel.item), _HABITS, FOUND


def _against_second_looks(change: Change) -> Change:
    """The estimate between items where the few items with a second rater bear it out, and else their own.

    Between items, a slope b is precise, but it is biased if different items come late. Within the shared items the
    fit's residuals should then show no slope. What they do show, d, estimates minus that bias (Hausman 1978). So
    b + d is free of it: nearly the within-item estimate, with raters' own tastes taken from the whole log.
    """
    population, pooled, between = change.population, change.pooled, change.effect
    design = population.panel.design
    if not design.checked:
        return change
    item, correction = design.item_word, _correction(population, change.term)
    if correction is None:
        if design.trusts_order:
            return change.noting(design.rests_on_order)
        return change.having(obstacle=design.no_overlap)

    biased, shows = population.fit.p(correction) < PLAIN_BIAS, between.p < ALPHA
    if design.trusts_order and not biased:
        if not shows:
            return change
        # Only the second looks at items of which some judgment says anything about the term.
        rows = population.fit.second_looks[0]
        shared, telling = population.panel.item[rows], population.term(change.term)[rows] != 0
        if (np.bincount(shared) - 1)[np.bincount(shared, telling) > 0].sum() < FEWEST_WHEN_THIN:
            return change.noting(design.rests_on_order)

    corrected = population.estimate(change.term, pooled.plain + correction)
    agrees = shows and corrected.net.value * pooled.net.value > 0
    # Both estimates must show the shift, so the second test needs only one side.
    one_sided = max(corrected.p, corrected.plain_p) / 2 if agrees else 1.0
    confirmation = Confirmation(between.p, one_sided) if shows else None
    if one_sided < ALPHA and not biased:
        cause = f"Its size comes from comparing different {item}s, and the {item}s with a second rater bear it out."
        confirmed = change.having(confirmation=confirmation)
        return confirmed if design.trusts_order else confirmed.noting(Reason("borne_out", cause))

    within = change.resting_on(corrected).having(design=WITHIN_ITEM, confirmation=confirmation)
    if not agrees:
        within = within.having(least_p=min(within.effect.p / SHARE_FOR_SECOND_LOOKS_ALONE, 1.0))
    return within.noting(_second_looks_alone(item, design.declared_random, shows, biased))


def _correction(population: Population, term: str) -> Coefficient | None:
    """d. None if the second looks cannot estimate it."""
    fit, column = population.fit, population.column(term)
    rows, within = fit.second_looks
    if within is None or not within.can_estimate(column):
        return None
    on_residuals = np.zeros(len(rows))
    on_residuals[rows] = within.weights(column)
    # The residuals are a projection of the outcome, and the same projection gives the weights on it.
    weights = fit.regression.residuals(on_residuals)[0]
    return Coefficient(float(weights @ fit.residuals), weights * fit.residuals, weights)


def _second_looks_alone(item: str, declared_random: bool, shows_between: bool, biased: bool) -> Reason:
    alone = f"This rests on the {item}s with a second rater"
    remedy = f"Have more {item}s judged by a second rater."
    if biased:
        declared = ", although a random order was declared" if declared_random else ""
        return Reason("biased_queue", f"{alone}, because different {item}s came late{declared}.", remedy)
    if shows_between:
        cause = f"{alone}. A change shows across all {item}s, but it could be the {item}s that changed."
        return Reason("not_borne_out", cause, remedy)
    return Reason("second_looks_alone", f"{alone}.", remedy)


def _not_made_by_strata(change: Change) -> Change:
    """Strata may explain a change away, but never make one."""
    turned = change.as_fitted.value * change.pooled.plain.value < 0
    return (change.having(least_p=1.0) if turned else change).noting(*change.strata)


def _against_the_judge(change: Change) -> Change:
    """A model does not tire. If its verdicts seem to shift with the raters' state, the items are the cause.

    A shift between items that no second look has borne out must survive taking out twice the judge's. The judge may
    see less than is assumed, so this can withhold a verdict but never grants one.
    """
    fit, effect, people = change.population.fit, change.effect, change.estimate
    judged, weights = fit.panel.judged, people.plain.weights
    if judged is None or effect.design == WITHIN_ITEM or effect.obstacle or effect.confirmation:
        return change
    seen = np.isfinite(judged)
    share = float(weights[seen] @ weights[seen] / (weights @ weights))
    if share == 0:
        return change
    rest = np.nan_to_num(judged - fit.panel.predicted(judged, seen)) / share
    judge = Coefficient(float(weights @ rest), weights * fit.regression.residuals(rest)[0], weights)
    item = fit.panel.design.item_word
    reason = Reason(
        "judge_shifts_too",
        f"A model's verdicts on the same {item}s also move with the raters' state, so it may be the {item}s that "
        "changed.",
        f"Have a tenth of the {item}s judged by a second rater, in a random order.",
    )
    if effect.p >= ALPHA:
        return change.having(blind_spot=effect.blind_spot or reason) if fit.p(judge) < FOUND else change
    heeded = judge.value * people.net.value > 0 and (share >= MOSTLY_JUDGED or fit.p(judge) / 2 < ALPHA)
    left = people.net + judge * (-1 / SEEN_BY_A_JUDGE)
    one_sided = p_value(left.value, fit.uncertainty(left), people.allowance) / 2
    survives = left.value * people.net.value > 0 and one_sided < ALPHA
    return change.having(obstacle=reason) if heeded and not survives else change


def _with_divergence(change: Change) -> Change:
    """The largest that is clear: in the log's groups if there is one, else among its raters."""
    if not change.speaks_for_everyone:
        return change
    panel = change.population.panel
    in_groups = [
        _divergence(change, panel.shared(("grouping", by), partial(panel.clusters.grouping, codes)), by)
        for by, codes in panel.groups.items()
    ]
    largest = max(filter(None, in_groups), key=lambda divergence: divergence.size, default=None)
    return change.having(divergence=largest or _divergence(change, panel.clusters.raters, None))


def _divergence(change: Change, grouping: Grouping, by: str | None) -> Divergence | None:
    """Whether groups shift in different ways, which a mean near zero would hide.

    With u the sum of a group's influence on the estimate, v the variance of that sum if tasks are independent and s
    its share of the weight, the group's own shift lies u / s from the mean, and Q = Σ u² / v is χ² with one degree of
    freedom fewer than there are groups (Cochran 1954). The variance between raters' shifts follows by moments
    (DerSimonian and Laird 1986).
    """
    found, inflation = change.as_fitted, change.population.fit.regression.inflation
    restored, groups = found.influence * grouping.restore, grouping.groups
    total, by_cell = np.bincount(groups, restored), np.bincount(grouping.cells, restored)[grouping.cells]
    variance = inflation * np.bincount(groups, restored * by_cell)
    share = np.bincount(groups, found.weights**2) / (found.weights @ found.weights)
    telling = (variance > 0) & (share > 1e-9)
    total, variance, share = total[telling], variance[telling], share[telling]
    if len(total) < 2:
        return None
    p = float(special.chdtrc(len(total) - 1, (total**2 / variance).sum()))
    if p >= FOUND:
        return None
    if by is None:
        between_raters = max(((total**2 - variance * (1 - share)) / share).sum(), 0.0)
        return Divergence(None, float(np.sqrt(found.value**2 + between_raters)), p)
    clearest = np.argmax(total**2 / variance)
    return Divergence(by, float(abs(found.value + total[clearest] / share[clearest])), p)


def _with_shape(change: Change) -> Change:
    """The clearest departure from the straight line, and whether the line is more than a warm-up."""
    population, term, effect = change.population, change.term, change.effect
    fit, panel = population.fit, population.panel
    if not (change.speaks_for_everyone and panel.parts):
        return change
    line = change.pooled
    if effect.own_p < ALPHA and "warm_up" in panel.parts:
        warm_up = panel.parts["warm_up"].values * panel.terms[term]
        left = population.estimate(term, fit.beside(line.plain, [warm_up]))
        same_way = left.net.value * line.net.value > 0
        change = change.having(settled_p=left.p / 2 if same_way else 1 - left.p / 2)
    shape = _clearest_shape(fit, term, line)
    if shape is None:
        return change
    at_the_end = shape.found and shape.name in ("session_end", "slump") and effect.p < ALPHA
    if panel.of_close_calls and at_the_end and panel.through is not None:
        closing = [(panel.through > share) * panel.terms[term] for share in CLOSING_STRETCHES]
        before = fit.beside(line.plain, closing)
        if before.value * line.plain.value < 0 or fit.p(before) >= ALPHA:
            return change.having(obstacle=_PUT_OFF_OR_RUSH)
    unchecked = panel.design.checked and (effect.design == WITHIN_ITEM or not panel.design.trusts_order)
    return change.having(shape=replace(shape, may_be_the_queue=bool(change.strata or unchecked)))


def _clearest_shape(fit: Fit, term: str, line: Estimate) -> Shape | None:
    """The clearest departure from `line`, the term's straight change, if any passes ALPHA.

    A slump in mid-session has no slope, and neither has a shift that every break undoes. Each shape is added to the
    fitted model on its own, and the clearest is kept, with Bonferroni's adjustment.
    """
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
    added = fit.added(column)
    if added is None:
        return None
    size, uncertainty = added.value, fit.uncertainty(added)
    p = min(p_value(size, uncertainty) * len(panel.parts), 1.0)

    # The part of the straight line that was this shape all along.
    loading = float(line.net.weights @ column)
    remaining = line.net.value - size * loading
    margin = uncertainty.half_width()
    if abs(remaining) < 2 * np.hypot(line.uncertainty.se, loading * uncertainty.se):
        size += remaining * np.cov(panel.state, values)[0, 1] / values.var()
        remaining = 0.0
    return Shape(name, words, size, (size - margin, size + margin), p, remaining)


CHECKS: tuple[Callable[[Change], Change], ...] = (
    _within_strata,
    _against_second_looks,
    _not_made_by_strata,
    _against_the_judge,
    _with_divergence,
    _with_shape,
)
