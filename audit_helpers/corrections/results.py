"""The `corrections` object of results.json."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from audit_helpers.corrections.advice import Option
from audit_helpers.corrections.aggregating import Relabelling
from audit_helpers.corrections.impact import Consequence
from audit_helpers.corrections.labels import Labels
from audit_helpers.corrections.models import Comparison
from audit_helpers.corrections.schedule import Schedule, advise
from audit_helpers.corrections.scope import Scope
from audit_helpers.log.states import state_named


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
        From `choose_scopes`, `compare_models`, `plan_schedule`, `plan_relabelling`, `consequences` and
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
            scope.log.dimension: [
                {
                    "measure": m.measure,
                    "state": m.state,
                    "by": m.by,
                    "group": m.group,
                    "corrected": m in scope.to_correct,
                }
                for m in scope.supported
            ]
            for scope in scopes
        },
        "consequences": [asdict(consequence) for consequence in consequences],
        "options": [asdict(option) for option in options],
        "effective_sample": corrected["reweight"].effective_share,
        "models": [] if models.table is None else models.table.to_dict("records"),
        "schedule": {
            "advice": advise(scopes[0].log, schedule) or None,
            "session_cap": sessions.cap if sessions else None,
            "cap_unit": state_named(sessions.member.state).unit if sessions else None,
            "avoid_from_hour": hours.start if hours else None,
        },
        "relabel": {"budget": plan.budget, "items": len(plan.items)},
    }
