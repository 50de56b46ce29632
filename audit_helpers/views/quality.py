"""How good the labels are, which to redo, and how each judge behaves."""

import pandas as pd

from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.log.log import Log
from audit_helpers.quality.judges import JudgeAudit, audit_judges
from audit_helpers.quality.relabel import Relabelling
from audit_helpers.views.elements import View, aside, note, number, table


def label_quality(result: Audit, redo: Relabelling) -> View | None:
    """Say who could not be checked, whether raters rubber-stamp a pre-label, and why each label is to be redone.

    Parameters
    ----------
    result : Audit
    redo : Relabelling
        From `ah.corrections.redo_list`.

    Returns
    -------
    View or None
        None if no person's judgment is tested.

    Examples
    --------
    >>> "relabel.csv" in repr(ah.views.label_quality(ah.audit(log, "P1"), ah.quality.list_to_redo(log)))
    True
    """
    found, counts = result.quality, result.quality.counts
    if not found.sentences:
        return None
    unchecked = 0 if found.careless_raters is None else counts["raters"] - counts["checked"]
    remarks = {
        "Only tables/private_careless_raters.csv says who. Look at their work first.": found.careless_raters,
        "Some raters depart from the rest in a consistent way, so they are not careless.": counts[
            "dissenting"
        ],
        f"For {unchecked:,} of the {counts['raters']:,} raters, the checks were too few or too hard.": unchecked,
    }
    shown = note(*found.sentences) + aside(*(text for text, holds in remarks.items() if holds))
    for shift in result.conclusion.found_shifts:
        if shift.member.measure == "prelabel" and shift.size > 0 and not shift.shape:
            shown += note(
                f"Raters rubber-stamp the pre-label. {wording.change(shift.member)}.",
                "Many of those labels are the model's, however well they agree, so the list of labels to redo",
                "counts a late match against a label. Hide the pre-label when they are redone.",
            )
            break
    reasons = (
        redo.items["why"].str.capitalize().value_counts().rename_axis("Why it is listed").rename("Tasks")
    )
    return shown + note(redo.gain) + table(reasons.to_frame() if len(reasons) > 1 else None)


def judges(log: Log) -> View | None:
    """For each model that judged items: what stands out, and each of its habits beside people's.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View or None
        None if the log has no judge.

    Examples
    --------
    >>> ah.views.judges(log) is None
    True
    """
    views = [_judge(judge) for judge in audit_judges(log)]
    return sum(views[1:], views[0]) if views else None


def _judge(judge: JudgeAudit) -> View:
    def level(value: float | None) -> str | None:
        return None if value is None else number(value, 0) + judge.unit

    rows = [(h.behaviour, level(h.judge), f"± {h.margin:.0f}", level(h.people)) for h in judge.habits]
    habits = pd.DataFrame(rows, columns=["It", "Judge", "95% interval", "People"]).dropna(axis=1, how="all")
    steady = judge.is_ordered and not any(habit.step for habit in judge.habits)
    remarks = {
        "Styles go together, so one habit can show in several rows.": len(habits) > 3,
        "People judged other items, which may explain a difference.": "People" in habits
        and not judge.same_items,
        "No habit was found to jump during its run.": steady,
        "Its verdicts have no time or order, so no jump could be looked for.": not judge.is_ordered,
    }
    return note(*judge.sentences) + table(habits) + aside(*(text for text, holds in remarks.items() if holds))
