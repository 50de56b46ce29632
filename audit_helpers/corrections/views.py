"""What a shift costs and what the corrections did, in words and small tables. None where there is nothing to say."""

from collections.abc import Mapping, Sequence

import pandas as pd

from audit_helpers.corrections.advice import Option, Schedule
from audit_helpers.corrections.bias import Bias
from audit_helpers.corrections.impact import Consequence
from audit_helpers.corrections.labels import Labels
from audit_helpers.corrections.models import CORRECTED, ModelComparison
from audit_helpers.corrections.scope import Scope, name_shifts, said_of
from audit_helpers.findings import wording
from audit_helpers.log.log import Log
from audit_helpers.quality.relabel import Relabelling
from audit_helpers.views.elements import View, bullets, note, span, table

# A model has overshot if it moved by more than this percentage of the estimated loss.
OVERSHOT = 125


def what_is_corrected(scopes: Sequence[Scope]) -> View:
    """Which shifts can be corrected, and why the others cannot. From `choose_scopes`."""
    said = []
    for scope in [scope for scope in scopes if scope.supported or scope.unknown] or scopes[:1]:
        own = [f"The shift in {name_shifts(scope.to_correct)} can be corrected."] if scope.to_correct else []
        places = [scope.log.dimension] if len(scopes) > 1 and scope.supported else []
        said += [said_of(places, each) for each in (*own, *scope.caveats())]
    return note(*said)


def what_it_costs(consequences: Sequence[Consequence]) -> View | None:
    """A sentence for each shift. From `consequences`."""
    return bullets([each.sentence for each in consequences])


def side_by_side(options: Sequence[Option]) -> View | None:
    """The options with their costs, the cheapest first. From `weigh_options`."""
    rows = []
    for option in options:
        about, source = ("About", "These labels") if option.mends_this_log else ("Up to", "Later work only")
        is_whole = option.name == "correct"
        removes = "All that is likely to be real" if is_whole else f"{about} {option.removes:.0f}%"
        deals_with = wording.capitalised(wording.listed(option.deals_with))
        rows.append((option.step, wording.capitalised(option.price), deals_with, removes, source))
    return table(pd.DataFrame(rows, columns=["Option", "Cost", "Deals with", "Removes", "From"]))


def what_got_worse(models: ModelComparison) -> View | None:
    """Each correction that made a reward model less accurate, or overshot. From `compare_models`."""
    if models.table is None:
        return None
    found = models.table.set_index("model")
    corrected = found.loc[CORRECTED]
    said = []
    worse = corrected[found.loc["raw", "accuracy"] - corrected["accuracy"] > corrected["accuracy_margin"]]
    if len(worse):
        said.append(
            f"The {wording.listed(list(worse.index))} training is less accurate on the freshest labels. "
            f"Those labels still carry {models.left_in_fresh:.0%} of the average bias, which counts against it."
        )
    for name, removed in corrected["removed"][corrected["removed"] > OVERSHOT].items():
        said.append(f"The {name} model overshot: it moved by {removed:.0f}% of the estimated loss.")
    return note(*said) if said else None


def corrected_labels(bias: Bias, corrected: Mapping[str, Labels]) -> View | None:
    """How much each method altered the labels."""
    if not bias.members:
        return None
    given = bias.log.tested["first"].to_numpy()
    rows = []
    for method, labels in corrected.items():
        altered = int(((labels.first != given) | (labels.weight != 1)).sum())
        weights = "1" if (labels.weight == 1).all() else span(labels.weight.min(), labels.weight.max(), 2)
        rows.append((method, altered, weights, f"{labels.effective_share:.0%}", f"{labels.reached:.0%}"))
    columns = ["Method", "Judgments altered", "Weights", "Effective sample", "Estimated bias taken out"]
    return table(pd.DataFrame(rows, columns=columns))


def aggregated_labels(bias: Bias, items: pd.DataFrame) -> View | None:
    """How far the items' combined labels move. From `aggregate`."""
    if not bias.members:
        return None
    if bias.log.kind == "ratings":
        moved = (items["state_aware"] - items["mean"]).abs()
        return note(
            f"A response's mean rating moves by {moved.mean():.2f} on average, and by at most {moved.max():.2f}."
        )
    if items["judgments"].max() < 2:
        return note("Each pair has one rater, so its state-aware label is just that rater's normalised one.")
    doubt = (items["state_aware"] - items["majority"]).abs()
    turned = int(((items["state_aware"] - 0.5) * (items["majority"] - 0.5) < 0).sum())
    return note(
        f"With every corrected shift taken out, the majority would be expected to differ on about "
        f"{doubt.sum():,.0f} of {len(items):,} pairs ({doubt.mean():.1%}).",
        f"On {turned:,}, the other response is more likely than not to have won.",
    )


def compared_models(bias: Bias, models: ModelComparison) -> View | None:
    """A row for each reward model. From `compare_models`."""
    if models.table is None:
        return note(models.missing or "") if bias.members else None
    response, found = wording.response_with_more(models.style), models.table
    if bias.log.kind == "pairs":
        taste = "Win rate (%)"
        caption = (
            f"Win rate is what the model predicts for {response}, 1 SD ahead. Change is from raw, or for "
            "state-aware from majority."
        )
    else:
        taste = "Taste (points)"
        found = found.assign(win_rate=found["win_rate"] - 50)
        caption = (
            f"Taste is how much higher the model scores {response}, 1 SD above the mean. Change is from raw."
        )
    columns = {
        "model": "Trained on",
        "win_rate": taste,
        "change": "Change (points)",
        "accuracy": "Right on fresh labels (%)",
        "alike_by_day": "Alike, early and late in the day (%)",
        "alike_by_state": "Alike, fresh and late half (%)",
    }
    if not models.has_text:
        caption += " These models see no text, only style scores, so they rank responses crudely."
    return table(found[list(columns)].dropna(axis=1, how="all").rename(columns=columns), caption)


def rescheduling(log: Log, schedule: Schedule) -> View | None:
    """The grounds for the advised cap, break and hours. From `plan_schedule`."""
    said = [change.grounds for change in schedule.changes]
    if schedule.conditions:
        states = wording.listed([wording.state_name(state) for state in schedule.conditions])
        said.append(f"No schedule removes the shift with {states}.")
    return note(*said) if said else None


def relabelling(bias: Bias, plan: Relabelling) -> View | None:
    """What redoing the listed labels should gain. It names no item. From `redo_list` or `plan_relabelling`."""
    return note(plan.gain) if bias.members else None
