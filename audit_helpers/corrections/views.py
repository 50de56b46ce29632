"""What the corrections did, in words and small tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from audit_helpers.corrections.aggregating import Relabelling
from audit_helpers.corrections.bias import Push
from audit_helpers.corrections.labels import Labels
from audit_helpers.corrections.models import Comparison
from audit_helpers.corrections.schedule import Schedule, SessionCap, advise
from audit_helpers.corrections.scope import Scope, name_shifts
from audit_helpers.measuring.log import Log
from audit_helpers.predictions import wording
from audit_helpers.views.elements import View, note, table


def what_is_corrected(scopes: Sequence[Scope]) -> View:
    """From `choose_scopes`."""
    own, others = scopes[0], scopes[1:]
    said = [f"This is about {own.log.dimension}."] * bool(others)
    if own.to_correct:
        said.append(f"The shift in {name_shifts(own.to_correct)} can be corrected.")
    view = note(*said, *own.caveats())
    if open_to := [scope.log.dimension for scope in others if scope.to_correct]:
        view += note(f"Among the other dimensions, {wording.listed(open_to)} can be corrected.")
    if closed := [scope.log.dimension for scope in others if scope.supported and not scope.to_correct]:
        view += note(
            f"There is a shift in {wording.listed(closed)}, which is not corrected: it is in ties or "
            "agreement, or the labels are votes."
        )
    if open_to or closed:
        view += note("To see what can be done in another dimension, run the audit with --dimension.")
    return view


def corrected_labels(push: Push, corrected: Mapping[str, Labels]) -> View | None:
    if not push.members:
        return None
    cast = push.log.tested["first"].to_numpy()
    rows = [
        {
            "Method": method,
            "Judgments altered": int(((labels.first != cast) | (labels.weight != 1)).sum()),
            "Weights": "1"
            if (labels.weight == 1).all()
            else f"{labels.weight.min():.2f} to {labels.weight.max():.2f}",
            "Effective sample": f"{labels.effective_share:.0%}",
            "Estimated shift taken out": f"{labels.reached:.0%}",
        }
        for method, labels in corrected.items()
    ]
    return table(pd.DataFrame(rows))


def aggregated_labels(push: Push, items: pd.DataFrame) -> View | None:
    if not push.members:
        return None
    if items["judgments"].max() < 2:
        return note("Each pair has one rater, so its state-aware label is just that rater's normalised one.")
    doubt = (items["state_aware"] - items["majority"]).abs()
    turned = int(((items["state_aware"] - 0.5) * (items["majority"] - 0.5) < 0).sum())
    return note(
        f"With every corrected shift taken out, the majority would be expected to differ on about "
        f"{doubt.sum():,.0f} of {len(items):,} pairs ({doubt.mean():.1%}).",
        f"On {turned:,}, the other response is more likely than not to have won.",
    )


def compared_models(push: Push, models: Comparison) -> View | None:
    if models.table is None or models.contest is None:
        return note(models.missing or "") if push.members else None
    found = models.table
    columns = {
        "model": "Trained on",
        "win_rate": "Win rate (%)",
        "change": "Change (points)",
        "accuracy": "Right on fresh labels (%)",
        "alike_by_day": "Alike, early and late in the day (%)",
        "alike_by_state": "Alike, fresh and late half (%)",
    }
    shown = found[list(columns)].dropna(axis=1, how="all").rename(columns=columns)
    caption = (
        f"Win rate is what the model predicts for {wording.RESPONSES[models.style]}, 1 SD ahead. "
        "Change is from raw, or for state-aware from majority."
    )
    contest = models.contest
    if contest.after >= 1:
        adversary = (
            f"After {contest.rounds} rounds the adversary could still tell the state better than chance."
        )
    elif contest.before < 1:
        adversary = "The adversary could not tell the state better than chance even at the start."
    else:
        rounds = f"{contest.rounds} round{'s' * (contest.rounds != 1)}"
        adversary = f"The adversary could no longer tell the state after {rounds}."
    caution = (
        "It does not compare raters of one pair, so it also removes differences that come from the queue."
    )
    blind = models.features is not None and models.features.gaps.shape[1] == len(models.features.styles)
    seeing = "These models see no text, only style scores, so they rank pairs crudely." * blind
    handicap = (
        f"Those labels are the freshest third, and still carry {models.left_in_fresh:.0%} of the average shift, "
        "which counts against a corrected model."
    ) * (models.left_in_fresh >= 0.1)
    return (
        note(seeing, _accuracy(found.set_index("model")), handicap)
        + note(adversary, caution)
        + table(shown, caption)
    )


def _accuracy(found: pd.DataFrame) -> str:
    corrected = found.loc[["reweight", "normalise", "adversarial"]]
    gain = corrected["accuracy"] - found["accuracy"]["raw"]
    clear = gain[gain.abs() > corrected["accuracy_margin"]]
    if clear.empty:
        return "No correction changes accuracy on fresh labels by more than chance would."
    changes = [f"{name} ({wording.signed(points)} points)" for name, points in clear.items()]
    return (
        f"Against raw, accuracy on fresh labels changes beyond its 95% margin for {wording.listed(changes)}."
    )


def rescheduling(log: Log, schedule: Schedule) -> View | None:
    said = [advise(log, schedule)]
    if schedule.sessions:
        said += _about_the_cap(log, schedule.sessions)
    if schedule.hours:
        said.append("Moving work takes no more labelling time, if the earlier hours can be staffed.")
    elif "hour" in log.tested and any(said):
        said.append("No hour of the day is shown to be worth avoiding.")
    if schedule.conditions:
        states = wording.listed([wording.state_name(state) for state in schedule.conditions])
        said.append(
            f"For the shift with {states}, look into working conditions: for the team, not for any one rater."
        )
    return note(*said) if any(said) else None


def _about_the_cap(log: Log, sessions: SessionCap) -> list[str]:
    left, smallest, rest = abs(sessions.chosen["shift_left"]), log.settings.smallest_effect, sessions.rest
    said = [
        f"That is the longest cap tried that brings the shift in {wording.measure_name(sessions.member.measure)} "
        f"under the {smallest:g} points that matter."
        if left < smallest
        else f"It would leave a shift of {left:.1f} points, but a shorter cap would cost too much."
    ]
    if sessions.member.state != "minutes":
        return [*said, "The log has no clock, so it cannot say how long a break must be."]
    breaks = {
        True: f"In this log, pauses of about {rest.minutes:g} minutes took back over half of the shift.",
        False: f"In this log, pauses of about {rest.minutes:g} minutes took back under half of the shift.",
        None: f"The log cannot show how long a break must be: {rest.minutes:g} minutes is only the pause that "
        "starts a new session. Try it on one delivery and audit that.",
    }
    return [*said, breaks[rest.works]]


def relabelling(push: Push, plan: Relabelling) -> View | None:
    if not push.members:
        return None
    unnamed = (
        f"{plan.unnamed:,} pairs in doubt cannot be listed, for want of an id or a kept text. Log an item column."
    ) * bool(plan.unnamed)
    if plan.items.empty:
        return note(unnamed or f"A budget of {plan.budget:,} judgments covers no pair that is in doubt.")
    return note(
        f"For a budget of {plan.budget:,} judgments, have fresh raters judge the {len(plan.items):,} pairs in "
        "tables/relabel.csv again.",
        f"They hold about {plan.covered:,.0f} of the {plan.changed:,.0f} majority labels that the shift is "
        "expected to have changed.",
        unnamed,
    )


def as_results(
    scopes: Sequence[Scope],
    corrected: Mapping[str, Labels],
    models: Comparison,
    schedule: Schedule,
    plan: Relabelling,
) -> dict[str, Any]:
    """The `corrections` object of results.json."""
    sessions, hours = schedule.sessions, schedule.hours
    return {
        "shifts": {
            scope.log.dimension: [
                {"measure": m.measure, "state": m.state, "corrected": m in scope.to_correct}
                for m in scope.supported
            ]
            for scope in scopes
        },
        "effective_sample": corrected["reweight"].effective_share,
        "models": [] if models.table is None else models.table.to_dict("records"),
        "schedule": {
            "advice": advise(scopes[0].log, schedule) or None,
            "session_cap": sessions.cap if sessions else None,
            "cap_unit": {"minutes": "minutes", "position": "judgments"}[sessions.member.state]
            if sessions
            else None,
            "avoid_from_hour": hours.start if hours else None,
        },
        "relabel": {"budget": plan.budget, "items": len(plan.items)},
    }
