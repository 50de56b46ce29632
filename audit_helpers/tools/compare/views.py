"""The index of several datasets."""

from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.finding import CLAIMS, Finding, Verdict
from audit_helpers.findings.wording import counted
from audit_helpers.tools.compare.comparison import Compared, Comparison, Standing
from audit_helpers.views.elements import View, aside, definitions, lead_line, table, tag

_STYLES = {
    Standing.SHIFT: Verdict.SUPPORTED,
    Standing.RULED_OUT: Verdict.REFUTED,
    Standing.NOT_TESTABLE: Verdict.NOT_TESTABLE,
}
_MEANINGS = {
    Standing.SHIFT: "Large enough to matter, and unlikely to be chance even among this many datasets.",
    Standing.UNCONFIRMED: "Its own report has signs of a shift, but among this many tests chance could give them. "
    "Audit its next delivery.",
    Standing.INCONCLUSIVE: "The log cannot tell. That is not the same as clean.",
    Standing.RULED_OUT: "No shift large enough to matter, in what could be tested and as scored.",
    Standing.NOT_TESTABLE: "The log lacks what the tests need.",
    Standing.FAILED: "Not audited this time, so any earlier result is left out. The command printed the whole error.",
}


def headline(comparison: Comparison) -> View:
    """Say which dataset to keep, and how they differ in quality, in drift and in their items."""
    answers = comparison.answers
    lead = answers.pop("Which to keep", comparison.headline)
    view = lead_line(lead, bool(comparison.named(Standing.SHIFT)) and not answers)
    if answers:
        view += definitions((answers | {"Drift": f"{comparison.headline} {answers['Drift']}"}).items())
    if simulated := wording.listed(comparison.simulated):
        return tag("p", f"Simulated data: {simulated}.", css="simulated") + view
    return view


def standings(comparison: Comparison) -> View:
    """Give each dataset's drift, its quality and what to have redone, with a link to its report."""
    rows: list[tuple[str, str]] = []
    for one in comparison.datasets:
        audited = one.audited
        drift = wording.capitalised(audited.headline.removeprefix("A shift was found: "))
        gain = audited.results.get("relabel", {}).get("gain", "")
        redo = gain.replace("tables/", f"{audited.link.rpartition('/')[0]}/tables/", 1)
        said = [drift, " ".join(audited.quality.sentences), redo, tag("span", _size(one), css="aside")]
        rows.append((_link(one), _result(one.standing, said)))
    rows += [(name, _result(Standing.FAILED, [cause])) for name, cause in comparison.failures.items()]
    return definitions(rows)


def changes(comparison: Comparison) -> View | None:
    """Give each supported change of each dataset a sentence."""
    rows = [(_link(one), Markup("<br>").join(one.sentences)) for one in comparison.datasets if one.sentences]
    return definitions(rows) if rows else None


def meanings(comparison: Comparison) -> View:
    """Explain each standing that occurs."""
    shown = [(standing.label, text) for standing, text in _MEANINGS.items() if comparison.named(standing)]
    return tag("div", definitions(shown), css="aside")


def verdicts(comparison: Comparison) -> View | None:
    """Tabulate each dataset's five verdicts, in its primary dimension."""
    rows = [
        [_link(one), *(_verdict(one, one.audited.findings[key]) for key in CLAIMS)]
        for one in comparison.datasets
    ]
    grid = table(pd.DataFrame(rows, columns=["Dataset", *CLAIMS], dtype=object))
    claims = CLAIMS | {"P2": "The taste for the tested style changes"}
    return grid and grid + aside(*(f"{name}: {claim}." for name, claim in claims.items()))


def untested(comparison: Comparison) -> View | None:
    """List the predictions that each dataset could not test, with the cause."""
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


def _result(standing: Standing, lines: list[str | View]) -> Markup:
    badge = tag("span", f"{standing.label}.", css=f"verdict {_STYLES.get(standing, '')}")
    return Markup("{} {}").format(badge, Markup("<br>").join(filter(None, lines)))


def _size(one: Compared) -> str:
    data, noun = one.audited.data, "rating" if one.audited.kind == "ratings" else "judgment"
    parts = [counted(data["judgments"], noun), counted(data["raters"], "rater")]
    if data["simulated"]:
        parts.append("simulated")
    if warnings := data.get("warnings"):
        parts.append(f"with {counted(len(warnings), 'warning')} about how it was read: see its report")
    return f"{', '.join(parts)}."


def _verdict(one: Compared, found: Finding) -> View:
    if found.supported and one.standing is not Standing.SHIFT:
        return tag("span", Standing.UNCONFIRMED.label, css="verdict")
    return tag("span", found.verdict.label, css=f"verdict {found.verdict}")
