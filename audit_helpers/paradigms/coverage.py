"""Who did the work, and the shift within each group."""

from collections.abc import Mapping

import pandas as pd

from audit_helpers.findings.changes import find_changes
from audit_helpers.findings.finding import Member
from audit_helpers.log.disclosure import POOLED, UNRECORDED
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind


def shown_groups(log: Log) -> dict[str, pd.Series]:
    """Each judgment's group under the five-person rule, for the columns that have any to show."""
    columns = list(log.group_columns)
    if "group" in log.judgments and "group" not in columns:
        columns.append("group")
    pooled = {column: log.groups(column) for column in columns}
    return {
        column: groups for column, groups in pooled.items() if not groups.isin([POOLED, UNRECORDED]).all()
    }


def measure_coverage(log: Log) -> pd.DataFrame:
    """Count who did the work, in each group, team, language and `by` column. Small groups are pooled.

    Parameters
    ----------
    log : Log

    Returns
    -------
    DataFrame
        A row a group: `by` (the log's column), `group`, `raters`, `judgments`, and `pairs`, the share of the
        items that it judged.

    Examples
    --------
    >>> ah.paradigms.measure_coverage(log).columns.tolist()
    ['by', 'group', 'raters', 'judgments', 'pairs']
    """
    items = log.judgments["item"].nunique()
    rows = [
        (column, group, own["rater"].nunique(), len(own), own["item"].nunique() / items)
        for column, groups in shown_groups(log).items()
        for group, own in log.judgments[["rater", "item"]].groupby(groups)
    ]
    table = pd.DataFrame(rows, columns=["by", "group", "raters", "judgments", "pairs"])
    return table.sort_values(["by", "judgments"], ascending=[True, False], ignore_index=True)


def shift_by_group(log: Log, smallest_effect: float) -> dict[str, Member]:
    """Pick the groups' rows for the log's clearest change out of the table of changes.

    Parameters
    ----------
    log : Log
    smallest_effect : float
        In points.

    Returns
    -------
    dict
        For each group, such as "Team north", its estimate and verdict.

    Examples
    --------
    >>> ah.paradigms.shift_by_group(log, smallest_effect=3)  # This log has no groups.
    {}
    """
    if not log.group_columns:
        return {}
    changes = find_changes(log, smallest_effect=smallest_effect)
    if not changes.overall:
        return {}
    clearest = min(
        changes.overall, key=lambda m: (m.obstacle is not None, m.kind is Kind.EFFORT, m.effect.own_p)
    )
    return {
        f"{member.by.capitalize()} {member.group}": member
        for member in changes.members
        if member.by is not None and member.measure == clearest.measure
    }


def group_shift_table(shifts: Mapping[str, Member]) -> pd.DataFrame:
    """Lay the groups' shifts out as a table.

    Parameters
    ----------
    shifts : dict
        From `shift_by_group`.

    Returns
    -------
    DataFrame
        A row a group. `low` to `high` is the 95% interval of its `estimate`.

    Examples
    --------
    >>> ah.paradigms.group_shift_table(ah.paradigms.shift_by_group(log, 3)).columns[:3].tolist()
    ['group', 'measure', 'state']
    """
    rows = [
        (name, m.measure, m.state, m.verdict, m.estimate, *(m.interval or m.ci), m.p, m.design)
        for name, m in shifts.items()
    ]
    return pd.DataFrame(
        rows, columns=["group", "measure", "state", "verdict", "estimate", "low", "high", "p", "design"]
    )
