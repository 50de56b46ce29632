"""One measure's change through a session, in each of several datasets."""

from collections import defaultdict

import altair as alt

from audit_helpers.charts import theme
from audit_helpers.charts.intervals import Row, interval_rows
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Hypothesis, Verdict
from audit_helpers.log.measures import Kind
from audit_helpers.tools.compare.comparison import Compared, Comparison

_UNCONFIRMED, _NO_VERDICT = "Unconfirmed", "An estimate only"
_COLOURS = {**theme.VERDICT_COLOURS, _UNCONFIRMED: theme.ORANGE, _NO_VERDICT: "#c5ccd4"}
_ON_A_SCALE = "Change from fresh to late (points out of 100 on the scale)"


def by_measure(comparison: Comparison) -> list[alt.LayerChart]:
    """Draw a chart for each measure, with a row for each dataset's primary dimension.

    The measures are those of P1 and P2. Ratings get charts of their own,
    since their points are of a scale and not of preference.
    """
    panels: dict[tuple[str, bool], list[tuple[Compared, Hypothesis]]] = defaultdict(list)
    for one in comparison.datasets:
        findings = one.audited.findings
        members = {member.measure: member for key in ("P1", "P2") for member in findings[key].members}
        for member in members.values():
            panels[member.measure, one.audited.kind == "ratings"].append((one, member))
    charts = []
    for (_, is_ratings), pairs in sorted(panels.items(), key=lambda panel: _order(panel[1])):
        rows = [_row(*pair) for pair in pairs if theme.is_worth_drawing(pair[1].shown_interval)]
        title, axis = _title(wording.label(pairs[0][1]), rows), _ON_A_SCALE if is_ratings else theme.POINTS
        # A band is drawn only if every verdict went by it.
        thresholds = {member.threshold for _, member in pairs}
        threshold = thresholds.pop() if len(thresholds) == 1 else None
        note = theme.band_note(threshold) if threshold else "Lines are 95% intervals."
        if rows:
            charts.append(interval_rows(theme.Origin(""), rows, _COLOURS, title, note, threshold, axis))
    return charts


def _order(pairs: list[tuple[Compared, Hypothesis]]) -> tuple[bool, bool]:
    """Measures with a shift come first, and then tastes."""
    has_shift = any(one.shown(member).verdict is Verdict.SUPPORTED for one, member in pairs)
    return not has_shift, pairs[0][1].kind is not Kind.TASTE


def _row(one: Compared, member: Hypothesis) -> Row:
    name = f"{one.audited.name} (simulated)" if one.audited.data["simulated"] else one.audited.name
    result = member.verdict.label if one.shown(member) == member else _UNCONFIRMED
    return (name, member.estimate, *member.shown_interval, _NO_VERDICT if member.obstacle else result)


def _title(label: str, rows: list[Row]) -> str:
    found = [row[0] for row in rows if row[-1] == Verdict.SUPPORTED.label]
    if not found:
        return f"None of these is an established shift in {label}"
    where = wording.listed(found) if len(found) <= 3 else f"{len(found)} datasets"
    return f"There is a shift in {label} in {where}"
