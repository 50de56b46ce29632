"""The ways to deal with a shift, side by side with what each costs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from audit_helpers.corrections.course import course_of
from audit_helpers.corrections.impact import Consequence, may_be_listed, redo_list
from audit_helpers.corrections.labels import Labels
from audit_helpers.corrections.models import Comparison
from audit_helpers.corrections.schedule import Schedule, plan_schedule
from audit_helpers.corrections.scope import Scope, choose_scopes
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import ConcludedShift, Remedy
from audit_helpers.log.log import Log
from audit_helpers.quality.relabel import Relabelling


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to deal with the shifts that were found."""

    name: Literal["correct", "relabel", "shorter sessions", "earlier hours"]
    step: str
    """What to do, as a command without its full stop."""
    cost: float = 0.0
    """In percent of what the log took."""
    cost_unit: str = "labelling"
    """Completes "20% more …"."""
    removes: float = 100.0
    """The percentage of the harm that it should remove, among the measures that it deals with."""
    deals_with: tuple[str, ...]
    """The measures, in the report's words."""
    mends_this_log: bool = True
    """False if it helps only with later work."""

    @property
    def price(self) -> str:
        return f"{self.cost:,.0f}% more {self.cost_unit}" if self.cost else f"no more {self.cost_unit}"

    @property
    def clause(self) -> str:
        return f"{self.step[0].lower()}{self.step[1:]} ({self.price})"


def weigh_options(result: Audit, relabelling: Relabelling | None = None) -> tuple[Option, ...]:
    """Compare correcting, relabelling and changing the schedule.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.
    relabelling : Relabelling, optional
        From `plan_relabelling`, in place of the list that `redo_list` gives.

    Returns
    -------
    tuple of Option
        The cheapest first. Empty if no shift was found.

    Examples
    --------
    >>> costs = [option.cost for option in ah.corrections.weigh_options(ah.audit(log))]
    >>> costs == sorted(costs)
    True
    """
    scopes, options = choose_scopes(result), []
    to_correct = [shift for scope in scopes for shift in scope.to_correct]
    to_redo = [shift for scope in scopes for shift in scope.needing(Remedy.REDO)]
    if to_correct:
        options.append(Option(name="correct", step="Correct the labels", deals_with=_labels(to_correct)))
    if (to_redo or to_correct) and (plan := relabelling or redo_list(result)).covered:
        sizes = {s: course_of(result.log.along(s.dimension), s).mean_size for s in (*to_redo, *to_correct)}
        # Of all that shifted, the part that the list of labels to redo allows for.
        listed = sum(size for shift, size in sizes.items() if may_be_listed(shift)) / sum(sizes.values())
        options.append(
            Option(
                name="relabel",
                step=f"Have fresh raters redo the {len(plan.items):,} tasks in tables/relabel.csv",
                cost=100 * len(plan.items) / plan.tasks,
                removes=100 * plan.covered / plan.changed * listed,
                deals_with=_labels(to_redo or to_correct),
            )
        )
    # All dimensions share one schedule, so the first that calls for a change sets it.
    changes = (_rescheduling(scope.log, plan_schedule(scope.log, scope.supported)) for scope in scopes)
    return tuple(sorted([*options, *next(filter(None, changes), [])], key=lambda option: option.cost))


def what_to_do(result: Audit) -> str:
    """Give the cheapest way to deal with each shift that was found, in a sentence or two for the first screen.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    str
        Empty if no shift was found.

    Examples
    --------
    >>> isinstance(ah.corrections.what_to_do(ah.audit(log)), str)
    True
    """
    options, steps = {option.name: option for option in weigh_options(result)}, []
    correct, redo = options.pop("correct", None), options.pop("relabel", None)
    if correct:
        steps.append(f"To undo the change in {_few(correct.deals_with)}, {correct.clause}.")
    if cheapest := next(iter(options.values()), None):
        change = f"{cheapest.removes:.0f}% of the change in {_few(cheapest.deals_with)}"
        steps.append(f"To prevent up to {change}, {cheapest.clause}.")
    if redo and (not correct or redo.deals_with != correct.deals_with):
        more = " A larger --budget lists more." if redo.removes < 50 else ""
        steps.append(
            f"Only new labels repair the change in {_few(redo.deals_with)}. {redo.step} ({redo.price}).{more}"
        )
    conditions = [
        state for s in choose_scopes(result) for state in plan_schedule(s.log, s.supported).conditions
    ]
    if conditions:
        states = wording.listed([wording.state_name(state) for state in dict.fromkeys(conditions)])
        steps.append(f"Look into what drives {states}, for the team and not for any one rater.")
    return " ".join(steps)


def _few(names: Sequence[str]) -> str:
    return wording.listed(names if len(names) <= 2 else [names[0], f"{len(names) - 1} other measures"])


def _labels(shifts: Iterable[ConcludedShift]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(wording.label(shift.member) for shift in shifts))


def _rescheduling(log: Log, schedule: Schedule) -> list[Option]:
    options = []
    if sessions := schedule.sessions:
        options.append(
            Option(
                name="shorter sessions",
                step=wording.capitalised(sessions.step(log)),
                cost=float(sessions.chosen[f"more_{sessions.costs}"]),
                cost_unit=sessions.costs,
                removes=float(sessions.chosen["bias_saved"]),
                deals_with=(wording.label(sessions.member),),
                mends_this_log=False,
            )
        )
    if hours := schedule.hours:
        options.append(
            Option(
                name="earlier hours",
                step=wording.capitalised(hours.step),
                cost_unit="time",
                removes=hours.bias_saved,
                deals_with=(wording.label(hours.member),),
                mends_this_log=False,
            )
        )
    return options


def as_results(
    scopes: Sequence[Scope],
    corrected: Mapping[str, Labels],
    models: Comparison,
    schedule: Schedule,
    plan: Relabelling,
    consequences: Sequence[Consequence] = (),
    options: Sequence[Option] = (),
) -> dict[str, Any]:
    """Gather the section's results for `study.save_results`. They name no rater and no item.

    Parameters
    ----------
    scopes, models, schedule, plan, consequences, options
        From `choose_scopes`, `compare_models`, `plan_schedule`, `redo_list`, `consequences` and
        `weigh_options`.
    corrected : dict
        The labels from `reweight` and `normalise`, under those names.

    Returns
    -------
    dict

    Examples
    --------
    >>> fix, scopes = ah.corrections, ah.corrections.choose_scopes(ah.audit(log))
    >>> bias = fix.measure_bias(log, [])
    >>> labels = {"reweight": fix.reweight(bias), "normalise": fix.normalise(bias)}
    >>> models = fix.compare_models(bias, *labels.values())
    >>> plan = fix.plan_relabelling(log, fix.aggregate(log, labels["normalise"]), budget=0)
    >>> fix.as_results(scopes, labels, models, fix.plan_schedule(log, []), plan)["effective_sample"]
    1.0
    """
    sessions, hours = schedule.sessions, schedule.hours
    return {
        "shifts": {
            scope.log.dimension: [s.to_dict() | {"corrected": s in scope.to_correct} for s in scope.supported]
            for scope in scopes
        },
        "consequences": [asdict(consequence) for consequence in consequences],
        "options": [asdict(option) for option in options],
        "effective_sample": corrected["reweight"].effective_share,
        "models": [] if models.table is None else models.table.to_dict("records"),
        "schedule": {
            "advice": " ".join(f"{each.step}." for each in _rescheduling(scopes[0].log, schedule)) or None,
            "session_cap": sessions.cap if sessions else None,
            "cap_unit": sessions.unit if sessions else None,
            "avoid_from_hour": hours.start if hours else None,
        },
        "relabel": {"budget": int(plan.items["judgments"].sum()), "items": len(plan.items)},
    }
