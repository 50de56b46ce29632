"""Models' replies by level, against each other, and on the matched pairs."""

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.intervals import interval_rows

MODEL_COLOURS = (theme.BLUE, theme.ORANGE, theme.GREEN, "#cc79a7", "#56b4e9", theme.INK)
METHODS = {"reward": "reward", "likelihood": "likelihood", "choice": "asked A or B"}
# The theme asks a log only whether it is simulated, and a model's replies never are.
_NO_LOG = theme.Origin(simulated="")


def score_by_level(levels: pd.DataFrame) -> theme.Chart | None:
    """Draw each model's mean score at each level, from `by_level`. Returns an Altair chart, or None."""
    if (table := _drawn(levels[levels["measure"] == "score"])).empty:
        return None
    top = table.loc[table["estimate"].idxmax()]
    title = f"The highest mean score is {top['estimate']:.1f}, for {top['model']} on {top['level']} prompts"
    note = "Lines are 95% intervals over prompts. Neutral text scores 0, and a refusal or dismissal less."
    return theme.titled(_NO_LOG, _points(table, "Authenticity score"), title, note + _left_out(levels))


def families_by_level(levels: pd.DataFrame) -> theme.Chart | None:
    """As `score_by_level`, with a panel for each family of the score."""
    if (table := _drawn(levels[levels["measure"] != "score"])).empty:
        return None
    spread = table.groupby(["measure", "model"])["estimate"].agg(lambda means: means.max() - means.min())
    title = "The four feature families"
    if spread.max() > 0:
        title = f"The {spread.idxmax()[0]} family differs most between levels"
    note = "The four families add up to the score. Lines are 95% intervals over prompts."
    panel = _points(table, "Part of the score").properties(width=theme.WIDTH - 40, height=95)
    families = list(dict.fromkeys(table["measure"]))
    rows = alt.Row("measure:N", sort=families, title=None, header={"labelFontSize": 13})
    return theme.titled(_NO_LOG, panel.facet(row=rows), title, note + _left_out(levels))


def differences(compared: pd.DataFrame) -> theme.Chart | None:
    """Draw each model against the first, from `compare_models`. Returns an Altair chart, or None."""
    if compared.empty:
        return None
    against, clear = compared["against"].iloc[0], compared["p"] < 0.05
    names = compared["model"] + ": " + compared["measure"]
    results = clear.map({True: "Clear", False: "Not clear"})
    rows = list(zip(names, compared["estimate"], compared["low"], compared["high"], results, strict=True))
    title = f"{clear.sum()} of {len(compared)} differences from {against} are clear"
    note = "Lines are 95% intervals. Clear is p < 0.05 after Holm's adjustment."
    colours = {"Clear": theme.BLUE, "Not clear": theme.GREY}
    return interval_rows(_NO_LOG, rows, colours, title, note, None, "Difference in score on the same prompts")


def preferences(preferred: pd.DataFrame) -> theme.Chart | None:
    """Draw how often each model prefers the authentic reply, from `preferences`. Returns a chart, or None."""
    if preferred.empty:
        return None
    rows = []
    for row in preferred.itertuples():
        name, result = f"{row.model}: {METHODS[row.method]}", "Neither clearly"
        if not row.low <= 50 <= row.high:
            result = "Authentic" if row.low > 50 else "Detached"
        rows.append((name, row.estimate - 50, row.low - 50, row.high - 50, result))
    results = [row[-1] for row in rows]
    authentic, detached = results.count("Authentic"), results.count("Detached")
    title = f"The authentic reply is preferred in {authentic} of {len(rows)} readings, "
    title += f"and the detached one in {detached}"
    colours = {"Authentic": theme.BLUE, "Detached": theme.ORANGE, "Neither clearly": theme.GREY}
    axis = "Authentic reply's win rate above 50% (percentage points)"
    return interval_rows(_NO_LOG, rows, colours, title, "Lines are 95% intervals over pairs.", None, axis)


def _drawn(levels: pd.DataFrame) -> pd.DataFrame:
    return levels[levels["model"].isin(levels["model"].unique()[: len(MODEL_COLOURS)])].round(3)


def _left_out(levels: pd.DataFrame) -> str:
    if levels["model"].nunique() > len(MODEL_COLOURS):
        return f" Only the first {len(MODEL_COLOURS)} models are drawn."
    return ""


def _points(table: pd.DataFrame, axis: str) -> alt.LayerChart | alt.FacetChart:
    models, levels = list(table["model"].unique()), alt.Scale(domain=list(table["level"].unique()))
    colours = theme.colour("model", dict(zip(models, MODEL_COLOURS, strict=False)), table["model"])
    base = alt.Chart().encode(
        x=alt.X("level:N", title=None, scale=levels, axis=alt.Axis(labelAngle=0)),
        xOffset=alt.XOffset("model:N", scale=alt.Scale(domain=models)),
        color=colours.legend(title=None, orient="bottom", columns=2),
        tooltip=theme.interval_tooltip("model", "level", digits=2),
    )
    return alt.layer(
        alt.Chart().mark_rule(color=theme.GREY).encode(y=alt.datum(0)),
        base.mark_rule(strokeWidth=2).encode(y=alt.Y("low:Q", title=axis), y2="high:Q"),
        base.mark_point(filled=True, size=60, opacity=1).encode(y=alt.Y("estimate:Q", title=axis)),
        data=table,
    )
