"""One measure's change through a session, in each of several datasets."""

from typing import Any

from audit_helpers.charts import theme
from audit_helpers.charts.intervals import Row, interval_rows
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Verdict
from audit_helpers.settings import STYLES
from audit_helpers.tools.compare.comparison import Comparison

_UNCONFIRMED, _NO_VERDICT = "Unconfirmed", "An estimate only"
_COLOURS = {**theme.VERDICT_COLOURS, _UNCONFIRMED: theme.ORANGE, _NO_VERDICT: "#c5ccd4"}


def by_measure(comparison: Comparison) -> list[Any]:
    """A chart for each measure of P1, with the style from P2. Each dataset shows its primary dimension."""
    rows: dict[str, list[Row]] = {}
    thresholds = set()
    for one in comparison.datasets:
        findings, audited = one.audited.findings, one.audited
        members = {member.measure: member for member in findings["P2"].members}
        members |= {
            member.measure: member for member in findings["P1"].members if member.measure not in members
        }
        thresholds |= {findings[key].smallest_effect for key in ("P1", "P2") if findings[key].members}
        name = audited.name + " (simulated)" * audited.data["simulated"]
        for measure, member in members.items():
            result = member.verdict.label if one.shown(member) == member else _UNCONFIRMED
            result = _NO_VERDICT if member.obstacle else result
            rows.setdefault(measure, []).append((name, member.estimate, *member.ci, result))
    threshold = thresholds.pop() if len(thresholds) == 1 else None
    note = theme.band_note(threshold) if threshold else "Lines are 95% intervals."
    return [
        interval_rows(theme.Origin(""), own, _COLOURS, _title(measure, own), note, threshold)
        for measure, own in sorted(rows.items(), key=lambda entry: entry[0] not in STYLES)
    ]


def _title(measure: str, rows: list[Row]) -> str:
    name = wording.measure_name(measure)
    found = [row[0] for row in rows if row[-1] == Verdict.SUPPORTED.label]
    if not found:
        return f"None of these is an established shift in {name}"
    return f"There is a shift in {name} in {wording.listed(found) if len(found) <= 3 else f'{len(found)} datasets'}"
