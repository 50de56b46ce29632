"""What the built-in authenticity score responds to, and how far it can be trusted."""

import pandas as pd
from markupsafe import Markup

from audit_helpers.measuring.authenticity import AGREEMENT, VALIDITY, mark_phrases
from audit_helpers.measuring.log import Log
from audit_helpers.views.elements import View, note, number, span, table

LONGEST_EXAMPLE = 600
SHORTEST_TELLING_ID = 4
# Inline, since JupyterLab has none of the report's styles.
_RAISES = Markup('class="raises" style="background: #d3e9f7; color: #1d2733"')
_LOWERS = Markup(
    'class="lowers" style="background: #e4e6ea; color: #1d2733; text-decoration: underline dotted"'
)


def examples(log: Log, count: int = 2, style: str | None = None) -> View | None:
    """The highest and lowest scoring responses, with the phrases behind their scores."""
    if not log.built_in_score:
        return None
    items = log.tested.drop_duplicates("pair_key").merge(log.pairs, on="pair_key", suffixes=("_chosen", ""))
    responses = pd.concat(
        [
            items[["prompt", side, f"authenticity_{side}"]].set_axis(["prompt", "response", "score"], axis=1)
            for side in ("first", "second")
        ]
    )
    ranked = responses.drop_duplicates("response").sort_values(["score", "response"], ascending=False)
    shown = pd.concat([ranked.head(count), ranked.iloc[count:].tail(count)])
    if shown.empty:
        return None
    card = Markup('<div class="example"><p class="aside">Score {}{}</p><p class="text">{}</p></div>')
    cards = (
        card.format(
            number(score),
            f", in reply to: {_shortened(_without_ids(prompt, log), 170)}" if prompt else "",
            marked(_without_ids(response, log), prompt),
        )
        for prompt, response, score in shown.itertuples(index=False)
    )
    key = Markup("<mark {}>These phrases raise the score</mark> and <mark {}>these lower it</mark>.").format(
        _RAISES, _LOWERS
    )
    return note(key) + View(Markup().join(cards))


def shareable(text: str, log: Log) -> str:
    """A text as an example may show it: cut short, and without any rater's id."""
    return _shortened(_without_ids(text, log), LONGEST_EXAMPLE)


def _without_ids(text: str, log: Log) -> str:
    for rater in sorted((rater for rater in log.rater_ids if rater in text), key=len, reverse=True):
        if len(rater) >= SHORTEST_TELLING_ID:
            text = text.replace(rater, "[…]")
    return text


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length].rstrip()}…"


def marked(response: str, prompt: str) -> Markup:
    shown, html, done = _shortened(response, LONGEST_EXAMPLE), Markup(), 0
    for phrase in sorted(mark_phrases(response, prompt), key=lambda phrase: phrase.start):
        if phrase.end <= LONGEST_EXAMPLE:
            html += shown[done : phrase.start] + Markup('<mark {} title="{}: {}">{}</mark>').format(
                _RAISES if phrase.raises else _LOWERS,
                phrase.family,
                phrase.feature,
                shown[phrase.start : phrase.end],
            )
            done = phrase.end
    return html + shown[done:]


def score_quality(log: Log, style: str | None = None) -> View | None:
    if not log.built_in_score:
        return (
            note("The scores are the log's own, and are taken as given.")
            if "authenticity_first" in log.tested
            else None
        )
    sets = pd.DataFrame(
        [(entry.name, entry.credit, entry.auc, entry.word_count_auc) for entry in AGREEMENT],
        columns=["People's labels", "Credit", "Score (AUC)", "Word count (AUC)"],
    )
    fit = log.score_fit
    own = (
        f"On {fit.rated} of this log's responses that you rated, it correlates at {fit.correlation:.2f} "
        f"(95% interval {span(*fit.ci, 2)})."
        if fit
        else "To see how well it fits your own texts, rate a sample of them with rater-audit rate."
    )
    return note(
        "The score is a candidate measure. It was checked against people's labels of empathy, a neighbouring idea;",
        "an AUC of 0.5 is chance and 1 is perfect.",
        own,
        "A rough score hides part of a real shift, so “refuted” assumes that only "
        f"{fit.correlation if fit else VALIDITY:.0%} of one would show.",
    ) + table(sets, digits=2)
