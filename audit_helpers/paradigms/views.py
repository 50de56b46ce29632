"""Each dimension under its paradigm: flags, quality, labels, coverage and drift."""

from collections.abc import Mapping, Sequence

import pandas as pd
from markupsafe import Markup

from audit_helpers.measuring.disclosure import POOLED
from audit_helpers.measuring.log import Log
from audit_helpers.paradigms import summary
from audit_helpers.paradigms.combining import count_differences
from audit_helpers.paradigms.declarations import GROUP_COLUMNS
from audit_helpers.paradigms.drift import Drift
from audit_helpers.paradigms.references import BEHAVIOUR, CLOSER, ReferenceCheck
from audit_helpers.paradigms.review import Review
from audit_helpers.predictions import wording
from audit_helpers.views.elements import View, definitions, heading, note, table
from audit_helpers.views.findings import finding

_ROLES = {
    "extension": "Raters apply the designers' standard, so disagreement is error.",
    "evidence": "Raters are witnesses, so disagreement is signal.",
    "authority": "Raters are representatives, so disagreement is a vote.",
}
_NOTHING = View(Markup())
MOST_ROWS = 12


def _percent(share: float | None) -> str | None:
    return None if share is None or pd.isna(share) else f"{share:.0%}"


def _aside(sentences: Sequence[str]) -> View | None:
    return View(Markup('<p class="aside">{}</p>').format(" ".join(sentences))) if sentences else None


def declared(reviews: Mapping[str, Review]) -> View | None:
    """For each dimension with a paradigm: its flags, its quality checks, its labels and who answers for it."""
    shown = _NOTHING
    for name, review in reviews.items():
        paradigm, reason = review.declaration.paradigm, review.declaration.reason
        if paradigm:
            shown += heading(f"{name}: {paradigm}")
            shown += note(
                _ROLES[paradigm], f"Declared reason: {reason}" if reason else "No reason is declared."
            )
            shown += _flags(review) or note("No flag is raised.")
            shown += note(*_quality(review), _labels(review))
            shown += _panel(review)
            shown += _aside([sign.text for sign in review.signs if not sign.flag])
            shown += _card(review)
    return shown if shown.html else None


def _flags(review: Review) -> View | None:
    box = Markup(
        '<blockquote class="finding supported"><p><strong>{}.</strong> <code>{}</code></p><ul>{}</ul></blockquote>'
    )
    line = Markup("<li><em>{}:</em> {}</li>")
    boxes = [
        box.format(
            wording.capitalised(summary.MEANINGS[flag]),
            flag,
            Markup().join(line.format(s.source.capitalize(), s.text) for s in review.signs if s.flag == flag),
        )
        for flag in review.flags
    ]
    return View(Markup("<p></p>").join(boxes)) if boxes else None


def _quality(review: Review) -> list[str]:
    found, paradigm = review.reliability, review.declaration.paradigm
    if paradigm == "authority":
        return [
            (
                f"The typical pair had {review.labels['raters'].median():g} of the "
                f"{review.log.judgments['rater'].nunique():,} raters voting on it."
            )
        ]
    retest = (
        f"On {found.second_looks:,} second looks, raters repeated their own choice {found.retest:.0%} of the time."
        if found.second_looks
        else "No rater saw a pair twice, so their consistency is unknown: repeat some pairs."
    )
    if paradigm == "evidence":
        return [retest]
    gold = (
        f"Raters gave the gold choice in {found.gold_accuracy:.0%} of {found.gold_judgments:,} judgments."
        if found.gold_judgments
        else "The log has no gold choices, so accuracy is unknown: add a gold column."
    )
    return [gold, retest]


def _labels(review: Review) -> str:
    counts, declaration = count_differences(review.labels), review.declaration
    if declaration.paradigm == "evidence":
        return (
            "The combined labels keep each pair's distribution; raters split "
            f"on {counts['split']:,} of {counts['pairs']:,} pairs."
        )
    if declaration.paradigm == "extension":
        rule = f"a {'quality-weighted' if declaration.quality_weights else 'plain'} majority"
        rule = f"gold, else {rule}" if review.labels["gold"].notna().any() else rule
    elif review.representation and None not in declaration.affected_groups.values():
        rule = "a vote weighted to the declared population"
    else:
        return "The combined labels follow an unweighted vote."
    differing = counts[declaration.paradigm or ""]
    return (
        f"The combined labels follow {rule}; {differing:,} of "
        f"{counts['pairs']:,} differ from a simple count of votes."
    )


def _panel(review: Review) -> View | None:
    if review.representation is None:
        return None
    panel = review.representation.table
    shares = {
        "declared": "Declared share",
        "seats": "Share of raters",
        "votes": "Share of votes",
        "turnout": "Pairs voted on",
    }
    shown = pd.DataFrame(
        {"Group": panel["group"], "Raters": panel["raters"]}
        | {title: panel[name].map(_percent) for name, title in shares.items()}
    )
    return _with_pool_note(table(shown), panel["group"])


def _with_pool_note(shown: View | None, groups: pd.Series) -> View | None:
    pooled = [
        "Groups of under five raters are pooled, with others if need be, so that totals cannot reveal them."
    ]
    return shown and shown + _aside(pooled if (groups == POOLED).any() else [])


def _card(review: Review) -> View:
    said = review.declaration
    card = {
        "Who sets the standard": said.standard_set_by,
        "How it is updated": said.updates,
        "Who is accountable": said.accountable,
        "How to appeal": said.appeal,
    }
    if not any(card.values()):
        return note("Nothing is declared about who sets the standard, how it is updated, or how to appeal.")
    return definitions((question, answer or "Not declared") for question, answer in card.items())


def undeclared(reviews: Mapping[str, Review]) -> View | None:
    """The dimensions with no paradigm, under all three."""
    open_ones = {name: review for name, review in reviews.items() if not review.declaration.paradigm}
    if not open_ones:
        return None
    counts = {name: count_differences(review.labels) for name, review in open_ones.items()}
    titles = {
        "pairs": "Pairs",
        "extension": "Extension: changed by gold or quality weights",
        "evidence": "Evidence: kept as a split",
        "authority": "Authority: changed by population weights",
    }
    rows = [(name, c["pairs"], c["extension"], c["split"], c["authority"]) for name, c in counts.items()]
    shown = heading("No paradigm declared") if len(open_ones) < len(reviews) else _NOTHING
    shown += note(
        f"No paradigm is declared for {wording.listed(list(open_ones))}.",
        "The table counts the labels that would differ from a simple count of votes under each.",
        "Declare one under [dimensions.NAME] in audit.toml, to have it checked.",
    )
    shown += table(pd.DataFrame(rows, columns=["Dimension", *titles.values()]))
    if not any(review.representation for review in open_ones.values()):
        shown += _aside(["With no affected groups to weight it by, an authority's vote is the simple count."])
    for name, review in open_ones.items():
        prefix = f"In {name}:" * (len(reviews) > 1)
        remarks = [sign.text for sign in review.signs if not sign.flag]
        if review.flags:
            shown += note(prefix) + _flags(review)
        if remarks:
            shown += note(prefix, *remarks) if review.camps else _aside([prefix, *remarks])
    return shown


def reliability(found: pd.DataFrame) -> View | None:
    """From `reliability_table`. Columns that are empty in every dimension are left out."""
    shown = pd.DataFrame(
        {
            "Dimension": found["dimension"],
            "Pairs with a second rater": found["shared_pairs"],
            "Raw agreement": found["agreement"].map(_percent),
            "Krippendorff's alpha": found["alpha"].astype(float),
            "Second looks": found["second_looks"].map("{:,}".format).where(found["second_looks"] > 0),
            "Same choice again": found["retest"].map(_percent),
            "Accuracy on gold": found["gold_accuracy"].map(_percent),
        }
    ).dropna(axis=1, how="all")
    return table(shown, digits=2) if shown.shape[1] > 2 else None


def known_answers(checks: Sequence[ReferenceCheck], by_meaning: bool = False) -> View | None:
    shown = _NOTHING
    for check in checks:
        shown += note(
            (
                f"In {check.dimension}, raters {BEHAVIOUR[check.measure]} in "
                f"{check.rate:.0%} of {check.judgments:,} judgments."
            ),
            f"Closeness is by {'meaning' if by_meaning else 'shared words'}, and a tie counts a half."
            * (check.measure == CLOSER),
        )
        shown += finding(check.finding)
    return shown if checks else None


def coverage(found: pd.DataFrame) -> View | None:
    """From `measure_coverage`."""
    largest = found.groupby("by").head(MOST_ROWS)
    shown = largest.assign(by=largest["by"].map(str.capitalize), pairs=largest["pairs"].map(_percent))
    view = table(shown.set_axis(["By", "Group", "Raters", "Judgments", "Pairs judged"], axis=1))
    rest = [f"{len(found) - len(largest):,} smaller groups are in tables/coverage.csv."] * (
        len(largest) < len(found)
    )
    return _with_pool_note(view and view + _aside(rest), largest["group"])


def drift(found: Drift) -> View | None:
    changes = found.changes
    if changes.empty:
        return None
    drifted = [
        (
            f"in {row['dimension']}, {wording.measure_name(row['measure'])} "
            f"went from {row['first']:.0f}% to {row['last']:.0f}%"
        )
        for row in changes[changes["drifted"]].to_dict("records")
    ]
    if not drifted:
        measures = wording.listed(list(changes["measure"].unique()), "or")
        return note(f"Over the calendar, the last period shows no clear change from the first in {measures}.")
    return note(
        f"From the first period of the calendar to the last: {'; '.join(drifted)}.",
        "The pairs, the panel or the guidelines may have changed as well as the raters.",
    )


def to_collect(log: Log) -> View | None:
    """What this section left out for want of a column."""
    has_reference = "reference" in log.pairs and (log.pairs["reference"] != "").any()
    wanted = {
        "gold or reference, for accuracy against state": "gold" in log.every_dimension or has_reference,
        "team, language or group, for coverage": any(name in log.every_dimension for name in GROUP_COLUMNS),
        "time, for drift": "time" in log.every_dimension,
    }
    missing = [what for what, logged in wanted.items() if not logged]
    return _aside([f"Columns that would add to this section: {'; '.join(missing)}."] if missing else [])
