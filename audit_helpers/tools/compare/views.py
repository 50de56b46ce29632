"""The index of several datasets."""

from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import CLAIMS, Finding, Verdict
from audit_helpers.tools.compare.comparison import Compared, Comparison, Standing
from audit_helpers.views.elements import View, definitions, lead_line, note, span, table

_STYLES = {
    Standing.SHIFT: Verdict.SUPPORTED,
    Standing.RULED_OUT: Verdict.REFUTED,
    Standing.NOT_TESTABLE: Verdict.NOT_TESTABLE,
}
_MEANINGS = {
    Standing.SHIFT: "Large enough to matter, and unlikely to be chance even among this many datasets.",
    Standing.UNCONFIRMED: "Its own report finds a shift, but among this many tests chance could give one. "
    "Audit its next delivery.",
    Standing.INCONCLUSIVE: "The log cannot tell. That is not the same as clean.",
    Standing.RULED_OUT: "No shift large enough to matter, in what could be tested and as scored.",
    Standing.NOT_TESTABLE: "The log lacks what the tests need.",
    Standing.FAILED: "Not audited this time, so any earlier result is left out. The command printed the whole error.",
}


def headline(comparison: Comparison) -> View:
    html = lead_line(comparison.headline, bool(comparison.named(Standing.SHIFT))).html
    if simulated := comparison.simulated:
        html = Markup('<p class="simulated">Simulated data: {}.</p>').format(wording.listed(simulated)) + html
    tested, failed = comparison.tested, len(comparison.failures)
    return View(html) + note(
        f"Audit enough datasets and some are flagged by chance, so these results allow for all {tested} that could "
        "be tested (Holm's method). A dataset's own report does not."
        if tested > 1
        else "",
        f"{'One' if failed == 1 else failed} could not be audited." if failed and comparison.datasets else "",
    )


def standings(comparison: Comparison) -> View:
    """A line for each dataset."""
    rows: list[tuple[str, Markup]] = [
        (_link(one), _result(one.standing, _evidence(one), _size(one))) for one in comparison.datasets
    ]
    rows += [(name, _result(Standing.FAILED, cause, "")) for name, cause in comparison.failures.items()]
    return definitions(rows)


def meanings(comparison: Comparison) -> View:
    shown = [(standing.label, text) for standing, text in _MEANINGS.items() if comparison.named(standing)]
    return View(Markup('<div class="aside">{}</div>').format(definitions(shown).html))


def verdicts(comparison: Comparison) -> View | None:
    """Each dataset's own five verdicts, in its primary dimension."""
    rows = [
        [_link(one), *(_verdict(one, one.audited.findings[key]) for key in CLAIMS)]
        for one in comparison.datasets
    ]
    grid = table(pd.DataFrame(rows, columns=["Dataset", *CLAIMS], dtype=object))
    key = " ".join(f"{name}: {claim}." for name, claim in CLAIMS.items()).replace(
        "Emotionally authentic responses are", "The style is"
    )
    return grid and grid + View(Markup('<p class="aside">{}</p>').format(key))


def untested(comparison: Comparison) -> View | None:
    rows = []
    for one in comparison.datasets:
        by_reason: dict[str, list[str]] = {}
        for key, found in one.audited.findings.items():
            if found.verdict is Verdict.NOT_TESTABLE or found.obstacle:
                by_reason.setdefault(found.summary.partition(". ")[0].rstrip("."), []).append(key)
        if lines := [f"{wording.listed(keys)}: {reason}." for reason, keys in by_reason.items()]:
            rows.append((_link(one), Markup("<br>").join(lines)))
    return definitions(rows) if rows else None


def _link(one: Compared) -> Markup:
    return Markup('<a href="{}">{}</a>').format(quote(one.audited.link), one.audited.name)


def _result(standing: Standing, sentence: str, aside: str) -> Markup:
    html = Markup('<span class="verdict {}">{}.</span> {}<br><span class="aside">{}</span>')
    return html.format(_STYLES.get(standing, ""), standing.label, sentence, aside)


def _evidence(one: Compared) -> str:
    """Only a flagged dataset is given its clearest effect: another's would read as a finding."""
    member = one.clearest
    if member is None or not one.audited.own_shift:
        return one.summary
    where = f" ({one.dimension})" * (len(one.audited.by_dimension) > 1)
    p = "p < 0.001" if member.p < 0.001 else f"p = {member.p:.2g}"
    return (
        f"{wording.signed(member.estimate)} points in {wording.measure_name(member.measure)}{where}, "
        f"with {wording.state_name(member.state)} "
        f"(95% interval {span(*member.ci)}; adjusted {p})."
    )


def _size(one: Compared) -> str:
    data = one.audited.data
    counts = (f"{data[f'{word}s']:,} {word}{'s' * (data[f'{word}s'] != 1)}" for word in ("judgment", "rater"))
    return ", ".join([*counts, *["simulated"] * data["simulated"]]) + "."


def _verdict(one: Compared, found: Finding) -> Markup:
    unconfirmed = found.supported and one.standing is not Standing.SHIFT
    style, label = ("", Standing.UNCONFIRMED.label) if unconfirmed else (found.verdict, found.verdict.label)
    return Markup('<span class="verdict {}">{}</span>').format(style, label)
