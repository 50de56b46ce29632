"""How good the labels are, which to redo, and how each judge behaves."""

import pandas as pd

from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.log.log import Log
from audit_helpers.quality.judges import JudgeAudit, audit_judges
from audit_helpers.quality.relabel import Relabelling
from audit_helpers.views.elements import View, aside, heading, note, number, table


def quality(result: Audit) -> View | None:
    """Say how good the labels are, who could not be checked, and whether raters rubber-stamp a pre-label."""
    found = result.quality
    if not found.sentences:
        return None
    counts, remarks = found.counts, []
    if found.careless_raters:
        remarks.append(
            "Only tables/private_careless_raters.csv says who. Look at their work before you act on it."
        )
    if dissenting := counts["dissenting"]:
        remarks.append(
            f"Raters who depart from the rest in a consistent way are not counted as careless ({dissenting:,} here)."
        )
    if found.careless_raters is not None and (unchecked := counts["raters"] - counts["checked"]):
        remarks.append(
            f"For {unchecked:,} of the {counts['raters']:,}, the checked tasks were too few or too hard to tell."
        )
    stamping = [
        f"Raters rubber-stamp the pre-label. {wording.change(shift.member)}. Those labels are the model's and not "
        "a person's, so any rise in agreement there is no gain."
        for shift in result.conclusion.found_shifts
        if shift.member.measure == "prelabel" and shift.size > 0 and not shift.shape
    ]
    return note(*found.sentences) + (note(stamping[0]) if stamping else None) + aside(*remarks)


def labels_to_redo(redo: Relabelling) -> View | None:
    """Say what the list of labels to redo should gain, and count its tasks by the first reason to doubt them."""
    if redo.items.empty:
        return None
    reasons = redo.items["why"].value_counts()
    shown = pd.DataFrame({"Why it is listed": reasons.index.str.capitalize(), "Tasks": reasons.to_numpy()})
    return note(redo.gain) + table(shown if len(shown) > 1 else None)


def judges(log: Log) -> View | None:
    """For each model that judged items: what stands out, and each of its habits beside people's."""
    views = [_judge(judge) for judge in audit_judges(log)]
    return sum(views[1:], views[0]) if views else None


def _judge(judge: JudgeAudit) -> View:
    unit = judge.unit.removesuffix(" of the time")
    rows = [
        {
            "It": habit.behaviour,
            "Judge": number(habit.judge, 0) + unit,
            "95% interval": f"± {habit.margin:.0f}",
            "People": None if habit.people is None else number(habit.people, 0) + unit,
        }
        for habit in judge.habits
    ]
    habits = pd.DataFrame(rows).dropna(axis=1, how="all")
    return (
        heading(judge.name)
        + note(*judge.sentences)
        + table(habits)
        + aside(
            "Styles go together, so one habit can show in several rows." if len(habits) > 3 else "",
            "People judged other items, which may explain a difference."
            * ("People" in habits and not judge.same_items),
            "No habit was found to jump during its run." if judge.steps == () else "",
            "Its verdicts have no time or order, so no jump could be looked for."
            if judge.steps is None
            else "",
        )
    )
