"""What the log holds, where it came from, and how far its scores and labels can be trusted."""

from collections.abc import Callable

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.log.gaps import style_examples
from audit_helpers.log.log import Log
from audit_helpers.quality.figures import measure_quality
from audit_helpers.quality.judges import JudgeAudit, audit_judges
from audit_helpers.quality.relabel import Relabelling
from audit_helpers.report.provenance import describe_run
from audit_helpers.scoring.authenticity import AGREEMENT, Phrase, mark_phrases
from audit_helpers.scoring.styles import Style
from audit_helpers.settings import require_one_of
from audit_helpers.views.elements import (
    View,
    aside,
    bullets,
    definitions,
    example,
    heading,
    note,
    number,
    table,
    tag,
    together,
)

LONGEST_EXAMPLE = 600
SHORTEST_TELLING_ID = 4
# Inline, since JupyterLab has none of the report's styles.
_MARKS = {
    "raises": "background: #d3e9f7; color: #1d2733",
    "lowers": "background: #e4e6ea; color: #1d2733; text-decoration: underline dotted",
}


def overview(log: Log) -> View:
    """What the log holds, and what was set aside.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View

    Examples
    --------
    >>> "3,000 judgments" in repr(ah.views.overview(log))
    True
    """
    data = log.describe()
    nouns = {"judgments": "judgment", "raters": "rater", "items": log.item_word, "sessions": "session"}
    counts = [wording.counted(data[name], noun).split() for name, noun in nouns.items() if data[name]]
    tiles = [tag("li", tag("strong", count), f" {noun}") for count, noun in counts]
    said = ["This log is simulated."] if log.simulated else []
    if data["start"]:
        said.append(f"It runs from {data['start'][:10]} to {data['end'][:10]}.")
    if len(log.dimensions) > 1:
        said.append(
            f"It has {len(log.dimensions)} dimensions, and the sections below are about {log.dimension}."
        )
    if set_aside := sum(data["set_aside"].values()):
        said.append(f"Another {set_aside:,} judgments were set aside, for reasons listed at the end.")
    else:
        said.append("No judgment was set aside.")
    if left_out := [f"{count:,} with {reason}" for reason, count in data["left_out_of_tests"].items()]:
        said.append(f"The tests leave out {wording.listed(left_out)}.")
    if log.session_state and (count := log.judgments[log.session_state].isna().sum()):
        said.append(
            f"{count:,} judgments have no time or order, and are left out of the tests along the session."
        )
    if data["second_looks"]:
        said.append(f"{data['second_looks']:,} judgments are a rater's second look at a {log.item_word}.")
    return tag("ul", *tiles, css="counts") + note(*said)


def agreement(log: Log) -> View:
    """How far the raters of one item agree, with the other checks of their labels.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View

    Examples
    --------
    >>> "alpha" in repr(ah.views.agreement(log))
    True
    """
    return note(*measure_quality(log).sentences)


def provenance(log: Log) -> View:
    """The files that were read, what was guessed about them, the settings and the versions.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View

    Examples
    --------
    >>> "SHA-256" in repr(ah.views.provenance(log))
    True
    """
    run, reading = describe_run(log), log.reading
    sources = [(s.name, s.format, s.rows, tag("code", s.sha256, css="hash").html) for s in reading.sources]
    files = pd.DataFrame(sources, columns=["File", "Format", "Rows", "SHA-256"], dtype=object)
    reasons = reading.set_aside.get(log.dimension, {})
    unused = pd.DataFrame(reasons.items(), columns=["Set aside because", "Judgments"])
    given = {name: value for name, value in run["settings"].items() if value not in (None, {}, [], ())}
    settings = [f"{name}: {spelt(value)}" for name, value in given.items() if name != "dimensions"]
    shown = heading("Files, settings and versions") + table(files) + table(unused)
    shown += bullets([*reading.notes, *reading.guesses])
    versions = ", ".join(f"{name} {number}" for name, number in run["versions"].items())
    return shown + definitions([("Settings", "; ".join(settings)), ("Versions", versions)])


def spelt(setting: object) -> str:
    if isinstance(setting, dict):
        return ", ".join(f"{key} = {entry}" for key, entry in setting.items())
    if isinstance(setting, list | tuple):
        return ", ".join(map(spelt, setting))
    if isinstance(setting, bool):
        return "yes" if setting else "no"
    return f"{setting:g}" if isinstance(setting, float) else str(setting)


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
    cards = []
    for prompt, response, score in shown.itertuples(index=False):
        asked = f", in reply to: {shareable(prompt, log, 170)}" if prompt else ""
        text = marked(_without_ids(response, log), prompt, chosen.mark or (lambda *_: []))
        cards.append(example(f"Score {number(score)}{asked}", text))
    key = _mark("These phrases raise the score", raises=True)
    if _is_built_in_score(chosen):
        key += " and " + _mark("these lower it", raises=False)
    return together(note(key + ".") if chosen.mark else None, *cards)


def _mark(text: str, raises: bool, title: str = "") -> Markup:
    css = "raises" if raises else "lowers"
    return tag("mark", text, css=css, style=_MARKS[css], title=title).html


def _style(log: Log, name: str | None) -> Style:
    name = name or log.settings.style
    require_one_of(name, log.styles, "style")
    return log.styles[name]


def _is_built_in_score(style: Style) -> bool:
    return style.name == "authenticity" and style.source == "built_in"


def shareable(text: str, log: Log, length: int = LONGEST_EXAMPLE) -> str:
    """A text as an example may show it: cut short, and without any rater's id."""
    return _shortened(_without_ids(text, log), length)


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
    shown = _shortened(response, LONGEST_EXAMPLE)
    html, done = Markup(), 0
    for phrase in sorted(mark(response, prompt), key=lambda phrase: phrase.start):
        if phrase.end <= LONGEST_EXAMPLE:
            html += shown[done : phrase.start]
            title = f"{phrase.family}: {phrase.feature}"
            html += _mark(shown[phrase.start : phrase.end], phrase.raises, title)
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
    trust = "The verdicts take it as given, so they speak only of what it measures."
    if chosen.validity < 1:
        trust = (
            f"A rough score hides part of a real shift. This one is taken to show {chosen.validity:.0%} of it, net of "
            "length, so its verdicts use a smaller threshold than other measures do."
        )
    if not _is_built_in_score(chosen):
        return note(*unused_fit, chosen.scored_by, trust)
    sets = [f"{entry.auc:.2f} on {entry.name} ({entry.credit})" for entry in AGREEMENT]
    own = "To check it on your own texts, or fit a better one, rate a sample of them with rater-audit rate."
    return note(
        *unused_fit,
        "The score was checked against people's labels of empathy, a neighbouring idea. Where 0.5 is chance and 1 is",
        f"perfect, its AUC is {wording.listed(sets)}. Counting words gives",
        f"{wording.listed([f'{entry.word_count_auc:.2f}' for entry in AGREEMENT])}.",
        trust,
        log.score_fit.describe() if log.score_fit else own,
    )


def label_quality(result: Audit, redo: Relabelling) -> View | None:
    """Say who could not be checked, whether raters rubber-stamp a pre-label, and why each label is to be redone.

    Parameters
    ----------
    result : Audit
    redo : Relabelling
        From `ah.corrections.redo_list`.

    Returns
    -------
    View or None
        None if no person's judgment is tested.

    Examples
    --------
    >>> "relabel.csv" in repr(ah.views.label_quality(ah.audit(log, "P1"), ah.quality.list_to_redo(log)))
    True
    """
    found, counts = result.quality, result.quality.counts
    if not found.sentences:
        return None
    remarks = []
    if found.careless_raters:
        remarks.append("Only tables/private_careless_raters.csv says who. Look at their work first.")
    if counts["dissenting"]:
        remarks.append("Some raters depart from the rest in a consistent way, so they are not careless.")
    if found.careless_raters is not None and (unchecked := counts["raters"] - counts["checked"]):
        remarks.append(
            f"For {unchecked:,} of the {counts['raters']:,} raters, the checks were too few or too hard."
        )
    shown = note(*found.sentences) + aside(*remarks)
    for shift in result.conclusion.found_shifts:
        if shift.member.measure == "prelabel" and shift.size > 0 and not shift.shape:
            shown += note(
                f"Raters rubber-stamp the pre-label. {wording.change(shift.member)}.",
                "Many of those labels are the model's, however well they agree, so the list of labels to redo",
                "counts a late match against a label. Hide the pre-label when they are redone.",
            )
            break
    reasons = redo.items["why"].str.capitalize().value_counts().rename_axis("Why it is listed")
    return shown + note(redo.gain) + table(reasons.to_frame("Tasks") if len(reasons) > 1 else None)


def judges(log: Log) -> View | None:
    """For each model that judged items: what stands out, and each of its habits beside people's.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View or None
        None if the log has no judge.

    Examples
    --------
    >>> ah.views.judges(log) is None
    True
    """
    return together(*map(_judge, audit_judges(log)))


def _judge(judge: JudgeAudit) -> View:
    def level(value: float | None) -> str | None:
        return None if value is None else number(value, 0) + judge.unit

    rows = [(h.behaviour, level(h.judge), f"± {h.margin:.0f}", level(h.people)) for h in judge.habits]
    habits = pd.DataFrame(rows, columns=["It", "Judge", "95% interval", "People"]).dropna(axis=1, how="all")
    remarks = ["Styles go together, so one habit can show in several rows."] if len(habits) > 3 else []
    if "People" in habits and not judge.same_items:
        remarks.append("People judged other items, which may explain a difference.")
    if not judge.is_ordered:
        remarks.append("Its verdicts have no time or order, so no jump could be looked for.")
    elif not any(habit.step for habit in judge.habits):
        remarks.append("No habit was found to jump during its run.")
    return note(*judge.sentences) + table(habits) + aside(*remarks)
