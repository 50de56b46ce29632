"""What a style's score responds to, and how far it can be trusted."""

from collections.abc import Callable

from markupsafe import Markup

from audit_helpers.findings.wording import listed
from audit_helpers.log.gaps import style_examples
from audit_helpers.log.log import Log
from audit_helpers.scoring.authenticity import AGREEMENT, Phrase, mark_phrases
from audit_helpers.scoring.styles import Style
from audit_helpers.settings import require_one_of
from audit_helpers.views.elements import View, aside, note, number

LONGEST_EXAMPLE = 600
SHORTEST_TELLING_ID = 4
# Inline, since JupyterLab has none of the report's styles.
_RAISES = Markup('class="raises" style="background: #d3e9f7; color: #1d2733"')
_LOWERS = Markup(
    'class="lowers" style="background: #e4e6ea; color: #1d2733; text-decoration: underline dotted"'
)


def examples(log: Log, count: int = 2, style: str | None = None) -> View | None:
    """The responses that score highest and lowest in a style, with the phrases behind their scores.

    They are customers' texts, so without the `quote` setting this says only how to see them.

    Parameters
    ----------
    log : Log
    count : int
        How many of each.
    style : str, optional
        The audited style, unless another is named.

    Returns
    -------
    View or None
        None if the log has no texts, or no scores for the style.

    Examples
    --------
    >>> "<mark" in ah.views.examples(ah.load(log_file, quote=True), count=1, style="hedging")._repr_html_()
    True
    """
    chosen = _style(log, style)
    shown = style_examples(log, chosen.name, count)
    if shown.empty:
        return None
    if not log.settings.quote:
        return aside("To see the responses that score highest and lowest, rerun with --quote.")
    card = Markup('<div class="example"><p class="aside">Score {}{}</p><p class="text">{}</p></div>')
    cards = (
        card.format(
            number(score),
            f", in reply to: {_shortened(_without_ids(prompt, log), 170)}" if prompt else "",
            marked(_without_ids(response, log), prompt, chosen.mark)
            if chosen.mark
            else shareable(response, log),
        )
        for prompt, response, score in shown.itertuples(index=False)
    )
    shown_cards = View(Markup().join(cards))
    if not chosen.mark:
        return shown_cards
    key = Markup("<mark {}>These phrases raise the score</mark>").format(_RAISES)
    if _is_built_in_score(chosen):
        key += Markup(" and <mark {}>these lower it</mark>").format(_LOWERS)
    return note(key + ".") + shown_cards


def _style(log: Log, name: str | None) -> Style:
    name = name or log.settings.style
    require_one_of(name, log.styles, "style")
    return log.styles[name]


def _is_built_in_score(style: Style) -> bool:
    return style.name == "authenticity" and style.source == "built_in"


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


def marked(
    response: str, prompt: str, mark: Callable[[str, str | None], list[Phrase]] = mark_phrases
) -> Markup:
    shown, html, done = _shortened(response, LONGEST_EXAMPLE), Markup(), 0
    for phrase in sorted(mark(response, prompt), key=lambda phrase: phrase.start):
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
    """Where a style's scores come from, and how far they can be trusted.

    Parameters
    ----------
    log : Log
    style : str, optional
        The audited style, unless another is named.

    Returns
    -------
    View or None
        None if the log has no scores for the style.

    Examples
    --------
    >>> "net of length" in ah.views.score_quality(log)._repr_html_()
    True
    """
    chosen = _style(log, style)
    unused_fit = [str(chosen.unused_fit)] if chosen.unused_fit else []
    if f"{chosen.name}_first" not in log.tested:
        return note(*unused_fit) if unused_fit else None
    if chosen.validity < 1:
        trust = (
            f"A rough score hides part of a real shift. This one is taken to show {chosen.validity:.0%} of it, net of "
            "length, so its verdicts use a smaller threshold than other measures do."
        )
    else:
        trust = "The verdicts take it as given, so they speak only of what it measures."
    if not _is_built_in_score(chosen):
        return note(*unused_fit, chosen.scored_by, trust)
    sets = [f"{entry.auc:.2f} on {entry.name} ({entry.credit})" for entry in AGREEMENT]
    own = "To check it on your own texts, or fit a better one, rate a sample of them with rater-audit rate."
    return note(
        *unused_fit,
        "The score was checked against people's labels of empathy, a neighbouring idea. Where 0.5 is chance and 1 is",
        f"perfect, its AUC is {listed(sets)}. Counting words gives",
        f"{listed([f'{entry.word_count_auc:.2f}' for entry in AGREEMENT])}.",
        trust,
        log.score_fit.describe() if log.score_fit else own,
    )
