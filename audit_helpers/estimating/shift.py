"""Estimate how preferences change with a rater's state. The method is in docs/method.md."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.estimating.design import Design, choose_design, missing_for_state
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.guessing import measure_guessing
from audit_helpers.estimating.panel import TOO_FEW, Panel, Untestable, model_terms
from audit_helpers.measuring.log import Log, once_per_log

CONTROLS = ("raters", "side", "authenticity", "length", "formatting", "practice", "guessing", "session")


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
    """How far raters' own tastes and the held states put each judgment from its item's others."""


@dataclass(frozen=True, eq=False)
class Shift:
    """The effects of one state. A measure that could not be estimated is in `missing`, with the reason."""

    state: str | None
    missing: Mapping[str, str]
    models: Mapping[str, Model] = field(default_factory=dict)
    design: Design | None = None

    @property
    def effects(self) -> dict[str, Effect]:
        return {measure: model.effects[measure] for measure, model in self.models.items()}

    def table(self) -> pd.DataFrame:
        """A row an effect, in points; `low` and `high` are its 95% interval and `p` is unadjusted."""
        rows = [
            (
                e.measure,
                e.state,
                e.estimate,
                *e.interval(),
                e.p,
                e.design,
                e.judgments,
                e.uncertainty.effective_raters,
            )
            for e in self.effects.values()
        ]
        columns = [
            "measure",
            "state",
            "estimate",
            "low",
            "high",
            "p",
            "design",
            "judgments",
            "effective_raters",
        ]
        return pd.DataFrame(rows, columns=columns)


def estimate_shift(
    log: Log, measures: Sequence[str], state: str | None = "session", holding: Collection[str] = CONTROLS
) -> Shift:
    """The change in each measure from fresh to late (the state's 10th to 90th percentile), in points.

    A measure is `side` (a chosen), `ties`, `agreement` (with the item's other raters), a style or a
    feature family (the win rate of a response 1 SD of the gap ahead), or a 0-to-1 column of
    `log.tested`. `state` is `session`, `position`, `hour` or a state measure. `holding` takes the names
    in CONTROLS, and `hour`. Judgments that lack the state, or lie far out on it, are left out.
    """
    if unknown := set(holding) - {*CONTROLS, "hour"}:
        raise InputError(
            f"holding: {sorted(unknown)[0]!r} is no control. Choose from {', '.join(CONTROLS)}, hour."
        )
    state = log.session_state if state == "session" else state
    if (reason := missing_for_state(log, state)) or state is None:
        return Shift(state, dict.fromkeys(measures, reason or ""))
    models, missing = {}, {}
    for measure in measures:
        try:
            model = _fit(log, model_terms(log, measure, holding), state, frozenset(holding))
        except Untestable as lack:
            missing[measure] = str(lack)
        else:
            if measure in model.effects:
                models[measure] = model
            else:
                missing[measure] = TOO_FEW
    return Shift(state, missing, models, choose_design(log, state))


@once_per_log
def _fit(log: Log, terms: tuple[str, ...], state: str, holding: frozenset[str]) -> Model:
    panel = Panel(log, terms, state, holding)
    regression = panel.regression()
    outcome = regression.absorber.absorb_once({panel.outcome_name: panel.outcome})[panel.outcome_name]
    (coefficients,), (residuals,) = regression.solve([outcome])
    if regression.spare_rows > 0 and np.abs(residuals).max() < 1e-7:
        raise Untestable(
            "Raters' own habits and the pairs explain every choice, so nothing is left to change."
        )
    background = regression.background(
        outcome, coefficients, [along != state for along, _ in regression.names]
    )
    guessing = (
        measure_guessing(panel, regression, residuals, background)
        if panel.of_tastes and "guessing" in holding
        else None
    )
    effects, influence = {}, {}
    for term in terms:
        if regression.can_estimate((state, term)):
            found, allowance = regression.coefficient((state, term), coefficients, residuals), (0.0, 0.0)
            if guessing:
                found, allowance = guessing.net_of(found)
            effect = panel.effect(term, found, regression.inflation, allowance)
            if effect.uncertainty.half_width() < 100:  # or it says nothing
                effects[term], influence[term] = effect, pd.Series(found.influence, panel.index, np.float32)
    used = {
        "raters",
        *terms,
        *(name.split()[0] for name in panel.held),
        *["guessing"] * (guessing is not None),
    }
    return Model(
        effects,
        influence,
        tuple(name for name in (*CONTROLS, "hour") if name in holding and name in used),
        guessing.method if guessing else None,
        pd.Series(background, panel.index),
    )


def separate_from_hour(log: Log, shift: Shift) -> Shift:
    """Hold the hour of day fixed too, for any measure that changes with it: late in a session is also later
    in the day."""
    models = dict(shift.models)
    for measure, model in shift.models.items():
        by_hour = estimate_shift(log, [measure], "hour").effects.get(measure)
        if by_hour is not None and by_hour.obstacle is None and by_hour.p < 0.05:
            models |= estimate_shift(log, [measure], shift.state, (*model.holding, "hour")).models
    return Shift(shift.state, shift.missing, models, shift.design)
