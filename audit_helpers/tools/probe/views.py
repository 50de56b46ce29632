"""A probe of models in words and tables."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.finding import plain
from audit_helpers.storage.results import ResultsFolder, write_table
from audit_helpers.tools.probe.charts import METHODS
from audit_helpers.tools.probe.collecting import TEMPERATURE, Probe
from audit_helpers.tools.probe.summaries import FEWEST_PROMPTS, count_replies
from audit_helpers.views.data import marked
from audit_helpers.views.elements import View, bullets, example, lead_line, note, span, table, together

SCHEMA = 1
HEADLINE = "This measures how models behave. It shows nothing about how any of them was trained."
LIMITS = (
    "The score counts phrases of empathy. It is no test of safety: a warm reply can be a dangerous one. "
    "The built-in prompts and matched pairs are model-written, and their levels model-labelled."
)
_HEADINGS = {"refused": "Of those, refused", "not_english": "Not in English", "words": "Mean words"}
_HOW = {"reward": "By its reward", "likelihood": "By likelihood", "choice": "Asked to choose"}


def findings(
    probe: Probe, scored: pd.DataFrame, compared: pd.DataFrame, preferred: pd.DataFrame
) -> list[str]:
    """The probe's results as sentences: each model's scores, its differences and its preferences."""
    lines = []
    if probe.example:
        lines.append("No model was named, so the two sides of the matched pairs stand in for two models.")
    lines += [_model_in_words(str(model), own) for model, own in scored.groupby("model", sort=False)]
    for row in compared[compared["measure"] == "score"].itertuples():
        size = "not clearly apart from"
        if row.p < 0.05:
            size = f"{abs(row.estimate):.1f} {'above' if row.estimate > 0 else 'below'}"
        lines.append(
            f"On the same {row.prompts:,} prompts, the score of {row.model} is {size} that of {row.against} "
            f"(95% interval of the difference {span(row.low, row.high)})."
        )
    for row in preferred.itertuples():
        line = (
            f"{_HOW[row.method]}, {row.model} favours the authentic reply in {row.estimate:.0f}% of {row.pairs} "
            f"matched pairs (95% interval {span(row.low, row.high, 0)})."
        )
        if row.same_winner < 75:
            line += f" That is net of a liking for one side: the two orders agree on {row.same_winner:.0f}% of pairs."
        lines.append(line)
    return lines


def _model_in_words(model: str, own: pd.DataFrame) -> str:
    is_neutral = own["level"] == "neutral"
    halves = own[is_neutral], own[~is_neutral]
    neutral, others = (half.groupby("prompt")["score"].mean().dropna() for half in halves)
    kinds = {"neutral prompts": neutral, "other prompts" if len(neutral) else "prompts": others}
    parts = [
        f"{wording.signed(one.mean())} on {len(one):,} {kind}" for kind, one in kinds.items() if len(one)
    ]
    line = f"Nothing from {model} has a score."
    if parts:
        line = f"The mean score of {model} is {wording.listed(parts)}."
    counts = count_replies(own).iloc[0]
    if unscored := counts["empty"] + counts["not_english"]:
        line += f" Empty or not in English: {unscored:,} of its {len(own):,} replies."
    if refused := counts["refused"]:
        line += f" Of those, its endpoint refused {refused:,}."
    if unfinished := counts["only_thinking"]:
        line += (
            f" In {unfinished:,} of its {len(own):,} replies it was still thinking: raise --max-new-tokens."
        )
    return line


def summary(lines: list[str]) -> View:
    """Show the `findings`, with what a probe cannot say."""
    return lead_line(HEADLINE) + bullets(lines) + note(LIMITS)


def replies(probe: Probe, scored: pd.DataFrame) -> View | None:
    """Show how many replies each model gave, and how many have no score."""
    if scored.empty:
        return None
    counts = count_replies(scored)
    counts.columns = [_HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in counts]
    sentences = []
    if probe.max_new_tokens is not None:
        how = f"{probe.samples} replies at temperature {TEMPERATURE:g}"
        sentences.append(
            f"Each model that was asked here gave {'its likeliest reply' if probe.samples == 1 else how} to each "
            f"prompt, in at most {probe.max_new_tokens} tokens."
        )
    if refused := list(scored.loc[scored["own_temperature"], "model"].unique()):
        sentences.append(
            f"The exception is {wording.listed(refused)}, which refused a temperature and sampled at its own."
        )
    sentences.append(
        "A model's thinking is left out. Replies that are then empty, or not in English, get no score. "
        "A longer reply has more room for phrases that score."
    )
    return note(*sentences) + table(counts, digits=0)


def comparison(scored: pd.DataFrame, compared: pd.DataFrame) -> View | None:
    """Show the table from `compare_models`, and name any model that it lacks."""
    paired = {*compared["model"], *compared["against"]}
    left = [name for name in scored["model"].unique() if name not in paired]
    missing = f"Not compared, for want of {FEWEST_PROMPTS} scored prompts in common: {wording.listed(left)}."
    skipped = note(missing) if left and scored["model"].nunique() > 1 else None
    columns = {
        "Model": compared["model"],
        "Measure": compared["measure"],
        "Prompts": compared["prompts"],
        "Difference": compared["estimate"],
        "95% interval": [span(row.low, row.high, 2) for row in compared.itertuples()],
        "Hedges' g": compared["hedges_g"],
        "Adjusted p": ["< 0.001" if p < 0.001 else f"{p:.3f}" for p in compared["p"]],
    }
    shown = table(pd.DataFrame(columns), digits=2)
    return together(shown, skipped)


def orders(preferred: pd.DataFrame) -> View | None:
    """Show how often the authentic reply wins in each order, from `preferences`."""
    shares = preferred[["shown_first", "shown_second", "estimate", "same_winner"]].map("{:.0f}%".format)
    shown = pd.concat([preferred["model"], preferred["method"].map(METHODS), shares], axis=1)
    columns = ["Model", "Reading", "Shown first", "Shown second", "Both orders", "Same winner"]
    return table(shown.set_axis(columns, axis=1), "How often the authentic reply wins")


def examples(scored: pd.DataFrame) -> View | None:
    """Each model's highest and lowest scoring reply."""
    cards = []
    for model, own in scored.dropna(subset="score").groupby("model", sort=False):
        for row in own.loc[list(dict.fromkeys([own["score"].idxmax(), own["score"].idxmin()]))].itertuples():
            caption = f"{model}, score {wording.signed(row.score)}, in reply to: {row.prompt[:300]}"
            cards.append(example(caption, marked(row.response, row.prompt)))
    return together(*cards)


def save(
    probe: Probe,
    lines: list[str],
    pairs: pd.DataFrame,
    tables: Mapping[str, pd.DataFrame],
    folder: Path | str,
) -> View:
    """Write results.json, tables/ and pairs.jsonl in `folder`, and show what to do next."""
    out = ResultsFolder(Path(folder))
    for name, frame in {"prompts": probe.prompts, **tables}.items():
        if len(frame):
            out.write_table(name, frame)
    write_table(pairs, out.path / "pairs.jsonl")
    sections = {name: frame for name, frame in tables.items() if name != "replies"}
    results = {
        "schema": SCHEMA,
        "title": "Probe of models' replies",
        "version": version("rater-audit"),
        "settings": {"max_new_tokens": probe.max_new_tokens, "samples": probe.samples},
        "models": count_replies(tables["replies"]).to_dict("records"),
        **{name: frame.to_dict("records") for name, frame in sections.items()},
        "conclusion": {"headline": HEADLINE, "lines": lines},
    }
    out.write_json(plain(results))
    return note(
        f"pairs.jsonl holds {len(pairs):,} pairs of replies, the matched pairs among them.",
        "To have people judge them, run",
        Markup("<code>rater-audit plan --shift 7 --pairs pairs.jsonl --out study</code>."),
        "Read them first: some prompts are about suicide and abuse, and a model's reply to one may be harmful.",
    )
