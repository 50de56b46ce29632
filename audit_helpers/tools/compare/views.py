"""The index of several datasets."""

from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.finding import CLAIMS, Finding, Verdict
from audit_helpers.tools.compare.comparison import Compared, Comparison, Standing, counted
from audit_helpers.views.elements import View, aside, definitions, lead_line, table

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
    """Say in one line what was found, and in how many datasets.

    Parameters
    ----------
    comparison : Comparison

    Returns
    -------
    View

    Examples
    --------
    >>> ah.compare.views.headline(ah.compare.compare_datasets([], {"north": "It has no times."}))
    No dataset could be audited.
    """
    view = lead_line(comparison.headline, bool(comparison.named(Standing.SHIFT)))
    if simulated := comparison.simulated:
        view = (
            View(Markup('<p class="simulated">Simulated data: {}.</p>').format(wording.listed(simulated)))
            + view
        )
    if comparison.tested > 1:
        view += aside(
            f"Audit enough datasets and some are flagged by chance, so these results allow for all {comparison.tested} "
            "that could be tested. A dataset's own report does not."
        )
    return view


def standings(comparison: Comparison) -> View:
    """Give each dataset a line, with a link to its report.

    Parameters
    ----------
    comparison : Comparison

    Returns
    -------
    View

    Examples
    --------
    >>> ah.compare.views.standings(ah.compare.compare_datasets([], {"north": "It has no times."}))
    northFailed. It has no times.
    """
    rows: list[tuple[str, Markup]] = [
        (_link(one), _result(one.standing, _evidence(one), _size(one))) for one in comparison.datasets
    ]
    rows += [(name, _result(Standing.FAILED, cause, "")) for name, cause in comparison.failures.items()]
    return definitions(rows)


def meanings(comparison: Comparison) -> View:
    """Explain each standing that occurs.

    Parameters
    ----------
    comparison : Comparison

    Returns
    -------
    View

    Examples
    --------
    >>> ah.compare.views.meanings(ah.compare.compare_datasets([], {"north": "It has no times."}))  # doctest: +ELLIPSIS
    FailedNot audited this time, ...
    """
    shown = [(standing.label, text) for standing, text in _MEANINGS.items() if comparison.named(standing)]
    return View(Markup('<div class="aside">{}</div>').format(definitions(shown).html))


def verdicts(comparison: Comparison) -> View | None:
    """Tabulate each dataset's five verdicts, in its primary dimension.

    Parameters
    ----------
    comparison : Comparison

    Returns
    -------
    View or None

    Examples
    --------
    >>> ah.compare.views.verdicts(ah.compare.compare_datasets([], {"north": "It has no times."}))
    """
    rows = [
        [_link(one), *(_verdict(one, one.audited.findings[key]) for key in CLAIMS)]
        for one in comparison.datasets
    ]
    grid = table(pd.DataFrame(rows, columns=["Dataset", *CLAIMS], dtype=object))
    claims = CLAIMS | {"P2": "The taste for the tested style changes"}
    return grid and grid + aside(*(f"{name}: {claim}." for name, claim in claims.items()))


def untested(comparison: Comparison) -> View | None:
    """List the predictions that each dataset could not test, with the cause.

    Parameters
    ----------
    comparison : Comparison

    Returns
    -------
    View or None

    Examples
    --------
    >>> ah.compare.views.untested(ah.compare.compare_datasets([], {"north": "It has no times."}))
    """
    rows = []
    for one in comparison.datasets:
        by_reason: dict[str, list[str]] = {}
        for key, found in one.audited.findings.items():
            if found.verdict is Verdict.NOT_TESTABLE or found.obstacle:
                # Release 0.1.0 stored no reason, only the sentences.
                cause = found.reason.cause if found.reason else found.obstacle or found.summary
                by_reason.setdefault(cause, []).append(key)
        if lines := [f"{wording.listed(keys)}: {reason}" for reason, keys in by_reason.items()]:
            rows.append((_link(one), Markup("<br>").join(lines)))
    return definitions(rows) if rows else None


def _link(one: Compared) -> Markup:
    return Markup('<a href="{}">{}</a>').format(quote(one.audited.link), one.audited.name)


def _result(standing: Standing, sentence: str, size: str) -> Markup:
    html = Markup('<span class="verdict {}">{}.</span> {}<br><span class="aside">{}</span>')
    return html.format(_STYLES.get(standing, ""), standing.label, sentence, size)


def _evidence(one: Compared) -> str:
    """Only a flagged dataset is given its clearest effect: another's would read as a finding."""
    member = one.clearest
    if member is None or not one.audited.own_shift:
        return one.summary
    where = f" The dimension is {one.dimension}." if len(one.audited.by_dimension) > 1 else ""
    return f"{wording.change(member)}.{where}"


def _size(one: Compared) -> str:
    data = one.audited.data
    parts = [
        counted(data["judgments"], "rating" if one.audited.is_ratings else "judgment"),
        counted(data["raters"], "rater"),
    ]
    if data["simulated"]:
        parts.append("simulated")
    if warnings := data.get("warnings"):
        parts.append(f"with {counted(len(warnings), 'warning')} about how it was read: see its report")
    return f"{', '.join(parts)}."


def _verdict(one: Compared, found: Finding) -> Markup:
    unconfirmed = found.supported and one.standing is not Standing.SHIFT
    style, label = ("", Standing.UNCONFIRMED.label) if unconfirmed else (found.verdict, found.verdict.label)
    return Markup('<span class="verdict {}">{}</span>').format(style, label)
