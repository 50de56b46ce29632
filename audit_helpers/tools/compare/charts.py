"""One measure's change through a session, in each of several datasets."""

from collections import defaultdict

from audit_helpers.charts import theme
from audit_helpers.charts.intervals import interval_rows
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Hypothesis
from audit_helpers.log.measures import Kind
from audit_helpers.tools.compare.audits import Audited
from audit_helpers.tools.compare.comparison import Comparison

_UNCONFIRMED, _NO_VERDICT = "Unconfirmed", "An estimate only"
_COLOURS = {**theme.VERDICT_COLOURS, _UNCONFIRMED: theme.ORANGE, _NO_VERDICT: "#c5ccd4"}
_ON_A_SCALE = "Change from fresh to late (points out of 100 on the scale)"


def by_measure(comparison: Comparison) -> list[theme.Chart]:
    """Draw a chart for each measure, with a row for each dataset's primary dimension.

    The measures are those of P1 and P2. Ratings get charts of their own,
    since their points are of a scale and not of preference.
    """
    panels: dict[tuple[str, str], dict[Audited, Hypothesis]] = defaultdict(dict)
    for one in comparison.datasets:
        for key, finding in one.findings.items():
            for member in finding.members if key in ("P1", "P2") else ():
                panels[member.measure, one.kind][one] = member
    return list(filter(None, map(_chart, sorted(panels.values(), key=_order))))


def _order(members: dict[Audited, Hypothesis]) -> tuple[bool, bool]:
    """Measures with a shift come first, and then tastes."""
    has_shift = any(one.shown(member).supported for one, member in members.items())
    return not has_shift, next(iter(members.values())).kind is not Kind.TASTE


def _chart(members: dict[Audited, Hypothesis]) -> theme.Chart | None:
    rows, shifted = [], []
    for one, member in members.items():
        name = f"{one.name} (simulated)" if one.data["simulated"] else one.name
        result = _NO_VERDICT if member.obstacle else member.verdict.label
        if one.shown(member).supported:
            shifted.append(name)
        elif member.supported:
            result = _UNCONFIRMED
        rows.append((name, member.estimate, *member.shown_interval, result))
    title = f"None of these is an established shift in {wording.label(member)}"
    if shifted:
        where = wording.listed(shifted) if len(shifted) <= 3 else f"{len(shifted)} datasets"
        title = f"There is a shift in {wording.label(member)} in {where}"
    # A band is drawn only if every verdict went by it.
    thresholds = {member.threshold for member in members.values()}
    threshold = thresholds.pop() if len(thresholds) == 1 else None
    note = theme.band_note(threshold) if threshold else "Lines are 95% intervals."
    axis = _ON_A_SCALE if one.kind == "ratings" else theme.POINTS
    return interval_rows(theme.Origin(""), rows, _COLOURS, title, note, threshold, axis)
