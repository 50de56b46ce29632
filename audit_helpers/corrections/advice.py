"""The ways to deal with a shift, side by side with what each costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from audit_helpers.corrections.aggregating import Relabelling
from audit_helpers.corrections.damage import assess_damage
from audit_helpers.corrections.schedule import plan_schedule
from audit_helpers.corrections.scope import Scope, reported_scopes
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to deal with the supported shifts."""

    name: Literal["correct", "relabel", "shorter sessions", "earlier hours"]
    step: str
    """What to do, as a command without its full stop."""
    cost: float
    """In percent of what the log took."""
    cost_unit: str
    """Completes "20% more …"."""
    removes: float
    """The percentage of the harm that it should remove, among the measures that it deals with."""
    deals_with: tuple[str, ...]
    """The measures, in the report's words."""
    mends_this_log: bool
    """False if it helps only with later work."""

    @property
    def price(self) -> str:
        return f"{self.cost:,.0f}% more {self.cost_unit}" if self.cost else f"no more {self.cost_unit}"


def weigh_options(result: Audit, relabelling: Relabelling | None = None) -> tuple[Option, ...]:
    """Compare correcting, relabelling and changing the schedule.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.
    relabelling : Relabelling, optional
        From `plan_relabelling`, to set relabelling beside correcting for a taste that shifted.

    Returns
    -------
    tuple of Option
        The cheapest first. Empty if no shift is supported.

    Examples
    --------
    >>> costs = [option.cost for option in ah.corrections.weigh_options(ah.audit(log))]
    >>> costs == sorted(costs)
    True
    """
    scopes = reported_scopes(result)
    options = [
        _correcting(scopes),
        _redoing(scopes),
        _relabelling(scopes[0], relabelling),
        *_rescheduling(scopes),
    ]
    return tuple(sorted(filter(None, options), key=lambda option: option.cost))


def what_to_do(result: Audit) -> str:
    """Give the cheapest way to deal with each supported shift, in a sentence or two for the first screen.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    str
        Empty if no shift is supported.

    Examples
    --------
    >>> isinstance(ah.corrections.what_to_do(ah.audit(log)), str)
    True
    """
    options, steps = weigh_options(result), []
    for option in options:
        if option.mends_this_log:
            steps.append(
                f"To undo the change in {_few(option.deals_with)}, {_lower(option.step)} ({option.price})."
            )
    prevention = next((option for option in options if not option.mends_this_log), None)
    if prevention and len(steps) < 2:
        steps.append(
            f"To prevent about {prevention.removes:.0f}% of it in later work, you could {_lower(prevention.step)} "
            f"({prevention.price})."
        )
    if steps:
        return " ".join(steps)
    for scope in reported_scopes(result):
        for member in scope.harmful:
            if member.state in scope.log.state_measures:
                state = wording.state_name(member.state)
                return f"Look into what drives {state}, for the team and not for any one rater."
    return ""


def _lower(step: str) -> str:
    return step[0].lower() + step[1:]


def _few(names: Sequence[str]) -> str:
    return wording.listed(names if len(names) <= 2 else [names[0], f"{len(names) - 1} other measures"])


def _correcting(scopes: list[Scope]) -> Option | None:
    names = [wording.label(member) for scope in scopes for member in scope.to_correct]
    if not names:
        return None
    return Option(
        name="correct",
        step="Correct the labels",
        cost=0.0,
        cost_unit="labelling",
        removes=100.0,
        deals_with=tuple(dict.fromkeys(names)),
        mends_this_log=True,
    )


def _redoing(scopes: list[Scope]) -> Option | None:
    found = [(scope.log, m, assess_damage(scope.log, m)) for scope in scopes for m in scope.to_relabel]
    if not found:
        return None
    # One look at an item answers every dimension.
    looks, damages = scopes[0].log.looks, [damage for *_, damage in found]
    count = looks.loc[np.concatenate([damage.redo for damage in damages])].nunique()
    covered = np.average([d.covered for d in damages], weights=[d.labels + 1e-9 for d in damages])
    only_grades = all(member.measure == "strength" for _, member, _ in found)
    return Option(
        name="relabel",
        step=f"Have fresh raters redo {count:,} judgments{', if you train on grades' if only_grades else ''}",
        cost=100 * count / looks.nunique(),
        cost_unit="labelling",
        removes=100 * float(covered),
        deals_with=tuple(dict.fromkeys(wording.label(member) for _, member, _ in found)),
        mends_this_log=True,
    )


def _relabelling(scope: Scope, plan: Relabelling | None) -> Option | None:
    if plan is None or plan.items.empty:
        return None
    log = scope.log
    return Option(
        name="relabel",
        step=f"Have fresh raters judge the {len(plan.items):,} {log.item_word}s most in doubt again",
        cost=float(100 * plan.items["judgments"].sum() / len(log.judgments)),
        cost_unit="labelling",
        removes=100 * plan.covered / plan.changed,
        deals_with=tuple(dict.fromkeys(wording.label(member) for member in scope.to_correct)),
        mends_this_log=True,
    )


def _rescheduling(scopes: list[Scope]) -> list[Option]:
    """From the first dimension that calls for it, since all share one schedule."""
    options: list[Option] = []
    for scope in scopes:
        log, schedule = scope.log, plan_schedule(scope.log, scope.supported)

        def along(state: str, scope: Scope = scope) -> tuple[str, ...]:
            return tuple(dict.fromkeys(wording.label(m) for m in scope.harmful if m.state == state))

        if sessions := schedule.sessions:
            timed = sessions.member.state == "minutes"
            options.append(
                Option(
                    name="shorter sessions",
                    step=wording.capitalised(sessions.step(log)),
                    cost=float(sessions.chosen["more_time" if timed else "more_sessions"]),
                    cost_unit="time" if timed else "sessions",
                    removes=float(sessions.chosen["bias_saved"]),
                    deals_with=along(sessions.member.state),
                    mends_this_log=False,
                )
            )
        if hours := schedule.hours:
            options.append(
                Option(
                    name="earlier hours",
                    step=wording.capitalised(hours.step),
                    cost=0.0,
                    cost_unit="time",
                    removes=hours.bias_saved,
                    deals_with=along("hour"),
                    mends_this_log=False,
                )
            )
        if options:
            break
    return options
