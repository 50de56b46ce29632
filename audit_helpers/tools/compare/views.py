"""The index of several datasets."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.finding import CLAIMS, Verdict
from audit_helpers.findings.wording import counted
from audit_helpers.log.measures import Kind, described
from audit_helpers.tools.compare.audits import Audited, IndexStanding
from audit_helpers.tools.compare.comparison import STANDINGS, Comparison, label_of
from audit_helpers.views.elements import View, aside, definitions, lead_line, table, tag

_LOOKS_LIKE = {"shift": "supported", "ruled_out": "refuted", "not_testable": "not_testable"}
_MEANINGS = {
    "shift": "Large enough to matter, and unlikely to be chance even among this many datasets.",
    "unconfirmed": "Its own report has signs of a shift, but among this many tests chance could give them. "
    "Audit its next delivery.",
    "inconclusive": "The log cannot tell. That is not the same as clean.",
    "ruled_out": "No shift large enough to matter, in what could be tested and as scored.",
    "not_testable": "The log lacks what the tests need.",
    "failed": "Not audited this time, so any earlier result is left out. The command printed the whole error.",
}


def headline(comparison: Comparison) -> View:
    """Say which dataset to keep, and how they differ in quality, in drift and in their items."""
    if answers := comparison.answers:
        answers["Drift"] = f"{comparison.headline} {answers['Drift']}"
        view = lead_line(answers.pop("Which to keep")) + definitions(answers.items())
    else:
        view = lead_line(comparison.headline, bool(comparison.named("shift")))
    if comparison.simulated:
        return tag("p", f"Simulated data: {wording.listed(comparison.simulated)}.", css="simulated") + view
    return view


def standings(comparison: Comparison) -> View:
    """Give each dataset's drift, its quality and what to have redone, with a link to its report."""
    rows: list[tuple[str, str]] = []
    for one in comparison.datasets:
        drift = one.results["conclusion"]["headline"].removeprefix("A shift was found: ")
        gain = one.results.get("relabel", {}).get("gain", "")
        redo = gain.replace("tables/", f"{one.link.rpartition('/')[0]}/tables/", 1)
        quality = " ".join(one.quality.sentences)
        result = _result(one.standing, wording.capitalised(drift), quality, redo, _size(one))
        rows.append((_link(one), result))
    for name, cause in comparison.failures.items():
        rows.append((name, _result("failed", cause)))
    return definitions(rows)


def changes(comparison: Comparison) -> View | None:
    """Give each supported change of each dataset a sentence."""
    return _lines_of_each(comparison, _supported_changes)


def meanings(comparison: Comparison) -> View:
    """Explain each standing that occurs."""
    shown = [(label_of(standing), _MEANINGS[standing]) for standing in filter(comparison.named, STANDINGS)]
    return tag("div", definitions(shown), css="aside")


def verdicts(comparison: Comparison) -> View | None:
    """Tabulate each dataset's five verdicts, in its primary dimension."""
    rows = [[_link(one), *(_verdict(one, key) for key in CLAIMS)] for one in comparison.datasets]
    grid = table(pd.DataFrame(rows, columns=["Dataset", *CLAIMS], dtype=object))
    claims = CLAIMS | {"P2": "The taste for the tested style changes"}
    return grid and grid + aside(*(f"{key}: {claim}." for key, claim in claims.items()))


def untested(comparison: Comparison) -> View | None:
    """List the predictions that each dataset could not test, with the cause."""
    return _lines_of_each(comparison, _causes)


def _lines_of_each(comparison: Comparison, lines: Callable[[Audited], Iterable[str]]) -> View | None:
    rows = {_link(one): Markup("<br>").join(lines(one)) for one in comparison.datasets}
    return definitions(rows.items()) if any(rows.values()) else None


def _supported_changes(one: Audited) -> Iterator[str]:
    for key, change in one.changes.items():
        if not change.supported:
            continue
        said = wording.capitalised(wording.habit(change))
        if not math.isnan(change.effect.level):
            said += ": from {} to {}".format(*wording.levels(change))
        said += f" ({wording.size(change)}; {wording.interval_of_size(change)})."
        measure = described(change.measure)
        if measure and measure.kind is Kind.EFFORT:
            yield f"{said} That is a change of effort, and no shift."
            continue
        if not (one.has_shift and change.measure in one.found):
            said += " That could be chance."
        yield f"In {key.dimension}: {said}" if len(one.by_dimension) > 1 else said


def _causes(one: Audited) -> list[str]:
    by_cause = defaultdict(list)
    for key, finding in one.findings.items():
        if finding.verdict is Verdict.NOT_TESTABLE or finding.obstacle:
            # The first release stored no reason, only the sentences.
            cause = finding.reason.cause if finding.reason else finding.obstacle or finding.summary
            by_cause[cause].append(key)
    return [f"{wording.listed(keys)}: {cause}" for cause, keys in by_cause.items()]


def _link(one: Audited) -> Markup:
    return tag("a", one.name, href=quote(one.link)).html


def _result(standing: IndexStanding, *lines: str | View) -> Markup:
    badge = tag("span", f"{label_of(standing)}.", css=f"verdict {_LOOKS_LIKE.get(standing, '')}")
    return Markup("{} {}").format(badge, Markup("<br>").join(filter(None, lines)))


def _size(one: Audited) -> View:
    noun = "rating" if one.kind == "ratings" else "judgment"
    parts = [counted(one.data["judgments"], noun), counted(one.data["raters"], "rater")]
    if one.data["simulated"]:
        parts.append("simulated")
    if warnings := one.data.get("warnings"):
        parts.append(f"with {counted(len(warnings), 'warning')} about how it was read: see its report")
    return tag("span", f"{', '.join(parts)}.", css="aside")


def _verdict(one: Audited, key: str) -> View | None:
    finding = one.findings.get(key)
    if finding is None:
        return None
    if finding.supported and not one.has_shift:
        return tag("span", label_of("unconfirmed"), css="verdict")
    return tag("span", finding.verdict.label, css=f"verdict {finding.verdict}")
