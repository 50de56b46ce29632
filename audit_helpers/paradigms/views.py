"""Each dimension under its paradigm: flags, quality, labels, coverage and drift."""

from collections.abc import Mapping, Sequence

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.log.disclosure import POOLED
from audit_helpers.log.log import Log
from audit_helpers.paradigms.drift import Drift
from audit_helpers.paradigms.flags import MEANINGS
from audit_helpers.paradigms.references import BEHAVIOUR, CLOSER, ReferenceCheck, has_references
from audit_helpers.paradigms.review import DIFFERENT_MEANS, RoleReview
from audit_helpers.quality.reliability import FEWEST_SHARED
from audit_helpers.views.elements import View, aside, definitions, heading, note, table, tag, together

_ROLES = {
    "extension": "Raters apply the designers' standard, so disagreement is error.",
    "evidence": "Raters are witnesses, so disagreement is signal.",
    "authority": "Raters are representatives, so disagreement is a vote.",
}
MOST_ROWS = 12


def _percent(share: float | None) -> str | None:
    return None if pd.isna(share) else f"{share:.0%}"


def declared(reviews: Mapping[str, RoleReview]) -> View | None:
    """For each dimension with a paradigm: its flags, its quality checks, its labels and who answers for it.

    A dimension with none is shown only if it has a flag. `reviews` is from `review_log`.
    """
    return together(*map(_dimension, reviews.values()))


def _dimension(review: RoleReview) -> View | None:
    name = review.log.dimension
    paradigm, reason = review.declaration.paradigm, review.declaration.reason
    if not paradigm:
        return heading(name) + _flags(review) if review.flags else None
    shown = heading(f"{name}: {paradigm}")
    shown += note(_ROLES[paradigm], f"Declared reason: {reason}" if reason else "No reason is declared.")
    shown += _flags(review)
    if review.doubt:
        shown += tag("blockquote", tag("p", review.doubt), css="finding inconclusive")
    elif not review.flags:
        shown += note("The checks that this log allows found nothing at odds with that.")
    shown += note(_quality(review), _labels(review)) + _panel(review)
    return shown + aside(*review.remarks) + _card(review)


def _flags(review: RoleReview) -> View:
    boxes = []
    for flag in review.flags:
        title = tag("p", tag("strong", f"{wording.capitalised(MEANINGS[flag])}."), " ", tag("code", flag))
        signs = [sign for sign in review.signs if sign.flag == flag]
        lines = [tag("li", tag("em", f"{sign.source.capitalize()}:"), " ", sign.text) for sign in signs]
        boxes.append(tag("blockquote", title, tag("ul", *lines), css="finding supported"))
    return View(Markup("<p></p>").join(boxes))


def _quality(review: RoleReview) -> str:
    """What the paradigm means by a good rater."""
    log, found = review.log, review.reliability
    paradigm = review.declaration.paradigm
    if paradigm == "authority":
        typical, raters = review.labels["raters"].median(), log.judgments["rater"].nunique()
        return f"The typical {log.item_word} had {typical:g} of the {raters:,} raters judging it."
    if paradigm == "evidence" and found.retest is None:
        return f"Too few raters saw a {log.item_word} twice to show how consistent they are: repeat some."
    if paradigm == "extension" and found.gold_accuracy is None:
        return "Too few raters met a gold answer to show how accurate they are: add some."
    return ""


def _distance(closeness: float | None) -> str | None:
    return None if closeness is None or pd.isna(closeness) else f"{100 * (1 - closeness):.0f} points"


def _differ_from_plain(log: Log) -> str:
    if log.kind == "ratings":
        return f"differ from a simple mean by {100 * DIFFERENT_MEANS:.0f} points or more"
    return "differ from a simple count of votes"


def _labels(review: RoleReview) -> str:
    log, counts, declaration = review.log, review.counts, review.declaration
    vote = "mean" if log.kind == "ratings" else "vote"
    if declaration.paradigm == "evidence":
        kept = "mean and spread" if log.kind == "ratings" else "distribution"
        return (
            f"The combined labels keep each {log.item_word}'s {kept}; raters differed on {counts['split']:,} of "
            f"{counts['pairs']:,} {log.item_word}s."
        )
    if declaration.paradigm == "extension":
        rule = f"a {'quality-weighted' if declaration.quality_weights else 'plain'} {vote}"
        rule = f"gold, else {rule}" if review.labels["gold"].notna().any() else rule
    elif review.representation and None not in declaration.affected_groups.values():
        rule = f"a {vote} weighted to the declared population"
    else:
        return f"The combined labels follow an unweighted {vote}."
    differing = f"{counts[declaration.paradigm or '']:,} of {counts['pairs']:,} {_differ_from_plain(log)}"
    return f"The combined labels follow {rule}; {differing}."


def _panel(review: RoleReview) -> View | None:
    if review.representation is None:
        return None
    panel = review.representation.table
    shown = panel.assign(**panel[["declared", "seats", "votes", "turnout"]].map(_percent))
    shares = ["Declared share", "Share of raters", "Share of judgments"]
    return _group_table(shown, ["Group", "Raters", *shares, f"{review.log.item_word.capitalize()}s judged"])


def _group_table(groups: pd.DataFrame, titles: Sequence[str]) -> View | None:
    shown = table(groups.set_axis(titles, axis=1))
    why = "Groups of under five raters are pooled, with others if need be, so that totals cannot reveal them."
    return together(shown, aside(why if (groups["group"] == POOLED).any() else ""))


def _card(review: RoleReview) -> View:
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


def undeclared(reviews: Mapping[str, RoleReview]) -> View | None:
    """For the dimensions with no paradigm, how many labels each would change. None if no label depends on it."""
    open_ones = {name: review for name, review in reviews.items() if not review.declaration.paradigm}
    titles = {
        "extension": "Extension: changed by gold or by raters' weights",
        "split": "Evidence: kept as a split",
        "authority": "Authority: changed by groups' weights",
    }
    counts = pd.DataFrame([review.counts for review in open_ones.values()], list(open_ones), list(titles))
    counts = counts.loc[:, counts.any()].rename(columns=titles).rename_axis("Dimension")
    remarks = [
        note(f"In {name}:" if len(reviews) > 1 else "", *review.remarks)
        for name, review in open_ones.items()
        if review.remarks
    ]
    if counts.empty:
        return together(*remarks)
    differ = _differ_from_plain(next(iter(open_ones.values())).log)
    opening = note(
        f"No paradigm is declared for {wording.listed(list(open_ones))}.",
        f"The table counts the labels that would {differ} under each.",
        "Declare one under [dimensions.NAME] in audit.toml, to have it checked.",
    )
    return together(opening, table(counts), *remarks)


def reliability(found: pd.DataFrame) -> View | None:
    """Show `reliability_table`, if it says more than the section on quality: other dimensions, or second looks."""
    if found.empty or (len(found) == 1 and found["retest"].isna().all()):
        return None
    found = found.assign(**found[["alpha", "agreement"]].where(found["shared_pairs"] >= FEWEST_SHARED))
    shown = pd.DataFrame({"Dimension": found["dimension"], "Alpha": found["alpha"].astype(float)})
    if (found["kind"] == "ratings").any():
        shown["Two raters differ by"] = found["agreement"].map(_distance)
        shown["A rater differs from themselves by"] = found["retest"].map(_distance)
    else:
        shown["Two raters agree"] = found["agreement"].map(_percent)
        shown["Same choice on a second look"] = found["retest"].map(_percent)
    shown["Accuracy on gold"] = found["gold_accuracy"].map(_percent)
    shown = shown.dropna(axis=1, how="all")
    return table(shown, digits=2) if shown.shape[1] > 1 else None


def known_answers(checks: Sequence[ReferenceCheck], by_meaning: bool = False) -> View | None:
    """Show the checks of `check_known_answers` that the table of changes does not already hold."""
    basis = f"Closeness is by {'meaning' if by_meaning else 'shared words'}, and a tie counts a half."
    shown = []
    for check in checks:
        if not check.is_in_changes:
            did = f"raters {BEHAVIOUR[check.measure]} in {check.rate:.0%} of {check.judgments:,} judgments"
            shown.append(note(f"In {check.dimension}, {did}.", basis if check.measure == CLOSER else ""))
            shown.append(View(Markup(check.finding._repr_html_())))
    return together(*shown)


def coverage(found: pd.DataFrame) -> View | None:
    """Show `measure_coverage`, with the largest groups of each column."""
    largest = found.groupby("by").head(MOST_ROWS)
    shown = largest.assign(by=largest["by"].map(str.capitalize), pairs=largest["pairs"].map(_percent))
    view = _group_table(shown, ["By", "Group", "Raters", "Judgments", "Items judged"])
    rest = len(found) - len(largest)
    return together(view, aside(f"{rest:,} smaller groups are in tables/coverage.csv." if rest else ""))


def drift(found: Drift) -> View | None:
    """Say what changed over the calendar, from `measure_drift`."""
    changes = found.changes
    if changes.empty:
        return None
    drifted = [found.in_words(row) for _, row in changes[changes["drifted"]].iterrows()]
    if not drifted:
        measures = wording.listed(list(changes["measure"].unique()), "or")
        return note(f"Over the calendar, the last period shows no clear change from the first in {measures}.")
    return note(
        f"From the first period of the calendar to the last: {'; '.join(drifted)}.",
        "The items, the panel or the guidelines may have changed as well as the raters.",
    )


def to_collect(log: Log) -> View | None:
    """What this section left out for want of a column."""
    known = "gold or reference" if log.kind == "pairs" else "gold"
    wanted = {
        f"{known}, for accuracy against state": "gold" in log.every_dimension or has_references(log),
        "team, language or group, for coverage": bool(log.group_columns) or "group" in log.every_dimension,
        "time, for drift": "time" in log.every_dimension,
    }
    missing = [what for what, logged in wanted.items() if not logged]
    return aside(f"Columns that would add to this section: {'; '.join(missing)}.") if missing else None
