"""Who did the work, by language, team and group, and the shift within each."""

from collections.abc import Mapping

import pandas as pd

from audit_helpers.estimating.shift import estimate_shift
from audit_helpers.measuring.disclosure import POOLED, UNRECORDED, group_names, pool_small_groups
from audit_helpers.measuring.log import Log
from audit_helpers.paradigms.declarations import GROUP_COLUMNS
from audit_helpers.predictions.finding import Member
from audit_helpers.predictions.p1_session import family_measures
from audit_helpers.predictions.verdict import judge_family

MOST_GROUPS = 6


def _shown_groups(log: Log) -> dict[str, pd.Series]:
    """Each judgment's group under the 5-person rule, for the columns that have any to show."""
    judgments = log.judgments
    pooled = {
        column: pool_small_groups(group_names(judgments, column), judgments["rater"])
        for column in GROUP_COLUMNS
        if column in judgments
    }
    return {
        column: groups for column, groups in pooled.items() if not groups.isin([POOLED, UNRECORDED]).all()
    }


def measure_coverage(log: Log) -> pd.DataFrame:
    """Columns: `by` (the log's column), group, raters, judgments, and `pairs`, the share that the group judged."""
    pairs = log.judgments["item"].nunique()
    rows = [
        (
            column,
            group,
            own["rater"].nunique(),
            len(own),
            own["item"].nunique() / pairs,
        )
        for column, groups in _shown_groups(log).items()
        for group, own in log.judgments[["rater", "item"]].groupby(groups)
    ]
    table = pd.DataFrame(rows, columns=["by", "group", "raters", "judgments", "pairs"])
    return table.sort_values(["by", "judgments"], ascending=[True, False], ignore_index=True)


def shift_by_group(log: Log, smallest_effect: float) -> dict[str, Member]:
    """The log's clearest change through a session, estimated again within each of the largest teams and languages.

    Verdicts allow for the number of groups, and for the measure having been picked from several.
    """
    groups = {
        f"{column.capitalize()} {group}": shown == group
        for column, shown in _shown_groups(log).items()
        if column != "group" and shown.nunique() > 1
        for group in shown.value_counts().drop([POOLED, UNRECORDED], errors="ignore").index[:MOST_GROUPS]
    }
    overall = estimate_shift(log, family_measures(log)).effects if groups else {}
    if not overall:
        return {}
    measure = min(overall, key=lambda name: (overall[name].obstacle is not None, overall[name].p))
    shifts = {name: estimate_shift(log.keeping(rows), [measure]) for name, rows in sorted(groups.items())}
    effects = {name: shift.effects[measure] for name, shift in shifts.items() if shift.effects}
    members = judge_family(log, list(effects.values()), smallest_effect, looks=len(overall))
    return dict(zip(effects, members, strict=True))


def group_shift_table(shifts: Mapping[str, Member]) -> pd.DataFrame:
    rows = [
        (name, m.measure, m.state, m.verdict, m.estimate, *m.ci, m.p, m.design) for name, m in shifts.items()
    ]
    return pd.DataFrame(
        rows, columns=["group", "measure", "state", "verdict", "estimate", "low", "high", "p", "design"]
    )
